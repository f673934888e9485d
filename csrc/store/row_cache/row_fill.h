/* The state of the row cache, and the operations that give its clusters rows. Private to this
 * directory. */
#ifndef TL_STORE_ROW_CACHE_ROW_FILL_H
#define TL_STORE_ROW_CACHE_ROW_FILL_H

#include "store/row_cache/arena.h"
#include "store/row_cache/row_cache.h"
#include "store/row_cache/row_update.h"

/* Rows of original items are evicted in FIFO order. An NN-chain is seldom longer than
 * TL_MAX_ITEM_ROWS; a small row buffer holds only TL_MIN_ITEM_ROWS. Both must be powers of two. */
#define TL_MAX_ITEM_ROWS 32
#define TL_MIN_ITEM_ROWS 4

struct tl_row_cache {
    tl_row_update update;
    tl_context *context;
    const tl_linkage_params *params;
    double progress_begin;
    int64_t n_active;
    bool defers_pairs; /* see tl_row_cache_create_deferred */
    tl_arena arena;
    int32_t item_ring[TL_MAX_ITEM_ROWS]; /* the slots of the last ring_size items that got a row */
    int64_t n_ring_writes, ring_size;
    tl_columns columns;
};

TL_INLINE bool tl_row_cache_is_item(const tl_row_cache *cache, const tl_cached_cluster *cluster) {
    return cluster->rank < cache->columns.n_items;
}

TL_INLINE bool tl_row_cache_has_current_row(const tl_row_cache *cache,
                                            const tl_cached_cluster *cluster) {
    return cluster->row.values && cluster->row.epoch == cache->columns.epoch;
}

/* Returns the cluster's row buffer, if it has one, to the arena. */
void tl_row_cache_release_row(tl_row_cache *cache, tl_cached_cluster *cluster);

/* Fills the rows of 1 or 2 slots up to rank_end, merges a second row into the first, and returns
 * the first row's nearest neighbor in `scope`. */
tl_neighbor tl_row_cache_update_rows(tl_row_cache *cache, const int32_t *slots, int8_t n_slots,
                                     tl_search_scope scope, int32_t rank_end);

/* If pairs are deferred, gives the cluster a row that covers at least the clusters of earlier
 * epochs, from which a fill can compute the later pairs. Returns false if the context has
 * failed. */
bool tl_row_cache_ensure_snapshot(tl_row_cache *cache, int32_t slot);

#endif
