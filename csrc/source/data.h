/* Descriptions of the caller's data. The core borrows the arrays for one call and never writes to
 * them. */
#ifndef TL_SOURCE_DATA_H
#define TL_SOURCE_DATA_H

#include "formula/lance_williams.h"
#include "formula/metrics.h"

#define TL_MAX_WIDTH (1 << 30) /* the sum of two popcounts must fit in 32 bits */

/* With TL_SPARSE, any TL_TILE_ROWS rows must have fewer than 2^26 set bits in total, because plane
 * offsets have 32 bits.
 *
 * TL_MASKED and TL_CATEGORICAL rows can have missing cells. Each pair is compared on the features
 * that are known in both rows, and a pair without any fails the call with TL_NOT_FINITE. Both
 * layouts support TL_S_FAMILY and TL_MISMATCHES; TL_MASKED also TL_T_FAMILY and TL_SIMPSON. */
typedef enum {
    TL_PACKED,      /* rows of uint64 words; the bits past n_features are 0 */
    TL_SPARSE,      /* CSR rows of ascending int32 feature indices */
    TL_MASKED,      /* two TL_PACKED halves per row: the present cells, then the missing cells */
    TL_CATEGORICAL, /* rows of category codes, as the bit planes of kernel/masked_kernels.h */
    TL_POINTS,      /* rows of n_features doubles */
    TL_CONDENSED,   /* doubles in SciPy's condensed order */
    TL_CONDENSED_32 /* floats in SciPy's condensed order */
} tl_layout;

typedef struct {
    const void *values;
    /* TL_SPARSE: the n_items + 1 row offsets in `values`. TL_CATEGORICAL: the offsets of the blocks
     * in a row, in planes, and then the row's length; queries and columns have the same. */
    const int64_t *offsets;
    int64_t n_items;
} tl_items;

/* Distances are computed from `queries` to `columns`, which are the same items except in cdist. */
typedef struct {
    tl_layout layout;
    tl_items queries, columns;
    int64_t n_features;
    tl_metric metric;
} tl_data;

/* Clusters of the data's items, as CSR member lists. */
typedef struct {
    tl_method method; /* single, complete, average, weighted or Ward */
    int64_t n_clusters;
    const int64_t *offsets;          /* the n_clusters + 1 offsets in `members` */
    const int32_t *members;          /* item indices; one item may represent several duplicates */
    const double *weights;           /* by member; the weights of a cluster sum to 1 */
    const double *sizes, *variances; /* by cluster; see tl_ward_compute_distance */
    int64_t max_index_bytes;         /* for pruning/cluster_filter.h, which 0 disables */
} tl_cluster_set;

/* Returns true if every cluster has exactly one entry in `members`. */
TL_INLINE bool tl_cluster_set_is_all_singletons(const tl_cluster_set *cluster_set) {
    return cluster_set->offsets[cluster_set->n_clusters] == cluster_set->n_clusters;
}

#endif
