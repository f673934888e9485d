/* Kernels that count intersections on bit-sliced tiles, and filter pairs by those counts.
 *
 * A bit-sliced tile stores TL_TILE_ROWS rows transposed: one bit plane of TL_TILE_ROWS bits per
 * feature, plus one zero plane. The sum of the planes of a query's set features is the query's
 * intersection count with every row of the tile. Its cost is proportional to the query's popcount,
 * not to the row width. */
#ifndef TL_KERNEL_SLICED_KERNELS_H
#define TL_KERNEL_SLICED_KERNELS_H

#include "runtime/common.h"

#define TL_TILE_ROWS 512
#define TL_PLANE_BYTES (TL_TILE_ROWS / 8)
#define TL_PLANE_LIST_STEP 8 /* plane lists are padded to a multiple of this */
/* The longest padded plane list whose counts fit in 16 bits. */
#define TL_MAX_PLANES (UINT16_MAX / TL_PLANE_LIST_STEP * TL_PLANE_LIST_STEP)

/* Returns the index of the bit that stores `row` in each plane. count_sliced transposes its
 * counters so that byte b of vector k holds the count of bit 8 b + k. It then widens the even bytes
 * into 32 consecutive counts and the odd bytes into the next 32. This permutation is the inverse of
 * those steps, so the counts come out in row order. */
TL_INLINE int tl_tile_get_bit_index(int row) {
    return (row % 32 * 2 + row / 32 % 2) * 8 + row / 64;
}

/* The inverse of tl_tile_get_bit_index. */
TL_INLINE int tl_tile_get_row(int bit_index) {
    return (bit_index & 7) * 64 + (bit_index & 8) * 4 + (bit_index >> 4);
}

/* A query row in the form that count_sliced takes. */
typedef struct {
    const uint32_t *plane_offsets; /* byte offsets in a tile, padded with the zero plane's */
    int32_t n_planes;              /* excluding padding; at most TL_MAX_PLANES */
    int32_t popcount;              /* equals n_planes unless features are complemented */
} tl_sliced_query;

/* A test in 16-bit integers that every pair below a distance threshold passes. With the notation of
 * formula/metrics.h, and t the minimum of the two rows' quantized thresholds, the test is
 * a > floor(f(x, t)), where f is
 *   TL_PREFILTER_RATIO:       t (x + y) / 2^15
 *   TL_PREFILTER_MISMATCHES:  (x + y + t) / 2, which makes the test s < -t
 * Both popcounts must be below TL_PREFILTER_POPCOUNT_LIMIT, so that 2 (x + y) fits in int16_t. */
typedef enum { TL_PREFILTER_NONE, TL_PREFILTER_RATIO, TL_PREFILTER_MISMATCHES } tl_prefilter_kind;
#define TL_PREFILTER_POPCOUNT_LIMIT 8192

/* The prefilter's inputs for each row of a tile. */
typedef struct {
    int16_t doubled_popcounts[TL_TILE_ROWS];
    int16_t quantized_thresholds[TL_TILE_ROWS];
    int16_t corrections[TL_TILE_ROWS]; /* as in correct_counts, or 0 */
} tl_prefilter_tile;

/* The extremes over queries that share their miss limits; see source/bits/miss_filter.h. */
typedef struct {
    int16_t quantized_threshold; /* the minimum */
    int16_t min_popcount, max_popcount, max_planes;
    int16_t query_term; /* the maximum */
} tl_query_group;

/* For each row of a tile, the maximum number of a query's planes that may lack the row's bit. */
typedef struct {
    _Alignas(TL_CACHE_LINE) uint8_t planes[16][TL_PLANE_BYTES]; /* plane k holds bit k */
    uint8_t is_candidate[TL_PLANE_BYTES]; /* the rows whose limit is not negative */
    int16_t by_row[TL_TILE_ROWS];
    int n_bits; /* of the group's max_planes */
} tl_miss_limits;

/* A row of a tile, and the number of a query's planes in which its bit is set. */
typedef struct {
    int32_t row, count;
} tl_candidate;

/* With more candidates, counting the entire tile is cheaper. */
#define TL_MAX_CANDIDATES 24

typedef struct {
    /* Transposes TL_TILE_ROWS rows into 64 * n_words planes. The caller writes the zero plane. */
    void (*transpose_tile)(const uint64_t *const *rows, int64_t n_words, uint8_t *tile);

    /* Writes the plane offset of each set bit of words ^ complement_mask. The mask may be NULL. May
     * overwrite up to 64 entries past the last offset. */
    void (*list_planes)(const uint64_t *words, const uint64_t *complement_mask, int64_t n_words,
                        uint32_t *plane_offsets);

    /* intersections[q][row] = the number of planes of queries[q] in which the row's bit is set. */
    void (*count_sliced)(const uint8_t *tile, const tl_sliced_query *queries, int64_t n_queries,
                         uint16_t (*intersections)[TL_TILE_ROWS]);

    /* intersections[i] += column_corrections[i] - query_correction modulo 2^16, for each row i of a
     * tile. */
    void (*correct_counts)(const uint16_t *column_corrections, uint16_t query_correction,
                           uint16_t *intersections);

    /* Writes the indices of the tile's rows that pass the prefilter, in any order, and returns
     * their count. Stops early once the count exceeds max_count, so passed_rows needs max_count +
     * 16 entries. */
    int64_t (*prefilter_counts)(tl_prefilter_kind kind, int32_t popcount,
                                int16_t quantized_threshold,
                                const tl_prefilter_tile *prefilter_tile,
                                const uint16_t *intersections, uint16_t *passed_rows,
                                int64_t max_count);

    /* Computes the miss limits of a group of queries for each row of a tile. Returns false if
     * all rows are rejected. */
    bool (*slice_miss_limits)(tl_prefilter_kind kind, const tl_prefilter_tile *tile,
                              const tl_query_group *group, tl_miss_limits *out);

    /* For one query of that group, writes a superset of the rows within their limits, in any order,
     * and returns its size. Writes nothing if the size exceeds TL_MAX_CANDIDATES. */
    int64_t (*find_candidates)(const uint8_t *tile, const tl_miss_limits *limits,
                               const uint32_t *plane_offsets, int64_t n_planes, tl_candidate *out);
} tl_sliced_kernels;

#endif
