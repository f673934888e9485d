/* Splits a sweep into batches and column blocks, and distributes them to the workers. */
#include "sweep/sweep.h"

#include <stdatomic.h>

typedef struct {
    tl_source *source;
    const tl_sweep *sweep;
    int64_t *offsets; /* with TL_PARTITION_QUERIES: where each batch begins, then the end */
    int64_t n_batches;
    /* With TL_PARTITION_COLUMNS: the current batch, and its next unprocessed column block. */
    tl_block batch;
    _Alignas(2 * TL_CACHE_LINE) _Atomic int64_t next_block;
} sweep_state;

static int64_t get_batch_end(const sweep_state *state, int64_t offset) {
    int64_t max_size = tl_min_i64(state->sweep->batch_size, state->sweep->n_queries - offset);
    return offset +
           tl_source_get_batch_size(state->source, state->sweep->queries + offset, max_size);
}

static int64_t count_batches(const sweep_state *state) {
    int64_t n = 0;
    for (int64_t offset = 0; offset < state->sweep->n_queries;
         offset = get_batch_end(state, offset))
        n++;
    return n;
}

/* Returns the queries [begin, end) of the sweep with the columns that they need. */
static tl_block make_batch(const sweep_state *state, int64_t begin, int64_t end) {
    return (tl_block){0, begin, end, state->sweep->region == TL_ABOVE_DIAGONAL ? begin + 1 : 0,
                      state->sweep->region == TL_BELOW_DIAGONAL ? end - 1
                                                                : state->source->n_columns};
}

/* Assumes that batches cost the same per column, whatever their number of queries. */
static void report_progress(const sweep_state *state, int64_t batch) {
    const tl_sweep *sweep = state->sweep;
    double x = (double)batch / (double)state->n_batches;
    double fraction_done = sweep->region == TL_ABOVE_DIAGONAL   ? x * (2 - x)
                           : sweep->region == TL_BELOW_DIAGONAL ? x * x
                                                                : x;
    tl_context_set_progress(state->source->context, fraction_done * sweep->progress_end);
}

/* Reduces the column blocks of a batch that `counter` hands out, until none remains. */
static void reduce_column_blocks(const sweep_state *state, tl_block batch, int worker,
                                 _Atomic int64_t *counter) {
    tl_source *source = state->source;
    int64_t n_queries = batch.query_end - batch.query_begin;
    for (bool is_loaded = false;; is_loaded = true) {
        int64_t block_index = atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
        tl_block block = {
            worker, 0, n_queries,
            tl_max_i64(tl_source_get_column_block_start(source, block_index), batch.column_begin),
            tl_min_i64(tl_source_get_column_block_start(source, block_index + 1),
                       batch.column_end)};
        if (block.column_begin >= block.column_end)
            return;
        if (!is_loaded)
            tl_source_load_queries(source, worker, state->sweep->queries + batch.query_begin,
                                   n_queries);
        state->sweep->reduce(state->sweep->user_data, batch.query_begin, block);
        double n_pairs = (double)(n_queries * (block.column_end - block.column_begin));
        if (!tl_context_poll(source->context, n_pairs * source->pair_cost_ns))
            return;
    }
}

static void run_batch_task(void *user_data, int64_t k, int worker) {
    sweep_state *state = user_data;
    tl_block batch = make_batch(state, state->offsets[k], state->offsets[k + 1]);
    _Atomic int64_t next_block = tl_source_find_column_block(state->source, batch.column_begin);
    report_progress(state, k);
    reduce_column_blocks(state, batch, worker, &next_block);
}

static void run_batch_partition(void *user_data, int worker) {
    sweep_state *state = user_data;
    reduce_column_blocks(state, state->batch, worker, &state->next_block);
}

static void run_by_queries(sweep_state *state) {
    tl_context *context = state->source->context;
    state->offsets = tl_context_alloc_zeroed(context, state->n_batches + 1, sizeof *state->offsets);
    for (int64_t k = 0; state->offsets && k < state->n_batches; k++)
        state->offsets[k + 1] = get_batch_end(state, state->offsets[k]);
    tl_context_run_tasks(context, state->source->n_workers, state->n_batches, run_batch_task,
                         state);
}

static void run_by_columns(sweep_state *state) {
    tl_source *source = state->source;
    const tl_sweep *sweep = state->sweep;
    for (int64_t k = 0, offset = 0; k < state->n_batches && !tl_context_has_failed(source->context);
         k++) {
        state->batch = make_batch(state, offset, get_batch_end(state, offset));
        state->next_block = tl_source_find_column_block(source, state->batch.column_begin);
        int64_t n_blocks = tl_source_find_column_block(source, state->batch.column_end - 1) + 1 -
                           state->next_block;
        report_progress(state, k);
        if (sweep->begin_batch)
            sweep->begin_batch(sweep->user_data, offset, state->batch.query_end - offset);
        tl_context_run_partitions(source->context,
                                  (int)tl_clamp_i64(n_blocks, 1, source->n_workers),
                                  run_batch_partition, state);
        if (sweep->end_batch && !tl_context_has_failed(source->context))
            sweep->end_batch(sweep->user_data);
        offset = state->batch.query_end;
    }
}

void tl_sweep_run(tl_source *source, const tl_sweep *sweep) {
    sweep_state state = {.source = source, .sweep = sweep};
    state.n_batches = count_batches(&state);
    if (sweep->partitioning == TL_PARTITION_QUERIES)
        run_by_queries(&state);
    else
        run_by_columns(&state);
}
