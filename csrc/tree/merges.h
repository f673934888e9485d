/* Converts the merges that the algorithms record to SciPy's linkage matrix. Each function allocates
 * O(n_items) memory, and can fail the context. */
#ifndef TL_TREE_MERGES_H
#define TL_TREE_MERGES_H

#include "runtime/context.h"

/* A row of a linkage matrix. Before labeling, `first` and `second` are any one item of each
 * cluster, and `size` is not set. */
typedef struct {
    double first, second, height, size;
} tl_merge;

/* Raises each merge's height to that of its children, where rounding left it lower. */
void tl_merges_enforce_monotonic_heights(tl_context *context, tl_merge *merges, int64_t n_merges,
                                         int64_t n_items);

/* Sorts the merges by height, stably. */
void tl_merges_sort(tl_context *context, tl_merge *merges, int64_t n_merges);

/* Labels all n_items - 1 merges as SciPy does, where merge k creates cluster n_items + k, and sets
 * their sizes. */
void tl_merges_label(tl_context *context, tl_merge *merges, int64_t n_items);

/* Writes, for each item, the lowest item of its cluster and the number of merges above the item. */
void tl_merges_summarize(tl_context *context, const tl_merge *merges, int64_t n_merges,
                         int64_t n_items, int32_t *representatives, int32_t *depths);

#endif
