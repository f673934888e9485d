/* Maintains the heap of closest-pair candidates over the row cache (Müllner 2011). */
#include "algorithm/candidates.h"

static void set_candidate(tl_candidates *candidates, int32_t slot, tl_neighbor candidate) {
    candidates->nearest_candidates[slot] = candidate;
    candidates->searched_at[slot] = candidates->n_merges;
    tl_indexed_heap_update(&candidates->heap, slot, candidate.distance,
                           tl_pair_get_tie_rank(slot, candidate.index));
}

tl_candidates tl_candidates_create(tl_source *source, const tl_linkage_params *params) {
    tl_context *context = source->context;
    int64_t n = source->n_items;
    const tl_neighbor *initial = tl_sweep_find_nearest(
        source, TL_BELOW_DIAGONAL, params->tie_break_ids, TL_FIRST_SWEEP_FRACTION);
    tl_candidates candidates = {context,
                                tl_row_cache_create(source, params, TL_FIRST_SWEEP_FRACTION),
                                tl_indexed_heap_create(context, n),
                                tl_context_alloc(context, n, sizeof(tl_neighbor)),
                                tl_context_alloc_zeroed(context, n, sizeof(int32_t)),
                                tl_context_alloc_zeroed(context, n, sizeof(int32_t))};
    if (tl_context_has_failed(context))
        return candidates;
    for (int32_t item = 0; item < n; item++) {
        int32_t slot = params->tie_break_ids ? params->tie_break_ids[item] : item;
        candidates.nearest_candidates[slot] = initial[item];
        candidates.heap.distances[slot] = initial[item].distance;
        candidates.heap.ranks[slot] = tl_pair_get_tie_rank(slot, initial[item].index);
    }
    tl_indexed_heap_build(&candidates.heap);
    return candidates;
}

int32_t tl_candidates_find_closest(tl_candidates *candidates, double threshold) {
    while (!tl_context_has_failed(candidates->context)) {
        int32_t top = candidates->heap.slots[0];
        if (!(candidates->heap.distances[top] < threshold))
            break;
        if (candidates->merged_at[candidates->nearest_candidates[top].index] <=
            candidates->searched_at[top])
            return top;
        set_candidate(candidates, top,
                      tl_row_cache_find_nearest(candidates->cache, top, TL_SCOPE_EARLIER));
    }
    return -1;
}

void tl_candidates_merge(tl_candidates *candidates, int32_t x, int32_t y, double height) {
    tl_neighbor nearest = tl_row_cache_merge(candidates->cache, x, y, height, x, TL_SCOPE_EARLIER);
    candidates->merged_at[x] = candidates->merged_at[y] = ++candidates->n_merges;
    tl_indexed_heap_remove(&candidates->heap, y);
    set_candidate(candidates, x, nearest);
}
