/* Kernels that update, search and summarize a row of distances. */
#ifndef TL_KERNEL_ROW_KERNELS_H
#define TL_KERNEL_ROW_KERNELS_H

#include "formula/lance_williams.h"
#include "runtime/common.h"

/* Summary statistics of a set of distances. */
typedef struct {
    double sum, sum_of_squares, max;
} tl_distance_stats;

#define TL_EMPTY_DISTANCE_STATS ((tl_distance_stats){0, 0, -INFINITY})

TL_INLINE void tl_distance_stats_merge(tl_distance_stats *total, tl_distance_stats other) {
    *total =
        (tl_distance_stats){total->sum + other.sum, total->sum_of_squares + other.sum_of_squares,
                            tl_max_f64(total->max, other.max)};
}

typedef struct {
    /* p[i] = tl_lance_williams_update(merge, p[i], q[i], sizes[i]). If sizes is NULL, all sizes are
     * 1. */
    void (*update_distances)(tl_merge_params merge, double *p, const double *q, const double *sizes,
                             int64_t n);

    /* Like update_distances for n different merges, with the sizes in `merge` and at heights[i],
     * and one other cluster of `size` items. */
    void (*replay_merges)(tl_merge_params merge, double *p, const double *q, const double *heights,
                          double size, int64_t n);

    /* Lowers *best to the minimum (values[i], indices[i]) with indices[i] > min_index_exclusive,
     * which must be at least -1. Ignores values that are NaN or +infinity. */
    void (*find_nearest)(const double *values, const int32_t *indices, int32_t min_index_exclusive,
                         int64_t n, tl_neighbor *best);

    /* Writes (values[i], first_index + i) for each values[i] < max(threshold, thresholds[i]), and
     * returns the number of entries written. */
    int64_t (*select_below)(const double *values, double threshold, const double *thresholds,
                            int64_t n, int32_t first_index, tl_neighbor *out);

    /* Adds the statistics of n values to *total. */
    void (*accumulate_stats)(const double *values, int64_t n, tl_distance_stats *total);

    /* Returns true if all n floats or doubles are finite. */
    bool (*are_all_finite)(const void *values, bool single_precision, int64_t n);
} tl_row_kernels;

#endif
