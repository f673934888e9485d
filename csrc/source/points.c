/* A source of distances between real-valued points; see formula/point_metrics.h. */
#include "source/constructors.h"

/* A column block and a batch of equal size fill half of a 1 MB L2 cache. */
#define COLUMN_BLOCK_BYTES (256 << 10)

typedef struct {
    tl_source source;
    tl_data data;
    double *strips, *strip_norms; /* the columns; see tl_point_strips */
    double *query_norms, *norms;  /* by item; NULL unless the formula is TL_COSINE */
} point_source;

TL_INLINE tl_point get_point(const point_source *self, const tl_items *items, const double *norms,
                             int64_t item) {
    return (tl_point){(const double *)items->values + item * self->data.n_features,
                      norms ? norms[item] : 0};
}

/* Returns the norm of each item, or NULL if the context has failed. */
static double *compute_norms(const point_source *self, const tl_items *items) {
    tl_context *context = self->source.context;
    int64_t n_dimensions = self->data.n_features;
    double *norms = tl_context_alloc(context, items->n_items, sizeof *norms);
    for (int64_t i = 0; i < items->n_items && tl_context_poll(context, (double)n_dimensions); i++) {
        const double *point = get_point(self, items, NULL, i).coordinates;
        norms[i] = sqrt(tl_dot_product_compute(point, point, n_dimensions));
    }
    return norms;
}

static void transpose_strip(void *user_data, int64_t strip, int worker) {
    (void)worker;
    point_source *self = user_data;
    int64_t n_dimensions = self->data.n_features, first = strip * TL_STRIP_POINTS;
    int64_t n = tl_min_i64(TL_STRIP_POINTS, self->source.n_columns - first);
    double *out = self->strips + first * n_dimensions;
    tl_point points[TL_STRIP_POINTS];
    for (int64_t i = 0; i < n; i++)
        points[i] =
            get_point(self, &self->data.columns, self->norms, self->source.columns[first + i]);
    for (int64_t i = 0; self->norms && i < TL_STRIP_POINTS; i++)
        self->strip_norms[first + i] = i < n ? points[i].norm : 0;
    for (int64_t d = 0; d < n_dimensions; d++)
        for (int64_t i = 0; i < TL_STRIP_POINTS; i++)
            *out++ = i < n ? points[i].coordinates[d] : 0;
    tl_context_poll(self->source.context, (double)(TL_STRIP_POINTS * n_dimensions));
}

static void set_columns(tl_source *source) {
    point_source *self = (point_source *)source;
    tl_context_run_tasks(source->context,
                         tl_context_choose_worker_count(
                             source->context, (double)(source->n_columns * self->data.n_features)),
                         tl_ceil_div(source->n_columns, TL_STRIP_POINTS), transpose_strip, self);
}

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    point_source *self = (point_source *)source;
    tl_point queries[TL_MAX_QUERY_BLOCK_SIZE];
    for (int64_t q = block.query_begin; q < block.query_end; q++)
        queries[q - block.query_begin] = get_point(self, &self->data.queries, self->query_norms,
                                                   source->workspaces[block.worker].queries[q]);
    source->kernels->distances->compute_point_distances(
        self->data.metric, queries, block.query_end - block.query_begin,
        &(tl_point_strips){self->strips, self->strip_norms, self->data.n_features},
        block.column_begin, block.column_end, out);
}

static void compute_indexed_distances(const tl_source *source, int32_t item, const int32_t *others,
                                      int64_t n, double *out) {
    const point_source *self = (const point_source *)source;
    const tl_data *data = &self->data;
    tl_point query = get_point(self, &data->queries, self->query_norms, item);
    for (int64_t i = 0; i < n; i++)
        out[i] = tl_point_formula_evaluate(data->metric.formula, query,
                                           get_point(self, &data->columns, self->norms, others[i]),
                                           data->n_features);
    tl_distances_apply_roots(data->metric.n_roots, out, n);
}

tl_source *tl_point_source_create(tl_context *context, const tl_data *data) {
    static const tl_source_ops ops = {.set_columns = set_columns,
                                      .compute_distances = compute_distances,
                                      .compute_indexed_distances = compute_indexed_distances};
    point_source *self = tl_context_alloc(context, 1, sizeof *self);
    if (!self)
        return NULL;
    int64_t rows_in_cache = COLUMN_BLOCK_BYTES / (8 * tl_max_i64(data->n_features, 1));
    int64_t n_padded = tl_round_up(data->columns.n_items, TL_STRIP_POINTS);
    *self = (point_source){
        .source = {&ops, context, .n_queries = data->queries.n_items,
                   .n_items = data->columns.n_items,
                   .pair_cost_ns = 0.3 + 0.04 * (double)data->n_features,
                   .indexed_pair_cost_ns = 5 + (double)data->n_features,
                   .batch_size = tl_clamp_i64(rows_in_cache, 8, 512), .query_block_size = 8,
                   .column_block_size = tl_clamp_i64(
                       rows_in_cache / TL_STRIP_POINTS * TL_STRIP_POINTS, TL_STRIP_POINTS, 512)},
        .data = *data,
        .strips = tl_context_alloc(context, n_padded * data->n_features, sizeof(double)),
    };
    if (data->metric.formula == TL_COSINE) {
        self->strip_norms = tl_context_alloc(context, n_padded, sizeof(double));
        self->query_norms = self->norms = compute_norms(self, &data->columns);
        if (data->queries.values != data->columns.values ||
            data->queries.n_items > data->columns.n_items)
            self->query_norms = compute_norms(self, &data->queries);
    }
    return tl_source_init(&self->source);
}
