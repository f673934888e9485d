/* A source that reads precomputed distances in place from a condensed matrix. The constructor fails
 * with TL_NOT_FINITE unless every entry is finite. */
#include "source/constructors.h"

/* About 50 us of work, which amortizes the dispatch of a task. */
#define VALUES_PER_CHECK_TASK (1 << 18)

typedef struct {
    tl_source source;
    const void *values;
    bool single_precision;
    bool has_identity_order; /* column c is item c */
    int n_roots;
    int64_t n_values;
    int64_t *offsets; /* by column: tl_condensed_get_row_offset of its item */
} condensed_source;

static void set_columns(tl_source *source) {
    condensed_source *self = (condensed_source *)source;
    self->has_identity_order = true;
    for (int64_t c = 0; c < source->n_columns; c++) {
        self->offsets[c] = tl_condensed_get_row_offset(source->n_items, source->columns[c]);
        self->has_identity_order &= source->columns[c] == c;
    }
}

TL_INLINE double get_value(const condensed_source *self, bool single_precision, int64_t index) {
    return single_precision ? ((const float *)self->values)[index]
                            : ((const double *)self->values)[index];
}

/* Reads the distances from `item` to the columns [begin, end). Items below `item` are read down a
 * column of the upper triangle, and the others along its row. The loops are fastest for columns in
 * ascending order, which is typical. */
TL_INLINE void read_row(const condensed_source *self, bool single_precision, int64_t item,
                        int64_t begin, int64_t end, double *restrict out) {
    const int32_t *columns = self->source.columns;
    int64_t row_offset = tl_condensed_get_row_offset(self->source.n_items, item);
    if (self->has_identity_order) { /* the part past the diagonal is a contiguous copy */
        int64_t diagonal = tl_clamp_i64(item, begin, end);
#pragma GCC unroll 4
        for (int64_t c = begin; c < diagonal; c++)
            out[c - begin] = get_value(self, single_precision, self->offsets[c] + item);
        if (diagonal == item && diagonal < end)
            out[diagonal++ - begin] = 0;
        for (int64_t c = diagonal; c < end; c++)
            out[c - begin] = get_value(self, single_precision, row_offset + c);
    }
    for (int64_t c = self->has_identity_order ? end : begin; c < end;) {
        for (; c < end && columns[c] < item; c++)
            out[c - begin] = get_value(self, single_precision, self->offsets[c] + item);
        if (c < end && columns[c] == item)
            out[c++ - begin] = 0;
        for (; c < end && columns[c] > item; c++)
            out[c - begin] = get_value(self, single_precision, row_offset + columns[c]);
    }
    tl_distances_apply_roots(self->n_roots, out, end - begin);
}

static void compute_indexed_distances(const tl_source *source, int32_t item, const int32_t *others,
                                      int64_t n, double *out) {
    const condensed_source *self = (const condensed_source *)source;
    for (int64_t i = 0; i < n; i++)
        out[i] = others[i] == item ? 0
                                   : get_value(self, self->single_precision,
                                               tl_condensed_get_row_offset(
                                                   source->n_items, tl_min_i64(item, others[i])) +
                                                   tl_max_i64(item, others[i]));
    tl_distances_apply_roots(self->n_roots, out, n);
}

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    condensed_source *self = (condensed_source *)source;
    const int32_t *queries = source->workspaces[block.worker].queries;
    for (int64_t q = block.query_begin; q < block.query_end; q++)
        if (self->single_precision)
            read_row(self, true, queries[q], block.column_begin, block.column_end,
                     out[q - block.query_begin]);
        else
            read_row(self, false, queries[q], block.column_begin, block.column_end,
                     out[q - block.query_begin]);
}

static void check_finite(void *user_data, int64_t task, int worker) {
    (void)worker;
    condensed_source *self = user_data;
    int64_t first = task * VALUES_PER_CHECK_TASK,
            n = tl_min_i64(VALUES_PER_CHECK_TASK, self->n_values - first);
    const char *values = (const char *)self->values + first * (self->single_precision ? 4 : 8);
    if (!self->source.kernels->rows->are_all_finite(values, self->single_precision, n))
        tl_context_set_error(self->source.context, TL_NOT_FINITE);
    tl_context_poll(self->source.context, 0.2 * (double)n);
}

tl_source *tl_condensed_source_create(tl_context *context, const tl_data *data) {
    static const tl_source_ops ops = {.set_columns = set_columns,
                                      .compute_distances = compute_distances,
                                      .compute_indexed_distances = compute_indexed_distances};
    int64_t n = data->columns.n_items;
    condensed_source *self = tl_context_alloc(context, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (condensed_source){
        .source = {&ops, context, .n_queries = n, .n_items = n, .pair_cost_ns = 1.5,
                   .indexed_pair_cost_ns = 10, .batch_size = 512, .query_block_size = 8,
                   .column_block_size = 512},
        .values = data->columns.values,
        .single_precision = data->layout == TL_CONDENSED_32,
        .n_roots = data->metric.n_roots,
        .n_values = n * (n - 1) / 2,
        .offsets = tl_context_alloc(context, n, sizeof(int64_t)),
    };
    if (!tl_source_init(&self->source))
        return NULL;
    tl_context_run_tasks(context, self->source.n_workers,
                         tl_ceil_div(self->n_values, VALUES_PER_CHECK_TASK), check_finite, self);
    return tl_context_has_failed(context) ? NULL : &self->source;
}
