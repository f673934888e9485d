/* Merges the closest pair at each step, for any Lance-Williams update: Müllner's (2011) generic
 * algorithm, with ties resolved by tl_pair_get_tie_rank. */
#include "algorithm/algorithms.h"
#include "algorithm/candidates.h"

int64_t tl_heap_linkage_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges) {
    tl_candidates candidates = tl_candidates_create(source, params);
    bool is_monotonic = params->method != TL_CENTROID && params->method != TL_MEDIAN;
    for (double height = -INFINITY; candidates.n_merges < source->n_items - 1;) {
        int32_t top = tl_candidates_find_closest(&candidates, INFINITY);
        if (top < 0) { /* no finite distance remains, or the context has already failed */
            tl_context_set_error(source->context, TL_NOT_FINITE);
            break;
        }
        tl_neighbor nearest = candidates.nearest_candidates[top];
        int32_t x = (int32_t)tl_min_i64(top, nearest.index),
                y = (int32_t)tl_max_i64(top, nearest.index);
        /* Rounding can put an updated distance just below the previous height. */
        height = is_monotonic ? tl_max_f64(nearest.distance, height) : nearest.distance;
        merges[candidates.n_merges] = (tl_merge){x, y, height, 0};
        tl_candidates_merge(&candidates, x, y, nearest.distance);
    }
    return candidates.n_merges;
}
