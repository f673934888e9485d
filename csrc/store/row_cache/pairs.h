/* Recomputes the distances to pairs: clusters of two items, which are called its leaves. Most
 * merged clusters that are active at once are pairs, and reading one distance from each of their
 * rows would cost a cache miss.
 *
 * The distance from an earlier cluster to a pair is one Lance-Williams update of its distances to
 * the leaves. Repeating that update reproduces the original rounding. The distances to the leaves
 * come from the source, in which the leaves follow the unmerged items, or from a row that was
 * filled while the leaves were still active. */
#ifndef TL_STORE_ROW_CACHE_PAIRS_H
#define TL_STORE_ROW_CACHE_PAIRS_H

#include "store/row_cache/columns.h"

typedef struct {
    tl_source *source;
    const tl_linkage_params *params;
    const tl_columns *columns;
    /* By epoch: each item's column, or 0 if it had merged before. NULL if all items had. */
    int32_t *item_columns[TL_MAX_EPOCHS];

    /* Each worker's merged columns, split into two ascending lists. Both lists start at the index
     * of the worker's first merged column. */
    int32_t *pair_columns, *other_columns;
    int32_t *pair_ends; /* by column: the index in pair_columns after this column */
    int32_t *leaves[2]; /* indexed like pair_columns */
    double *heights;    /* indexed like pair_columns */

    tl_range *leaf_ranges;     /* by worker: source columns; first leaves, then second leaves */
    double *leaf_distances[2]; /* scratch for two rows, by source column */
} tl_pairs;

/* The entries of one worker's two lists for a range of its columns. */
typedef struct {
    int worker;
    int64_t list_begin;
    tl_range pairs, others;
} tl_pair_span;

/* Returns an upper bound on the size of tl_pairs.item_columns. */
int64_t tl_pairs_get_max_map_bytes(int64_t n_items);

/* Borrows its arguments. All items must have size 1. Returns NULL if the context has failed. */
tl_pairs *tl_pairs_create(tl_source *source, const tl_linkage_params *params,
                          const tl_columns *columns);

/* Rebuilds the lists, and appends the pairs' leaves to `items`, after the columns->n_items unmerged
 * items. Returns the new length of `items`. Can fail the context. */
int64_t tl_pairs_begin_epoch(tl_pairs *pairs, int32_t *items);

/* Appends the merged cluster at `column`, which belongs to `worker`, to one of the lists. */
void tl_pairs_append(tl_pairs *pairs, int worker, int32_t column, tl_pair pair);

/* Returns the span of the worker's merged columns in [begin, end). */
tl_pair_span tl_pairs_get_span(const tl_pairs *pairs, int worker, int64_t begin, int64_t end);

/* Fills the span's pair columns of `row`, for a cluster of `size` items. `snapshot` has the layout
 * of `epoch`, and holds the cluster's distances to the leaves. It may be `row`. */
void tl_pairs_fill_from_snapshot(const tl_pairs *pairs, tl_pair_span span, const double *snapshot,
                                 int32_t epoch, double size, double *row);

/* Fills the span's pair columns of `row`, for the worker's loaded query. The pairs must predate the
 * epoch. Keeps the distances to the leaves of the worker's other such pairs in
 * leaf_distances[scratch_index]. */
void tl_pairs_fill_from_source(const tl_pairs *pairs, tl_pair_span span, int scratch_index,
                               double *row);

/* Fills the span's pair columns of `row`, for an earlier pair that `merge` created. Requires a
 * tl_pairs_fill_from_source for each of its leaves, with a span that ends before this one. */
void tl_pairs_fill_for_earlier_pair(const tl_pairs *pairs, tl_pair_span span, tl_merge_params merge,
                                    double *row);

#endif
