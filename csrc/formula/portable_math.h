/* Logarithm and exponential from basic IEEE 754 operations only. The versions in libm and NumPy are
 * equally accurate, but their last bits vary with the system and the CPU, which would make trees
 * vary too. */
#ifndef TL_FORMULA_PORTABLE_MATH_H
#define TL_FORMULA_PORTABLE_MATH_H

#include "runtime/common.h"

/* ln 2 = TL_LN2_HIGH + TL_LN2_LOW. The high part has 32 significant bits, so its product with a
 * binary exponent is exact. */
#define TL_LN2_HIGH 0x1.62e42fee00000p-1
#define TL_LN2_LOW 0x1.a39ef35793c76p-33

/* Requires finite x >= 0. With x = m 2^e and m in [sqrt(1/2), sqrt(2)), sums the series of ln m = 2
 * atanh((m - 1) / (m + 1)). */
static inline double tl_log(double x) {
    if (x == 0)
        return -INFINITY;
    int e;
    double m = frexp(x, &e);
    if (m < 0.7071)
        m *= 2, e--;
    double z = (m - 1) / (m + 1), sum = 0;
#pragma GCC unroll 11
    for (int k = 21; k > 0; k -= 2)
        sum = sum * (z * z) + 2.0 / k;
    return e * TL_LN2_HIGH + (z * sum + e * TL_LN2_LOW);
}

/* Returns exp(x) - 1 from the Taylor series. Requires |x| <= 0.35. */
static inline double tl_expm1_taylor(double x) {
    double sum = 1;
#pragma GCC unroll 13
    for (int k = 14; k > 1; k--)
        sum = 1 + sum * (x * (1.0 / k));
    return x * sum;
}

/* Reduces the argument with exp(x) = 2^e exp(x - e ln 2). The result underflows or overflows for
 * |x| >= 800, and NaN propagates. */
static inline double tl_exp(double x) {
    if (!(fabs(x) < 800))
        return x < 0 ? 0 : x * INFINITY;
    int e = (int)(x / TL_LN2_HIGH + (x < 0 ? -0.5 : 0.5));
    return ldexp(1 + tl_expm1_taylor(x - e * TL_LN2_HIGH - e * TL_LN2_LOW), e);
}

static inline double tl_expm1(double x) {
    return fabs(x) < 0.35 ? tl_expm1_taylor(x) : tl_exp(x) - 1;
}

#endif
