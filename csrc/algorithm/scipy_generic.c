/* Müllner's (2011) generic algorithm, step for step as SciPy runs it for centroid and median
 * linkage. Each slot but the last has a candidate in a higher slot, and a lower bound on its
 * distance to all higher slots. A merged cluster takes the higher slot. */
#include "algorithm/algorithms.h"
#include "algorithm/candidates.h"
#include "util/union_find.h"

typedef struct {
    tl_context *context;
    tl_row_cache *cache;
    tl_indexed_heap heap;    /* keyed by the lower bounds */
    tl_neighbor *candidates; /* by slot */
    int32_t *parents;        /* union-find: maps a stale candidate to its current slot */
    tl_neighbor *improved;   /* scratch */
    uint64_t *improved_mask; /* one bit per slot; all clear between merges */
    int64_t *searched_at;    /* by slot: n_merges at its last search in the loop, or -1 */
} generic_state;

static void set_candidate(generic_state *state, int32_t slot, tl_neighbor candidate) {
    if (candidate.distance == INFINITY)
        tl_context_set_error(state->context, TL_NOT_FINITE);
    state->candidates[slot] = candidate;
    tl_row_cache_set_bound(state->cache, slot, candidate.distance);
    tl_indexed_heap_update(&state->heap, slot, candidate.distance, 0);
}

/* Lowers each bound that exceeds its cluster's distance to the new cluster in slot y. The heap is
 * updated in ascending order of slot, because SciPy's ties depend on that order. */
static void update_improved_bounds(generic_state *state, int32_t y) {
    int64_t n_improved = tl_row_cache_find_improved_bounds(state->cache, y, state->improved);
    for (const tl_neighbor *entry = state->improved; entry < state->improved + n_improved;
         entry++) {
        state->candidates[entry->index] = (tl_neighbor){entry->distance, y};
        state->improved_mask[entry->index / 64] |= UINT64_C(1) << entry->index % 64;
    }
    for (int32_t word = 0; n_improved > 0; word++)
        for (uint64_t *bits = &state->improved_mask[word]; *bits;
             *bits &= *bits - 1, n_improved--) {
            int32_t slot = 64 * word + __builtin_ctzll(*bits);
            set_candidate(state, slot, state->candidates[slot]);
        }
}

int64_t tl_scipy_generic_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges) {
    tl_context *context = source->context;
    int64_t n = source->n_items, n_merges = 0;
    generic_state state = {
        context,
        NULL,
        tl_indexed_heap_create(context, n - 1),
        tl_sweep_find_nearest(source, TL_ABOVE_DIAGONAL, NULL, TL_FIRST_SWEEP_FRACTION),
        tl_context_alloc_indices(context, n),
        tl_context_alloc(context, n, sizeof(tl_neighbor)),
        tl_context_alloc_zeroed(context, tl_ceil_div(n, 64), sizeof(uint64_t)),
        tl_context_alloc(context, n, sizeof(int64_t))};
    state.cache = tl_row_cache_create(source, params, TL_FIRST_SWEEP_FRACTION);
    if (tl_context_has_failed(context))
        return 0;
    for (int32_t slot = 0; slot < n - 1; slot++) {
        state.searched_at[slot] = -1;
        state.heap.distances[slot] = state.candidates[slot].distance;
        tl_row_cache_set_bound(state.cache, slot, state.candidates[slot].distance);
        if (state.candidates[slot].distance == INFINITY)
            tl_context_set_error(context, TL_NOT_FINITE);
    }
    tl_indexed_heap_build(&state.heap);

    while (n_merges < n - 1 && !tl_context_has_failed(context)) {
        int32_t x = state.heap.slots[0], y = tl_find_root(state.parents, state.candidates[x].index);
        double height = state.heap.distances[x];
        /* A candidate needs no test if nothing has merged since its search. The test would fail
         * forever if another thread had changed the input under a cached row. */
        if (state.searched_at[x] != n_merges &&
            height != tl_row_cache_get_distance(state.cache, x, y)) {
            set_candidate(&state, x,
                          tl_row_cache_find_nearest(state.cache, x, TL_SCOPE_HIGHER_SLOTS));
            state.searched_at[x] = n_merges;
            continue;
        }
        tl_indexed_heap_remove(&state.heap, x);
        tl_neighbor nearest =
            tl_row_cache_merge(state.cache, x, y, height, y, TL_SCOPE_HIGHER_SLOTS);
        merges[n_merges++] = (tl_merge){x, y, height, 0};
        state.parents[x] = y;
        if (!tl_context_has_failed(context))
            update_improved_bounds(&state, y);
        if (y < n - 1 && !tl_context_has_failed(context))
            set_candidate(&state, y, nearest);
    }
    return n_merges;
}
