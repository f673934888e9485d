/* Distances from intersection counts. The compiler vectorizes these scalar loops after inlining
 * makes the formula a constant. */
#include "kernel/generic/simd.h"

/* Intersection counts of either width. Exactly one pointer is not NULL. */
typedef struct {
    const uint16_t *u16;
    const int32_t *i32;
} count_array;

TL_INLINE void apply_formula(tl_formula formula, bool theta_is_exact,
                             const tl_metric_params *metric_params, int32_t x, const int32_t *y,
                             count_array counts, bool is_i32, int64_t n, double *restrict out) {
    double theta = metric_params->metric.theta;
    int32_t n_bits = metric_params->n_bits;
    for (int64_t i = 0; i < n; i++)
        out[i] = tl_formula_evaluate(formula, theta, theta_is_exact, n_bits, x, y[i],
                                     is_i32 ? counts.i32[i] : counts.u16[i]);
}

TL_INLINE void compute_distances(const tl_metric_params *metric_params, int32_t x, const int32_t *y,
                                 count_array counts, bool is_i32, int64_t n, double *restrict out) {
#define APPLY(formula, theta_is_exact)                                                             \
    apply_formula(formula, theta_is_exact, metric_params, x, y, counts, is_i32, n, out)
    switch (metric_params->metric.formula) {
    case TL_T_FAMILY:
        metric_params->theta_is_exact ? APPLY(TL_T_FAMILY, true) : APPLY(TL_T_FAMILY, false);
        break;
    case TL_S_FAMILY:
        metric_params->theta_is_exact ? APPLY(TL_S_FAMILY, true) : APPLY(TL_S_FAMILY, false);
        break;
    case TL_MISMATCHES:
    case TL_SQUARED_DIFFERENCES:
        APPLY(TL_MISMATCHES, true);
        break;
    case TL_ANY_MISMATCH:
        APPLY(TL_ANY_MISMATCH, true);
        break;
    case TL_BRAY_CURTIS:
        APPLY(TL_BRAY_CURTIS, true);
        break;
    case TL_COSINE:
        APPLY(TL_COSINE, true);
        break;
    case TL_RUSSELL_RAO:
        APPLY(TL_RUSSELL_RAO, true);
        break;
    case TL_YULE:
        APPLY(TL_YULE, true);
        break;
    case TL_SIMPSON:
        APPLY(TL_SIMPSON, true);
        break;
    }
#undef APPLY
    tl_distances_apply_roots(metric_params->metric.n_roots, out, n);
}

static void compute_distances_u16(const tl_metric_params *metric_params, int32_t x,
                                  const int32_t *y, const uint16_t *counts, int64_t n,
                                  double *out) {
    compute_distances(metric_params, x, y, (count_array){.u16 = counts}, false, n, out);
}

static void compute_distances_i32(const tl_metric_params *metric_params, int32_t x,
                                  const int32_t *y, const int32_t *counts, int64_t n, double *out) {
    compute_distances(metric_params, x, y, (count_array){.i32 = counts}, true, n, out);
}
