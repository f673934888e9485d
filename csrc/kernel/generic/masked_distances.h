/* Distances and threshold tests from the two counts of masked_kernels.h. The compiler vectorizes
 * these scalar loops after inlining makes the formula a constant. */
#include "kernel/generic/simd.h"

/* Each count is truncated to 16 bits, so that the loop runs in 16-bit lanes. */
TL_INLINE void combine_intersections(tl_formula formula, int32_t n_bits, tl_cell_counts query,
                                     const uint16_t *column_present, const uint16_t *column_missing,
                                     tl_tile_intersections in, tl_tile_counts *restrict out) {
    for (int i = 0; i < TL_TILE_ROWS; i++) {
        uint16_t a = in.present_present[i];
        uint16_t b = (uint16_t)(query.present - in.present_missing[i] - a);
        uint16_t c = (uint16_t)(column_present[i] - in.missing_present[i] - a);
        uint16_t n_shared =
            (uint16_t)(n_bits - query.missing - column_missing[i] + in.missing_missing[i]);
        int32_t mismatches, total;
        tl_masked_bits_count_pair(formula, a, b, c, n_shared, &mismatches, &total);
        out->mismatches[i] = (uint16_t)mismatches;
        out->totals[i] = (uint16_t)total;
    }
}

static void count_masked_tile(const tl_metric_params *metric_params, tl_cell_counts query,
                              const uint16_t *column_present, const uint16_t *column_missing,
                              tl_tile_intersections intersections, tl_tile_counts *out) {
#define COMBINE(formula)                                                                           \
    combine_intersections(formula, metric_params->n_bits, query, column_present, column_missing,   \
                          intersections, out)
    if (metric_params->metric.formula == TL_S_FAMILY)
        COMBINE(TL_S_FAMILY);
    else if (metric_params->metric.formula == TL_SIMPSON)
        COMBINE(TL_SIMPSON);
    else
        COMBINE(TL_T_FAMILY);
#undef COMBINE
}

/* Reads `tile_counts` from `begin` on if is_tile, and `counts` otherwise. */
TL_INLINE void evaluate_counts(const tl_metric_params *metric_params, bool is_tile,
                               tl_pair_counts counts, const tl_tile_counts *tile_counts,
                               int64_t begin, int64_t n, double *restrict out) {
#define MISMATCHES (is_tile ? tile_counts->mismatches[begin + i] : counts.mismatches[i])
#define MATCHES ((is_tile ? tile_counts->totals[begin + i] : counts.totals[i]) - MISMATCHES)
    double theta = metric_params->metric.theta;
    if (metric_params->metric.formula == TL_MISMATCHES)
        for (int64_t i = 0; i < n; i++)
            out[i] = MISMATCHES;
    else if (metric_params->theta_is_exact)
        for (int64_t i = 0; i < n; i++)
            out[i] = tl_family_evaluate(theta, true, MATCHES, MISMATCHES);
    else
        for (int64_t i = 0; i < n; i++)
            out[i] = tl_family_evaluate(theta, false, MATCHES, MISMATCHES);
#undef MATCHES
#undef MISMATCHES
    tl_distances_apply_roots(metric_params->metric.n_roots, out, n);
}

static void compute_masked_distances(const tl_metric_params *metric_params, tl_pair_counts counts,
                                     int64_t n, double *out) {
    evaluate_counts(metric_params, false, counts, NULL, 0, n, out);
}

static void compute_masked_tile_distances(const tl_metric_params *metric_params,
                                          const tl_tile_counts *counts, int64_t begin, int64_t n,
                                          double *out) {
    evaluate_counts(metric_params, true, (tl_pair_counts){0}, counts, begin, n, out);
}

/* Sets flags[i] to 1 if row i passes and to 0 otherwise. Returns whether any row passes. */
TL_INLINE bool flag_passing_rows(bool is_count, const tl_tile_counts *counts,
                                 uint16_t query_threshold, const uint16_t *column_thresholds,
                                 uint16_t *restrict flags) {
    uint16_t any = 0;
    for (int i = 0; i < TL_TILE_ROWS; i++) {
        uint16_t t =
            column_thresholds[i] < query_threshold ? column_thresholds[i] : query_threshold;
        uint16_t mismatches = counts->mismatches[i], total = counts->totals[i];
        uint16_t matches = (uint16_t)(total - mismatches), limit = UINT16_MAX - t;
        flags[i] = is_count ? limit > mismatches : matches >= (uint16_t)((uint32_t)total * t >> 16);
        any |= flags[i];
    }
    return any;
}

static int64_t prefilter_masked_counts(tl_formula formula, const tl_tile_counts *counts,
                                       uint16_t query_threshold, const uint16_t *column_thresholds,
                                       uint16_t *passed_rows, int64_t max_count) {
    _Alignas(TL_CACHE_LINE) uint16_t flags[TL_TILE_ROWS];
    if (formula == TL_MISMATCHES
            ? !flag_passing_rows(true, counts, query_threshold, column_thresholds, flags)
            : !flag_passing_rows(false, counts, query_threshold, column_thresholds, flags))
        return 0;
    int64_t n = 0;
    for (int first = 0; first < TL_TILE_ROWS && n <= max_count; first += VEC_LANES_16)
        for (uint32_t mask = vec_less_i16((vec_i16){0}, *(const vec_i16 *)(flags + first)); mask;
             mask &= mask - 1)
            passed_rows[n++] = (uint16_t)(first + __builtin_ctz(mask));
    return n;
}
