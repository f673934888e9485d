/* What the cluster filter reads about clusters of packed rows: each member's feature list, and each
 * cluster's mean vector or, for complete linkage, its representative. */
#ifndef TL_SOURCE_PRUNING_CLUSTER_INDEX_H
#define TL_SOURCE_PRUNING_CLUSTER_INDEX_H

#include "source/bits/bit_source.h"

/* A tl_vector_group takes 64 bytes per feature, and must stay in the L2 cache. */
#define TL_MAX_INDEXED_FEATURES 4096

typedef struct {
    const tl_bit_source *bits;
    const tl_cluster_set *clusters;
    /* By position in clusters->members, except that a cluster's representative is exchanged with
     * its first member. The padding is the index data.n_features. */
    tl_feature_list *rows;
    /* By cluster. Exactly one of the two is not NULL. */
    tl_mean_vector *vectors;
    int32_t *representatives; /* the item of the member that is least similar to a typical row */
} tl_cluster_index;

/* Requires at most TL_MAX_INDEXED_FEATURES features. The context owns the arrays. `rows` is NULL if
 * the context fails, or if the index would exceed clusters->max_index_bytes. */
tl_cluster_index tl_cluster_index_create(const tl_bit_source *bits, const tl_cluster_set *clusters);

TL_INLINE tl_range tl_cluster_index_get_members(const tl_cluster_index *index, int64_t cluster) {
    return (tl_range){index->clusters->offsets[cluster], index->clusters->offsets[cluster + 1]};
}

TL_INLINE int64_t tl_cluster_index_count_members(const tl_cluster_index *index, int64_t cluster) {
    return index->clusters->offsets[cluster + 1] - index->clusters->offsets[cluster];
}

#endif
