/* Dissimilarity formulas for real-valued points, with the rounding of SciPy's x86-64 build.
 *
 * A sum over the dimensions is sequential, except for a dot product. SciPy computes that in two
 * SIMD lanes: it adds the sum of the even dimensions to the sum of the odd ones, and then adds a
 * final unpaired dimension. Correlation distance is cosine distance between centered points. */
#ifndef TL_FORMULA_POINT_METRICS_H
#define TL_FORMULA_POINT_METRICS_H

#include "formula/metrics.h"

typedef struct {
    const double *coordinates;
    double norm; /* the square root of its dot product with itself; only for TL_COSINE */
} tl_point;

TL_INLINE double tl_dot_product_compute(const double *a, const double *b, int64_t n_dimensions) {
    double sums[2] = {0, 0};
    for (int64_t d = 0; d + 1 < n_dimensions; d += 2)
        for (int lane = 0; lane < 2; lane++)
            sums[lane] += a[d + lane] * b[d + lane];
    double sum = sums[0] + sums[1];
    return n_dimensions % 2 ? sum + a[n_dimensions - 1] * b[n_dimensions - 1] : sum;
}

/* Returns a value in [0, 2], or NaN for a point at the origin. Because the norms are rounded, equal
 * points can be slightly more than 0 apart. */
TL_INLINE double tl_cosine_evaluate(double dot_product, double norm, double other_norm) {
    return 1 - tl_min_f64(tl_max_f64(dot_product / (norm * other_norm), -1), 1);
}

/* Returns the value before n_roots is applied. The formula must be TL_SQUARED_DIFFERENCES,
 * TL_MISMATCHES, TL_BRAY_CURTIS or TL_COSINE. */
TL_INLINE double tl_point_formula_evaluate(tl_formula formula, tl_point first, tl_point second,
                                           int64_t n_dimensions) {
    const double *a = first.coordinates, *b = second.coordinates;
    if (formula == TL_COSINE)
        return tl_cosine_evaluate(tl_dot_product_compute(a, b, n_dimensions), first.norm,
                                  second.norm);
    double sum = 0, denominator = 0;
    for (int64_t d = 0; d < n_dimensions; d++) {
        double difference = a[d] - b[d];
        sum += formula == TL_SQUARED_DIFFERENCES ? difference * difference : fabs(difference);
        if (formula == TL_BRAY_CURTIS)
            denominator += fabs(a[d] + b[d]);
    }
    return formula == TL_BRAY_CURTIS ? sum / denominator : sum;
}

#endif
