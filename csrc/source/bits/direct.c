/* A source that computes distances between packed rows by AND and popcount, without tiles. */
#include "source/bits/bit_source.h"

/* The intersection counts of a block take 8 kB, which stays in the L1 cache. */
#define MAX_BLOCK_COLUMNS 64
#define MAX_BLOCK_QUERIES 32

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    const tl_bit_source *bits = (tl_bit_source *)source;
    const int32_t *items = source->workspaces[block.worker].queries + block.query_begin;
    int64_t n_queries = block.query_end - block.query_begin;
    const uint64_t *queries[MAX_BLOCK_QUERIES], *columns[MAX_BLOCK_COLUMNS];
    int32_t counts[MAX_BLOCK_QUERIES][MAX_BLOCK_COLUMNS];
    for (int64_t q = 0; q < n_queries; q++)
        queries[q] = tl_bit_source_get_row(bits, bits->data.queries, items[q]);
    for (int64_t begin = block.column_begin; begin < block.column_end;
         begin += source->column_block_size) {
        int64_t n = tl_min_i64(source->column_block_size, block.column_end - begin);
        for (int64_t c = 0; c < n; c++)
            columns[c] =
                tl_bit_source_get_row(bits, bits->data.columns, source->columns[begin + c]);
        source->kernels->distances->count_direct(queries, n_queries, columns, n, bits->n_words,
                                                 counts[0], MAX_BLOCK_COLUMNS);
        for (int64_t q = 0; q < n_queries; q++)
            source->kernels->distances->compute_distances_i32(
                &bits->metric_params, bits->query_stats.popcounts[items[q]],
                bits->column_popcounts + begin, counts[q], n,
                out[q] + (begin - block.column_begin));
        if (!tl_context_poll(source->context, (double)(n_queries * n) * source->pair_cost_ns))
            return;
    }
}

/* The coefficients were fitted on a Zen 5 core. */
double tl_direct_source_estimate_pair_cost(const tl_bit_source *bits, double cost_ratio) {
    return 1.5 + 0.025 * (double)bits->n_words * cost_ratio;
}

tl_source *tl_direct_source_create(const tl_bit_source *bits) {
    static const tl_source_ops ops = {tl_bit_source_set_columns, NULL, compute_distances,
                                      .compute_indexed_distances =
                                          tl_bit_source_compute_indexed_distances};
    tl_bit_source *self = tl_context_alloc(bits->source.context, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = *bits;
    tl_source *source = &self->source;
    source->ops = &ops;
    source->pair_cost_ns = tl_direct_source_estimate_pair_cost(bits, 1);
    /* Very wide rows get smaller blocks, which bounds the time between polls. */
    source->column_block_size = tl_clamp_i64((1 << 22) / (1 + bits->n_words), 4, MAX_BLOCK_COLUMNS);
    source->batch_size = source->query_block_size =
        tl_min_i64(source->column_block_size, MAX_BLOCK_QUERIES);
    return tl_source_init(source);
}
