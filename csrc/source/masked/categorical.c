/* Categorical rows, stored as the bit planes of kernel/masked_kernels.h. */
#include "source/masked/masked_source.h"

static int64_t count_blocks(const tl_data *data) {
    return tl_ceil_div(data->n_features, TL_BLOCK_FEATURES);
}

static tl_cell_counts count_cells(const tl_masked_source *base, const uint64_t *row) {
    int64_t n_known = 0;
    for (int64_t block = 0; block < count_blocks(&base->data); block++)
        n_known += base->source.kernels->distances->popcount(
            row + base->data.columns.offsets[block] * TL_BLOCK_WORDS, TL_BLOCK_WORDS);
    return (tl_cell_counts){(int32_t)n_known, (int32_t)(base->data.n_features - n_known)};
}

static void count_block(const tl_masked_source *base, tl_direct_block *block) {
    tl_pair_counts out = {(int32_t *)block->mismatches,
                          base->needs_shared_counts ? (int32_t *)block->totals : NULL};
    base->source.kernels->masked->count_categorical(
        block->queries, block->n_queries, block->columns, block->n_columns,
        base->data.columns.offsets, count_blocks(&base->data), out, TL_DIRECT_COLUMNS);
    for (int64_t q = 0; q < block->n_queries; q++)
        for (int64_t c = 0; c < block->n_columns; c++)
            if (!out.totals) /* no cell is missing, or the metric ignores the total */
                block->totals[q][c] = base->metric_params.n_bits;
            else if (block->totals[q][c] == 0)
                tl_context_set_error(base->source.context, TL_NOT_FINITE);
}

tl_source *tl_categorical_source_create(tl_context *context, const tl_data *data) {
    static const tl_masked_row_ops row_ops = {count_cells, count_block};
    int64_t row_words = data->columns.offsets[count_blocks(data)] * TL_BLOCK_WORDS;
    tl_masked_source base = tl_masked_source_init(context, data, &row_ops, row_words);
    return tl_context_has_failed(context) ? NULL : tl_categorical_tiles_create_source(&base);
}
