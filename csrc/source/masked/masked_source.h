/* Declarations shared by the sources of rows with missing cells.
 *
 *   Rows:      masked_bits.c, or categorical.c with categorical_tiles.c
 *   Counting:  direct.c (one pair of rows at a time) or tiled.c (bit-sliced tiles)
 *
 * The row type counts mismatches and totals (see kernel/masked_kernels.h), and the counting files
 * turn the counts into distances. The blocking parameters never depend on the CPU. */
#ifndef TL_SOURCE_MASKED_MASKED_SOURCE_H
#define TL_SOURCE_MASKED_MASKED_SOURCE_H

#include "source/constructors.h"

#define TL_DIRECT_QUERIES 16
#define TL_DIRECT_COLUMNS TL_MAX_INDEXED_ITEMS
/* Tiles hold 16-bit counts. */
#define TL_MAX_TILED_FEATURES TL_MAX_PLANES

/* The rows of a block of pairs, and its counts as [query][column]. */
typedef struct {
    const int32_t *query_items, *column_items;
    int64_t n_queries, n_columns;
    const uint64_t *queries[TL_DIRECT_QUERIES], *columns[TL_DIRECT_COLUMNS];
    int32_t mismatches[TL_DIRECT_QUERIES][TL_DIRECT_COLUMNS];
    int32_t totals[TL_DIRECT_QUERIES][TL_DIRECT_COLUMNS];
} tl_direct_block;

/* The cell counts of each query or each column item, with their sums and the most missing cells.
 * For categorical rows, `present` counts the known cells. */
typedef struct {
    tl_cell_counts *counts;
    int64_t total_present, total_missing;
    int32_t max_present, max_missing;
} tl_cell_stats;

typedef struct tl_masked_source tl_masked_source;

/* The operations that depend on the row type. */
typedef struct {
    tl_cell_counts (*count_cells)(const tl_masked_source *self, const uint64_t *row);
    /* Fills the block's counts. Sets TL_NOT_FINITE if a pair shares no known feature. */
    void (*count_block)(const tl_masked_source *self, tl_direct_block *block);
} tl_masked_row_ops;

/* The direct source, and the base of the tiled source. */
struct tl_masked_source {
    tl_source source;
    tl_data data;
    tl_metric_params metric_params;
    const tl_masked_row_ops *row_ops;
    int64_t row_words;
    tl_cell_stats query_stats, column_stats;
    bool can_be_disjoint; /* whether two rows can have enough missing cells to share no feature */
    bool
        needs_shared_counts; /* the number of features known in both rows, for that or the metric */
};

/* Initializes a direct source, except for its workspaces, and counts the cells of all rows. The
 * caller checks tl_context_has_failed. */
tl_masked_source tl_masked_source_init(tl_context *context, const tl_data *data,
                                       const tl_masked_row_ops *row_ops, int64_t row_words);

/* Creates a direct source from a copy of *base. Returns NULL if the context fails. */
tl_source *tl_masked_direct_source_create(const tl_masked_source *base);

/* Counts all pairs of at most TL_DIRECT_QUERIES query items and TL_DIRECT_COLUMNS column items. */
void tl_masked_source_count_block(const tl_masked_source *self, const int32_t *queries,
                                  int64_t n_queries, const int32_t *columns, int64_t n_columns,
                                  tl_direct_block *block);

TL_INLINE const uint64_t *tl_masked_source_get_row(const tl_masked_source *self, tl_items items,
                                                   int64_t item) {
    return (const uint64_t *)items.values + item * self->row_words;
}

/* Returns true if the queries are the column items, as everywhere but in cdist. */
TL_INLINE bool tl_masked_source_is_symmetric(const tl_masked_source *self) {
    return self->query_stats.counts == self->column_stats.counts;
}

/* A query's input to count_tile. The row type defines the lists. */
typedef struct {
    int32_t item;
    tl_sliced_query plane_lists[2];
    const tl_code_comparison *comparisons;
    int64_t n_comparisons;
} tl_tiled_query;

/* The tiles of one row type. Each function receives the same `state`. */
typedef struct {
    /* Builds a tile from TL_TILE_ROWS items and their rows. */
    void (*build_tile)(const tl_masked_source *base, const void *state, const int32_t *items,
                       const uint64_t *const *rows, void *scratch, uint8_t *tile);
    /* Fills in `query`, whose item is set. Stores its lists in `buffer` and returns their size in
     * bytes, a multiple of 4. */
    int64_t (*load_query)(const tl_masked_source *base, const void *state, tl_tiled_query *query,
                          void *buffer);
    /* Counts a query against a tile. Sets TL_NOT_FINITE if a pair shares no known feature. */
    void (*count_tile)(const tl_masked_source *base, const void *state, const tl_tiled_query *query,
                       const uint8_t *tile, void *scratch, tl_tile_counts *out);
    const void *state;

    int64_t tile_bytes;        /* a multiple of TL_PLANE_BYTES */
    int64_t scratch_bytes;     /* of each worker's `scratch` */
    int64_t max_query_bytes;   /* the most that load_query writes */
    double mean_query_bytes;   /* the mean result of load_query */
    double mean_count_cost_ns; /* of one count_tile call */
} tl_tile_format;

/* Creates a tiled source from copies of *base and *format if its estimated time is lower, and
 * otherwise a direct source. Returns NULL if the context fails. */
tl_source *tl_masked_source_create_fastest(const tl_masked_source *base,
                                           const tl_tile_format *format);

/* Sets the list's padding entries to zero_plane_offset, and returns its padded length. */
TL_INLINE int64_t tl_plane_list_pad(uint32_t *plane_offsets, int64_t n_planes,
                                    int64_t zero_plane_offset) {
    int64_t padded_length = tl_round_up(n_planes, TL_PLANE_LIST_STEP);
    for (int64_t i = n_planes; i < padded_length; i++)
        plane_offsets[i] = (uint32_t)zero_plane_offset;
    return padded_length;
}

/* Creates the fastest source for categorical rows; see categorical_tiles.c. */
tl_source *tl_categorical_tiles_create_source(const tl_masked_source *base);

#endif
