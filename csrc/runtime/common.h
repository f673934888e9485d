/* Constants, value types and arithmetic helpers that every layer uses. */
#ifndef TL_RUNTIME_COMMON_H
#define TL_RUNTIME_COMMON_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Forces inlining, so that constant arguments specialize the function body. */
#define TL_INLINE static inline __attribute__((always_inline))

#define TL_CACHE_LINE 64

/* Item indices have 32 bits to keep index arrays small. A product of two needs 64 bits. */
#define TL_MAX_ITEMS (1 << 30)

/* Values that differ by at most this tolerance count as equal wherever ties are reported or would
 * otherwise depend on rounding. */
#define TL_TIE_TOLERANCE 1e-12

/* The index of an item or column, and its distance from a query. */
typedef struct {
    double distance;
    int32_t index;
} tl_neighbor;

/* The result of a search without a match. No neighbor orders after it. */
#define TL_NO_NEIGHBOR ((tl_neighbor){INFINITY, INT32_MAX})

/* The half-open index range [begin, end). */
typedef struct {
    int64_t begin, end;
} tl_range;

/* Returns true if a precedes b in (distance, index) order. */
TL_INLINE bool tl_neighbor_is_closer(tl_neighbor a, tl_neighbor b) {
    return a.distance < b.distance || (a.distance == b.distance && a.index < b.index);
}

TL_INLINE tl_neighbor tl_neighbor_min(tl_neighbor a, tl_neighbor b) {
    return tl_neighbor_is_closer(b, a) ? b : a;
}

TL_INLINE int64_t tl_min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

TL_INLINE int64_t tl_max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

TL_INLINE int64_t tl_clamp_i64(int64_t value, int64_t low, int64_t high) {
    return tl_max_i64(low, tl_min_i64(value, high));
}

/* tl_min_f64 and tl_max_f64 return a if either argument is NaN. */
TL_INLINE double tl_min_f64(double a, double b) {
    return b < a ? b : a;
}

TL_INLINE double tl_max_f64(double a, double b) {
    return b > a ? b : a;
}

/* tl_ceil_div and tl_round_up require value >= 0 and step > 0. */
TL_INLINE int64_t tl_ceil_div(int64_t value, int64_t step) {
    return (value + step - 1) / step;
}

TL_INLINE int64_t tl_round_up(int64_t value, int64_t step) {
    return tl_ceil_div(value, step) * step;
}

/* Returns the offset of row i in SciPy's condensed matrix of n items: the pair (i, j) with i < j
 * has the index offset + j. */
TL_INLINE int64_t tl_condensed_get_row_offset(int64_t n, int64_t i) {
    return i * (2 * n - i - 3) / 2 - 1;
}

#endif
