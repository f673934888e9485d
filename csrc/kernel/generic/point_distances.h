/* Distances between points. Each SIMD lane holds a different pair, so the terms of a pair are
 * summed in the order of formula/point_metrics.h. */
#include "kernel/generic/simd.h"

/* With two vectors per query, this gives eight independent sums, which fit in 16 registers. */
#define POINT_QUERY_BLOCK_SIZE 4

typedef enum { SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE, ABSOLUTE_SUM, PRODUCT } point_term;

/* A value for each query of a block and each point of a strip. */
typedef double strip_values[POINT_QUERY_BLOCK_SIZE][TL_STRIP_POINTS];

/* Clearing the sign bit gives the absolute value. */
TL_INLINE vec_f64 compute_term(point_term term, vec_f64 a, double b) {
    if (term == PRODUCT)
        return a * b;
    if (term == SQUARED_DIFFERENCE)
        return (a - b) * (a - b);
    return (vec_f64)((vec_i64)(term == ABSOLUTE_SUM ? a + b : a - b) & INT64_MAX);
}

/* Sums a term between n_queries points and the points of one strip, over every step-th dimension.
 * If `accumulate` is true, adds each complete sum to its entry of `sums`. */
TL_INLINE void sum_strip(point_term term, const tl_point *queries, int n_queries,
                         const double *strip, tl_range dimensions, int step, bool accumulate,
                         strip_values sums) {
    int n_vectors = n_queries == 1 ? 4 : 2;
    for (int first = 0; first < TL_STRIP_POINTS; first += n_vectors * VEC_LANES) {
        vec_f64 sum[POINT_QUERY_BLOCK_SIZE][4] = {0};
        for (int64_t d = dimensions.begin; d < dimensions.end; d += step)
            for (int q = 0; q < n_queries; q++)
                for (int v = 0; v < n_vectors; v++)
                    sum[q][v] += compute_term(
                        term, ((const vec_f64 *)(strip + d * TL_STRIP_POINTS + first))[v],
                        queries[q].coordinates[d]);
        for (int q = 0; q < n_queries; q++)
            for (int v = 0; v < n_vectors; v++) {
                vec_f64 *total = (vec_f64 *)(sums[q] + first) + v;
                if (accumulate)
                    *total += sum[q][v];
                else
                    *total = sum[q][v];
            }
    }
}

/* Evaluates the formula between n_queries points and the strip that begins at point `first`. */
TL_INLINE void evaluate_strip(tl_formula formula, const tl_point *queries, int n_queries,
                              const tl_point_strips *strips, int64_t first, strip_values out) {
    int64_t n_dimensions = strips->n_dimensions, n_paired = n_dimensions / 2 * 2;
    const double *strip = strips->coordinates + first * n_dimensions;
    tl_range all = {0, n_dimensions};
    if (formula == TL_COSINE) {
        sum_strip(PRODUCT, queries, n_queries, strip, (tl_range){0, n_paired}, 2, false, out);
        sum_strip(PRODUCT, queries, n_queries, strip, (tl_range){1, n_paired}, 2, true, out);
        if (n_paired < n_dimensions)
            sum_strip(PRODUCT, queries, n_queries, strip, (tl_range){n_paired, n_paired + 1}, 1,
                      true, out);
        for (int q = 0; q < n_queries; q++)
            for (int i = 0; i < TL_STRIP_POINTS; i++)
                out[q][i] =
                    tl_cosine_evaluate(out[q][i], queries[q].norm, strips->norms[first + i]);
    } else if (formula == TL_SQUARED_DIFFERENCES) {
        sum_strip(SQUARED_DIFFERENCE, queries, n_queries, strip, all, 1, false, out);
    } else {
        sum_strip(ABSOLUTE_DIFFERENCE, queries, n_queries, strip, all, 1, false, out);
    }
    if (formula == TL_BRAY_CURTIS) {
        _Alignas(TL_CACHE_LINE) strip_values denominators;
        sum_strip(ABSOLUTE_SUM, queries, n_queries, strip, all, 1, false, denominators);
        for (int q = 0; q < n_queries; q++)
            for (int i = 0; i < TL_STRIP_POINTS; i++)
                out[q][i] /= denominators[q][i];
    }
}

TL_INLINE void compute_strip_distances(tl_metric metric, const tl_point *queries, int n_queries,
                                       const tl_point_strips *strips, int64_t begin, int64_t end,
                                       double *const *out) {
    for (int64_t first = begin / TL_STRIP_POINTS * TL_STRIP_POINTS; first < end;
         first += TL_STRIP_POINTS) {
        _Alignas(TL_CACHE_LINE) strip_values values;
        evaluate_strip(metric.formula, queries, n_queries, strips, first, values);
        int64_t copy_begin = tl_max_i64(first, begin),
                n = tl_min_i64(first + TL_STRIP_POINTS, end) - copy_begin;
        for (int q = 0; q < n_queries; q++) {
            double *restrict target = out[q] + (copy_begin - begin);
            if (n == TL_STRIP_POINTS && metric.n_roots == 1) { /* Euclidean, in one pass */
                for (int i = 0; i < TL_STRIP_POINTS; i++)
                    target[i] = sqrt(values[q][i]);
                continue;
            }
            tl_distances_apply_roots(metric.n_roots, values[q], TL_STRIP_POINTS);
            if (n == TL_STRIP_POINTS) /* the compiler inlines a constant-size memcpy */
                memcpy(target, values[q], sizeof values[q]);
            else
                memcpy(target, values[q] + (copy_begin - first), (size_t)n * sizeof(double));
        }
    }
}

static void compute_point_distances(tl_metric metric, const tl_point *queries, int64_t n_queries,
                                    const tl_point_strips *strips, int64_t begin, int64_t end,
                                    double *const *out) {
    int64_t q = 0;
    for (; q + POINT_QUERY_BLOCK_SIZE <= n_queries; q += POINT_QUERY_BLOCK_SIZE)
        compute_strip_distances(metric, queries + q, POINT_QUERY_BLOCK_SIZE, strips, begin, end,
                                out + q);
    for (; q < n_queries; q++)
        compute_strip_distances(metric, queries + q, 1, strips, begin, end, out + q);
}
