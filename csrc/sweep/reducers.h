/* The reducers that fill matrices and search for neighbors; distance_stats.h has those that sum.
 * Each replaces the source's columns, evaluates its pairs in one sweep, and can fail the source's
 * context, after which its output is unspecified. */
#ifndef TL_SWEEP_REDUCERS_H
#define TL_SWEEP_REDUCERS_H

#include "sweep/neighbor_lists.h"
#include "sweep/sweep.h"

/* The pairs i < j of positions in a list of items, with i in [row_begin, row_end) and j in
 * [column_begin, column_end). The column range equals the row range or lies entirely after it. */
typedef struct {
    int64_t row_begin, row_end, column_begin, column_end;
} tl_pair_block;

TL_INLINE tl_region tl_pair_block_get_region(tl_pair_block pair_block) {
    return pair_block.column_begin == pair_block.row_begin ? TL_ABOVE_DIAGONAL : TL_ALL_COLUMNS;
}

/* Writes doubles or floats to `out`: the condensed matrix for TL_ABOVE_DIAGONAL, or the row-major
 * matrix of queries by columns for TL_ALL_COLUMNS. */
void tl_sweep_fill_matrix(tl_source *source, tl_region region, bool single_precision, void *out);

/* Writes the distance of each pair (i, j) to out[offsets[i - row_begin] + j - column_begin]. */
void tl_sweep_fill_pair_block(tl_source *source, const int32_t *items, tl_pair_block pair_block,
                              const int64_t *offsets, double *out);

/* Returns each item's nearest neighbor in `region`: the lowest index on ties, or TL_NO_NEIGHBOR if
 * there is none. With TL_BELOW_DIAGONAL, tie_break_ids, unless NULL, replace the neighbors'
 * indices. Reports progress up to progress_end. The context owns the result, which is NULL on
 * failure. */
tl_neighbor *tl_sweep_find_nearest(tl_source *source, tl_region region,
                                   const int32_t *tie_break_ids, double progress_end);

/* Writes each query's k-th nearest column, ordering ties by column. With exclude_self, the queries
 * and the columns are the same items, and no item is its own neighbor. */
void tl_sweep_find_kth_nearest(tl_source *source, int64_t k, bool exclude_self, tl_neighbor *out);

/* Two items are linked if their distance is below the radius of either. Arrays other than `pairs`
 * are indexed by item. */
typedef struct {
    const double *radii;
    const int32_t *components, *ranks;
    int32_t *counts;     /* output: the other items within the item's own radius */
    int32_t *min_ranks;  /* output: the lowest rank linked in another component, or INT32_MAX */
    int32_t (*pairs)[2]; /* output: the links between components, if they all fit */
    int64_t capacity;    /* of `pairs` */
} tl_links;

/* Returns the number of links between components, or any number above links->capacity if they do
 * not fit. */
int64_t tl_sweep_find_links(tl_source *source, const tl_links *links);

#define TL_SAMPLE_STEP 32 /* tl_sweep_sample_bounds samples one item in this many */

/* Lowers the bounds of the empty lists of items[begin..end) to an estimate from a sample of all
 * n_items. List 0 belongs to items[begin]. */
void tl_sweep_sample_bounds(tl_source *source, const int32_t *items, int64_t n_items, int64_t begin,
                            int64_t end, const tl_neighbor_lists *lists);

/* Compares the pairs of a block and offers each to both items' lists, without trimming them. List
 * 0 of query_lists belongs to position row_begin, and that of column_lists to column_begin. */
void tl_sweep_find_neighbors(tl_source *source, const int32_t *items, tl_pair_block pair_block,
                             const tl_neighbor_lists *query_lists,
                             const tl_neighbor_lists *column_lists);

#endif
