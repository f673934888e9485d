/* Declarations shared by the sources of binary rows.
 *
 *   Storage:    packed.c (64-bit words) or sparse.c (lists of feature indices)
 *   Counting:   direct.c (AND and popcount) or sliced.c (bit-sliced tiles)
 *   For tiles:  prefilter.c (threshold test), miss_filter.h (an early exit before that test)
 *               and complement.c (majority features) */
#ifndef TL_SOURCE_BITS_BIT_SOURCE_H
#define TL_SOURCE_BITS_BIT_SOURCE_H

#include "source/constructors.h"

/* The popcount of each query or each column item, with their maximum and sum. */
typedef struct {
    int32_t *popcounts;
    int32_t max;
    int64_t total;
} tl_popcount_stats;

typedef struct tl_bit_source tl_bit_source;

/* Writes the intersection counts of the query `item` with n <= TL_MAX_INDEXED_ITEMS column
 * items. */
typedef void (*tl_count_indexed_fn)(const tl_bit_source *bits, int32_t item, const int32_t *others,
                                    int64_t n, int32_t *intersections);

/* The base of the direct and the sliced source. */
struct tl_bit_source {
    tl_source source;
    tl_data data;
    int64_t n_words; /* per packed row */
    tl_metric_params metric_params;
    tl_popcount_stats query_stats, column_stats;
    int32_t *column_popcounts; /* by column, padded by TL_TILE_ROWS entries */
    tl_count_indexed_fn count_indexed;

    /* The features that tiles and queries store complemented, or NULL; see complement.c. */
    const uint64_t *majority_mask;
    int32_t n_majority_features;
    tl_popcount_stats query_plane_stats;         /* query popcounts after complementing */
    tl_popcount_stats complemented_column_stats; /* set only with a majority_mask */
};

/* Writes popcounts[i] for each i in [begin, end). */
typedef void (*tl_popcount_fn)(const tl_bit_source *bits, tl_items items, int64_t begin,
                               int64_t end, int32_t *popcounts);

/* After each of the next three functions, the caller checks tl_context_has_failed. This one
 * initializes the base and computes the popcounts of all rows. */
tl_bit_source tl_bit_source_init(tl_context *context, const tl_data *data,
                                 tl_count_indexed_fn count_indexed,
                                 tl_popcount_fn compute_popcounts);

/* Runs compute_popcounts over all `items` in parallel. */
tl_popcount_stats tl_bit_source_compute_popcounts(const tl_bit_source *bits, tl_items items,
                                                  tl_popcount_fn compute_popcounts);

/* Sets majority_mask and the related fields if complementing is profitable. Requires packed
 * rows. */
void tl_bit_source_complement_majority(tl_bit_source *bits);

/* Updates column_popcounts from source->columns. */
void tl_bit_source_set_columns(tl_source *source);

/* Implements tl_source_ops.compute_indexed_distances. */
void tl_bit_source_compute_indexed_distances(const tl_source *source, int32_t item,
                                             const int32_t *others, int64_t n, double *out);

TL_INLINE const uint64_t *tl_bit_source_get_row(const tl_bit_source *bits, tl_items items,
                                                int64_t item) {
    return (const uint64_t *)items.values + item * bits->n_words;
}

/* Returns the distance between rows with popcounts x and y and intersection count a. */
TL_INLINE double tl_bits_compute_distance(const tl_metric_params *params, int32_t x, int32_t y,
                                          int32_t a) {
    double value = tl_formula_evaluate(params->metric.formula, params->metric.theta,
                                       params->theta_is_exact, params->n_bits, x, y, a);
    tl_distances_apply_roots(params->metric.n_roots, &value, 1);
    return value;
}

/* Creates a direct source from a copy of *bits. Returns NULL if the context fails. */
tl_source *tl_direct_source_create(const tl_bit_source *bits);

/* Returns the estimated nanoseconds per pair of a direct source, for a given
 * tl_distance_kernels.direct_cost_ratio. */
double tl_direct_source_estimate_pair_cost(const tl_bit_source *bits, double cost_ratio);

/* Returns |row & M| for the majority mask M, from |row ^ M| = |row| + |M| - 2 |row & M|. */
TL_INLINE int32_t tl_bit_source_get_majority_count(const tl_bit_source *bits, int32_t popcount,
                                                   int32_t complemented_popcount) {
    return (popcount + bits->n_majority_features - complemented_popcount) >> 1;
}

/* Returns |M & ~query|, the query's correction in complement.c, or 0 without a majority mask. */
TL_INLINE int32_t tl_bit_source_get_query_correction(const tl_bit_source *bits,
                                                     tl_sliced_query query) {
    return bits->n_majority_features -
           tl_bit_source_get_majority_count(bits, query.popcount, query.n_planes);
}

typedef struct tl_sliced_source tl_sliced_source;

/* The operations of a sliced source that depend on how rows are stored. */
typedef struct {
    /* Optional. Divides the preallocated storage among the tiles of new columns. */
    void (*assign_storage)(tl_sliced_source *self);
    /* Builds one tile of the current columns. */
    void (*build_tile)(tl_sliced_source *self, int64_t tile);
    /* Writes the query's input to count_intersections: one entry per plane, padded to a multiple of
     * TL_PLANE_LIST_STEP. May overwrite 64 further entries. */
    void (*list_planes)(const tl_sliced_source *self, int32_t item, uint32_t *plane_offsets);
    /* Writes intersections[q] for queries of at most TL_MAX_PLANES planes. */
    void (*count_intersections)(const tl_sliced_source *self, int64_t tile,
                                const tl_sliced_query *queries, int64_t n_queries,
                                uint16_t (*intersections)[TL_TILE_ROWS]);
    /* Optional. Hints that count_intersections is about to read n_planes planes of `tile`, counting
     * repeats. */
    void (*prefetch_tile)(const tl_sliced_source *self, int64_t tile, int64_t n_planes);
    /* Optional. Hints that count_intersections will soon be called for this tile and query. */
    void (*prefetch_query)(const tl_sliced_source *self, int64_t tile, tl_sliced_query query);
    /* Optional, for tiles with one plane per feature. Calls tl_sliced_kernels.find_candidates. */
    int64_t (*find_candidates)(const tl_sliced_source *self, int64_t tile,
                               const tl_miss_limits *limits, const tl_sliced_query *query,
                               tl_candidate *out);
} tl_tile_ops;

#define TL_SLICED_QUERY_BLOCK_SIZE TL_MAX_REDUCED_QUERIES
#define TL_SLICED_MAX_BATCH_SIZE 1024

typedef struct {
    /* [query][row of the tile]. The extra row is padding, because reduce_counts reads past the
     * end. */
    _Alignas(2 * TL_CACHE_LINE) uint16_t
        intersection_counts[TL_SLICED_QUERY_BLOCK_SIZE + 1][TL_TILE_ROWS];
    tl_sliced_query *queries; /* the loaded batch */
    uint32_t *plane_offsets;  /* the storage of the queries' plane lists */
    int64_t n_planes;         /* the total length of the batch's padded plane lists */
    int64_t previous_tile;    /* the last tile counted for this batch, or -1 */

    /* The state of the threshold filters. */
    int64_t n_tiles_to_bypass, bypass_length; /* see tl_miss_filter_run */
    int64_t n_filtered_tiles;                 /* for this batch */
    uint32_t *query_order;                    /* the batch's queries, group by group */
    uint32_t *scratch_offsets;                /* has the capacity of one padded plane list */
    /* By query: quantized_thresholds[q] is the quantization of cached_thresholds[q], which is NaN
     * until the first use. */
    int16_t *quantized_thresholds;
    double *cached_thresholds;
} tl_sliced_workspace;

struct tl_sliced_source {
    tl_bit_source bits;
    tl_source_ops ops;
    const tl_tile_ops *tile_ops;
    void *tiles; /* opaque storage for tile_ops */
    tl_sliced_workspace *workspaces;
    uint16_t *column_popcounts_u16; /* by column; NULL unless reduce_counts applies */
    int32_t *tile_max_popcounts;    /* by tile; NULL unless reduce_counts applies */
    tl_prefilter_kind prefilter;
    tl_prefilter_tile *prefilter_tiles; /* by tile; NULL for TL_PREFILTER_NONE */
    double *mismatch_distances;         /* for TL_PREFILTER_MISMATCHES, by mismatch count */
    int32_t max_mismatches;             /* the last index of mismatch_distances */
    uint8_t *feature_ranks; /* see tl_miss_filter_rank_features; NULL without that filter */
    int64_t group_size;     /* the number of queries that share their miss limits */
    /* The batch of tl_filter_share_queries, or NULL. Its plane lists are sorted, and are divided
     * among the workers' buffers. */
    const int32_t *shared_items;
    tl_sliced_query *shared_queries;
    int64_t n_shared_queries;
};

/* Creates a sliced source from a copy of *bits. Returns NULL if the context fails. */
tl_source *tl_sliced_source_create(const tl_bit_source *bits, const tl_tile_ops *tile_ops,
                                   void *tiles);

/* Lists the planes of n items in the worker's buffer, and describes them in `out`. */
void tl_sliced_source_list_queries(const tl_sliced_source *self, int worker, const int32_t *items,
                                   int64_t n, tl_sliced_query *out);

/* Prefetches a tile for the worker's batch, unless it is the tile of the previous call. */
TL_INLINE void tl_sliced_source_prefetch_tile(const tl_sliced_source *self, int worker,
                                              int64_t tile) {
    tl_sliced_workspace *workspace = &self->workspaces[worker];
    /* A single query reads its planes in ascending order, so it gains nothing from
     * prefetch_tile. */
    bool has_multiple_queries = self->bits.source.workspaces[worker].n_queries > 1;
    if (has_multiple_queries && tile != workspace->previous_tile && self->tile_ops->prefetch_tile)
        self->tile_ops->prefetch_tile(self, tile, workspace->n_planes);
    workspace->previous_tile = tile;
}

/* Fills the worker's intersection_counts for one query block. Each query must have at most
 * TL_MAX_PLANES planes. */
TL_INLINE void tl_sliced_source_count_intersections(const tl_sliced_source *self, tl_block block,
                                                    int64_t tile) {
    tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    tl_sliced_source_prefetch_tile(self, block.worker, tile);
    self->tile_ops->count_intersections(self, tile, workspace->queries + block.query_begin,
                                        block.query_end - block.query_begin,
                                        workspace->intersection_counts);
}

/* Returns the part of `block` from column `begin` to the end of that column's tile. */
TL_INLINE tl_block tl_block_clip_to_tile(tl_block block, int64_t begin) {
    block.column_begin = begin;
    block.column_end = tl_min_i64(tl_round_up(begin + 1, TL_TILE_ROWS), block.column_end);
    return block;
}

/* Returns the estimated nanoseconds per intersection count of a sliced source. */
double tl_sliced_source_estimate_pair_cost(const tl_bit_source *bits);

/* Installs the prefilter as filter_pairs if the metric and the popcounts allow it. Requires the
 * source's workspaces. The caller checks tl_context_has_failed. */
void tl_prefilter_init(tl_sliced_source *self);

/* Returns `source` as a sliced source if it has the prefilter, and otherwise NULL. */
tl_sliced_source *tl_prefilter_get_source(tl_source *source);

#endif
