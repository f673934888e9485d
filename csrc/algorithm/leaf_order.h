/* Optimal leaf ordering (Bar-Joseph, Gifford and Jaakkola 2001). */
#ifndef TL_ALGORITHM_LEAF_ORDER_H
#define TL_ALGORITHM_LEAF_ORDER_H

#include "source/source.h"

/* A merge of the leaves at positions [begin, middle) with those at [middle, end). */
typedef struct {
    int32_t begin, middle, end;
} tl_split;

/* A forest, with its leaves in an order in which every cluster is contiguous. The algorithm is
 * fastest if the smaller child of each merge is on the left. */
typedef struct {
    const int32_t *items;   /* by position */
    const tl_split *splits; /* in postorder */
    int64_t n_splits;
} tl_ordered_forest;

/* Sets is_swapped[s] if the children of split s must change sides to minimize the sum of distances
 * between adjacent leaves within each tree. No root is swapped. For a largest tree of n leaves,
 * takes at most O(n^3) time, and allocates a condensed matrix of n items and 2 n tl_path_lanes per
 * worker. Replaces the source's columns, and can fail its context. */
void tl_leaf_order_optimize(tl_source *source, const tl_ordered_forest *forest, bool *is_swapped);

#endif
