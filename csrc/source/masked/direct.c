/* A source that compares rows with missing cells pair by pair, without tiles. */
#include "source/masked/masked_source.h"

#define WORDS_PER_TASK (1 << 16) /* amortizes the dispatch of a task */
/* A column block and a batch of equal size stay in a 512 kB L2 cache. */
#define COLUMN_BLOCK_BYTES (192 << 10)

typedef struct {
    const tl_masked_source *self;
    tl_items items;
    int64_t rows_per_task;
    tl_cell_counts *counts;
} cell_count_params;

static void run_cell_count_task(void *user_data, int64_t task, int worker) {
    (void)worker;
    const cell_count_params *params = user_data;
    const tl_masked_source *self = params->self;
    int64_t begin = task * params->rows_per_task;
    int64_t end = tl_min_i64(begin + params->rows_per_task, params->items.n_items);
    for (int64_t i = begin; i < end; i++)
        params->counts[i] =
            self->row_ops->count_cells(self, tl_masked_source_get_row(self, params->items, i));
    tl_context_poll(self->source.context, (double)((end - begin) * self->row_words));
}

static tl_cell_stats compute_cell_stats(const tl_masked_source *self, tl_items items) {
    tl_context *context = self->source.context;
    tl_cell_stats stats = {tl_context_alloc(context, items.n_items, sizeof(tl_cell_counts))};
    cell_count_params params = {self, items, 1 + WORDS_PER_TASK / (1 + self->row_words),
                                stats.counts};
    double cost_ns = 0.2 * (double)(items.n_items * self->row_words);
    tl_context_run_tasks(context, tl_context_choose_worker_count(context, cost_ns),
                         tl_ceil_div(items.n_items, params.rows_per_task), run_cell_count_task,
                         &params);
    for (int64_t i = 0, n = tl_context_has_failed(context) ? 0 : items.n_items; i < n; i++) {
        stats.total_present += stats.counts[i].present;
        stats.total_missing += stats.counts[i].missing;
        stats.max_present = (int32_t)tl_max_i64(stats.max_present, stats.counts[i].present);
        stats.max_missing = (int32_t)tl_max_i64(stats.max_missing, stats.counts[i].missing);
    }
    return stats;
}

void tl_masked_source_count_block(const tl_masked_source *self, const int32_t *queries,
                                  int64_t n_queries, const int32_t *columns, int64_t n_columns,
                                  tl_direct_block *block) {
    block->query_items = queries, block->n_queries = n_queries;
    block->column_items = columns, block->n_columns = n_columns;
    for (int64_t q = 0; q < n_queries; q++)
        block->queries[q] = tl_masked_source_get_row(self, self->data.queries, queries[q]);
    for (int64_t c = 0; c < n_columns; c++)
        block->columns[c] = tl_masked_source_get_row(self, self->data.columns, columns[c]);
    self->row_ops->count_block(self, block);
}

static void compute_row(const tl_masked_source *self, tl_direct_block *counts, int64_t q,
                        double *out) {
    self->source.kernels->masked->compute_distances(
        &self->metric_params, (tl_pair_counts){counts->mismatches[q], counts->totals[q]},
        counts->n_columns, out);
}

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    const tl_masked_source *self = (tl_masked_source *)source;
    const int32_t *queries = source->workspaces[block.worker].queries + block.query_begin;
    int64_t n_queries = block.query_end - block.query_begin;
    tl_direct_block counts;
    for (int64_t begin = block.column_begin, n; begin < block.column_end; begin += n) {
        n = tl_min_i64(tl_min_i64(TL_DIRECT_COLUMNS, source->column_block_size),
                       block.column_end - begin);
        tl_masked_source_count_block(self, queries, n_queries, source->columns + begin, n, &counts);
        for (int64_t q = 0; q < n_queries; q++)
            compute_row(self, &counts, q, out[q] + (begin - block.column_begin));
        if (!tl_context_poll(source->context, (double)(n_queries * n) * source->pair_cost_ns))
            return;
    }
}

static void compute_indexed_distances(const tl_source *source, int32_t item, const int32_t *others,
                                      int64_t n, double *out) {
    const tl_masked_source *self = (const tl_masked_source *)source;
    tl_direct_block counts;
    tl_masked_source_count_block(self, &item, 1, others, n, &counts);
    compute_row(self, &counts, 0, out);
}

/* The cost coefficients were fitted on a Zen 3 core. */
tl_masked_source tl_masked_source_init(tl_context *context, const tl_data *data,
                                       const tl_masked_row_ops *row_ops, int64_t row_words) {
    static const tl_source_ops ops = {.compute_distances = compute_distances,
                                      .compute_indexed_distances = compute_indexed_distances};
    int64_t rows_in_cache = tl_clamp_i64(COLUMN_BLOCK_BYTES / (8 * row_words + 8) / 4 * 4, 4, 256);
    double word_cost_ns = data->layout == TL_MASKED ? 0.2 : 0.07;
    tl_masked_source self = {
        .source = {&ops, context, tl_context_get_kernels(context), data->queries.n_items,
                   data->columns.n_items, .pair_cost_ns = 3 + word_cost_ns * (double)row_words,
                   .batch_size = rows_in_cache, .query_block_size = TL_DIRECT_QUERIES,
                   .column_block_size = rows_in_cache,
                   .indexed_pair_cost_ns = 10 + 0.4 * (double)row_words},
        .data = *data,
        .metric_params = {data->metric, tl_theta_is_exact(data->metric.theta),
                          (int32_t)data->n_features},
        .row_ops = row_ops,
        .row_words = row_words,
    };
    self.query_stats = self.column_stats = compute_cell_stats(&self, data->columns);
    if (memcmp(&data->queries, &data->columns, sizeof(tl_items)) != 0)
        self.query_stats = compute_cell_stats(&self, data->queries);
    int64_t max_missing = (int64_t)self.query_stats.max_missing + self.column_stats.max_missing;
    self.can_be_disjoint = max_missing >= data->n_features;
    self.needs_shared_counts =
        self.can_be_disjoint || (data->metric.formula == TL_S_FAMILY && max_missing > 0);
    return self;
}

tl_source *tl_masked_direct_source_create(const tl_masked_source *base) {
    tl_masked_source *self = tl_context_alloc(base->source.context, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = *base;
    return tl_source_init(&self->source);
}
