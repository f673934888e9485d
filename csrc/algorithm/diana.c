/* Divisive analysis (Kaufman and Rousseeuw 1990, chapter 6). The member with the largest mean
 * distance to its cluster starts a splinter group. Then, while any member is on average closer to
 * the splinter group than to the remainder, the member with the largest difference moves.
 *
 * A move updates running sums with one item's distances to its cluster. Time is O(n^2) unless many
 * successive splinter groups take most of their cluster, and O(n^3) at worst: the order of the
 * moves decides where a split stops.
 *
 * Such a splinter group keeps its parent's columns, and its rows of distances are cached as far as
 * params->row_buffer allows. A cached row holds the values that would be computed, and the sums
 * add them in the same order, so the tree does not depend on the size of the cache. */
#include "algorithm/algorithms.h"
#include "sweep/distance_stats.h"

#define INITIAL_SUMS_FRACTION 0.2        /* of the reported progress */
#define CHUNK_COLUMNS (2 * TL_TILE_ROWS) /* stays in the L1 cache */
#define MIN_NS_PER_WORKER 1500           /* less work does not repay the synchronization */
/* Subtracting splinter groups cancels digits of the sums. They are recomputed once the largest has
 * decreased to this fraction of its initial value. */
#define MIN_SUM_RATIO 1e-3
/* Rounding decides between tied moves. To decide as R's diana does, up to this many pairs are
 * recomputed and summed in its order. Beyond that, the lowest item moves first. */
#define MAX_RECOMPUTED_PAIRS (1 << 14)
#define MIN_COLUMNS_TO_CACHE 256

typedef enum { REMOVED, REMAINDER, SPLINTER } column_group;

/* A cluster that is still to be split. */
typedef struct {
    int64_t begin, end; /* in `items` */
    double scale;       /* its largest sum when the sums were computed, or NaN to request them */
    int64_t merges_end; /* its splits fill `merges` down from here, the remainder's first */
} pending_cluster;

typedef struct {
    tl_source *source;
    int32_t *items;    /* ascending within each cluster */
    double *item_sums; /* by item: the sum of its distances to its cluster */
    pending_cluster *stack;
    int64_t stack_size;
    tl_distance_stats *stats;
    tl_merge *merges;
    double n_separated_pairs;

    /* The cluster that is being split. Its columns can include items that were split off. */
    pending_cluster current;
    int64_t n_columns, n_remainder, n_splinter;
    int n_workers;
    int32_t *columns, *positions, moved_column;
    uint8_t *groups;
    double *sums; /* to the whole cluster; -infinity outside the remainder */
    double *splinter_sums, *splinter_maxima, *losses, *row;
    tl_neighbor *tied_columns;

    /* Rows of n_columns distances, for the columns below n_cacheable_rows. */
    double *cache; /* params->row_buffer, which may be NULL */
    int64_t cache_capacity, n_cacheable_rows;
    bool *is_cached;       /* by column */
    bool has_kept_columns; /* for a splinter group, since load_cluster */
} diana_state;

/* For few columns, setting the source's columns costs more than it saves. */
static bool uses_indexed_distances(const diana_state *state) {
    return state->n_columns <= TL_MAX_INDEXED_ITEMS;
}

static bool has_mostly_live_columns(const diana_state *state, int64_t n_live) {
    return 4 * n_live >= 3 * state->n_columns;
}

/* Returns the distances from the item in `column` to the columns [begin, end), after load_query. */
static const double *get_distances(diana_state *state, int worker, int32_t column, int64_t begin,
                                   int64_t end) {
    tl_source *source = state->source;
    double *row =
        column < state->n_cacheable_rows ? state->cache + column * state->n_columns : state->row;
    double *out = row + begin;
    tl_context_poll(source->context, (double)(end - begin) * (source->pair_cost_ns + 0.5));
    if (state->is_cached[column])
        return out;
    if (uses_indexed_distances(state))
        source->ops->compute_indexed_distances(source, state->columns[column],
                                               state->columns + begin, end - begin, out);
    else
        source->ops->compute_distances(source, (tl_block){worker, 0, 1, begin, end}, &out);
    if (begin <= column && column < end)
        row[column] = 0;
    return out;
}

/* To be called once get_distances has covered all columns. */
static void mark_row_complete(diana_state *state, int32_t column) {
    state->is_cached[column] = column < state->n_cacheable_rows;
}

static void load_query(diana_state *state, int worker, int32_t column) {
    if (!uses_indexed_distances(state) && !state->is_cached[column])
        tl_source_load_queries(state->source, worker, &state->columns[column], 1);
}

/* Updates one worker's columns after a move, and returns the one of minimum loss. A column's loss
 * is its mean distance to the splinter group minus that to the remainder. */
static tl_neighbor apply_move_to_partition(void *user_data, int worker) {
    diana_state *state = user_data;
    const tl_kernels *kernels = state->source->kernels;
    tl_range range = tl_partition_get_range(state->n_columns, worker, state->n_workers);
    double remainder_weight = 1 / (double)tl_max_i64(state->n_remainder - 1, 1),
           splinter_weight = 1 / (double)state->n_splinter;
    tl_neighbor best = TL_NO_NEIGHBOR;
    load_query(state, worker, state->moved_column);
    for (int64_t index = range.begin, n; index < range.end; index += n) {
        n = tl_min_i64(tl_round_up(index + 1, CHUNK_COLUMNS), range.end) - index;
        const double *distances =
            get_distances(state, worker, state->moved_column, index, index + n);
        kernels->reductions->reduce_values(TL_REDUCE_MEAN, 1, distances, state->n_splinter == 1, n,
                                           state->splinter_sums + index);
        kernels->reductions->reduce_values(TL_REDUCE_MAX, 1, distances, state->n_splinter == 1, n,
                                           state->splinter_maxima + index);
        kernels->reductions->reduce_values(TL_REDUCE_MEAN, -remainder_weight, state->sums + index,
                                           true, n, state->losses + index);
        kernels->reductions->reduce_values(TL_REDUCE_MEAN, splinter_weight + remainder_weight,
                                           state->splinter_sums + index, false, n,
                                           state->losses + index);
        kernels->rows->find_nearest(state->losses + index, state->positions + index, -1, n, &best);
    }
    return best;
}

static double recompute_loss(diana_state *state, int32_t column) {
    /* Adding 0 is exact. These weights keep both sums in registers, without a branch. */
    static const double remainder_weights[3] = {[REMAINDER] = 1},
                        splinter_weights[3] = {[SPLINTER] = 1};
    double remainder_sum = 0, splinter_sum = 0;
    load_query(state, 0, column);
    const double *distances = get_distances(state, 0, column, 0, state->n_columns);
    mark_row_complete(state, column);
    for (int64_t c = 0; c < state->n_columns; c++) {
        remainder_sum += remainder_weights[state->groups[c]] * distances[c];
        splinter_sum += splinter_weights[state->groups[c]] * distances[c];
    }
    return state->n_splinter ? splinter_sum / (double)state->n_splinter -
                                   remainder_sum / (double)(state->n_remainder - 1)
                             : -remainder_sum;
}

/* Returns the column to move next, or -1 if the split is complete. `best` has the minimum loss. */
static int32_t choose_next_move(diana_state *state, tl_neighbor best) {
    double tolerance = TL_TIE_TOLERANCE * state->current.scale /
                       (state->n_splinter ? (double)state->n_remainder : 1);
    if (best.distance > tolerance || tolerance == 0)
        return state->n_splinter ? -1 : best.index;
    int64_t n = state->source->kernels->rows->select_below(state->losses, best.distance + tolerance,
                                                           state->losses, state->n_columns, 0,
                                                           state->tied_columns);
    if (n * (state->n_remainder + state->n_splinter) > MAX_RECOMPUTED_PAIRS)
        return best.distance < -tolerance || !state->n_splinter ? state->tied_columns[0].index : -1;
    if (n > 1 || best.distance >= -tolerance) {
        best = TL_NO_NEIGHBOR;
        for (const tl_neighbor *tied = state->tied_columns; tied < state->tied_columns + n; tied++)
            best = tl_neighbor_min(best,
                                   (tl_neighbor){recompute_loss(state, tied->index), tied->index});
    }
    return best.distance < 0 || !state->n_splinter ? best.index : -1;
}

/* Stores the items of `group` in the cluster's range, and pushes it unless it is a singleton. */
static void push_cluster(diana_state *state, column_group group, const double *sums,
                         pending_cluster cluster) {
    for (int64_t c = 0, index = cluster.begin; index < cluster.end; c++)
        if (state->groups[c] == group) {
            state->items[index++] = state->columns[c];
            state->item_sums[state->columns[c]] = sums[c];
            state->groups[c] = REMOVED;
            state->sums[c] = -INFINITY;
        }
    if (cluster.end - cluster.begin > 1)
        state->stack[state->stack_size++] = cluster;
}

/* Makes `cluster` the current one, and computes its sums if its scale is NaN. */
static void load_cluster(diana_state *state, pending_cluster cluster) {
    tl_source *source = state->source;
    state->n_remainder = state->n_columns = cluster.end - cluster.begin;
    memcpy(state->columns, state->items + cluster.begin,
           (size_t)state->n_columns * sizeof *state->columns);
    if (isnan(cluster.scale)) {
        int32_t end = (int32_t)state->n_columns;
        tl_sweep_compute_within_stats(
            source, &(tl_segments){state->columns, end, &end, INITIAL_SUMS_FRACTION}, state->stats);
        cluster.scale = 0;
        for (int64_t c = 0; c < state->n_columns && !tl_context_has_failed(source->context); c++)
            cluster.scale = tl_max_f64(cluster.scale,
                                       state->item_sums[state->columns[c]] = state->stats[c].sum);
        if (!(cluster.scale < DBL_MAX / 4))
            tl_context_set_error(source->context, TL_NOT_FINITE);
    } else if (!uses_indexed_distances(state)) {
        tl_source_set_columns(source, state->columns, state->n_columns);
    }
    for (int64_t c = 0; c < state->n_columns && !tl_context_has_failed(source->context); c++) {
        state->sums[c] = state->item_sums[state->columns[c]];
        state->groups[c] = REMAINDER;
        state->is_cached[c] = false;
    }
    state->n_cacheable_rows = 0;
    state->has_kept_columns = false;
    double cost = (double)state->n_columns * (source->pair_cost_ns + 0.3) / MIN_NS_PER_WORKER;
    state->n_workers =
        uses_indexed_distances(state) ? 1 : (int)tl_clamp_i64((int64_t)cost, 1, source->n_workers);
    state->current = cluster;
}

/* Returns the column with the largest sum, with the negated sum as its distance. */
static tl_neighbor find_most_remote(diana_state *state) {
    tl_neighbor best = TL_NO_NEIGHBOR;
    state->source->kernels->reductions->reduce_values(TL_REDUCE_MEAN, -1, state->sums, true,
                                                      state->n_columns, state->losses);
    state->source->kernels->rows->find_nearest(state->losses, state->positions, -1,
                                               state->n_columns, &best);
    return best;
}

/* Makes the splinter group the current cluster in the same columns, and enables the cache. */
static void continue_with_splinter(diana_state *state, pending_cluster splinter) {
    push_cluster(state, REMAINDER, state->sums, state->current);
    for (int64_t c = 0; c < state->n_columns; c++)
        if (state->groups[c] == SPLINTER) {
            state->groups[c] = REMAINDER;
            state->sums[c] = state->splinter_sums[c];
        }
    state->current = splinter;
    state->n_remainder = state->n_splinter;
    /* After a single large splinter group, most rows are not read twice. */
    if (state->has_kept_columns)
        state->n_cacheable_rows = state->cache_capacity / state->n_columns;
    state->has_kept_columns = true;
}

/* Splits a splinter group off the current cluster, starting from `best`. One of the two parts
 * becomes current, and the other is pushed. */
static void split_cluster(diana_state *state, tl_neighbor best) {
    tl_context *context = state->source->context;
    for (state->n_splinter = 0; state->n_remainder > 1 && !tl_context_has_failed(context);) {
        int32_t column = choose_next_move(state, best);
        if (column < 0 || column == TL_NO_NEIGHBOR.index || tl_context_has_failed(context))
            break;
        state->groups[state->moved_column = column] = SPLINTER;
        state->sums[column] = -INFINITY;
        state->n_remainder--, state->n_splinter++;
        best = tl_context_run_search(context, state->n_workers, apply_move_to_partition, state);
        mark_row_complete(state, column);
    }
    if (!state->n_splinter) /* every sum is NaN, as another thread has changed the input */
        tl_context_set_error(context, TL_NOT_FINITE);
    if (tl_context_has_failed(context))
        return;
    double max_between = 0, max_splinter_sum = 0;
    int32_t remainder_column = 0;
    for (int32_t c = 0; c < state->n_columns; c++)
        if (state->groups[c] == REMAINDER) {
            state->sums[c] -= state->splinter_sums[c];
            max_between = tl_max_f64(max_between, state->splinter_maxima[remainder_column = c]);
        } else if (state->groups[c] == SPLINTER) {
            max_splinter_sum = tl_max_f64(max_splinter_sum, state->splinter_sums[c]);
        }
    state->merges[--state->current.merges_end] = (tl_merge){
        state->columns[remainder_column], state->columns[state->moved_column], max_between, 0};
    state->n_separated_pairs += (double)(state->n_remainder * state->n_splinter);
    /* The splinter group's sums involve no subtraction, so it gets a scale of its own. */
    pending_cluster splinter = {state->current.end - state->n_splinter, state->current.end,
                                max_splinter_sum,
                                state->current.merges_end - (state->n_remainder - 1)};
    state->current.end = splinter.begin;
    if (state->n_columns >= MIN_COLUMNS_TO_CACHE &&
        has_mostly_live_columns(state, state->n_splinter))
        continue_with_splinter(state, splinter);
    else
        push_cluster(state, SPLINTER, state->splinter_sums, splinter);
}

int64_t tl_diana_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges) {
    tl_context *context = source->context;
    int64_t n = source->n_items;
    diana_state state = {source,
                         .items = tl_context_alloc_indices(context, n),
                         .item_sums = tl_context_alloc(context, n, sizeof(double)),
                         .stack = tl_context_alloc(context, n, sizeof(pending_cluster)),
                         .stats = tl_context_alloc(context, n, sizeof(tl_distance_stats)),
                         .merges = merges,
                         .columns = tl_context_alloc(context, n, sizeof(int32_t)),
                         .positions = tl_context_alloc_indices(context, n),
                         .groups = tl_context_alloc(context, n, sizeof(uint8_t)),
                         .sums = tl_context_alloc(context, n, sizeof(double)),
                         .splinter_sums = tl_context_alloc(context, n, sizeof(double)),
                         .splinter_maxima = tl_context_alloc(context, n, sizeof(double)),
                         .losses = tl_context_alloc(context, n, sizeof(double)),
                         .row = tl_context_alloc(context, n, sizeof(double)),
                         .tied_columns = tl_context_alloc(context, n, sizeof(tl_neighbor)),
                         .cache = params->row_buffer,
                         .cache_capacity = params->row_buffer_bytes / (int64_t)sizeof(double),
                         .is_cached = tl_context_alloc(context, n, sizeof(bool))};
    if (tl_context_has_failed(context))
        return 0;
    state.stack[state.stack_size++] = (pending_cluster){0, n, NAN, n - 1};
    while (state.stack_size && !tl_context_has_failed(context)) {
        load_cluster(&state, state.stack[--state.stack_size]);
        while (state.n_remainder > 1 && !tl_context_has_failed(context)) {
            tl_neighbor remote = find_most_remote(&state);
            /* With a scale of 0, recomputing negative sums would repeat forever. */
            if (state.current.scale > 0 && -remote.distance < MIN_SUM_RATIO * state.current.scale)
                state.current.scale = NAN;
            /* Reload the cluster to recompute its sums, or to drop the removed columns. */
            if (isnan(state.current.scale) || !has_mostly_live_columns(&state, state.n_remainder)) {
                push_cluster(&state, REMAINDER, state.sums, state.current);
                break;
            }
            split_cluster(&state, remote);
            tl_context_set_progress(context, INITIAL_SUMS_FRACTION +
                                                 (1 - INITIAL_SUMS_FRACTION) * 2 *
                                                     state.n_separated_pairs / (double)(n * n));
        }
    }
    return tl_context_has_failed(context) ? 0 : n - 1;
}
