/* Replays a finished tree's merges to find those that tied with another pair. The heights alone do
 * not show this, because a tied pair that shares a cluster with the merge never merges itself. */
#include "algorithm/algorithms.h"
#include "algorithm/candidates.h"

/* Returns true if an earlier cluster other than excluded_slot is closer to `slot` than
 * `threshold`. */
static bool has_tied_neighbor(tl_candidates *candidates, int32_t slot, int32_t excluded_slot,
                              double threshold) {
    if (!(candidates->heap.distances[slot] < threshold))
        return false;
    tl_row_view row = tl_row_cache_get_earlier_distances(candidates->cache, slot);
    for (int partition = 0; partition < row.layout.n_workers; partition++) {
        tl_range range = tl_row_view_get_partition(row, partition);
        for (int64_t i = range.begin; i < range.end; i++)
            if (row.distances[i] < threshold && row.slots[i] >= 0 && row.slots[i] != excluded_slot)
                return true;
    }
    return false;
}

void tl_ties_detect(tl_source *source, const tl_linkage_params *params, const tl_merge *merges,
                    int64_t n_merges) {
    tl_candidates candidates = tl_candidates_create(source, params);
    for (int64_t k = 0; k < n_merges && !tl_context_has_failed(source->context); k++) {
        int32_t x = (int32_t)tl_min_f64(merges[k].first, merges[k].second);
        int32_t y = (int32_t)tl_max_f64(merges[k].first, merges[k].second);
        double height = tl_row_cache_get_distance(candidates.cache, x, y);
        double threshold = nextafter(height + TL_TIE_TOLERANCE * fabs(height), INFINITY);
        bool is_tied = has_tied_neighbor(&candidates, x, y, threshold) ||
                       has_tied_neighbor(&candidates, y, x, threshold);
        tl_indexed_heap_update(&candidates.heap, x, INFINITY, 0);
        tl_indexed_heap_update(&candidates.heap, y, INFINITY, 0);
        params->ties[k] = is_tied || tl_candidates_find_closest(&candidates, threshold) >= 0;
        if (!tl_context_has_failed(source->context))
            tl_candidates_merge(&candidates, x, y, height);
    }
}
