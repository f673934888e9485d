/* The reducer that computes silhouette widths (Rousseeuw 1987) for nested cuts in one sweep.
 *
 * Distances are symmetric, so the members of a segment are reduced as queries. That yields every
 * column's sum to the segment with full SIMD vectors, however small the segment is.
 *
 * Each distinct cluster is processed once, however many cuts contain it. Its sums are added to its
 * parent's. Its means are recorded only for the coarsest cut that contains it: the mean to a
 * cluster is never below the means to all of its children, so the minimum for a cut can include the
 * clusters of all coarser cuts. */
#include "sweep/distance_stats.h"

typedef struct {
    tl_source *source;
    const int32_t *levels;
    int64_t n_cuts, first_position, stride, n_columns;
    int32_t *segment_indices;   /* by position */
    int32_t *starts;            /* by segment: its first position; then the end */
    int32_t *parent_firsts;     /* by segment: the last earlier segment with a lower level */
    const double *unit_weights; /* batch_size ones */

    /* By column. */
    double *self_distances, *segment_sums;
    /* Indexed [cut][column]. parent_sums[cut] is for the incomplete cluster that `cut` splits. An
     * own mean is NaN for a singleton. */
    double *parent_sums, *min_other_means, *own_means;
} silhouette_state;

/* Returns the columns of `block` whose positions are in `positions`. */
static tl_range find_columns(const silhouette_state *state, tl_block block, tl_range positions) {
    int64_t begin = tl_max_i64(positions.begin - state->first_position, 0);
    int64_t end = tl_max_i64(positions.end - state->first_position, 0);
    return (tl_range){tl_max_i64(tl_ceil_div(begin, state->stride), block.column_begin),
                      tl_min_i64(tl_ceil_div(end, state->stride), block.column_end)};
}

/* Converts the block's `sums` to the cluster at `positions` to means. The cluster is in `cuts`. */
static void record_means(const silhouette_state *state, tl_block block, const double *sums,
                         tl_range positions, tl_range cuts) {
    const tl_kernels *kernels = state->source->kernels;
    int64_t n = block.column_end - block.column_begin, size = positions.end - positions.begin;
    double *means = state->source->workspaces[block.worker].distance_rows[0];
    kernels->reductions->reduce_values(TL_REDUCE_MEAN, 1 / (double)size, sums, true, n, means);
    tl_range members = find_columns(state, block, positions);
    for (int64_t c = members.begin; c < members.end; c++) {
        double sum = sums[c - block.column_begin] - state->self_distances[c];
        double own_mean = size > 1 ? tl_max_f64(sum, 0) / (double)(size - 1) : NAN;
        for (int64_t cut = cuts.begin; cut < cuts.end; cut++)
            state->own_means[cut * state->n_columns + c] = own_mean;
        means[c - block.column_begin] = INFINITY;
    }
    double *minima = state->min_other_means + cuts.begin * state->n_columns + block.column_begin;
    kernels->rows->update_distances((tl_merge_params){TL_SINGLE}, minima, means, NULL, n);
}

/* Records every cluster that ends with `segment`, from the smallest to the largest. */
static void finish_segment(const silhouette_state *state, tl_block block, int64_t segment) {
    const double *sums = state->segment_sums + block.column_begin;
    int64_t right_level = state->levels[segment + 1], cut_end = state->n_cuts;
    for (int64_t first = segment;; first = state->parent_firsts[first]) {
        int64_t left_level = state->levels[first], level = tl_max_i64(left_level, right_level);
        record_means(state, block, sums,
                     (tl_range){state->starts[first], state->starts[segment + 1]},
                     (tl_range){level, cut_end});
        if (level == 0)
            return;
        double *parent_sums = state->parent_sums + level * state->n_columns + block.column_begin;
        state->source->kernels->reductions->reduce_values(
            TL_REDUCE_MEAN, 1, sums, left_level < right_level,
            block.column_end - block.column_begin, parent_sums);
        if (left_level <= right_level) /* the parent continues after this segment */
            return;
        sums = parent_sums, cut_end = level;
    }
}

static void reduce_block(void *user_data, int64_t offset, tl_block block) {
    const silhouette_state *state = user_data;
    tl_source *source = state->source;
    tl_range diagonal = find_columns(state, block, (tl_range){offset, offset + block.query_end});
    for (int64_t c = diagonal.begin; c < diagonal.end; c++) {
        int64_t query = state->first_position + c * state->stride - offset;
        source->ops->compute_distances(source, (tl_block){block.worker, query, query + 1, c, c + 1},
                                       (double *[]){state->self_distances + c});
    }
    for (tl_block query_block = block; query_block.query_begin < block.query_end;
         query_block.query_begin = query_block.query_end) {
        int64_t segment = state->segment_indices[offset + query_block.query_begin];
        query_block.query_end = tl_min_i64(state->starts[segment + 1] - offset, block.query_end);
        tl_source_reduce(source, query_block, TL_REDUCE_MEAN, state->unit_weights,
                         offset + query_block.query_begin == state->starts[segment],
                         state->segment_sums + block.column_begin);
        if (tl_context_has_failed(source->context))
            return;
        if (offset + query_block.query_end == state->starts[segment + 1])
            finish_segment(state, block, segment);
    }
}

/* Replaces the own means with silhouette widths. */
static void compute_widths(const silhouette_state *state) {
    double *minima = state->min_other_means;
    for (int64_t i = 0; i < state->n_cuts * state->n_columns; i++) {
        if (i >= state->n_columns)
            minima[i] = tl_min_f64(minima[i], minima[i - state->n_columns]);
        double own_mean = state->own_means[i];
        state->own_means[i] = isnan(own_mean) || own_mean == minima[i]
                                  ? 0
                                  : (minima[i] - own_mean) / tl_max_f64(own_mean, minima[i]);
    }
}

void tl_sweep_compute_silhouettes(tl_source *source, const tl_segments *clusters,
                                  const tl_nested_cuts *cuts, double *out) {
    tl_context *context = source->context;
    int64_t n = clusters->n_items, n_columns = cuts->n_positions;
    int64_t n_widths = cuts->n_cuts * n_columns;
    double *unit_weights = tl_context_alloc(context, source->batch_size, sizeof *unit_weights);
    int32_t *columns = tl_context_alloc(context, n_columns, sizeof *columns);
    silhouette_state state = {
        source,
        cuts->levels,
        cuts->n_cuts,
        cuts->first_position,
        cuts->stride,
        n_columns,
        .segment_indices = tl_context_alloc(context, n, sizeof(int32_t)),
        .starts = tl_context_alloc_zeroed(context, n + 1, sizeof(int32_t)),
        .parent_firsts = tl_context_alloc(context, n, sizeof(int32_t)),
        .unit_weights = unit_weights,
        .self_distances = tl_context_alloc(context, n_columns, sizeof(double)),
        .segment_sums = tl_context_alloc(context, n_columns, sizeof(double)),
        .parent_sums = tl_context_alloc(context, n_widths, sizeof(double)),
        .min_other_means = tl_context_alloc(context, n_widths, sizeof(double)),
        .own_means = out};
    if (tl_context_has_failed(context))
        return;
    for (int32_t index = 0, segment = 0; index < n; segment++) {
        state.starts[segment + 1] = clusters->ends[index];
        while (index < state.starts[segment + 1])
            state.segment_indices[index++] = segment;
        int32_t first = cuts->levels[segment] ? segment - 1 : -1;
        while (first >= 0 && cuts->levels[first] >= cuts->levels[segment])
            first = state.parent_firsts[first];
        state.parent_firsts[segment] = first;
    }
    for (int64_t i = 0; i < n_widths; i++)
        state.min_other_means[i] = INFINITY;
    for (int64_t q = 0; q < source->batch_size; q++)
        unit_weights[q] = 1;
    for (int64_t c = 0; c < n_columns; c++)
        columns[c] = clusters->items[cuts->first_position + c * cuts->stride];

    tl_source_set_columns(source, columns, n_columns);
    tl_sweep_run(source, &(tl_sweep){clusters->items, n, source->batch_size, TL_ALL_COLUMNS,
                                     TL_PARTITION_COLUMNS, reduce_block, .user_data = &state,
                                     .progress_end = 1});
    if (!tl_context_has_failed(context))
        compute_widths(&state);
}
