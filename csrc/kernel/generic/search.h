/* Searches in a row of distances: the minimum, and the values below a threshold. */
#include "kernel/generic/simd.h"

/* Loads a vector of values. Lanes whose index is below min_index get all bits set,
 * which is a quiet NaN that vec_min_f64 ignores. */
TL_INLINE vec_f64 load_eligible(const double *values, const int32_t *indices, int32_t min_index) {
    return (vec_f64)(*(const vec_i64 *)values | (vec_widen_i32(indices) - min_index) >> 63);
}

TL_INLINE void update_nearest(double value, int32_t index, int32_t min_index, tl_neighbor *best) {
    if (value < INFINITY && index >= min_index &&
        tl_neighbor_is_closer((tl_neighbor){value, index}, *best))
        *best = (tl_neighbor){value, index};
}

/* Finds the minimum value in one pass, and the minimum index with that value in a second. Neither
 * branches on the data, because ties can be frequent. The last vector of each pass may overlap the
 * previous one. */
static void search_exhaustively(const double *values, const int32_t *indices, int32_t min_index,
                                int64_t n, tl_neighbor *best) {
    if (n < VEC_LANES) {
        for (int64_t i = 0; i < n; i++)
            update_nearest(values[i], indices[i], min_index, best);
        return;
    }
    const vec_f64 infinity = (vec_f64){0} + INFINITY;
    int64_t i = 0, last = n - VEC_LANES;
    vec_f64 minima[4] = {
        vec_min_f64(load_eligible(values + last, indices + last, min_index), infinity), infinity,
        infinity, infinity};
    for (; i + 3 * VEC_LANES < last; i += 4 * VEC_LANES)
        for (int k = 0; k < 4; k++)
            minima[k] = vec_min_f64(
                load_eligible(values + i + k * VEC_LANES, indices + i + k * VEC_LANES, min_index),
                minima[k]);
    for (; i < last; i += VEC_LANES)
        minima[0] = vec_min_f64(load_eligible(values + i, indices + i, min_index), minima[0]);
    double minimum = vec_reduce_min(
        vec_min_f64(vec_min_f64(minima[0], minima[1]), vec_min_f64(minima[2], minima[3])));
    if (minimum > best->distance || minimum == INFINITY)
        return;

    /* Not every instruction set has a 64-bit integer minimum, so indices are compared as doubles.
     * For a rank 0 <= r < 2^52, r | two_pow_52_bits is the double 2^52 + r. A negative rank, which
     * marks an ineligible lane, becomes NaN. */
    const int64_t two_pow_52_bits = INT64_C(0x433) << 52;
    vec_f64 min_ranks = infinity;
    for (i = 0; i < n; i += VEC_LANES) {
        int64_t position = tl_min_i64(i, last);
        vec_i64 ranks = (vec_widen_i32(indices + position) - min_index) |
                        (vec_i64)(*(const vec_f64 *)(values + position) != minimum);
        min_ranks = vec_min_f64((vec_f64)(ranks | two_pow_52_bits), min_ranks);
    }
    *best = tl_neighbor_min(
        *best, (tl_neighbor){minimum, (int32_t)(vec_reduce_min(min_ranks) - 0x1p52) + min_index});
}

#define SCAN_BLOCK_SIZE 64  /* values per block */
#define MIN_SCAN_LENGTH 384 /* shorter rows are searched exhaustively */

/* Most blocks of a long row have no value at or below best->distance, and are skipped without
 * loading their indices. If best->distance is infinite, the first four blocks initialize it. Once
 * more than about a quarter of the blocks need a search, the rest of the row is searched
 * exhaustively. */
static void find_nearest(const double *values, const int32_t *indices, int32_t min_index_exclusive,
                         int64_t n, tl_neighbor *best) {
    int32_t min_index = min_index_exclusive + 1;
    int64_t i = n < MIN_SCAN_LENGTH ? n : best->distance == INFINITY ? 4 * SCAN_BLOCK_SIZE : 0;
    if (i > 0)
        search_exhaustively(values, indices, min_index, i, best);
    for (int n_searched = 0;
         i + SCAN_BLOCK_SIZE <= n && n_searched * 4 * SCAN_BLOCK_SIZE < i + 1024;
         i += SCAN_BLOCK_SIZE) {
        vec_f64 minima[2] = {(vec_f64){0} + INFINITY, (vec_f64){0} + INFINITY};
        for (int v = 0; v < SCAN_BLOCK_SIZE / VEC_LANES; v++)
            minima[v % 2] = vec_min_f64(((const vec_f64 *)(values + i))[v], minima[v % 2]);
        if (vec_less_f64((vec_f64){0} + best->distance, vec_min_f64(minima[0], minima[1])) !=
            (1 << VEC_LANES) - 1) {
            search_exhaustively(values + i, indices + i, min_index, SCAN_BLOCK_SIZE, best);
            n_searched++;
        }
    }
    search_exhaustively(values + i, indices + i, min_index, n - i, best);
}

static int64_t select_below(const double *values, double threshold, const double *thresholds,
                            int64_t n, int32_t first_index, tl_neighbor *out) {
    int64_t i = 0, n_selected = 0;
    while (i + VEC_LANES <= n) {
        int64_t start = i;
        uint64_t mask = 0;
        for (; i + VEC_LANES <= tl_min_i64(n, start + 64); i += VEC_LANES) {
            vec_f64 v = *(const vec_f64 *)(values + i);
            mask |= (uint64_t)(vec_less_f64(v, (vec_f64){0} + threshold) |
                               vec_less_f64(v, *(const vec_f64 *)(thresholds + i)))
                    << (i - start);
        }
        for (; mask; mask &= mask - 1) {
            int64_t position = start + __builtin_ctzll(mask);
            out[n_selected++] = (tl_neighbor){values[position], first_index + (int32_t)position};
        }
    }
    for (; i < n; i++)
        if (values[i] < tl_max_f64(threshold, thresholds[i]))
            out[n_selected++] = (tl_neighbor){values[i], first_index + (int32_t)i};
    return n_selected;
}
