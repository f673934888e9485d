/* Lower bounds on the linkage distances of a T-family metric with theta >= 1/2, from the mean
 * cosine of two clusters.
 *
 * In the notation of metrics.h, let k = 2 theta >= 1 and c = k - 1. The distance of two rows is g
 * of their Dice distance s / (x + y), where
 *
 *     g(e) = k e / (1 + c e)
 *
 * is increasing and concave on [0, 1]. As x + y >= 2 sqrt(x y), the Dice distance is at least the
 * cosine distance e = 1 - a / sqrt(x y), so the distance is at least g(e). The cosine is bilinear:
 * its weighted mean over all member pairs is the dot product of the clusters' mean vectors, each
 * the weighted mean of row / sqrt(popcount). Each function below takes the mean of e. It is
 * nondecreasing, so a lower bound on that mean gives a valid result too.
 *
 * The functions use floats. For k <= TL_MAX_BOUND_K, their rounding errors are far below
 * TL_BOUND_TOLERANCE. */
#ifndef TL_FORMULA_COSINE_BOUNDS_H
#define TL_FORMULA_COSINE_BOUNDS_H

#include "runtime/common.h"

#define TL_MAX_BOUND_K 16
#define TL_BOUND_TOLERANCE 1e-4f

/* Bounds the mean distance, if every pair has e in [low, high]. Proof: on that interval the concave
 * g is at least its chord, and the mean of the chord is the chord at the mean, which this
 * evaluates. */
TL_INLINE float tl_cosine_bound_mean(float k, float mean, float low, float high) {
    float c = k - 1;
    return k * (mean + c * low * high) / ((1 + c * low) * (1 + c * high));
}

/* Bounds the mean squared distance. Proof: g(e)^2 = 1 - (1 - e) slope(e), where slope(e) = (1 +
 * (2k - 1) e) / (1 + c e)^2 has its maximum at t = 1 / (c (2k - 1)). So g^2 is at least h(e) = 1 -
 * (1 - e) slope(min(e, t)). Up to t, h is g^2, which is convex for e <= 1 / (2c) and so on [0,
 * min(t, 1)]. From t on, h is the tangent of g^2 at t. Therefore h is convex, and by Jensen's
 * inequality its mean is at least h(mean). */
TL_INLINE float tl_cosine_bound_mean_square(float k, float mean) {
    float c = k - 1, t = 1 / (c * (2 * k - 1)), e = mean < t ? mean : t;
    return 1 - (1 - mean) * (1 + (2 * k - 1) * e) / ((1 + c * e) * (1 + c * e));
}

#endif
