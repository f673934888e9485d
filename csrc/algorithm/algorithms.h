/* The linkage algorithms, which decide which pair of clusters merges next.
 *
 * Each writes its merges, unlabeled and in the order of execution, to a caller's array of n - 1
 * entries, and returns their number. Failures are recorded in the context, including TL_NOT_FINITE
 * if a required distance is not finite. The merges before TL_BUDGET_EXHAUSTED are valid. NN-chain,
 * both heap algorithms, EML and tie detection use the O(n^2) memory of the row cache. */
#ifndef TL_ALGORITHM_ALGORITHMS_H
#define TL_ALGORITHM_ALGORITHMS_H

#include "store/linkage_params.h"
#include "sweep/reducers.h"
#include "tree/merges.h"

/* Returns a key that orders tied pairs: by the higher of a and b, then by the lower. */
TL_INLINE int64_t tl_pair_get_tie_rank(int32_t a, int32_t b) {
    return tl_max_i64(a, b) << 32 | tl_min_i64(a, b);
}

/* The nearest-neighbor chain, with SciPy's ties. Not for centroid or median linkage. The merges
 * need sorting. */
int64_t tl_nn_chain_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges);

/* The same merges with less than half of the memory, by tl_row_cache_create_deferred and
 * item_neighbors.h, whose preconditions apply. Runs tl_nn_chain_run instead unless
 * tl_item_neighbors_is_profitable. */
int64_t tl_deferred_nn_chain_run(tl_source *source, const tl_linkage_params *params,
                                 tl_merge *merges);

/* Merges the closest pair at each step. A cluster is identified by its lowest item, and ties follow
 * tl_pair_get_tie_rank. */
int64_t tl_heap_linkage_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges);

/* Merges the closest pair at each step, with SciPy's ties for centroid and median linkage. */
int64_t tl_scipy_generic_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges);

/* Equal-variance maximum likelihood, with ties by tl_pair_get_tie_rank. Each height is the total
 * within-cluster sum of squares after the merge. Fills params->ties. */
int64_t tl_eml_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges);

/* Divisive clustering in O(n) memory besides params->row_buffer, with the splits recorded as
 * merges. They need tl_merges_enforce_monotonic_heights, which makes each height the cluster's
 * diameter, and then sorting. No distance may be negative. */
int64_t tl_diana_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges);

/* Replays `merges`, each given by the lowest items of its two clusters, and fills params->ties. */
void tl_ties_detect(tl_source *source, const tl_linkage_params *params, const tl_merge *merges,
                    int64_t n_merges);

/* Edges between items, in the order in which to consider them. Tied edges have equal heights. */
typedef struct {
    const tl_merge *edges;
    int64_t n_edges, n_items;
    double min_modal_size; /* the first pass never merges two clusters of this size or more */
} tl_graph;

/* Single linkage on a graph, in two passes. The result may be a forest. ties[k] is set to whether
 * another pair of clusters tied with merge k. */
int64_t tl_kruskal_run(tl_context *context, const tl_graph *graph, tl_merge *merges, bool *ties);

/* The resumable state of tl_reciprocal_nn_run. next_cluster and n_merges start at 0. With the lists
 * and the merges this is the complete state, and the result does not depend on where it pauses. */
typedef struct {
    int64_t next_cluster; /* or TL_PARALLEL_PHASE; equals n + n_merges when finished */
    int64_t n_merges;
    /* By cluster id, 2n entries: the result of its last search. If the index is
     * TL_NEIGHBOR_UNKNOWN, the cluster is deferred and the distance is a lower bound. */
    tl_neighbor *nearest;
    double timeout_seconds; /* the call pauses after about this long */
} tl_merge_state;

#define TL_PARALLEL_PHASE (-1)
#define TL_NEIGHBOR_UNSEARCHED (-2) /* an index in `nearest` */

/* Records the merges up to max_height that the neighbor lists certify, and overwrites the lists.
 * Ties follow tl_pair_get_tie_rank as far as the lists contain them. tie_break_ids is a permutation
 * of 0 to n - 1, and merges are recorded by those ids. For each remaining cluster, lower_bounds[its
 * lowest id] bounds its distance to any other. The merges need tl_merges_enforce_monotonic_heights
 * and sorting. */
void tl_reciprocal_nn_run(tl_source *source, const tl_cluster_set *cluster_set,
                          const int32_t *tie_break_ids, const tl_neighbor_lists *lists,
                          double max_height, tl_merge_state *state, tl_merge *merges,
                          double *lower_bounds);

#endif
