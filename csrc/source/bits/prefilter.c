/* Finds the pairs of a tile that are below a distance threshold, without a division per pair. Each
 * threshold is quantized to 16 bits for the test in tl_prefilter_kind, and only the pairs that pass
 * get an exact distance. */
#include "source/bits/miss_filter.h"

/* If more rows pass, as when many pairs tie at the threshold, vectorized distances for the entire
 * tile are cheaper. */
#define MAX_PASSED_ROWS 48

/* Returns 2^15 / (2 + r) rounded down, where r = L / (theta (1 - L)) for the threshold L:
 *   theta s / (a + theta s) < L  <=>  s < r a  <=>  a > (x + y) / (2 + r),  as s = x + y - 2a.
 * L is first widened by more than any rounding error, so no qualifying pair is rejected. INT16_MAX
 * rejects all pairs, and -1 accepts all. */
static int16_t quantize_ratio_threshold(tl_metric metric, double threshold) {
    if (threshold <= 0)
        return INT16_MAX;
    if (threshold > 1)
        return -1;
    for (int k = 0; k < metric.n_roots; k++)
        threshold *= threshold;
    if (metric.n_roots < 0)
        threshold = sqrt(threshold);
    double widened = threshold * (1 + 1e-14) + DBL_MIN;
    if (widened >= 1)
        return 0;
    double scaled_complement = metric.theta * (1 - widened);
    return (int16_t)((32768 - 1e-6) * (scaled_complement / (2 * scaled_complement + widened)));
}

/* Returns -s for the minimum mismatch count s whose distance is at least `threshold`. */
static int16_t quantize_mismatch_threshold(const tl_sliced_source *self, double threshold) {
    int32_t low = 0;
    for (int32_t n = self->max_mismatches + 2; n > 1; n -= n / 2)
        low += self->mismatch_distances[low + n / 2 - 1] < threshold ? n / 2 : 0;
    return (int16_t)-low;
}

static int16_t quantize_threshold(const tl_sliced_source *self, double threshold) {
    return self->prefilter == TL_PREFILTER_RATIO
               ? quantize_ratio_threshold(self->bits.metric_params.metric, threshold)
               : quantize_mismatch_threshold(self, threshold);
}

static void update_threshold(tl_source *source, int64_t column) {
    tl_sliced_source *self = (tl_sliced_source *)source;
    self->prefilter_tiles[column / TL_TILE_ROWS].quantized_thresholds[column % TL_TILE_ROWS] =
        quantize_threshold(self, source->thresholds[column]);
}

/* Filters query q against the block's columns, which lie in one tile. Writes the matches to the
 * worker's `neighbors` and returns their count. */
TL_INLINE int64_t filter_query(tl_sliced_source *self, tl_block block, const uint16_t *counts,
                               int64_t q, double threshold) {
    const tl_source *source = &self->bits.source;
    const tl_metric_params *params = &self->bits.metric_params;
    const int32_t *y = self->bits.column_popcounts;
    tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    tl_neighbor *neighbors = source->workspaces[block.worker].neighbors;
    tl_sliced_query query = workspace->queries[q];
    int64_t tile = block.column_begin / TL_TILE_ROWS, n_neighbors = 0;
    uint16_t passed_rows[MAX_PASSED_ROWS + 16];
    int64_t n_passed = source->kernels->sliced->prefilter_counts(
        self->prefilter, query.popcount, workspace->quantized_thresholds[q],
        &self->prefilter_tiles[tile], counts, passed_rows, MAX_PASSED_ROWS);
    /* An empty query bypasses the prefilter, because the ratio is undefined for two empty rows. */
    if (n_passed > MAX_PASSED_ROWS || query.popcount == 0) {
        double *row = source->workspaces[block.worker].distance_rows[0];
        int64_t begin = block.column_begin, n = block.column_end - begin;
        source->kernels->distances->compute_distances_u16(params, query.popcount, y + begin,
                                                          counts + begin % TL_TILE_ROWS, n, row);
        return source->kernels->rows->select_below(row, threshold, source->thresholds + begin, n,
                                                   (int32_t)begin, neighbors);
    }
    for (int64_t i = 0; i < n_passed; i++) {
        int64_t column = tile * TL_TILE_ROWS + passed_rows[i];
        if (column < block.column_begin || column >= block.column_end)
            continue;
        double distance =
            tl_bits_compute_distance(params, query.popcount, y[column], counts[passed_rows[i]]);
        neighbors[n_neighbors] = (tl_neighbor){distance, (int32_t)column};
        n_neighbors += distance < tl_max_f64(threshold, source->thresholds[column]);
    }
    return n_neighbors;
}

static void filter_pairs(tl_source *source, tl_block block, const double *query_thresholds,
                         tl_neighbor_callback callback, void *user_data) {
    tl_sliced_source *self = (tl_sliced_source *)source;
    tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    for (int64_t q = block.query_begin; q < block.query_end; q++)
        if (workspace->cached_thresholds[q] != query_thresholds[q]) {
            workspace->cached_thresholds[q] = query_thresholds[q];
            workspace->quantized_thresholds[q] = quantize_threshold(self, query_thresholds[q]);
        }
    uint32_t remaining[TL_SLICED_MAX_BATCH_SIZE];
    int64_t n_remaining = tl_miss_filter_run(
        self, &(tl_filter_request){block, query_thresholds, callback, user_data}, remaining);
    int64_t tile = block.column_begin / TL_TILE_ROWS;
    for (int64_t first = 0; first < n_remaining; first += TL_SLICED_QUERY_BLOCK_SIZE) {
        tl_sliced_query queries[TL_SLICED_QUERY_BLOCK_SIZE];
        int64_t n_queries = tl_min_i64(TL_SLICED_QUERY_BLOCK_SIZE, n_remaining - first);
        for (int64_t i = 0; i < n_queries; i++)
            queries[i] = workspace->queries[remaining[first + i]];
        tl_sliced_source_prefetch_tile(self, block.worker, tile);
        self->tile_ops->count_intersections(self, tile, queries, n_queries,
                                            workspace->intersection_counts);
        for (int64_t i = 0; i < n_queries; i++) {
            int64_t q = remaining[first + i];
            int64_t n = filter_query(self, block, workspace->intersection_counts[i], q,
                                     query_thresholds[q]);
            if (n)
                callback(user_data, block.worker, q, source->workspaces[block.worker].neighbors, n);
        }
    }
}

tl_sliced_source *tl_prefilter_get_source(tl_source *source) {
    return source->ops->filter_pairs == filter_pairs ? (tl_sliced_source *)source : NULL;
}

void tl_prefilter_init(tl_sliced_source *self) {
    tl_bit_source *bits = &self->bits;
    tl_context *context = bits->source.context;
    tl_formula formula = bits->metric_params.metric.formula;
    if (tl_max_i64(bits->query_stats.max, bits->column_stats.max) >= TL_PREFILTER_POPCOUNT_LIMIT)
        return;
    if (formula == TL_T_FAMILY) {
        self->prefilter = TL_PREFILTER_RATIO;
    } else if (tl_formula_is_mismatch_monotone(formula)) {
        self->prefilter = TL_PREFILTER_MISMATCHES;
        self->max_mismatches = (int32_t)tl_min_i64(bits->query_stats.max + bits->column_stats.max,
                                                   bits->data.n_features);
        self->mismatch_distances =
            tl_context_alloc(context, self->max_mismatches + 1, sizeof(double));
        for (int32_t s = 0; self->mismatch_distances && s <= self->max_mismatches; s++)
            self->mismatch_distances[s] = tl_bits_compute_distance(&bits->metric_params, s, 0, 0);
    } else {
        return;
    }
    self->prefilter_tiles = tl_context_alloc(
        context, tl_ceil_div(bits->data.columns.n_items, TL_TILE_ROWS), sizeof(tl_prefilter_tile));
    tl_miss_filter_init(self);
    self->ops.filter_pairs = filter_pairs;
    self->ops.update_threshold = update_threshold;
}
