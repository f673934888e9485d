/* The block-cyclic map from a cluster's rank to its column in a cached row. Ranks order the
 * clusters by creation, and are assigned to the workers round-robin in blocks. Each worker's
 * columns are contiguous.
 *
 * Any range of ranks is thus balanced across the workers, and each cache line has one writer.
 * Interleaving the blocks in memory would cause false sharing, because a core's hardware prefetcher
 * reads on into the next worker's block. */
#ifndef TL_STORE_ROW_CACHE_BLOCK_CYCLIC_H
#define TL_STORE_ROW_CACHE_BLOCK_CYCLIC_H

#include "runtime/common.h"

/* Ranks per block. The minimum is one cache line of doubles. */
#define TL_MIN_CYCLIC_BLOCK 8
#define TL_MAX_CYCLIC_BLOCK 32

typedef struct {
    int32_t n_workers, block_size;
    int32_t stride; /* columns from the start of one worker's range to the next's */
} tl_block_cyclic;

/* Returns the number of columns in a row of n_ranks ranks, for any worker count. The length is an
 * odd number of cache lines, so that one column of many rows maps to different cache sets. */
TL_INLINE int64_t tl_block_cyclic_get_row_length(int64_t n_ranks) {
    return (tl_ceil_div(n_ranks + n_ranks / 64 + 32, 8) | 1) * 8;
}

/* Returns a layout for the most workers, up to max_workers, that fit in the row length. */
TL_INLINE tl_block_cyclic tl_block_cyclic_create(int64_t n_ranks, int max_workers) {
    for (int32_t n_workers = max_workers;; n_workers--) {
        int32_t stride = (int32_t)(tl_block_cyclic_get_row_length(n_ranks) / 8 / n_workers * 8);
        for (int32_t block_size = TL_MAX_CYCLIC_BLOCK; block_size >= TL_MIN_CYCLIC_BLOCK;
             block_size /= 2)
            if (tl_ceil_div(n_ranks, block_size * n_workers) * block_size <= stride)
                return (tl_block_cyclic){n_workers, block_size, stride};
    }
}

/* Returns the worker's first column whose rank is at least `rank`. */
TL_INLINE int32_t tl_block_cyclic_get_first_column(tl_block_cyclic layout, int worker,
                                                   int32_t rank) {
    if (layout.n_workers == 1)
        return rank;
    int32_t cycle_size = layout.block_size * layout.n_workers;
    return worker * layout.stride + rank / cycle_size * layout.block_size +
           (int32_t)tl_clamp_i64(rank % cycle_size - worker * layout.block_size, 0,
                                 layout.block_size);
}

TL_INLINE int tl_block_cyclic_get_owner(tl_block_cyclic layout, int32_t rank) {
    return layout.n_workers == 1 ? 0 : rank / layout.block_size % layout.n_workers;
}

TL_INLINE int32_t tl_block_cyclic_get_column(tl_block_cyclic layout, int32_t rank) {
    return tl_block_cyclic_get_first_column(layout, tl_block_cyclic_get_owner(layout, rank), rank);
}

/* Returns the worker's columns for the ranks in [rank_begin, rank_end). */
TL_INLINE tl_range tl_block_cyclic_get_range(tl_block_cyclic layout, int worker, int32_t rank_begin,
                                             int32_t rank_end) {
    return (tl_range){tl_block_cyclic_get_first_column(layout, worker, rank_begin),
                      tl_block_cyclic_get_first_column(layout, worker, rank_end)};
}

#endif
