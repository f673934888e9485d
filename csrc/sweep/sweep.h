/* The one loop over all pairs: batches of queries by blocks of columns, on the context's threads.
 * Each block goes to a reducer, which requests its distances from the source and consumes them
 * while they are in cache. */
#ifndef TL_SWEEP_SWEEP_H
#define TL_SWEEP_SWEEP_H

#include "source/source.h"

/* The columns that each query needs. Above and below the diagonal, the queries must be the columns'
 * items in the same order. A block can cross the diagonal; the reducer ignores the excess pairs. */
typedef enum { TL_ALL_COLUMNS, TL_ABOVE_DIAGONAL, TL_BELOW_DIAGONAL } tl_region;

typedef enum {
    TL_PARTITION_QUERIES, /* one worker per batch, with the columns in ascending order */
    TL_PARTITION_COLUMNS  /* batches in sequence, with one worker per column block */
} tl_partitioning;

typedef struct {
    const int32_t *queries;
    int64_t n_queries;
    int64_t batch_size; /* at most source->batch_size */
    tl_region region;
    tl_partitioning partitioning;

    /* Processes one block, on any worker. The block's query q is queries[offset + q]. */
    void (*reduce)(void *user_data, int64_t offset, tl_block block);
    /* Optional, with TL_PARTITION_COLUMNS: called on the calling thread around each batch. */
    void (*begin_batch)(void *user_data, int64_t offset, int64_t n_queries);
    void (*end_batch)(void *user_data);
    void *user_data;

    double progress_end; /* the sweep reports progress from 0 to this */
} tl_sweep;

/* The user_data that a reducer passes to tl_source_filter_pairs for one batch. */
typedef struct {
    void *state;    /* the reducer's own */
    int64_t offset; /* as in tl_sweep.reduce */
} tl_batch_context;

/* Returns a batch size for TL_PARTITION_QUERIES that gives each worker several batches. It is at
 * least 1, and otherwise at most max_size. */
TL_INLINE int64_t tl_sweep_choose_batch_size(const tl_source *source, int64_t n_queries,
                                             int64_t max_size) {
    int64_t balanced_size =
        tl_max_i64(n_queries / (8 * source->n_workers), source->query_block_size);
    return tl_clamp_i64(tl_min_i64(max_size, balanced_size), 1, source->batch_size);
}

/* Sweeps over the source's current columns. Stops early if the context fails. */
void tl_sweep_run(tl_source *source, const tl_sweep *sweep);

#endif
