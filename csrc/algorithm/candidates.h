/* A heap of lazily updated candidates for the closest pair (Müllner 2011).
 *
 * Each pair is assigned to its later cluster, whose key is the distance to its nearest earlier
 * cluster. The set of earlier clusters only shrinks, so a key remains a lower bound. It needs a new
 * search only if it reaches the top of the heap after its candidate has merged. */
#ifndef TL_ALGORITHM_CANDIDATES_H
#define TL_ALGORITHM_CANDIDATES_H

#include "algorithm/algorithms.h"
#include "store/row_cache/row_cache.h"
#include "util/indexed_heap.h"

/* The fraction of progress that is reported for finding each item's first candidate. */
#define TL_FIRST_SWEEP_FRACTION 0.15

typedef struct {
    tl_context *context;
    tl_row_cache *cache;
    tl_indexed_heap heap;
    tl_neighbor *nearest_candidates; /* by slot */
    int32_t *searched_at;            /* by slot: n_merges when its candidate was found */
    int32_t *merged_at;              /* by slot: n_merges after its last merge */
    int32_t n_merges;
} tl_candidates;

/* Finds every item's candidate in one sweep. Borrows `params`, and can fail the context. */
tl_candidates tl_candidates_create(tl_source *source, const tl_linkage_params *params);

/* Returns the slot whose candidate forms the closest pair, or -1 if no distance is below
 * `threshold` or the context has failed. */
int32_t tl_candidates_find_closest(tl_candidates *candidates, double threshold);

/* Merges the clusters in slots x < y into slot x. */
void tl_candidates_merge(tl_candidates *candidates, int32_t x, int32_t y, double height);

#endif
