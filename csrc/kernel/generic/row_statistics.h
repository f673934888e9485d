/* Summary statistics and validation of a row of distances. */
#include "kernel/generic/simd.h"

#define STATS_LANES 16 /* fixed, so that every instruction set sums in the same order */

/* Computes the maximum as -min(-x), because simd.h has only a minimum. */
static void accumulate_stats(const double *values, int64_t n, tl_distance_stats *total) {
    int64_t i = 0;
    if (n >= STATS_LANES) {
        union {
            vec_f64 vectors[STATS_LANES / VEC_LANES];
            double lanes[STATS_LANES];
        } sums = {0}, squares = {0};
        vec_f64 negated_max = (vec_f64){0} - total->max;
        for (; i + STATS_LANES <= n; i += STATS_LANES) {
            vec_f64 minimum = -*(const vec_f64 *)(values + i);
            for (int v = 0; v < STATS_LANES / VEC_LANES; v++) {
                vec_f64 x = ((const vec_f64 *)(values + i))[v];
                sums.vectors[v] += x;
                squares.vectors[v] += x * x;
                minimum = v ? vec_min_f64(-x, minimum) : minimum;
            }
            negated_max = vec_min_f64(minimum, negated_max);
        }
        for (int half = STATS_LANES / 2; half; half /= 2)
            for (int k = 0; k < half; k++) {
                sums.lanes[k] += sums.lanes[k + half];
                squares.lanes[k] += squares.lanes[k + half];
            }
        tl_distance_stats_merge(total, (tl_distance_stats){sums.lanes[0], squares.lanes[0],
                                                           0 - vec_reduce_min(negated_max)});
    }
    for (; i < n; i++)
        tl_distance_stats_merge(total,
                                (tl_distance_stats){values[i], values[i] * values[i], values[i]});
}

static bool are_all_finite(const void *values, bool single_precision, int64_t n) {
    int64_t n_nonfinite = 0;
    if (single_precision)
        for (int64_t i = 0; i < n; i++)
            n_nonfinite += !(fabsf(((const float *)values)[i]) <= FLT_MAX);
    else
        for (int64_t i = 0; i < n; i++)
            n_nonfinite += !(fabs(((const double *)values)[i]) <= DBL_MAX);
    return n_nonfinite == 0;
}
