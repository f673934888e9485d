/* Single linkage on neighbor lists. */
#ifndef TL_ALGORITHM_BORUVKA_H
#define TL_ALGORITHM_BORUVKA_H

#include "sweep/reducers.h"
#include "tree/merges.h"

/* Records the edges of a minimum spanning tree that the lists certify, and returns their number.
 * Overwrites the lists, and can fail the context. `merges` and lower_bounds are as in
 * tl_reciprocal_nn_run, with two differences: a merged cluster has the id of its merge's `first`,
 * and the merges must be sorted without tl_merges_enforce_monotonic_heights. */
int64_t tl_boruvka_run(tl_context *context, int64_t n_clusters, const int32_t *tie_break_ids,
                       const tl_neighbor_lists *lists, tl_merge *merges, double *lower_bounds);

#endif
