/* Kernels that compute distances: direct intersection counts, metrics from counts, and points. */
#ifndef TL_KERNEL_DISTANCE_KERNELS_H
#define TL_KERNEL_DISTANCE_KERNELS_H

#include "formula/point_metrics.h"
#include "runtime/common.h"

#define TL_STRIP_POINTS 32 /* points per strip, whose layout is [dimension][point] */

/* Points in strips. Both arrays are padded to a whole strip. */
typedef struct {
    const double *coordinates; /* [strip][dimension][point] */
    const double *norms;       /* by point; only for TL_COSINE */
    int64_t n_dimensions;
} tl_point_strips;

/* A metric with the values needed to evaluate it on rows of n_bits bits. */
typedef struct {
    tl_metric metric;
    bool theta_is_exact; /* tl_theta_is_exact(metric.theta) */
    int32_t n_bits;
} tl_metric_params;

typedef struct {
    double direct_cost_ratio; /* cost of count_direct relative to count_sliced; 1 for AVX-512 */

    /* Returns the number of set bits. */
    int64_t (*popcount)(const uint64_t *words, int64_t n_words);

    /* intersections[q * stride + c] = popcount(queries[q] & columns[c]). */
    void (*count_direct)(const uint64_t *const *queries, int64_t n_queries,
                         const uint64_t *const *columns, int64_t n_columns, int64_t n_words,
                         int32_t *intersections, int64_t stride);

    /* Computes the distances from a query with popcount x to n rows with popcounts y[], from 16-bit
     * or 32-bit intersection counts. */
    void (*compute_distances_u16)(const tl_metric_params *metric_params, int32_t x,
                                  const int32_t *y, const uint16_t *intersections, int64_t n,
                                  double *out);
    void (*compute_distances_i32)(const tl_metric_params *metric_params, int32_t x,
                                  const int32_t *y, const int32_t *intersections, int64_t n,
                                  double *out);

    /* out[q][c - begin] = the distance from queries[q] to point c, for c in [begin, end). Reads
     * complete strips. The values are those of tl_point_formula_evaluate, after n_roots. */
    void (*compute_point_distances)(tl_metric metric, const tl_point *queries, int64_t n_queries,
                                    const tl_point_strips *strips, int64_t begin, int64_t end,
                                    double *const *out);
} tl_distance_kernels;

#endif
