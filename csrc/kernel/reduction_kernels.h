/* Kernels that reduce the distances between members to linkage distances between clusters. */
#ifndef TL_KERNEL_REDUCTION_KERNELS_H
#define TL_KERNEL_REDUCTION_KERNELS_H

#include "formula/lance_williams.h"
#include "kernel/distance_kernels.h"
#include "kernel/sliced_kernels.h"

/* reduce_counts multiplies one squared denominator per query, each below 2^50. A product of this
 * many stays in the range of a double. */
#define TL_MAX_REDUCED_QUERIES 16

/* The intersection counts of a block of queries with consecutive rows of one tile. Preconditions:
 * the metric is in the T family, with n_roots == 0 and theta in [2^-10, 2^10]; no query is empty;
 * every popcount is below 2^14; `intersection_counts` and `popcounts` are readable for 128 entries
 * past n_columns. */
typedef struct {
    const tl_metric_params *metric_params;
    const tl_sliced_query *queries;
    int64_t n_queries, n_columns;        /* at most TL_MAX_REDUCED_QUERIES and TL_TILE_ROWS */
    const uint16_t *intersection_counts; /* [query][column], with a stride of TL_TILE_ROWS */
    const uint16_t *popcounts;           /* by column */
    int32_t max_popcount_sum;            /* an upper bound on x + y over all pairs */
} tl_count_block;

/* Clusters of equal member count, stored as [member][cluster] so that each cluster occupies one
 * SIMD lane. Member positions are indices into that flattened layout. */
typedef struct {
    int64_t n_clusters;                 /* the row length of the layout */
    const double *weights;              /* by member position */
    int64_t cluster_begin, cluster_end; /* the clusters to reduce */
    int64_t member_begin, member_end;   /* the positions that `values` covers */
    int64_t first_row_begin;            /* member_begin rounded down to a multiple of n_clusters */
} tl_interleaved_block;

/* A nonzero component of a cluster's mean vector (see formula/cosine_bounds.h). */
typedef struct {
    uint16_t feature;
    int16_t value; /* the component divided by the vector's unit, rounded up */
} tl_vector_entry;

/* Keeps the sums of select_candidates within 16 bits. */
#define TL_MAX_VECTOR_SUM (2 * UINT16_MAX)

typedef struct {
    /* First the common features, which all members have. The values sum to at most
     * TL_MAX_VECTOR_SUM. */
    const tl_vector_entry *entries;
    int32_t n_entries, n_common_entries;
    float unit;
    float min_scale, max_scale; /* the range of 1 / sqrt(popcount) over the members */
    float size, variance;       /* as in tl_ward_compute_distance */
} tl_mean_vector;

/* The mean vectors and the thresholds of up to TL_GROUP_LANES clusters, one per SIMD lane. No
 * member may have a popcount above 255. */
#define TL_GROUP_LANES 64
typedef struct {
    /* [feature][tl_group_get_byte_index(lane)]: the component divided by units[lane], rounded up.
     * It may be INT8_MAX only for a common feature, unless min_scales[lane] is 0. */
    int8_t (*values)[TL_GROUP_LANES];
    float units[TL_GROUP_LANES], min_scales[TL_GROUP_LANES], max_scales[TL_GROUP_LANES];
    float sizes[TL_GROUP_LANES], variances[TL_GROUP_LANES], thresholds[TL_GROUP_LANES];
} tl_vector_group;

/* The first half of the lanes are the low bytes of 16-bit words, and the others the high bytes. */
TL_INLINE int64_t tl_group_get_byte_index(int64_t lane) {
    return lane % (TL_GROUP_LANES / 2) * 2 + lane / (TL_GROUP_LANES / 2);
}

/* The feature indices of a row, padded to a multiple of TL_FEATURE_LIST_STEP with an index that no
 * row has. */
#define TL_FEATURE_LIST_STEP 8
typedef struct {
    const uint16_t *features;
    int32_t popcount;
} tl_feature_list;

typedef struct {
    /* accumulators[i] = tl_reduction_accumulate(reduction, accumulators[i], weight, values[i]). If
     * `initialize` is true, the accumulators start from the reduction's identity. */
    void (*reduce_values)(tl_reduction reduction, double weight, const double *values,
                          bool initialize, int64_t n, double *accumulators);

    /* Equivalent, up to rounding, to reduce_values on the distances of each query in `counts`.
     * Fastest if queries of equal weight are adjacent. */
    void (*reduce_counts)(tl_reduction reduction, const tl_count_block *counts,
                          const double *weights, bool initialize, double *accumulators);

    /* Reduces one value per member position of `block` into accumulators[cluster - cluster_begin].
     * If `initialize` is true, a cluster's accumulator is reset at its first member. For
     * TL_REDUCE_MEAN_SQUARE the values must already be squared. */
    void (*reduce_interleaved)(tl_reduction reduction, const tl_interleaved_block *block,
                               const double *values, bool initialize, double *accumulators);

    /* Replaces each mean square in `values` with its tl_ward_compute_distance. */
    void (*finalize_ward)(double size, double variance, const double *sizes,
                          const double *variances, int64_t n, double *values);

    /* Returns a mask of the group's lanes. It includes each lane whose linkage distance to `column`
     * is below the lane's threshold or column_threshold. That distance is Ward's if is_ward, and
     * otherwise the mean. */
    uint64_t (*select_candidates)(bool is_ward, double theta, const tl_vector_group *group,
                                  const tl_mean_vector *column, double column_threshold);

    /* intersections[q][i] = the sum of byte q of table[feature] over the features of rows[i], for q
     * < n_queries <= 8. No sum may exceed 255. */
    void (*count_listed)(const uint64_t *table, int64_t n_queries, const tl_feature_list *rows,
                         int64_t n_rows, uint16_t (*intersections)[TL_TILE_ROWS]);
} tl_reduction_kernels;

#endif
