/* The reducer that finds each item's nearest neighbor, to initialize the heap-based algorithms. */
#include "sweep/reducers.h"

#define MAX_BATCH_SIZE 256 /* small enough to balance the triangle across workers */

typedef struct {
    tl_source *source;
    tl_region region;
    const int32_t *tie_break_ids;
    tl_neighbor *nearest;
    double *thresholds; /* by item, with the filter: the distance to its nearest neighbor so far */
} nearest_search;

/* Computes every distance of the block; for sources without a threshold filter. */
static void search_block(void *user_data, int64_t offset, tl_block block) {
    const nearest_search *search = user_data;
    tl_source *source = search->source;
    double *const *rows = source->workspaces[block.worker].distance_rows;
    for (int64_t query_begin = block.query_begin; query_begin < block.query_end;
         query_begin += source->query_block_size) {
        tl_block query_block = tl_source_get_query_block(source, block, query_begin);
        source->ops->compute_distances(source, query_block, rows);
        for (int64_t query = query_begin;
             query < query_block.query_end && !tl_context_has_failed(source->context); query++) {
            int64_t item = offset + query;
            bool is_above = search->region == TL_ABOVE_DIAGONAL;
            int64_t end = is_above ? block.column_end
                                   : tl_clamp_i64(item, block.column_begin, block.column_end);
            source->kernels->rows->find_nearest(
                rows[query - query_begin], search->tie_break_ids + block.column_begin,
                is_above ? (int32_t)item : -1, end - block.column_begin, &search->nearest[item]);
        }
    }
}

static void record_matches(void *user_data, int worker, int64_t query, const tl_neighbor *matches,
                           int64_t n_matches) {
    (void)worker;
    const tl_batch_context *batch = user_data;
    const nearest_search *search = batch->state;
    int64_t item = batch->offset + query;
    for (const tl_neighbor *match = matches; match < matches + n_matches; match++)
        if (search->region == TL_ABOVE_DIAGONAL ? match->index > item : match->index < item)
            search->nearest[item] = tl_neighbor_min(search->nearest[item], *match);
    search->thresholds[item] = search->nearest[item].distance;
}

/* Column blocks arrive in ascending order, so the filter may discard ties with the nearest so
 * far. */
static void filter_block(void *user_data, int64_t offset, tl_block block) {
    const nearest_search *search = user_data;
    tl_source_filter_pairs(search->source, block, search->thresholds + offset, record_matches,
                           &(tl_batch_context){user_data, offset});
}

tl_neighbor *tl_sweep_find_nearest(tl_source *source, tl_region region,
                                   const int32_t *tie_break_ids, double progress_end) {
    int64_t n = source->n_items;
    int32_t *items = tl_context_alloc_indices(source->context, n);
    nearest_search search = {source, region, tie_break_ids ? tie_break_ids : items,
                             tl_context_alloc(source->context, n, sizeof(tl_neighbor)),
                             tl_context_alloc(source->context, n, sizeof(double))};
    if (tl_context_has_failed(source->context))
        return NULL;
    tl_source_set_columns(source, items, n);
    bool use_filter = source->ops->filter_pairs && !tie_break_ids;
    for (int64_t i = 0; i < n; i++) {
        search.nearest[i] = TL_NO_NEIGHBOR;
        search.thresholds[i] = INFINITY;
        if (use_filter)
            tl_source_set_threshold(source, i, -INFINITY);
    }
    tl_sweep_run(source,
                 &(tl_sweep){items, n, tl_min_i64(MAX_BATCH_SIZE, source->batch_size), region,
                             TL_PARTITION_QUERIES, use_filter ? filter_block : search_block,
                             .user_data = &search, .progress_end = progress_end});
    return tl_context_has_failed(source->context) ? NULL : search.nearest;
}
