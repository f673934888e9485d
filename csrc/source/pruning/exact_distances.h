/* Linkage distances from one cluster to a list of others, without tiles.
 *
 * They have the bytes of the cluster source's compute_distances, because they use the same
 * reduce_counts kernel and the same order of summation. */
#ifndef TL_SOURCE_PRUNING_EXACT_DISTANCES_H
#define TL_SOURCE_PRUNING_EXACT_DISTANCES_H

#include "source/pruning/cluster_index.h"

#define TL_TABLE_MEMBERS 8 /* the members of a query that one count_listed call takes */

/* One worker's buffers. */
typedef struct {
    /* The extra row is padding; see tl_count_block. */
    _Alignas(2 * TL_CACHE_LINE) uint16_t intersections[TL_MAX_REDUCED_QUERIES + 1][TL_TILE_ROWS];
    /* By feature: byte q is 1 if member q has the feature. All zeros between calls. */
    uint64_t member_table[TL_MAX_INDEXED_FEATURES + 1];
} tl_exact_workspace;

/* Returns whether `cluster` can be the query of tl_exact_distances_reduce. */
bool tl_exact_distances_supports_query(const tl_cluster_index *index, int32_t cluster);

/* For each of n neighbors, reduces into its distance the pairs of a member of `query` and a member
 * of cluster columns[neighbor.index]. Of the latter, it takes those whose position in their cluster
 * is in `positions`. */
void tl_exact_distances_reduce(const tl_cluster_index *index, tl_exact_workspace *workspace,
                               int32_t query, const int32_t *columns, tl_range positions,
                               tl_neighbor *neighbors, int64_t n);

#endif
