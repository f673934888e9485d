/* Popcounts and indexed distances, which all sources of binary rows share. */
#include "source/bits/bit_source.h"

/* About 13 us of work at 0.2 ns per word, which amortizes the dispatch of a task. */
#define WORDS_PER_TASK (1 << 16)

typedef struct {
    const tl_bit_source *bits;
    tl_popcount_fn compute_popcounts;
    int64_t words_per_row, rows_per_task;
    tl_items items;
    int32_t *popcounts;
} popcount_params;

static void run_popcount_task(void *user_data, int64_t task, int worker) {
    (void)worker;
    popcount_params *params = user_data;
    int64_t begin = task * params->rows_per_task;
    int64_t end = tl_min_i64(begin + params->rows_per_task, params->items.n_items);
    params->compute_popcounts(params->bits, params->items, begin, end, params->popcounts);
    tl_context_poll(params->bits->source.context, (double)((end - begin) * params->words_per_row));
}

tl_popcount_stats tl_bit_source_compute_popcounts(const tl_bit_source *bits, tl_items items,
                                                  tl_popcount_fn compute_popcounts) {
    tl_context *context = bits->source.context;
    int64_t n_items = items.n_items;
    tl_popcount_stats stats = {tl_context_alloc(context, n_items, sizeof(int32_t))};
    int64_t words_per_row = bits->data.layout == TL_PACKED ? 1 + bits->n_words : 1;
    int64_t rows_per_task = 1 + WORDS_PER_TASK / words_per_row;
    popcount_params params = {bits,  compute_popcounts, words_per_row, rows_per_task,
                              items, stats.popcounts};
    int n_workers =
        tl_context_choose_worker_count(context, 0.2 * (double)(n_items * words_per_row));
    tl_context_run_tasks(context, n_workers, tl_ceil_div(n_items, rows_per_task), run_popcount_task,
                         &params);
    for (int64_t i = 0, n = tl_context_has_failed(context) ? 0 : n_items; i < n; i++) {
        stats.max = (int32_t)tl_max_i64(stats.max, stats.popcounts[i]);
        stats.total += stats.popcounts[i];
    }
    return stats;
}

tl_bit_source tl_bit_source_init(tl_context *context, const tl_data *data,
                                 tl_count_indexed_fn count_indexed,
                                 tl_popcount_fn compute_popcounts) {
    int64_t n_items = data->columns.n_items;
    tl_bit_source bits = {
        .source = {NULL, context, tl_context_get_kernels(context), data->queries.n_items, n_items},
        .data = *data,
        .n_words = tl_ceil_div(data->n_features, 64),
        .metric_params = {data->metric, tl_theta_is_exact(data->metric.theta),
                          (int32_t)data->n_features},
        .column_popcounts =
            tl_context_alloc_zeroed(context, n_items + TL_TILE_ROWS, sizeof(int32_t)),
        .count_indexed = count_indexed,
    };
    bits.column_stats = tl_bit_source_compute_popcounts(&bits, data->columns, compute_popcounts);
    bits.query_stats = bits.column_stats;
    if (memcmp(&data->queries, &data->columns, sizeof(tl_items)) != 0)
        bits.query_stats = tl_bit_source_compute_popcounts(&bits, data->queries, compute_popcounts);
    bits.query_plane_stats = bits.query_stats;
    return bits;
}

void tl_bit_source_set_columns(tl_source *source) {
    tl_bit_source *bits = (tl_bit_source *)source;
    for (int64_t c = 0; c < source->n_columns; c++)
        bits->column_popcounts[c] = bits->column_stats.popcounts[source->columns[c]];
}

void tl_bit_source_compute_indexed_distances(const tl_source *source, int32_t item,
                                             const int32_t *others, int64_t n, double *out) {
    const tl_bit_source *bits = (const tl_bit_source *)source;
    int32_t intersections[TL_MAX_INDEXED_ITEMS], y[TL_MAX_INDEXED_ITEMS];
    for (int64_t i = 0; i < n; i++)
        y[i] = bits->column_stats.popcounts[others[i]];
    bits->count_indexed(bits, item, others, n, intersections);
    source->kernels->distances->compute_distances_i32(
        &bits->metric_params, bits->query_stats.popcounts[item], y, intersections, n, out);
}
