/* The row cache: distances between all active clusters, without a distance matrix.
 *
 * The distance between two original items stays in the source. Any other distance is computed once,
 * by the Lance-Williams update with SciPy's arithmetic in SciPy's order, and is stored in the row
 * of the cluster that was created later. A merge therefore writes one contiguous row and no column,
 * and only active merged clusters occupy memory: at most about 3.5 n^2 bytes.
 *
 * A cluster is identified by its slot, the index of one of its items. Searches and merges take O(n)
 * time. They can fail the context, after which all results are unspecified. */
#ifndef TL_STORE_ROW_CACHE_ROW_CACHE_H
#define TL_STORE_ROW_CACHE_ROW_CACHE_H

#include "source/source.h"
#include "store/linkage_params.h"
#include "store/row_cache/block_cyclic.h"

/* The clusters that a nearest-neighbor search considers. */
typedef enum {
    TL_SCOPE_NONE,
    TL_SCOPE_ALL,
    TL_SCOPE_HIGHER_SLOTS,
    TL_SCOPE_EARLIER /* at least those created earlier; items count as created first, in order */
} tl_search_scope;

/* The first n_ranks ranks of a cluster's row. Ignore columns whose slot is negative. */
typedef struct {
    const double *distances, *sizes; /* by column */
    const int32_t *slots;            /* by column */
    tl_block_cyclic layout;
    int32_t n_ranks;
} tl_row_view;

/* Returns one of the row.layout.n_workers ranges of columns that make up the view. */
TL_INLINE tl_range tl_row_view_get_partition(tl_row_view row, int partition) {
    return tl_block_cyclic_get_range(row.layout, partition, 0, row.n_ranks);
}

typedef struct tl_row_cache tl_row_cache;

/* Return the bytes that one row, and at most all rows together, occupy for n_items items. */
int64_t tl_row_cache_get_row_bytes(int64_t n_items);
int64_t tl_row_cache_get_max_bytes(int64_t n_items);

/* Creates a cache that the source's context owns, or returns NULL if the context has failed. The
 * cache borrows `params` and controls the source's columns from now on. Merges report progress from
 * progress_begin to 1. */
tl_row_cache *tl_row_cache_create(tl_source *source, const tl_linkage_params *params,
                                  double progress_begin);

/* Creates a cache in which a merge of two items computes no row; the pair gets its row when it is
 * next needed. That saves more than half of the memory, and costs two rows from the source per
 * pair.
 *
 * Searches must have TL_SCOPE_ALL, and merges TL_SCOPE_NONE. params->sizes must be NULL, and the
 * source must have compute_indexed_distances. item_order, which is borrowed, is the permutation of
 * the items in each row. It affects no result, but items that merge early should be adjacent, so
 * that their distances share a cache line. */
tl_row_cache *tl_row_cache_create_deferred(tl_source *source, const tl_linkage_params *params,
                                           const int32_t *item_order, double progress_begin);

/* Returns the nearest other cluster in `scope`, with ties going to the lowest slot, or
 * TL_NO_NEIGHBOR if none is at a finite distance. */
tl_neighbor tl_row_cache_find_nearest(tl_row_cache *cache, int32_t slot, tl_search_scope scope);

/* Returns the distance between two active clusters, with one lookup or one metric evaluation. */
double tl_row_cache_get_distance(tl_row_cache *cache, int32_t slot, int32_t other_slot);

/* Returns the distances to the clusters in TL_SCOPE_EARLIER. The next call on the cache invalidates
 * the view. */
tl_row_view tl_row_cache_get_earlier_distances(tl_row_cache *cache, int32_t slot);

/* Merges the clusters in slots x < y at a finite height into target_slot, which is x or y. Returns
 * the new cluster's nearest neighbor in `scope`. */
tl_neighbor tl_row_cache_merge(tl_row_cache *cache, int32_t x, int32_t y, double height,
                               int32_t target_slot, tl_search_scope scope);

/* Sets a cluster's bound for tl_row_cache_find_improved_bounds. A new cluster's is -infinity. */
void tl_row_cache_set_bound(tl_row_cache *cache, int32_t slot, double bound);

/* Lists the clusters in lower slots whose bound exceeds their distance to the newest cluster, which
 * is in `slot`. Returns their number. `improved` needs capacity for n_items entries. */
int64_t tl_row_cache_find_improved_bounds(tl_row_cache *cache, int32_t slot, tl_neighbor *improved);

#endif
