/* Finds the nearest cluster of an unmerged item from a short list of its nearest items, so that the
 * NN-chain needs no row for that search. Valid for complete, average, weighted and Ward linkage,
 * with distances that are not negative.
 *
 * Claim: if every member of cluster C is at distance m or more from item i, the computed distance
 * d(i, C) is at least m (1 - 2^-19) - 2^-501.
 *
 * Proof: let a merge at height h join clusters at distances p <= q from i. Complete linkage gives
 * q, and average and weighted linkage a mean of p and q. Ward gives the root of
 * a p^2 + b q^2 - c h^2, with a + b - c = 1 and c <= min(a, b) / 2. The chain merges its tip only
 * if no cluster is closer to the tip than h, so h <= q, and that sum is at least p^2. Each update
 * is thus at least p. Cancellation loses at most half of a term, so its relative rounding error is
 * below 2^-49, and at most TL_MAX_ITEMS = 2^30 updates lie between a member and C. The absolute
 * term covers squares that underflow.
 *
 * So only a cluster with a member within slightly more than d of i can be at distance d or less.
 * If that radius is below the list's bound, the list has a member of every such cluster. */
#ifndef TL_ALGORITHM_ITEM_NEIGHBORS_H
#define TL_ALGORITHM_ITEM_NEIGHBORS_H

#include "store/row_cache/row_cache.h"
#include "sweep/neighbor_lists.h"

typedef struct {
    tl_neighbor_lists lists; /* by item */
    int32_t *item_order;     /* a permutation in which near items are adjacent */
    int32_t *parents;        /* union-find: maps an item to the slot of its cluster */
    bool *is_merged;         /* by item */
} tl_item_neighbors;

/* Estimates from a sample whether the lists would save more time than they cost. Always true for a
 * few thousand items or fewer, where the sample would cost too much. Can replace the source's
 * columns and fail the context. */
bool tl_item_neighbors_is_profitable(tl_source *source);

/* Fills the lists in one sweep, which replaces the source's columns and reports progress up to
 * progress_end. Can fail the context. */
tl_item_neighbors tl_item_neighbors_create(tl_source *source, double progress_end);

/* Records the merge of slot x into slot y. */
void tl_item_neighbors_merge(tl_item_neighbors *neighbors, int32_t x, int32_t y);

/* Returns true if `slot` holds an unmerged item whose list determines the result of
 * tl_row_cache_find_nearest in TL_SCOPE_ALL, and then sets *nearest to that result. */
bool tl_item_neighbors_find_nearest(tl_item_neighbors *neighbors, tl_row_cache *cache, int32_t slot,
                                    tl_neighbor *nearest);

#endif
