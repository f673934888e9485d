/* Filters the queries of a block in groups that share their miss limits. */
#include "source/bits/miss_filter.h"

#include "source/bits/filter_hints.h"

/* Slicing the miss limits costs as much as adding about 50 planes, so a group has enough queries
 * for this many. A larger group has looser limits. */
#define PLANES_PER_GROUP 1024
#define MAX_GROUP_SIZE 32
#define MIN_SHARED_QUERIES 32 /* fewer do not amortize synchronizing the workers */
/* A false candidate costs as much as adding this many planes. The filter saves at least
 * SAVED_PLANES per query, plus about a quarter of its planes. Fitted on a Zen 3 core. */
#define PLANES_PER_CANDIDATE 12
#define SAVED_PLANES 30
#define MAX_BYPASSED_TILES 32
/* Rows are long enough or sparse enough for an early exit from either of these limits. */
#define MIN_LONG_ROW_PLANES 256
#define MIN_FEATURES_PER_PLANE 16

/* Returns the terms of the proof in miss_filter.h for n queries of the worker's batch. */
static tl_query_group summarize_group(const tl_sliced_source *self, int worker,
                                      const uint32_t *queries, int64_t n) {
    const tl_sliced_workspace *workspace = &self->workspaces[worker];
    int64_t threshold = INT16_MAX, min_popcount = INT16_MAX, max_popcount = 0, max_planes = 0;
    for (int64_t i = 0; i < n; i++) {
        tl_sliced_query query = workspace->queries[queries[i]];
        threshold = tl_min_i64(threshold, workspace->quantized_thresholds[queries[i]]);
        min_popcount = tl_min_i64(min_popcount, query.popcount);
        max_popcount = tl_max_i64(max_popcount, query.popcount);
        max_planes = tl_max_i64(max_planes, query.n_planes);
    }
    /* `slope` and scaled_term are in units of 2^-15. */
    int64_t slope = self->prefilter == TL_PREFILTER_RATIO ? threshold : 1 << 14, scaled_term = 0;
    for (int64_t i = 0; i < n; i++) {
        tl_sliced_query query = workspace->queries[queries[i]];
        int64_t count = query.n_planes - tl_bit_source_get_query_correction(&self->bits, query);
        scaled_term =
            tl_max_i64(scaled_term, count * (1 << 15) + slope * (max_popcount - query.popcount));
    }
    /* Empty queries bypass the limits, so the popcounts start at 1. */
    return (tl_query_group){(int16_t)threshold, (int16_t)tl_max_i64(min_popcount, 1),
                            (int16_t)max_popcount, (int16_t)max_planes,
                            (int16_t)tl_ceil_div(scaled_term, 1 << 15)};
}

/* Passes the candidates of query q that are below a threshold to the callback. Returns their
 * number. */
static int64_t verify_candidates(const tl_sliced_source *self, const tl_filter_request *request,
                                 int64_t q, const tl_candidate *candidates, int64_t n_candidates) {
    const tl_bit_source *bits = &self->bits;
    tl_block block = request->block;
    tl_sliced_query query = self->workspaces[block.worker].queries[q];
    tl_neighbor *neighbors = bits->source.workspaces[block.worker].neighbors;
    int32_t query_correction = tl_bit_source_get_query_correction(bits, query);
    int64_t tile = block.column_begin / TL_TILE_ROWS, n = 0;
    for (int64_t i = 0; i < n_candidates; i++) {
        int64_t column = tile * TL_TILE_ROWS + candidates[i].row;
        if (column < block.column_begin || column >= block.column_end)
            continue;
        int32_t a = candidates[i].count - query_correction +
                    self->prefilter_tiles[tile].corrections[candidates[i].row];
        double distance = tl_bits_compute_distance(&bits->metric_params, query.popcount,
                                                   bits->column_popcounts[column], a);
        neighbors[n] = (tl_neighbor){distance, (int32_t)column};
        n += distance < tl_max_f64(request->query_thresholds[q], bits->source.thresholds[column]);
    }
    if (n)
        request->callback(request->user_data, block.worker, q, neighbors, n);
    return n;
}

static bool is_enabled(const tl_sliced_source *self) {
    return self && self->feature_ranks && self->bits.source.n_columns >= TL_MISS_FILTER_MIN_COLUMNS;
}

static void sort_batch(const tl_sliced_source *self, tl_block block) {
    tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    int64_t n_tiles = workspace->n_filtered_tiles++;
    if (n_tiles == 0 && !self->shared_items)
        tl_miss_filter_sort_planes(self, block.worker, workspace->queries, block.query_end);
    /* Thresholds decrease ever more slowly, so sort after 0, 1, 4, 16, ... tiles. */
    if (!(n_tiles & (n_tiles - 1)) && !(n_tiles & 0xaaaaaaaa))
        tl_miss_filter_sort_queries(self, block);
}

int64_t tl_miss_filter_run(tl_sliced_source *self, const tl_filter_request *request,
                           uint32_t *remaining_queries) {
    tl_block block = request->block;
    const tl_source *source = &self->bits.source;
    tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    int64_t n = block.query_end - block.query_begin, n_remaining = 0;
    if (!is_enabled(self) || n < self->group_size ||
        n < source->workspaces[block.worker].n_queries || workspace->n_tiles_to_bypass-- > 0) {
        for (int64_t i = 0; i < n; i++)
            remaining_queries[i] = (uint32_t)(block.query_begin + i);
        return n;
    }
    sort_batch(self, block);
    const uint32_t *order = workspace->query_order;
    int64_t tile = block.column_begin / TL_TILE_ROWS;
    int64_t n_saved_planes = n * SAVED_PLANES + workspace->n_planes / 4;
    for (int64_t begin = 0, end; begin < n; begin = end) {
        end = tl_min_i64(begin + self->group_size, n);
        tl_query_group group = summarize_group(self, block.worker, order + begin, end - begin);
        tl_miss_limits limits;
        bool has_candidates = source->kernels->sliced->slice_miss_limits(
            self->prefilter, &self->prefilter_tiles[tile], &group, &limits);
        if (!has_candidates && group.min_popcount > 1)
            continue;
        tl_sliced_source_prefetch_tile(self, block.worker, tile);
        for (int64_t i = begin; i < end; i++) {
            /* The plane lists of sorted queries are scattered in memory. */
            const uint32_t *upcoming_planes =
                workspace->queries[order[tl_min_i64(i + 2, n - 1)]].plane_offsets;
            for (int line = 0; line < 3; line++)
                __builtin_prefetch((const char *)upcoming_planes + line * TL_CACHE_LINE);
            const tl_sliced_query *query = &workspace->queries[order[i]];
            tl_candidate candidates[TL_MAX_CANDIDATES];
            /* An empty query bypasses the limits, because the ratio is undefined for two empty
             * rows. */
            int64_t n_candidates =
                query->popcount
                    ? self->tile_ops->find_candidates(self, tile, &limits, query, candidates)
                    : TL_TILE_ROWS;
            if (n_candidates > TL_MAX_CANDIDATES) {
                remaining_queries[n_remaining++] = order[i];
                n_saved_planes -= query->n_planes + 2 * SAVED_PLANES;
            } else if (n_candidates) {
                int64_t n_matches =
                    verify_candidates(self, request, order[i], candidates, n_candidates);
                n_saved_planes -= PLANES_PER_CANDIDATE * (n_candidates - n_matches);
            }
        }
    }
    workspace->n_tiles_to_bypass = workspace->bypass_length =
        n_saved_planes > 0 ? 0 : tl_clamp_i64(2 * workspace->bypass_length, 1, MAX_BYPASSED_TILES);
    return n_remaining;
}

const int32_t *tl_filter_get_query_costs(tl_source *source) {
    const tl_sliced_source *self = tl_prefilter_get_source(source);
    return self && self->feature_ranks ? self->bits.query_plane_stats.popcounts : NULL;
}

static void prepare_shared_queries(void *user_data, int worker) {
    const tl_sliced_source *self = user_data;
    tl_range range =
        tl_partition_get_range(self->n_shared_queries, worker, self->bits.source.n_workers);
    tl_sliced_query *queries = self->shared_queries + range.begin;
    tl_sliced_source_list_queries(self, worker, self->shared_items + range.begin,
                                  range.end - range.begin, queries);
    tl_miss_filter_sort_planes(self, worker, queries, range.end - range.begin);
}

void tl_filter_share_queries(tl_source *source, const int32_t *items, int64_t n) {
    tl_sliced_source *self = tl_prefilter_get_source(source);
    if (!is_enabled(self))
        return;
    self->shared_items = n >= MIN_SHARED_QUERIES ? items : NULL;
    self->n_shared_queries = n;
    if (self->shared_items)
        tl_context_run_partitions(source->context, source->n_workers, prepare_shared_queries, self);
}

void tl_miss_filter_init(tl_sliced_source *self) {
    const tl_bit_source *bits = &self->bits;
    int64_t mean_planes = 1 + bits->query_plane_stats.total / bits->data.queries.n_items;
    if (!self->tile_ops->find_candidates || bits->source.n_items < TL_MISS_FILTER_MIN_COLUMNS ||
        (mean_planes < MIN_LONG_ROW_PLANES &&
         mean_planes * MIN_FEATURES_PER_PLANE > bits->data.n_features))
        return;
    self->shared_queries =
        tl_context_alloc(bits->source.context, bits->source.batch_size, sizeof(tl_sliced_query));
    self->feature_ranks = tl_miss_filter_rank_features(self);
    self->group_size = tl_clamp_i64(PLANES_PER_GROUP / mean_planes, 1, MAX_GROUP_SIZE);
}
