/* One step of Prim's (1957) algorithm on a distance array, in parallel over the columns. */
#include "store/prim/dense_prim.h"

#define CHUNK_COLUMNS (2 * TL_TILE_ROWS) /* stays in the L1 cache */
#define MIN_NS_PER_WORKER 1500           /* less work does not repay the synchronization */

/* Removes the columns of visited items, and chooses the worker count for the rest. */
static void compact_columns(tl_dense_prim *prim) {
    tl_source *source = prim->source;
    int32_t n = 0;
    for (int64_t c = 0; c < prim->n_columns; c++) {
        bool is_unvisited = prim->labels[c] >= 0;
        prim->items[n] = prim->items[c];
        prim->distances[n] = prim->distances[c];
        prim->labels[n] = n;
        n += is_unvisited;
    }
    prim->n_columns = prim->n_unvisited = n;
    double cost_ns = n * (source->pair_cost_ns + 0.2);
    prim->n_workers =
        (int)tl_clamp_i64((int64_t)(cost_ns / MIN_NS_PER_WORKER), 1, source->n_workers);
    if (n)
        tl_source_set_columns(source, prim->items, n);
}

tl_dense_prim tl_dense_prim_create(tl_source *source, const int32_t *unvisited,
                                   const double *distances) {
    int64_t n = source->n_items;
    tl_dense_prim prim = {source, n, .items = tl_context_alloc_indices(source->context, n),
                          .labels = tl_context_alloc(source->context, n, sizeof(int32_t)),
                          .distances = tl_context_alloc(source->context, n, sizeof(double))};
    if (tl_context_has_failed(source->context))
        return prim;
    for (int32_t i = 0; i < n; i++) {
        prim.labels[i] = unvisited ? unvisited[i] : i - 1;
        prim.distances[i] = unvisited ? distances[i] : INFINITY;
    }
    compact_columns(&prim);
    return prim;
}

/* Relaxes the edges from last_added to one worker's columns, and returns the nearest column. */
static tl_neighbor relax_partition(void *user_data, int worker) {
    tl_dense_prim *prim = user_data;
    tl_source *source = prim->source;
    tl_range range = tl_partition_get_range(prim->n_columns, worker, prim->n_workers);
    tl_neighbor nearest = TL_NO_NEIGHBOR;
    _Alignas(TL_CACHE_LINE) double row[CHUNK_COLUMNS];
    tl_source_load_queries(source, worker, &prim->last_added, 1);
    for (int64_t begin = range.begin, n; begin < range.end; begin += n) {
        n = tl_min_i64(tl_round_up(begin + 1, CHUNK_COLUMNS), range.end) - begin;
        source->ops->compute_distances(source, (tl_block){worker, 0, 1, begin, begin + n},
                                       (double *[]){row});
        if (!tl_context_poll(source->context, (double)n * source->pair_cost_ns))
            break;
        source->kernels->rows->update_distances((tl_merge_params){TL_SINGLE},
                                                prim->distances + begin, row, NULL, n);
        source->kernels->rows->find_nearest(prim->distances + begin, prim->labels + begin, -1, n,
                                            &nearest);
    }
    return nearest;
}

tl_neighbor tl_dense_prim_pop_nearest(tl_dense_prim *prim, int32_t last_added) {
    if (prim->n_columns - prim->n_unvisited > tl_max_i64(prim->n_unvisited / 16, 16))
        compact_columns(prim);
    prim->last_added = last_added;
    tl_neighbor nearest =
        tl_context_run_search(prim->source->context, prim->n_workers, relax_partition, prim);
    if (nearest.distance == INFINITY)
        return nearest;
    prim->labels[nearest.index] = -1;
    prim->n_unvisited--;
    return (tl_neighbor){nearest.distance, prim->items[nearest.index]};
}
