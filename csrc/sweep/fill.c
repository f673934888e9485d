/* The reducer that writes distance matrices: pdist, cdist and the matrix between clusters. */
#include "sweep/reducers.h"

/* The OS zeroes a new page on first use, which leaves it in the CPU cache. A batch with at most
 * this much output overwrites its pages before they are evicted. */
#define BATCH_OUTPUT_BYTES (4 << 20)
#define MIN_BATCH_SIZE 32 /* amortizes loading a column block into the cache */

typedef struct {
    tl_source *source;
    bool is_condensed, single_precision;
    void *out;
    const int64_t *offsets; /* by query: its row's offset in `out`; NULL for a complete matrix */
} output_matrix;

static int64_t get_row_offset(const output_matrix *matrix, int64_t row) {
    if (matrix->offsets)
        return matrix->offsets[row];
    return matrix->is_condensed ? tl_condensed_get_row_offset(matrix->source->n_items, row)
                                : row * matrix->source->n_items;
}

/* Writes through the worker's workspace, to convert to float or to omit the pairs that are not
 * above the diagonal. */
static void copy_query_block(const output_matrix *matrix, int64_t offset, tl_block query_block) {
    double *const *rows = matrix->source->workspaces[query_block.worker].distance_rows;
    matrix->source->ops->compute_distances(matrix->source, query_block, rows);
    for (int64_t q = query_block.query_begin; q < query_block.query_end; q++) {
        const double *row = rows[q - query_block.query_begin];
        int64_t row_offset = get_row_offset(matrix, offset + q);
        int64_t begin = matrix->is_condensed ? tl_max_i64(query_block.column_begin, offset + q + 1)
                                             : query_block.column_begin;
        if (matrix->single_precision)
            for (int64_t c = begin; c < query_block.column_end; c++)
                ((float *)matrix->out)[row_offset + c] = (float)row[c - query_block.column_begin];
        else
            for (int64_t c = begin; c < query_block.column_end; c++)
                ((double *)matrix->out)[row_offset + c] = row[c - query_block.column_begin];
    }
}

static void fill_block(void *user_data, int64_t offset, tl_block block) {
    const output_matrix *matrix = user_data;
    for (int64_t query_begin = block.query_begin; query_begin < block.query_end;
         query_begin += matrix->source->query_block_size) {
        tl_block query_block = tl_source_get_query_block(matrix->source, block, query_begin);
        if (matrix->is_condensed)
            query_block.column_begin =
                tl_max_i64(query_block.column_begin, offset + query_begin + 1);
        if (query_block.column_begin >= query_block.column_end ||
            tl_context_has_failed(matrix->source->context))
            return;
        if (matrix->single_precision ||
            (matrix->is_condensed && query_block.column_begin < offset + query_block.query_end)) {
            copy_query_block(matrix, offset, query_block);
            continue;
        }
        double *rows[TL_MAX_QUERY_BLOCK_SIZE];
        for (int64_t q = query_begin; q < query_block.query_end; q++)
            rows[q - query_begin] = (double *)matrix->out +
                                    (get_row_offset(matrix, offset + q) + query_block.column_begin);
        matrix->source->ops->compute_distances(matrix->source, query_block, rows);
    }
}

static void fill_matrix(output_matrix matrix, const int32_t *queries, int64_t n_queries,
                        tl_region region) {
    tl_source *source = matrix.source;
    int64_t batch_size = tl_min_i64(BATCH_OUTPUT_BYTES / (8 * source->n_columns),
                                    n_queries / (8 * source->n_workers));
    batch_size = source->ops->get_batch_size
                     ? source->batch_size
                     : tl_min_i64(tl_max_i64(batch_size, MIN_BATCH_SIZE), source->batch_size);
    bool has_few_queries = n_queries < 3 * source->n_workers * batch_size;
    tl_sweep_run(source, &(tl_sweep){queries, n_queries, batch_size, region,
                                     has_few_queries ? TL_PARTITION_COLUMNS : TL_PARTITION_QUERIES,
                                     fill_block, .user_data = &matrix, .progress_end = 1});
}

void tl_sweep_fill_matrix(tl_source *source, tl_region region, bool single_precision, void *out) {
    int32_t *items =
        tl_context_alloc_indices(source->context, tl_max_i64(source->n_queries, source->n_items));
    if (!items)
        return;
    tl_source_set_columns(source, items, source->n_items);
    fill_matrix((output_matrix){source, region == TL_ABOVE_DIAGONAL, single_precision, out, NULL},
                items, source->n_queries, region);
}

void tl_sweep_fill_pair_block(tl_source *source, const int32_t *items, tl_pair_block pair_block,
                              const int64_t *offsets, double *out) {
    tl_region region = tl_pair_block_get_region(pair_block);
    tl_source_set_columns(source, items + pair_block.column_begin,
                          pair_block.column_end - pair_block.column_begin);
    fill_matrix((output_matrix){source, region == TL_ABOVE_DIAGONAL, false, out, offsets},
                items + pair_block.row_begin, pair_block.row_end - pair_block.row_begin, region);
}
