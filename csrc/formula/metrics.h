/* Dissimilarity formulas for binary rows and for points.
 *
 * For two rows of m bits with popcounts x and y: a bits are set in both (the intersection count), b
 * and c in only the first or second, and d in neither; s = b + c is the mismatch count. The T and S
 * families follow Gower and Legendre (1986). The order of operations in each formula determines its
 * rounding, which must equal SciPy's. */
#ifndef TL_FORMULA_METRICS_H
#define TL_FORMULA_METRICS_H

#include <float.h>

#include "runtime/common.h"

typedef enum {
    TL_T_FAMILY,            /* theta s / (a + theta s), and 0 between empty rows */
    TL_S_FAMILY,            /* theta s / (a + d + theta s) */
    TL_MISMATCHES,          /* s; on points, the sum of absolute differences */
    TL_SQUARED_DIFFERENCES, /* s; on points, the sum of squared differences */
    TL_ANY_MISMATCH,
    TL_BRAY_CURTIS, /* Dice, but NaN between empty rows */
    TL_COSINE,
    TL_RUSSELL_RAO,
    TL_YULE,
    TL_SIMPSON /* min(b, c) / (a + min(b, c)), and 0 if either row is empty */
} tl_formula;

typedef struct {
    tl_formula formula;
    double theta; /* finite and positive */
    /* The number of square roots applied to the formula's value: one for Euclidean distance, plus
     * one for sqrt=True. The value -1 squares it instead. */
    int n_roots;
} tl_metric;

/* Applies tl_metric.n_roots to n values in place. */
TL_INLINE void tl_distances_apply_roots(int n_roots, double *values, int64_t n) {
    for (int k = 0; k < n_roots; k++)
        for (int64_t i = 0; i < n; i++)
            values[i] = sqrt(values[i]);
    if (n_roots < 0)
        for (int64_t i = 0; i < n; i++)
            values[i] *= values[i];
}

/* Returns true if theta is a power of two for which theta * s is exact. For any other theta, the
 * direct formula would round equal ratios a / s differently, so the order of tied pairs would
 * depend on theta. */
static inline bool tl_theta_is_exact(double theta) {
    int exponent;
    return frexp(theta, &exponent) == 0.5 && exponent > -512 && exponent < 512;
}

/* Returns theta s / (matches + theta s), or 0 if both counts are 0. */
TL_INLINE double tl_family_evaluate(double theta, bool theta_is_exact, double matches, double s) {
    if (theta_is_exact)
        return theta * s / tl_max_f64(matches + theta * s, DBL_MIN);
    return theta / (theta + (s == 0 ? 1 : matches) / s);
}

/* Returns the formula's value before n_roots is applied. theta_is_exact must equal
 * tl_theta_is_exact(theta). */
TL_INLINE double tl_formula_evaluate(tl_formula formula, double theta, bool theta_is_exact,
                                     int32_t m, int32_t x, int32_t y, int32_t a) {
    int32_t b = x - a, c = y - a, s = b + c;
    switch (formula) {
    case TL_T_FAMILY:
        return tl_family_evaluate(theta, theta_is_exact, a, s);
    case TL_S_FAMILY:
        return tl_family_evaluate(theta, theta_is_exact, m - s, s);
    case TL_MISMATCHES:
    case TL_SQUARED_DIFFERENCES:
        return s;
    case TL_ANY_MISMATCH:
        return s > 0;
    case TL_BRAY_CURTIS:
        return (double)s / (x + y);
    case TL_COSINE:
        return tl_max_f64(1 - a / (sqrt(x) * sqrt(y)), 0);
    case TL_RUSSELL_RAO:
        return (double)(m - a) / m;
    case TL_YULE:
        return 2.0 * b * c / tl_max_f64((double)a * (m - a - s) + (double)b * c, 1);
    case TL_SIMPSON:
        return tl_family_evaluate(1, true, a, b < c ? b : c);
    }
    return NAN;
}

/* Returns true if the formula is a nondecreasing function of s alone. */
static inline bool tl_formula_is_mismatch_monotone(tl_formula formula) {
    return formula == TL_S_FAMILY || formula == TL_MISMATCHES ||
           formula == TL_SQUARED_DIFFERENCES || formula == TL_ANY_MISMATCH;
}

#endif
