/* Maintains neighbor lists (see sweep/neighbor_lists.h) across merges.
 *
 * The Lance-Williams update of a reducible method maps lower bounds to lower bounds. A list can
 * therefore be updated with its bound in place of each distance that it lacks (compare Loewenstein
 * et al. 2008). When such a lower bound becomes a list's minimum, the exact distance is computed
 * from the members. A cluster whose list is empty is deferred to the next sweep.
 *
 * Cluster ids are as in SciPy: the n initial clusters, then n + k for merge k. The source's workers
 * may search and merge lists concurrently, each on different clusters. */
#ifndef TL_STORE_NEIGHBORS_NEIGHBOR_STORE_H
#define TL_STORE_NEIGHBORS_NEIGHBOR_STORE_H

#include "source/source.h"
#include "sweep/neighbor_lists.h"

typedef struct tl_neighbor_store tl_neighbor_store;

/* Creates a store that modifies a sweep's `lists` in place. `source` computes distances between
 * members of cluster_set. is_resumed says that the lists come from tl_neighbor_store_export_lists.
 * The context owns the result, which is NULL if the context has failed. */
tl_neighbor_store *tl_neighbor_store_create(tl_source *source, const tl_cluster_set *cluster_set,
                                            const int32_t *tie_break_ids,
                                            const tl_neighbor_lists *lists, bool is_resumed);

/* Writes the current counts and bounds to the lists that the store was created from. A store that
 * is created from those lists and commits the same merges continues with identical results. */
void tl_neighbor_store_export_lists(const tl_neighbor_store *store, const tl_neighbor_lists *lists);

/* Returns the nearest cluster if it is certified and at most max_height away; ties go to the lowest
 * tie-break id. Otherwise the index is TL_NEIGHBOR_UNKNOWN and the distance is a lower bound on the
 * distance to every cluster. */
#define TL_NEIGHBOR_UNKNOWN (-1)
tl_neighbor tl_neighbor_store_find_nearest(tl_neighbor_store *store, int worker, int32_t id,
                                           double max_height);

/* The two phases of a merge of reciprocal nearest neighbors. Between them, other pairs may go
 * through the first phase and then the second, but no search may run. The second phase runs on the
 * calling thread and returns the new cluster's id. */
void tl_neighbor_store_merge_lists(tl_neighbor_store *store, int worker, int32_t a, int32_t b,
                                   double height);
int32_t tl_neighbor_store_commit_merge(tl_neighbor_store *store, int32_t a, int32_t b,
                                       double height);

bool tl_neighbor_store_is_active(const tl_neighbor_store *store, int32_t id);

/* Returns the lowest tie-break id among the initial clusters in a cluster. */
int32_t tl_neighbor_store_get_tie_break_id(const tl_neighbor_store *store, int32_t id);

#endif
