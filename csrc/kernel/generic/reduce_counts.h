/* Linkage reductions of a T-family metric computed directly from intersection counts, with one
 * division per column for all queries.
 *
 * A distance is the fraction s / (s + a / theta), in the notation of formula/metrics.h. The minimum
 * and maximum compare fractions by cross-multiplication. Means add fractions over a common
 * denominator. For low popcounts the first products fit in 16-bit lanes ("narrow"), which processes
 * four times as many per instruction as doubles. Those products are exact in either type, so the
 * choice does not affect the result. */
#include "kernel/generic/reduce_values.h"

#define MAX_NARROW_POPCOUNT_SUM 255 /* x + y <= 255 implies a (x + y) < 2^15 */
#define MAX_NARROW_DENOMINATOR 181  /* 2 * 181^2 < 2^16 */
#define N_CHAINS 4 /* independent dependency chains; equals VEC_LANES_16 / VEC_LANES */

TL_INLINE vec_u16 load_u16(const uint16_t *values) {
    return *(const vec_u16 *)values;
}

/* Returns all ones in the lanes where a s > b t, which is the sign of b t - a s. Unless is_narrow,
 * it subtracts the high halves of the 32-bit products and adds the borrow (-1) of the low
 * halves. */
TL_INLINE vec_u64 compare_products(bool is_narrow, vec_u16 a, vec_u16 s, vec_u16 b, vec_u16 t) {
    if (is_narrow)
        return (vec_u64)((vec_i16)(b * t - a * s) >> 15);
    vec_i16 high =
        vec_multiply_high((vec_i16)b, (vec_i16)t) - vec_multiply_high((vec_i16)a, (vec_i16)s);
    return (vec_u64)((high + (b * t < a * s)) >> 15);
}

/* For each column, writes the counts a and s of its nearest or farthest query. For every theta, the
 * distance decreases as a / (x + y) increases, so the comparison does not involve theta. */
TL_INLINE void find_extremes(tl_reduction reduction, bool is_narrow, const tl_count_block *counts,
                             uint16_t *intersections, uint16_t *mismatches) {
    for (int64_t first = 0; first < counts->n_columns; first += N_CHAINS * VEC_LANES_16) {
        vec_u16 a[N_CHAINS], popcount_sums[N_CHAINS];
        for (int v = 0; v < N_CHAINS; v++) {
            int64_t column = first + v * VEC_LANES_16;
            a[v] = load_u16(counts->intersection_counts + column);
            popcount_sums[v] =
                load_u16(counts->popcounts + column) + (uint16_t)counts->queries->popcount;
        }
        for (int64_t q = 1; q < counts->n_queries; q++)
            for (int v = 0; v < N_CHAINS; v++) {
                int64_t column = first + v * VEC_LANES_16;
                vec_u16 b = load_u16(counts->intersection_counts + q * TL_TILE_ROWS + column);
                vec_u16 sum =
                    load_u16(counts->popcounts + column) + (uint16_t)counts->queries[q].popcount;
                vec_u64 is_better =
                    reduction == TL_REDUCE_MIN
                        ? compare_products(is_narrow, b, popcount_sums[v], a[v], sum)
                        : compare_products(is_narrow, a[v], sum, b, popcount_sums[v]);
                a[v] = (vec_u16)vec_select(is_better, (vec_u64)b, (vec_u64)a[v]);
                popcount_sums[v] =
                    (vec_u16)vec_select(is_better, (vec_u64)sum, (vec_u64)popcount_sums[v]);
            }
        for (int v = 0; v < N_CHAINS; v++) {
            ((vec_u16 *)(intersections + first))[v] = a[v];
            ((vec_u16 *)(mismatches + first))[v] = popcount_sums[v] - a[v] - a[v];
        }
    }
}

TL_INLINE void reduce_extremes(tl_reduction reduction, const tl_count_block *counts,
                               bool initialize, double *restrict out) {
    _Alignas(TL_CACHE_LINE) uint16_t intersections[TL_TILE_ROWS], mismatches[TL_TILE_ROWS];
    if (counts->max_popcount_sum <= MAX_NARROW_POPCOUNT_SUM)
        find_extremes(reduction, true, counts, intersections, mismatches);
    else
        find_extremes(reduction, false, counts, intersections, mismatches);
    double theta = counts->metric_params->metric.theta;
    bool theta_is_exact = counts->metric_params->theta_is_exact;
    for (int64_t i = 0, n = counts->n_columns; i < n; i++)
        out[i] = tl_reduction_accumulate(
            reduction, initialize ? tl_reduction_get_identity(reduction) : out[i], 1,
            tl_family_evaluate(theta, theta_is_exact, intersections[i], mismatches[i]));
}

/* Two queries of equal weight, or one if is_single. */
typedef struct {
    const uint16_t *intersections[2];
    double x[2];
    bool is_single;
    double weight;
} query_pair;

/* Pairs adjacent queries of equal weight and returns the number of entries in `pairs`. */
static int pair_queries(const tl_count_block *counts, const double *weights, query_pair *pairs) {
    int n = 0;
    int64_t q = 0;
    do {
        int64_t other = q + (q + 1 < counts->n_queries && weights[q + 1] == weights[q]);
        pairs[n++] = (query_pair){{counts->intersection_counts + q * TL_TILE_ROWS,
                                   counts->intersection_counts + other * TL_TILE_ROWS},
                                  {counts->queries[q].popcount, counts->queries[other].popcount},
                                  other == q,
                                  weights[q]};
        q = other + 1;
    } while (q < counts->n_queries);
    return n;
}

/* The compile-time constants of one specialization of reduce_means. */
typedef struct {
    bool is_squared, is_jaccard, is_narrow;
    bool has_equal_weights;
} loop_variant;

/* By column, the distances of a query pair as p / denominator and q / denominator. Unless
 * is_squared, p holds the sum of both numerators and q is unused. The padding maps equal columns of
 * consecutive structs to different cache sets. */
typedef struct {
    _Alignas(TL_CACHE_LINE) uint16_t p[TL_TILE_ROWS], q[TL_TILE_ROWS],
        denominator[TL_TILE_ROWS + TL_CACHE_LINE / 2];
} narrow_products;

/* Puts the distances of a query pair over a common denominator. theta is a power of two, so
 * s_factor and a_factor are integers with the ratio theta. A single query is paired with the
 * fraction 0 / 1. */
TL_INLINE void cross_multiply(loop_variant variant, bool is_single, query_pair pair,
                              const tl_count_block *counts, narrow_products *out) {
    double theta = counts->metric_params->metric.theta;
    uint16_t s_factor = (uint16_t)tl_max_f64(theta, 1),
             a_factor = (uint16_t)tl_max_f64(1 / theta, 1);
    const uint16_t *y = counts->popcounts;
    for (int64_t column = 0, n = counts->n_columns; column < n; column += VEC_LANES_16) {
        vec_u16 numerators[2] = {0}, denominators[2] = {{0}, (vec_u16){0} + 1};
        for (int k = 0; k < 2 - is_single; k++) {
            vec_u16 a = load_u16(pair.intersections[k] + column);
            denominators[k] = load_u16(y + column) + (uint16_t)pair.x[k] - a;
            numerators[k] = denominators[k] - a;
            if (!variant.is_jaccard)
                numerators[k] *= s_factor, denominators[k] = numerators[k] + a * a_factor;
        }
        vec_u16 p = numerators[0] * denominators[1], q = numerators[1] * denominators[0];
        if (variant.is_squared)
            *(vec_u16 *)(out->q + column) = q;
        else
            p += q;
        *(vec_u16 *)(out->p + column) = p;
        *(vec_u16 *)(out->denominator + column) = denominators[0] * denominators[1];
    }
}

typedef struct {
    vec_f64 numerator, denominator;
} fraction;

/* This function and the next return the sum of a query pair's distances, or of their squares. */
TL_INLINE fraction sum_pair_from_products(loop_variant variant, const narrow_products *products,
                                          int64_t column) {
    vec_f64 p = vec_convert_u16(products->p + column),
            denominator = vec_convert_u16(products->denominator + column);
    if (!variant.is_squared)
        return (fraction){p, denominator};
    vec_f64 q = vec_convert_u16(products->q + column);
    return (fraction){p * p + q * q, denominator * denominator};
}

TL_INLINE fraction sum_pair_from_counts(loop_variant variant, double a_factor,
                                        const query_pair *pair, vec_f64 y, int64_t column) {
    vec_f64 numerators[2], denominators[2];
    for (int k = 0; k < 2; k++) {
        vec_f64 a = vec_convert_u16(pair->intersections[k] + column);
        denominators[k] = y + pair->x[k] - a;
        numerators[k] = denominators[k] - a;
        if (!variant.is_jaccard)
            denominators[k] = numerators[k] + a * a_factor;
        if (pair->is_single)
            return variant.is_squared
                       ? (fraction){*numerators * *numerators, *denominators * *denominators}
                       : (fraction){*numerators, *denominators};
    }
    vec_f64 p = numerators[0] * denominators[1], q = numerators[1] * denominators[0],
            denominator = denominators[0] * denominators[1];
    return variant.is_squared ? (fraction){p * p + q * q, denominator * denominator}
                              : (fraction){p + q, denominator};
}

TL_INLINE fraction compute_weighted_sum(loop_variant variant, double a_factor,
                                        const query_pair *pair, const narrow_products *products,
                                        vec_f64 y, int64_t column) {
    fraction sum = variant.is_narrow ? sum_pair_from_products(variant, products, column)
                                     : sum_pair_from_counts(variant, a_factor, pair, y, column);
    if (!variant.has_equal_weights)
        sum.numerator *= pair->weight;
    return sum;
}

TL_INLINE void reduce_means(loop_variant variant, const tl_count_block *counts,
                            const query_pair *pairs, int n_pairs, bool initialize,
                            double *restrict out) {
    narrow_products products[TL_MAX_REDUCED_QUERIES];
    for (int k = 0; variant.is_narrow && (k == 0 || k < n_pairs); k++)
        if (pairs[k].is_single)
            cross_multiply(variant, true, pairs[k], counts, &products[k]);
        else
            cross_multiply(variant, false, pairs[k], counts, &products[k]);

    double a_factor = 1 / counts->metric_params->metric.theta,
           weight = variant.has_equal_weights ? pairs->weight : 1;
    for (int64_t first = 0, n = counts->n_columns; first < n; first += VEC_LANES_16) {
        vec_f64 y[N_CHAINS];
        fraction totals[N_CHAINS];
        for (int v = 0; v < N_CHAINS; v++) {
            y[v] = vec_convert_u16(counts->popcounts + first + v * VEC_LANES);
            totals[v] = compute_weighted_sum(variant, a_factor, pairs, products, y[v],
                                             first + v * VEC_LANES);
        }
        for (int k = 1; k < n_pairs; k++)
            for (int v = 0; v < N_CHAINS; v++) {
                fraction term = compute_weighted_sum(variant, a_factor, pairs + k, products + k,
                                                     y[v], first + v * VEC_LANES);
                totals[v] = (fraction){totals[v].numerator * term.denominator +
                                           term.numerator * totals[v].denominator,
                                       totals[v].denominator * term.denominator};
            }
        _Alignas(TL_CACHE_LINE) double means[VEC_LANES_16];
        for (int v = 0; v < N_CHAINS; v++)
            ((vec_f64 *)means)[v] = totals[v].numerator / totals[v].denominator;
        if (first + VEC_LANES_16 <= n) /* a constant length keeps `means` in registers */
            reduce_values_inline(TL_REDUCE_MEAN, weight, means, initialize, VEC_LANES_16,
                                 out + first);
        else
            reduce_values_inline(TL_REDUCE_MEAN, weight, means, initialize, n - first, out + first);
    }
}

TL_INLINE void dispatch_means(bool is_squared, bool is_jaccard, const tl_count_block *counts,
                              const double *weights, bool initialize, double *out) {
    query_pair pairs[TL_MAX_REDUCED_QUERIES];
    int n = pair_queries(counts, weights, pairs);
    bool has_equal_weights = true;
    for (int k = 1; k < n; k++)
        has_equal_weights &= pairs[k].weight == pairs->weight;
    double theta = counts->metric_params->metric.theta;
    /* Bounds s_factor * s + a_factor * a, using s + 2a = x + y. */
    double max_denominator =
        tl_max_f64(tl_max_f64(theta, 1), 0.5 / theta) * counts->max_popcount_sum;
#define REDUCE(is_narrow, has_equal_weights)                                                       \
    reduce_means((loop_variant){is_squared, is_jaccard, is_narrow, has_equal_weights}, counts,     \
                 pairs, n, initialize, out)
    if (counts->metric_params->theta_is_exact && max_denominator <= MAX_NARROW_DENOMINATOR)
        has_equal_weights ? REDUCE(true, true) : REDUCE(true, false);
    else
        has_equal_weights ? REDUCE(false, true) : REDUCE(false, false);
#undef REDUCE
}

static void reduce_counts(tl_reduction reduction, const tl_count_block *counts,
                          const double *weights, bool initialize, double *out) {
    bool is_jaccard = counts->metric_params->metric.theta == 1;
#define REDUCE(is_squared, is_jaccard)                                                             \
    dispatch_means(is_squared, is_jaccard, counts, weights, initialize, out)
    if (reduction == TL_REDUCE_MIN)
        reduce_extremes(TL_REDUCE_MIN, counts, initialize, out);
    else if (reduction == TL_REDUCE_MAX)
        reduce_extremes(TL_REDUCE_MAX, counts, initialize, out);
    else if (reduction == TL_REDUCE_MEAN)
        is_jaccard ? REDUCE(false, true) : REDUCE(false, false);
    else
        is_jaccard ? REDUCE(true, true) : REDUCE(true, false);
#undef REDUCE
}
