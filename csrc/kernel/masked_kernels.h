/* Kernels for rows with missing cells: masked bits and categorical rows.
 *
 * Both kinds reduce a pair to two counts over the features known in both rows: `mismatches`, and
 * the `total` of mismatches and matches. The distance is the mismatch count under TL_MISMATCHES,
 * and otherwise tl_family_evaluate of the two counts.
 *
 * A categorical row consists of blocks of TL_BLOCK_FEATURES features. A block is one plane that
 * marks the known cells, then one plane per bit of its largest code, lowest bit first. */
#ifndef TL_KERNEL_MASKED_KERNELS_H
#define TL_KERNEL_MASKED_KERNELS_H

#include "kernel/distance_kernels.h"
#include "kernel/sliced_kernels.h"

#define TL_BLOCK_FEATURES 512
#define TL_BLOCK_WORDS (TL_BLOCK_FEATURES / 64) /* per plane */

/* The two counts of consecutive pairs. */
typedef struct {
    int32_t *mismatches, *totals;
} tl_pair_counts;

/* The two counts of one query with each row of a tile. */
typedef struct {
    _Alignas(TL_CACHE_LINE) uint16_t mismatches[TL_TILE_ROWS];
    uint16_t totals[TL_TILE_ROWS];
} tl_tile_counts;

/* The sizes of a masked row's halves, or of their intersections with another row. */
typedef struct {
    int32_t present, missing;
} tl_cell_counts;

/* The intersections of a query's halves (first word) with those of each row of a tile. */
typedef struct {
    const uint16_t *present_present, *present_missing, *missing_present, *missing_missing;
} tl_tile_intersections;

/* Derives the two counts of a pair of masked rows from the counts of formula/metrics.h. */
TL_INLINE void tl_masked_bits_count_pair(tl_formula formula, int32_t a, int32_t b, int32_t c,
                                         int32_t n_shared, int32_t *mismatches, int32_t *total) {
    *mismatches = formula == TL_SIMPSON ? (b < c ? b : c) : b + c;
    *total = formula == TL_S_FAMILY ? n_shared : a + *mismatches;
}

/* A comparison of one feature of a categorical tile with a code. */
typedef struct {
    uint32_t plane_offset; /* in bytes, of the feature's known plane; its code planes follow */
    uint32_t code;
    uint8_t n_code_planes;
    bool is_inverted;
} tl_code_comparison;

typedef struct {
    /* Counts the pair of queries[q] and columns[c] into element q * stride + c of `out`. The total
     * is the number of features known in both rows; it is omitted if out.totals is NULL. */
    void (*count_categorical)(const uint64_t *const *queries, int64_t n_queries,
                              const uint64_t *const *columns, int64_t n_columns,
                              const int64_t *block_offsets, int64_t n_blocks, tl_pair_counts out,
                              int64_t stride);

    /* Writes one tile plane per comparison, which marks the rows whose cell is known and differs
     * from the code, or all other rows if is_inverted. */
    void (*compare_codes)(const uint8_t *tile, const tl_code_comparison *comparisons, int64_t n,
                          uint8_t *planes);

    /* Counts a query against a tile of masked rows. `totals` is unspecified under TL_S_FAMILY
     * unless missing_missing is exact. */
    void (*count_masked_tile)(const tl_metric_params *metric_params, tl_cell_counts query,
                              const uint16_t *column_present, const uint16_t *column_missing,
                              tl_tile_intersections intersections, tl_tile_counts *out);

    /* Computes n distances from 32-bit counts, or from those of the tile's rows [begin, begin + n).
     */
    void (*compute_distances)(const tl_metric_params *metric_params, tl_pair_counts counts,
                              int64_t n, double *out);
    void (*compute_tile_distances)(const tl_metric_params *metric_params,
                                   const tl_tile_counts *counts, int64_t begin, int64_t n,
                                   double *out);

    /* Writes the indices of the tile's rows that pass a test, and returns their count. With t the
     * minimum of the query's and the row's quantized threshold, the test is
     *   under TL_MISMATCHES:  mismatches < UINT16_MAX - t
     *   otherwise:            total - mismatches >= (total * t) >> 16
     * Stops early once the count exceeds max_count, so passed_rows needs max_count + 32 entries. */
    int64_t (*prefilter_counts)(tl_formula formula, const tl_tile_counts *counts,
                                uint16_t query_threshold, const uint16_t *column_thresholds,
                                uint16_t *passed_rows, int64_t max_count);
} tl_masked_kernels;

#endif
