/* The reducer that accumulates the sum, sum of squares and maximum of distances by segment. */
#include "sweep/distance_stats.h"

/* One query's progress through its segments. */
typedef struct {
    int32_t next, segment_end, end; /* columns */
    int32_t n_completed;            /* segments */
} segment_cursor;

/* Each query accumulates one tl_distance_stats for each consecutive segment in the column range
 * that create_cursor gives it. store_stats then receives them, on any thread. */
typedef struct stats_sweep stats_sweep;
struct stats_sweep {
    tl_source *source;
    tl_segments segments;
    tl_region region;
    int64_t max_segments;
    segment_cursor (*create_cursor)(const stats_sweep *sweep, int32_t position);
    void (*store_stats)(const stats_sweep *sweep, int32_t position, const tl_distance_stats *stats,
                        int64_t n);
    void *user_data;

    int64_t batch_size;
    segment_cursor *cursors;  /* [worker][query in batch] */
    tl_distance_stats *stats; /* [worker][query in batch][segment] */
};

static segment_cursor make_cursor(const stats_sweep *sweep, int32_t begin, int64_t end) {
    return (segment_cursor){begin, begin < end ? sweep->segments.ends[begin] : begin, (int32_t)end,
                            0};
}

/* Accumulates `row`, which holds the distances to the columns [begin, end). */
static void accumulate_row(const stats_sweep *sweep, segment_cursor *cursor,
                           tl_distance_stats *stats, const double *row, int64_t begin,
                           int64_t end) {
    while (cursor->next < tl_min_i64(end, cursor->end)) {
        int32_t chunk_end = (int32_t)tl_min_i64(cursor->segment_end, end);
        sweep->source->kernels->rows->accumulate_stats(
            row + (cursor->next - begin), chunk_end - cursor->next, &stats[cursor->n_completed]);
        cursor->next = chunk_end;
        if (chunk_end == cursor->segment_end) {
            stats[++cursor->n_completed] = TL_EMPTY_DISTANCE_STATS;
            cursor->segment_end =
                chunk_end < cursor->end ? sweep->segments.ends[chunk_end] : chunk_end;
        }
    }
}

static void reduce_block(void *user_data, int64_t offset, tl_block block) {
    const stats_sweep *sweep = user_data;
    tl_source *source = sweep->source;
    int64_t stride = sweep->max_segments + 1;
    segment_cursor *cursors = sweep->cursors + block.worker * sweep->batch_size;
    tl_distance_stats *stats = sweep->stats + block.worker * sweep->batch_size * stride;
    double *const *rows = source->workspaces[block.worker].distance_rows;
    if (block.column_begin == (sweep->region == TL_ABOVE_DIAGONAL ? offset + 1 : 0))
        for (int64_t q = 0; q < block.query_end; q++) {
            cursors[q] = sweep->create_cursor(sweep, (int32_t)(offset + q));
            stats[q * stride] = TL_EMPTY_DISTANCE_STATS;
        }
    for (int64_t query_begin = 0; query_begin < block.query_end;
         query_begin += source->query_block_size) {
        /* The queries' column ranges ascend, so the first and the last bound them all. */
        tl_block query_block = tl_source_get_query_block(source, block, query_begin);
        query_block.column_begin = tl_max_i64(query_block.column_begin, cursors[query_begin].next);
        query_block.column_end =
            tl_min_i64(query_block.column_end, cursors[query_block.query_end - 1].end);
        if (query_block.column_begin >= query_block.column_end)
            continue;
        source->ops->compute_distances(source, query_block, rows);
        if (tl_context_has_failed(source->context))
            return;
        for (int64_t q = query_begin; q < query_block.query_end; q++) {
            if (query_block.column_begin <= offset + q && offset + q < query_block.column_end)
                rows[q - query_begin][offset + q - query_block.column_begin] = 0;
            accumulate_row(sweep, &cursors[q], stats + q * stride, rows[q - query_begin],
                           query_block.column_begin, query_block.column_end);
        }
    }
    for (int64_t q = 0; block.column_end == sweep->segments.n_items && q < block.query_end; q++)
        sweep->store_stats(sweep, (int32_t)(offset + q), stats + q * stride,
                           cursors[q].n_completed);
}

static void run_stats_sweep(stats_sweep sweep) {
    tl_source *source = sweep.source;
    int64_t stride = sweep.max_segments + 1;
    sweep.batch_size =
        tl_sweep_choose_batch_size(source, sweep.segments.n_items, sweep.segments.n_items);
    sweep.cursors = tl_context_alloc(source->context, source->n_workers * sweep.batch_size,
                                     sizeof(segment_cursor));
    sweep.stats = tl_context_alloc(source->context, source->n_workers * sweep.batch_size * stride,
                                   sizeof(tl_distance_stats));
    if (tl_context_has_failed(source->context))
        return;
    tl_source_set_columns(source, sweep.segments.items, sweep.segments.n_items);
    tl_sweep_run(source,
                 &(tl_sweep){sweep.segments.items, sweep.segments.n_items, sweep.batch_size,
                             sweep.region, TL_PARTITION_QUERIES, reduce_block, .user_data = &sweep,
                             .progress_end = sweep.segments.progress_end});
}

typedef struct {
    int32_t *starts; /* by position: where its segment begins */
    tl_distance_stats *out;
} within_params;

static segment_cursor create_within_cursor(const stats_sweep *sweep, int32_t position) {
    int32_t start = ((const within_params *)sweep->user_data)->starts[position];
    return make_cursor(sweep, start, sweep->segments.ends[start]);
}

static void store_within_stats(const stats_sweep *sweep, int32_t position,
                               const tl_distance_stats *stats, int64_t n) {
    (void)n;
    ((const within_params *)sweep->user_data)->out[position] = stats[0];
}

void tl_sweep_compute_within_stats(tl_source *source, const tl_segments *clusters,
                                   tl_distance_stats *out) {
    within_params params = {tl_context_alloc(source->context, clusters->n_items, sizeof(int32_t)),
                            out};
    if (!params.starts)
        return;
    for (int32_t position = 0, start = 0; position < clusters->n_items; position++)
        params.starts[position] = start = position == clusters->ends[start] ? position : start;
    run_stats_sweep((stats_sweep){source, *clusters, TL_ALL_COLUMNS, 1, create_within_cursor,
                                  store_within_stats, &params});
}

/* The positions after an item are the right children of the merges whose left child contains the
 * item. Each such merge at least doubles the item's cluster, so there are at most log2(n). */
typedef struct {
    int64_t *starts; /* by position: where its entries in `stats` begin; then the end */
    tl_distance_stats *stats;
} between_params;

static segment_cursor create_between_cursor(const stats_sweep *sweep, int32_t position) {
    return make_cursor(sweep, position + 1, sweep->segments.n_items);
}

static void store_between_stats(const stats_sweep *sweep, int32_t position,
                                const tl_distance_stats *stats, int64_t n) {
    const between_params *params = sweep->user_data;
    memcpy(params->stats + params->starts[position], stats, (size_t)n * sizeof *stats);
}

void tl_sweep_compute_between_stats(tl_source *source, const tl_segments *tree,
                                    tl_distance_stats *out) {
    between_params params = {
        tl_context_alloc_zeroed(source->context, tree->n_items + 1, sizeof(int64_t))};
    if (!params.starts)
        return;
    int64_t max_segments = 0;
    for (int64_t position = 0; position < tree->n_items; position++) {
        int64_t n_segments = 0;
        for (int64_t segment_begin = position + 1; segment_begin < tree->n_items;
             segment_begin = tree->ends[segment_begin])
            n_segments++;
        params.starts[position + 1] = params.starts[position] + n_segments;
        max_segments = tl_max_i64(max_segments, n_segments);
        out[position] = TL_EMPTY_DISTANCE_STATS;
    }
    params.stats =
        tl_context_alloc(source->context, params.starts[tree->n_items], sizeof(tl_distance_stats));
    run_stats_sweep((stats_sweep){source, *tree, TL_ABOVE_DIAGONAL, max_segments,
                                  create_between_cursor, store_between_stats, &params});
    const tl_distance_stats *next = params.stats;
    for (int64_t position = 0; position < tree->n_items && !tl_context_has_failed(source->context);
         position++)
        for (int64_t segment_begin = position + 1; segment_begin < tree->n_items;
             segment_begin = tree->ends[segment_begin])
            tl_distance_stats_merge(&out[segment_begin], *next++);
}
