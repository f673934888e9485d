/* The operations common to all sources, and the generic versions of the optional ones. */
#include "source/source.h"

tl_source *tl_source_init(tl_source *source) {
    tl_context *context = source->context;
    double n_pairs = 0.5 * (double)source->n_queries * (double)source->n_items;
    source->kernels = tl_context_get_kernels(context);
    if (!source->n_workers)
        source->n_workers =
            tl_context_choose_worker_count(context, n_pairs * (source->pair_cost_ns + 0.5));
    source->batch_size = tl_clamp_i64(source->batch_size, 1, source->n_queries);
    source->query_block_size = tl_min_i64(source->query_block_size, source->batch_size);
    source->thresholds = tl_context_alloc(context, source->n_items, sizeof(double));
    source->workspaces = tl_context_alloc(context, source->n_workers, sizeof(tl_workspace));

    /* One cache line of padding maps consecutive rows to different cache sets. */
    int64_t stride = tl_round_up(tl_min_i64(source->column_block_size, source->n_items), 8) + 8;
    for (int worker = 0; worker < source->n_workers && !tl_context_has_failed(context); worker++) {
        tl_workspace *workspace = &source->workspaces[worker];
        double *rows = tl_context_alloc(context, source->query_block_size * stride, sizeof *rows);
        for (int64_t i = 0; rows && i < source->query_block_size; i++)
            workspace->distance_rows[i] = rows + i * stride;
        workspace->neighbors = tl_context_alloc(context, stride, sizeof(tl_neighbor));
    }
    return tl_context_has_failed(context) ? NULL : source;
}

void tl_source_set_columns(tl_source *source, const int32_t *items, int64_t n) {
    source->columns = items;
    source->n_columns = n;
    if (source->ops->set_columns)
        source->ops->set_columns(source);
}

int64_t tl_source_get_column_block_start(const tl_source *source, int64_t column_block) {
    return source->column_block_starts
               ? source->column_block_starts[tl_min_i64(column_block, source->n_column_blocks)]
               : column_block * source->column_block_size;
}

int64_t tl_source_find_column_block(const tl_source *source, int64_t column) {
    if (!source->column_block_starts)
        return column / source->column_block_size;
    int64_t column_block = 0;
    for (int64_t n = source->n_column_blocks; n > 1; n -= n / 2)
        column_block += source->column_block_starts[column_block + n / 2] <= column ? n / 2 : 0;
    return column_block;
}

void tl_source_load_queries(tl_source *source, int worker, const int32_t *items, int64_t n) {
    source->workspaces[worker].queries = items;
    source->workspaces[worker].n_queries = n;
    if (source->ops->load_queries)
        source->ops->load_queries(source, worker);
}

void tl_source_set_threshold(tl_source *source, int64_t column, double threshold) {
    source->thresholds[column] = threshold;
    if (source->ops->update_threshold)
        source->ops->update_threshold(source, column);
}

void tl_source_filter_pairs(tl_source *source, tl_block block, const double *query_thresholds,
                            tl_neighbor_callback callback, void *user_data) {
    (source->ops->filter_pairs ? source->ops->filter_pairs : tl_source_filter_pairs_generic)(
        source, block, query_thresholds, callback, user_data);
}

void tl_source_filter_pairs_generic(tl_source *source, tl_block block,
                                    const double *query_thresholds, tl_neighbor_callback callback,
                                    void *user_data) {
    tl_workspace *workspace = &source->workspaces[block.worker];
    for (int64_t first = block.query_begin; first < block.query_end;
         first += source->query_block_size) {
        tl_block query_block = tl_source_get_query_block(source, block, first);
        source->ops->compute_distances(source, query_block, workspace->distance_rows);
        if (tl_context_has_failed(source->context))
            return;
        for (int64_t q = first; q < query_block.query_end; q++) {
            int64_t n = source->kernels->rows->select_below(
                workspace->distance_rows[q - first], query_thresholds[q],
                source->thresholds + block.column_begin, block.column_end - block.column_begin,
                (int32_t)block.column_begin, workspace->neighbors);
            if (n)
                callback(user_data, block.worker, q, workspace->neighbors, n);
        }
    }
}

void tl_source_reduce(tl_source *source, tl_block block, tl_reduction reduction,
                      const double *weights, bool initialize, double *accumulators) {
    (source->ops->reduce ? source->ops->reduce : tl_source_reduce_generic)(
        source, block, reduction, weights, initialize, accumulators);
}

void tl_source_reduce_generic(tl_source *source, tl_block block, tl_reduction reduction,
                              const double *weights, bool initialize, double *accumulators) {
    double *const *rows = source->workspaces[block.worker].distance_rows;
    for (int64_t first = block.query_begin; first < block.query_end;
         first += source->query_block_size) {
        tl_block query_block = tl_source_get_query_block(source, block, first);
        source->ops->compute_distances(source, query_block, rows);
        for (int64_t q = first; q < query_block.query_end; q++)
            source->kernels->reductions->reduce_values(
                reduction, weights[q - block.query_begin], rows[q - first],
                initialize && q == block.query_begin, block.column_end - block.column_begin,
                accumulators);
    }
}
