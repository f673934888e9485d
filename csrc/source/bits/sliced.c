/* A source that computes distances between binary rows from the bit-sliced tiles of kernels.h. */
#include "source/bits/bit_source.h"

/* The target size of a batch's plane lists, which share the L2 cache with one tile. */
#define BATCH_BYTES (256 << 10)
/* Limits each worker's plane-list buffer when a few rows have far more set bits than the mean. */
#define MAX_PLANE_LIST_BYTES (8 << 20)

static double get_mean_plane_count(const tl_bit_source *bits) {
    return (double)bits->query_plane_stats.total / (double)bits->data.queries.n_items;
}

/* The coefficients were fitted on a Zen 5 core. */
double tl_sliced_source_estimate_pair_cost(const tl_bit_source *bits) {
    return (15 + 0.4 * get_mean_plane_count(bits)) / TL_TILE_ROWS;
}

/* Builds a tile's planes and its inputs to the prefilter and to reduce_counts. The initial
 * quantized thresholds select no pair. */
static void build_tile(void *user_data, int64_t tile, int worker) {
    (void)worker;
    tl_sliced_source *self = user_data;
    const tl_bit_source *bits = &self->bits;
    self->tile_ops->build_tile(self, tile);
    int64_t begin = tile * TL_TILE_ROWS;
    int64_t n = tl_min_i64(TL_TILE_ROWS, self->bits.source.n_columns - begin);
    for (int64_t i = 0; self->prefilter_tiles && i < TL_TILE_ROWS; i++) {
        int32_t popcount = i < n ? bits->column_popcounts[begin + i] : 0, correction = 0;
        if (i < n && bits->majority_mask)
            correction = tl_bit_source_get_majority_count(
                bits, popcount,
                bits->complemented_column_stats.popcounts[bits->source.columns[begin + i]]);
        self->prefilter_tiles[tile].doubled_popcounts[i] = (int16_t)(2 * popcount);
        self->prefilter_tiles[tile].corrections[i] = (int16_t)correction;
        self->prefilter_tiles[tile].quantized_thresholds[i] =
            self->prefilter == TL_PREFILTER_RATIO ? INT16_MAX : 0;
    }
    for (int64_t c = begin; self->column_popcounts_u16 && c < begin + n; c++) {
        self->column_popcounts_u16[c] = (uint16_t)self->bits.column_popcounts[c];
        self->tile_max_popcounts[tile] = (int32_t)tl_max_i64(
            c % TL_TILE_ROWS ? self->tile_max_popcounts[tile] : 0, self->column_popcounts_u16[c]);
    }
    tl_context_poll(self->bits.source.context,
                    TL_TILE_ROWS * (10 + get_mean_plane_count(&self->bits)));
}

static void set_columns(tl_source *source) {
    tl_sliced_source *self = (tl_sliced_source *)source;
    tl_bit_source_set_columns(source);
    if (self->tile_ops->assign_storage)
        self->tile_ops->assign_storage(self);
    tl_context_run_tasks(source->context, source->n_workers,
                         tl_ceil_div(source->n_columns, TL_TILE_ROWS), build_tile, self);
}

void tl_sliced_source_list_queries(const tl_sliced_source *self, int worker, const int32_t *items,
                                   int64_t n, tl_sliced_query *out) {
    uint32_t *plane_offsets = self->workspaces[worker].plane_offsets;
    for (int64_t q = 0; q < n; q++) {
        self->tile_ops->list_planes(self, items[q], plane_offsets);
        out[q] = (tl_sliced_query){plane_offsets, self->bits.query_plane_stats.popcounts[items[q]],
                                   self->bits.query_stats.popcounts[items[q]]};
        plane_offsets += tl_round_up(out[q].n_planes, TL_PLANE_LIST_STEP);
    }
}

static void load_queries(tl_source *source, int worker) {
    tl_sliced_source *self = (tl_sliced_source *)source;
    tl_sliced_workspace *workspace = &self->workspaces[worker];
    int64_t n = source->workspaces[worker].n_queries;
    if (self->shared_items)
        memcpy(workspace->queries, self->shared_queries, (size_t)n * sizeof(tl_sliced_query));
    else
        tl_sliced_source_list_queries(self, worker, source->workspaces[worker].queries, n,
                                      workspace->queries);
    workspace->n_planes = 0;
    for (int64_t q = 0; q < n; q++) {
        workspace->cached_thresholds[q] = NAN;
        workspace->n_planes += tl_round_up(workspace->queries[q].n_planes, TL_PLANE_LIST_STEP);
    }
    workspace->previous_tile = -1;
    workspace->n_filtered_tiles = 0;
}

/* Counts a query whose intersection counts can exceed 16 bits, TL_MAX_PLANES planes at a time. */
static void count_intersections_i32(const tl_sliced_source *self, int worker, tl_sliced_query query,
                                    int64_t tile, int32_t *intersections) {
    memset(intersections, 0, TL_TILE_ROWS * sizeof *intersections);
    for (int64_t n_counted = 0; n_counted < query.n_planes; n_counted += TL_MAX_PLANES) {
        tl_sliced_query part = {query.plane_offsets + n_counted,
                                (int32_t)tl_min_i64(TL_MAX_PLANES, query.n_planes - n_counted)};
        self->tile_ops->count_intersections(self, tile, &part, 1,
                                            self->workspaces[worker].intersection_counts);
        for (int i = 0; i < TL_TILE_ROWS; i++)
            intersections[i] += self->workspaces[worker].intersection_counts[0][i];
    }
}

/* Computes the distances of a query block whose columns lie in one tile, and writes them from
 * out_offset on in each row of `out`. */
static void compute_tile_distances(const tl_sliced_source *self, tl_block block, double *const *out,
                                   int64_t out_offset) {
    const tl_bit_source *bits = &self->bits;
    const tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    const int32_t *y = bits->column_popcounts + block.column_begin;
    int64_t tile = block.column_begin / TL_TILE_ROWS, first_row = block.column_begin % TL_TILE_ROWS;
    int64_t n = block.column_end - block.column_begin;
    bool fits_u16 = bits->query_plane_stats.max <= TL_MAX_PLANES;
    if (fits_u16)
        tl_sliced_source_count_intersections(self, block, tile);
    for (int64_t i = 0; i < block.query_end - block.query_begin; i++) {
        tl_sliced_query query = workspace->queries[block.query_begin + i];
        if (fits_u16) {
            bits->source.kernels->distances->compute_distances_u16(
                &bits->metric_params, query.popcount, y,
                workspace->intersection_counts[i] + first_row, n, out[i] + out_offset);
        } else {
            int32_t intersections[TL_TILE_ROWS];
            count_intersections_i32(self, block.worker, query, tile, intersections);
            bits->source.kernels->distances->compute_distances_i32(
                &bits->metric_params, query.popcount, y, intersections + first_row, n,
                out[i] + out_offset);
        }
    }
}

/* With one or two queries, every plane is a cache miss. This prefetches their planes in the tile
 * after the one that contains `column`. */
static void prefetch_next_tile(const tl_sliced_source *self, int worker, int64_t column) {
    const tl_source *source = &self->bits.source;
    int64_t n_queries = source->workspaces[worker].n_queries;
    if (self->tile_ops->prefetch_query && n_queries <= 2 &&
        tl_round_up(column + 1, TL_TILE_ROWS) < source->n_columns)
        for (int64_t q = 0; q < n_queries; q++)
            self->tile_ops->prefetch_query(self, column / TL_TILE_ROWS + 1,
                                           self->workspaces[worker].queries[q]);
}

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    tl_sliced_source *self = (tl_sliced_source *)source;
    for (int64_t begin = block.column_begin; begin < block.column_end;
         begin = tl_round_up(begin + 1, TL_TILE_ROWS)) {
        prefetch_next_tile(self, block.worker, begin);
        compute_tile_distances(self, tl_block_clip_to_tile(block, begin), out,
                               begin - block.column_begin);
    }
}

static void reduce_counts(tl_source *source, tl_block block, tl_reduction reduction,
                          const double *weights, bool initialize, double *accumulators) {
    tl_sliced_source *self = (tl_sliced_source *)source;
    const tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    int64_t tile = block.column_begin / TL_TILE_ROWS;
    prefetch_next_tile(self, block.worker, block.column_begin);
    for (int64_t first = block.query_begin; first < block.query_end;
         first += source->query_block_size) {
        tl_block query_block = tl_source_get_query_block(source, block, first);
        const double *query_weights = weights + (first - block.query_begin);
        int64_t min_popcount = INT32_MAX, max_popcount = 0;
        for (int64_t q = first; q < query_block.query_end; q++) {
            min_popcount = tl_min_i64(min_popcount, workspace->queries[q].popcount);
            max_popcount = tl_max_i64(max_popcount, workspace->queries[q].popcount);
        }
        /* The kernel does not support empty queries, whose denominator can be 0. */
        if (min_popcount == 0) {
            tl_source_reduce_generic(source, query_block, reduction, query_weights, initialize,
                                     accumulators);
        } else {
            tl_sliced_source_count_intersections(self, query_block, tile);
            tl_count_block counts = {&self->bits.metric_params,
                                     workspace->queries + first,
                                     query_block.query_end - first,
                                     block.column_end - block.column_begin,
                                     (const uint16_t *)workspace->intersection_counts +
                                         block.column_begin % TL_TILE_ROWS,
                                     self->column_popcounts_u16 + block.column_begin,
                                     (int32_t)max_popcount + self->tile_max_popcounts[tile]};
            source->kernels->reductions->reduce_counts(reduction, &counts, query_weights,
                                                       initialize, accumulators);
        }
        initialize = false;
    }
}

/* Tests the preconditions of tl_count_block that apply to the entire data set. */
static bool can_reduce_counts(const tl_bit_source *bits) {
    tl_metric metric = bits->metric_params.metric;
    return metric.formula == TL_T_FAMILY && !metric.n_roots && metric.theta >= 0x1p-10 &&
           metric.theta <= 0x1p10 &&
           tl_max_i64(bits->query_stats.max, bits->column_stats.max) < 1 << 14;
}

tl_source *tl_sliced_source_create(const tl_bit_source *bits, const tl_tile_ops *tile_ops,
                                   void *tiles) {
    tl_context *context = bits->source.context;
    tl_sliced_source *self = tl_context_alloc(context, 1, sizeof *self);
    if (!self)
        return NULL;
    *self =
        (tl_sliced_source){*bits, {set_columns, load_queries, compute_distances}, tile_ops, tiles};
    self->ops.compute_indexed_distances = tl_bit_source_compute_indexed_distances;
    if (can_reduce_counts(bits)) {
        self->ops.reduce = reduce_counts;
        self->column_popcounts_u16 = tl_context_alloc_zeroed(
            context, bits->data.columns.n_items + TL_TILE_ROWS, sizeof(uint16_t));
        self->tile_max_popcounts = tl_context_alloc(
            context, tl_ceil_div(bits->data.columns.n_items, TL_TILE_ROWS), sizeof(int32_t));
    }

    tl_source *source = &self->bits.source;
    int64_t max_list_length = tl_round_up(bits->query_plane_stats.max + 1, TL_PLANE_LIST_STEP);
    source->ops = &self->ops;
    source->pair_cost_ns = 0.15 + tl_sliced_source_estimate_pair_cost(bits);
    int64_t mean_list_bytes = 4 * (1 + (int64_t)get_mean_plane_count(bits));
    source->batch_size =
        tl_min_i64(tl_clamp_i64(BATCH_BYTES / mean_list_bytes, 16, TL_SLICED_MAX_BATCH_SIZE),
                   MAX_PLANE_LIST_BYTES / (4 * max_list_length));
    source->query_block_size = TL_SLICED_QUERY_BLOCK_SIZE;
    source->column_block_size = TL_TILE_ROWS;
    if (!tl_source_init(source))
        return NULL;

    self->workspaces = tl_context_alloc(context, source->n_workers, sizeof *self->workspaces);
    int64_t batch_size = source->batch_size;
    int64_t n_offsets =
        batch_size * max_list_length + 64 + TL_PLANE_LIST_STEP; /* see list_planes */
    for (int worker = 0; worker < source->n_workers && self->workspaces; worker++) {
        tl_sliced_workspace *workspace = &self->workspaces[worker];
        workspace->queries = tl_context_alloc(context, batch_size, sizeof(tl_sliced_query));
        workspace->plane_offsets = tl_context_alloc(context, n_offsets, sizeof(uint32_t));
        workspace->n_tiles_to_bypass = workspace->bypass_length = 0;
        workspace->query_order = tl_context_alloc(context, batch_size, sizeof(uint32_t));
        workspace->scratch_offsets = tl_context_alloc(context, max_list_length, sizeof(uint32_t));
        workspace->quantized_thresholds = tl_context_alloc(context, batch_size, sizeof(int16_t));
        workspace->cached_thresholds = tl_context_alloc(context, batch_size, sizeof(double));
    }
    if (!tl_context_has_failed(context))
        tl_prefilter_init(self);
    return tl_context_has_failed(context) ? NULL : source;
}
