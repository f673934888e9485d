/* A source that compares rows with missing cells on bit-sliced tiles. A 16-bit prefilter discards
 * most pairs above a distance threshold, without a division per pair. */
#include "source/masked/masked_source.h"

#define QUERY_BLOCK_SIZE 16
/* The size of each worker's buffer for the lists of a batch. They are read in order, so they need
 * not stay in cache. */
#define BUFFER_BYTES (4 << 20)
#define MAX_BATCH_SIZE 1024
/* If more rows pass the prefilter, vectorized distances for the entire tile are cheaper. */
#define MAX_PASSED_ROWS 48
/* Fitted on a Zen 3 core. */
#define BUILD_COST_NS_PER_BYTE 0.4
#define DISTANCE_COST_NS 0.3

typedef struct {
    _Alignas(2 * TL_CACHE_LINE) tl_tile_counts counts;
    tl_tiled_query *queries; /* the loaded batch */
    uint8_t *buffer;         /* the storage of the queries' lists */
    int64_t n_stored;        /* the queries whose lists fit; count_tile lists any others again */
    void *scratch;
} tiled_workspace;

typedef struct {
    tl_masked_source base;
    tl_source_ops ops;
    tl_tile_format format;
    uint8_t *tiles;
    uint16_t *quantized_thresholds; /* by column, padded to whole tiles */
    tiled_workspace *workspaces;
} tiled_source;

/* Pads the last tile with the last column. */
static void build_tile(void *user_data, int64_t tile, int worker) {
    tiled_source *self = user_data;
    const tl_source *source = &self->base.source;
    int32_t items[TL_TILE_ROWS];
    const uint64_t *rows[TL_TILE_ROWS];
    for (int64_t i = 0; i < TL_TILE_ROWS; i++) {
        items[i] = source->columns[tl_min_i64(tile * TL_TILE_ROWS + i, source->n_columns - 1)];
        rows[i] = tl_masked_source_get_row(&self->base, self->base.data.columns, items[i]);
        self->quantized_thresholds[tile * TL_TILE_ROWS + i] = UINT16_MAX;
    }
    self->format.build_tile(&self->base, self->format.state, items, rows,
                            self->workspaces[worker].scratch,
                            self->tiles + tile * self->format.tile_bytes);
    tl_context_poll(source->context, BUILD_COST_NS_PER_BYTE * (double)self->format.tile_bytes);
}

static void set_columns(tl_source *source) {
    tl_context_run_tasks(source->context, source->n_workers,
                         tl_ceil_div(source->n_columns, TL_TILE_ROWS), build_tile, source);
}

static void load_queries(tl_source *source, int worker) {
    tiled_source *self = (tiled_source *)source;
    tiled_workspace *workspace = &self->workspaces[worker];
    const tl_workspace *batch = &source->workspaces[worker];
    int64_t q = 0;
    for (int64_t n_bytes = 0; q < batch->n_queries && n_bytes < BUFFER_BYTES; q++) {
        workspace->queries[q].item = batch->queries[q];
        n_bytes +=
            self->format.load_query(&self->base, self->format.state, &workspace->queries[q],
                                    workspace->buffer + self->format.max_query_bytes + n_bytes);
    }
    workspace->n_stored = q;
}

static const tl_tile_counts *count_tile(tiled_source *self, int worker, int64_t q, int64_t tile) {
    tiled_workspace *workspace = &self->workspaces[worker];
    if (q >= workspace->n_stored) {
        workspace->queries[q].item = self->base.source.workspaces[worker].queries[q];
        self->format.load_query(&self->base, self->format.state, &workspace->queries[q],
                                workspace->buffer);
    }
    self->format.count_tile(&self->base, self->format.state, &workspace->queries[q],
                            self->tiles + tile * self->format.tile_bytes, workspace->scratch,
                            &workspace->counts);
    return &workspace->counts;
}

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    tiled_source *self = (tiled_source *)source;
    for (int64_t begin = block.column_begin, end; begin < block.column_end; begin = end) {
        end = tl_min_i64(tl_round_up(begin + 1, TL_TILE_ROWS), block.column_end);
        for (int64_t q = block.query_begin; q < block.query_end; q++)
            source->kernels->masked->compute_tile_distances(
                &self->base.metric_params, count_tile(self, block.worker, q, begin / TL_TILE_ROWS),
                begin % TL_TILE_ROWS, end - begin,
                out[q - block.query_begin] + (begin - block.column_begin));
    }
}

/* Returns the t of tl_masked_kernels.prefilter_counts for the threshold L, which is first widened
 * by more than any rounding error. For a fraction with a matches and s mismatches, theta s / (a +
 * theta s) < L  <=>  a / (a + s) > theta (1 - L) / (theta (1 - L) + L). */
static uint16_t quantize_threshold(tl_metric metric, double threshold) {
    if (threshold <= 0)
        return UINT16_MAX;
    for (int k = 0; k < metric.n_roots; k++)
        threshold *= threshold;
    if (metric.n_roots < 0)
        threshold = sqrt(threshold);
    /* A plain count is exact, and widening its threshold would pass every tied pair. */
    bool is_exact = metric.formula == TL_MISMATCHES && !metric.n_roots;
    double widened = is_exact ? threshold : threshold * (1 + 1e-14) + DBL_MIN;
    if (metric.formula == TL_MISMATCHES)
        return (uint16_t)tl_max_f64(UINT16_MAX - ceil(widened), 0);
    if (widened >= 1)
        return 0;
    double scaled_complement = metric.theta * (1 - widened);
    return (uint16_t)(UINT16_MAX * (scaled_complement / (scaled_complement + widened)));
}

static void update_threshold(tl_source *source, int64_t column) {
    tiled_source *self = (tiled_source *)source;
    self->quantized_thresholds[column] =
        quantize_threshold(self->base.data.metric, source->thresholds[column]);
}

/* Filters query q against the block's columns, which lie in one tile. Writes the matches to the
 * worker's `neighbors` and returns their count. */
static int64_t filter_query(tiled_source *self, tl_block block, int64_t q, double threshold) {
    const tl_source *source = &self->base.source;
    const tl_masked_kernels *kernels = source->kernels->masked;
    const tl_metric_params *params = &self->base.metric_params;
    const tl_workspace *workspace = &source->workspaces[block.worker];
    int64_t begin = block.column_begin, n = block.column_end - begin;
    int64_t tile_begin = begin - begin % TL_TILE_ROWS, n_neighbors = 0;
    const tl_tile_counts *counts = count_tile(self, block.worker, q, begin / TL_TILE_ROWS);
    uint16_t passed_rows[MAX_PASSED_ROWS + 32];
    int64_t n_passed = kernels->prefilter_counts(
        params->metric.formula, counts, quantize_threshold(params->metric, threshold),
        self->quantized_thresholds + tile_begin, passed_rows, MAX_PASSED_ROWS);
    if (n_passed > MAX_PASSED_ROWS) {
        kernels->compute_tile_distances(params, counts, begin - tile_begin, n,
                                        workspace->distance_rows[0]);
        return source->kernels->rows->select_below(workspace->distance_rows[0], threshold,
                                                   source->thresholds + begin, n, (int32_t)begin,
                                                   workspace->neighbors);
    }
    for (int64_t i = 0; i < n_passed; i++) {
        int64_t column = tile_begin + passed_rows[i];
        if (column < begin || column >= block.column_end)
            continue;
        double distance;
        kernels->compute_tile_distances(params, counts, passed_rows[i], 1, &distance);
        workspace->neighbors[n_neighbors] = (tl_neighbor){distance, (int32_t)column};
        n_neighbors += distance < tl_max_f64(threshold, source->thresholds[column]);
    }
    return n_neighbors;
}

static void filter_pairs(tl_source *source, tl_block block, const double *query_thresholds,
                         tl_neighbor_callback callback, void *user_data) {
    for (int64_t q = block.query_begin; q < block.query_end; q++) {
        int64_t n = filter_query((tiled_source *)source, block, q, query_thresholds[q]);
        if (n)
            callback(user_data, block.worker, q, source->workspaces[block.worker].neighbors, n);
    }
}

static bool is_tiling_profitable(const tl_masked_source *base, const tl_tile_format *format) {
    double n_queries = (double)base->source.n_queries, n_columns = (double)base->source.n_items;
    double n_tiles = (double)tl_ceil_div(base->source.n_items, TL_TILE_ROWS);
    double pair_fraction = tl_masked_source_is_symmetric(base) ? 0.5 : 1;
    double tiled_ns = n_tiles * BUILD_COST_NS_PER_BYTE * (double)format->tile_bytes +
                      n_queries * format->mean_query_bytes +
                      n_queries * ceil(n_tiles * pair_fraction) * format->mean_count_cost_ns;
    return tiled_ns < n_queries * n_columns * pair_fraction * base->source.pair_cost_ns;
}

tl_source *tl_masked_source_create_fastest(const tl_masked_source *base,
                                           const tl_tile_format *format) {
    if (base->data.n_features > TL_MAX_TILED_FEATURES || !is_tiling_profitable(base, format))
        return tl_masked_direct_source_create(base);
    tl_context *context = base->source.context;
    tiled_source *self = tl_context_alloc(context, 1, sizeof *self);
    if (!self)
        return NULL;
    int64_t n_tiles = tl_ceil_div(base->source.n_items, TL_TILE_ROWS);
    *self = (tiled_source){
        *base,
        {.set_columns = set_columns,
         .load_queries = load_queries,
         .compute_distances = compute_distances,
         .filter_pairs = filter_pairs,
         .update_threshold = update_threshold,
         .compute_indexed_distances = base->source.ops->compute_indexed_distances},
        *format,
        .tiles = tl_context_alloc(context, n_tiles, (size_t)format->tile_bytes),
        .quantized_thresholds = tl_context_alloc(context, n_tiles * TL_TILE_ROWS, sizeof(uint16_t)),
    };
    tl_source *source = &self->base.source;
    source->ops = &self->ops;
    source->pair_cost_ns = DISTANCE_COST_NS + format->mean_count_cost_ns / TL_TILE_ROWS;
    source->batch_size =
        tl_min_i64(BUFFER_BYTES / (1 + 2 * (int64_t)format->mean_query_bytes), MAX_BATCH_SIZE);
    source->query_block_size = QUERY_BLOCK_SIZE;
    source->column_block_size = TL_TILE_ROWS;
    if (!tl_source_init(source))
        return NULL;

    /* One query's space precedes the stored lists, and the last list can exceed BUFFER_BYTES. */
    int64_t buffer_bytes = tl_min_i64(source->batch_size * format->max_query_bytes, BUFFER_BYTES) +
                           2 * format->max_query_bytes;
    self->workspaces = tl_context_alloc(context, source->n_workers, sizeof *self->workspaces);
    for (int worker = 0; worker < source->n_workers && self->workspaces; worker++)
        self->workspaces[worker] = (tiled_workspace){
            .queries = tl_context_alloc(context, source->batch_size, sizeof(tl_tiled_query)),
            .buffer = tl_context_alloc(context, buffer_bytes, 1),
            .scratch = tl_context_alloc(context, format->scratch_bytes, 1),
        };
    return tl_context_has_failed(context) ? NULL : source;
}
