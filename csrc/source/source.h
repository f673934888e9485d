/* A source computes blocks of distances from one kind of data.
 *
 * The caller first selects items as columns, which the source packs for its kernels. Each worker
 * then loads a batch of items as queries and requests blocks of queries by columns. A new kind of
 * data needs a tl_source_ops table and a case in tl_source_create. */
#ifndef TL_SOURCE_SOURCE_H
#define TL_SOURCE_SOURCE_H

#include "kernel/kernels.h"
#include "source/data.h"

/* These two limits bound the sizes of arrays in workspaces and on the stack. */
#define TL_MAX_QUERY_BLOCK_SIZE 256
#define TL_MAX_INDEXED_ITEMS 64

typedef struct tl_source tl_source;

/* A rectangle of pairs: half-open ranges of queries and of columns. */
typedef struct {
    int worker;
    int64_t query_begin, query_end;   /* positions in the worker's loaded batch */
    int64_t column_begin, column_end; /* positions in source->columns */
} tl_block;

/* Receives the (distance, column) pairs of one query, in any order. The array is valid only during
 * the call. The callback may lower the thresholds of that query and of the block's columns. */
typedef void (*tl_neighbor_callback)(void *user_data, int worker, int64_t query,
                                     const tl_neighbor *neighbors, int64_t n_neighbors);

/* compute_distances is required. compute_indexed_distances is required if the items can be members
 * of clusters. Any other entry may be NULL. */
typedef struct {
    /* Packs source->columns. */
    void (*set_columns)(tl_source *source);
    /* Prepares the queries in the worker's workspace. */
    void (*load_queries)(tl_source *source, int worker);
    /* Writes out[query - query_begin][column - column_begin], for at most query_block_size queries
     * and any range of columns. */
    void (*compute_distances)(tl_source *source, tl_block block, double *const *out);
    /* An optimized tl_source_filter_pairs. */
    void (*filter_pairs)(tl_source *source, tl_block block, const double *query_thresholds,
                         tl_neighbor_callback callback, void *user_data);
    /* Called after source->thresholds[column] changes. */
    void (*update_threshold)(tl_source *source, int64_t column);
    /* An optimized tl_source_reduce. */
    void (*reduce)(tl_source *source, tl_block block, tl_reduction reduction, const double *weights,
                   bool initialize, double *accumulators);
    /* Writes the distances from `item` to n <= TL_MAX_INDEXED_ITEMS others, which may include
     * `item`. Needs neither columns nor loaded queries. */
    void (*compute_indexed_distances)(const tl_source *source, int32_t item, const int32_t *others,
                                      int64_t n, double *out);
    /* Returns how many of the first n items fit in one batch, from 1 to n. */
    int64_t (*get_batch_size)(const tl_source *source, const int32_t *items, int64_t n);
} tl_source_ops;

/* The scratch buffers of one worker. */
typedef struct {
    _Alignas(2 * TL_CACHE_LINE) const int32_t *queries; /* the loaded batch; borrowed */
    int64_t n_queries;
    double *distance_rows[TL_MAX_QUERY_BLOCK_SIZE]; /* query_block_size rows of one column block */
    tl_neighbor *neighbors;                         /* one entry per column of a column block */
} tl_workspace;

struct tl_source {
    const tl_source_ops *ops;
    tl_context *context;
    const tl_kernels *kernels;
    int64_t n_queries, n_items; /* the number of items that can be queries, and columns */

    /* The blocking parameters, which the constructor chooses. */
    double pair_cost_ns;       /* the estimated cost of one pair in compute_distances */
    int64_t batch_size;        /* the maximum number of queries that a worker loads */
    int64_t query_block_size;  /* the maximum number of queries per compute_distances call */
    int64_t column_block_size; /* the number of columns that stay in cache for a batch */

    /* NULL if column blocks are uniform. Otherwise the n_column_blocks + 1 boundaries of blocks of
     * at most column_block_size columns. */
    const int64_t *column_block_starts;
    int64_t n_column_blocks;
    double indexed_pair_cost_ns; /* the estimated cost of one pair in compute_indexed_distances */

    int n_workers; /* chosen by tl_source_init if 0 */
    tl_workspace *workspaces;
    const int32_t *columns; /* the item of each column; borrowed */
    int64_t n_columns;
    double *thresholds; /* by column; see tl_source_filter_pairs */
};

/* Creates the source for data->layout. The context owns it, and it borrows the arrays of `data`. On
 * failure, sets the context's error and returns NULL. The blocking parameters affect the rounding
 * of sums of distances; for_sums makes them independent of the CPU. */
tl_source *tl_source_create(tl_context *context, const tl_data *data, bool for_sums);

/* For constructors: allocates the workspaces of a source whose ops, context, item counts and
 * blocking parameters are set. Returns `source`, or NULL if the context has failed. */
tl_source *tl_source_init(tl_source *source);

/* Selects n items as the columns and packs them, in time linear in their size. Borrows `items`. No
 * worker may be using the source. */
void tl_source_set_columns(tl_source *source, const int32_t *items, int64_t n);

/* Returns how many of the first n <= batch_size items a worker can load at once. */
TL_INLINE int64_t tl_source_get_batch_size(const tl_source *source, const int32_t *items,
                                           int64_t n) {
    return source->ops->get_batch_size ? source->ops->get_batch_size(source, items, n) : n;
}

/* Returns the first column of a column block, or a value >= n_columns if the block does not
 * exist. */
int64_t tl_source_get_column_block_start(const tl_source *source, int64_t column_block);

/* Returns the index of the column block that contains `column`. */
int64_t tl_source_find_column_block(const tl_source *source, int64_t column);

/* Loads n items as the worker's queries; see tl_source_get_batch_size. Borrows `items`. */
void tl_source_load_queries(tl_source *source, int worker, const int32_t *items, int64_t n);

/* Returns the part of `block` that has up to query_block_size queries, from query_begin on. */
TL_INLINE tl_block tl_source_get_query_block(const tl_source *source, tl_block block,
                                             int64_t query_begin) {
    return (tl_block){block.worker, query_begin,
                      tl_min_i64(query_begin + source->query_block_size, block.query_end),
                      block.column_begin, block.column_end};
}

/* Passes to `callback` each pair whose distance is below the threshold of its query or of its
 * column. The block must lie in one column block. Every column needs a tl_source_set_threshold
 * after each tl_source_set_columns; a threshold of -infinity selects no pair. */
void tl_source_filter_pairs(tl_source *source, tl_block block, const double *query_thresholds,
                            tl_neighbor_callback callback, void *user_data);
void tl_source_set_threshold(tl_source *source, int64_t column, double threshold);

/* Reduces the weighted distances from all queries of the block into accumulators[column -
 * column_begin]. The block must lie in one column block. If `initialize` is true, the accumulators
 * start from the reduction's identity. */
void tl_source_reduce(tl_source *source, tl_block block, tl_reduction reduction,
                      const double *weights, bool initialize, double *accumulators);

/* These implement tl_source_filter_pairs and tl_source_reduce with compute_distances. Optimized
 * versions use them as their fallback. */
void tl_source_filter_pairs_generic(tl_source *source, tl_block block,
                                    const double *query_thresholds, tl_neighbor_callback callback,
                                    void *user_data);
void tl_source_reduce_generic(tl_source *source, tl_block block, tl_reduction reduction,
                              const double *weights, bool initialize, double *accumulators);

#endif
