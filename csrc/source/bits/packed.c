/* Binary rows packed into 64-bit words: their tile operations, and the choice between the direct
 * and the sliced source.
 *
 * A tile stores one plane per feature, then the zero plane, then, if features are complemented, one
 * 16-bit correction per column. */
#include "source/bits/bit_source.h"

/* Keeps the byte offsets of planes within 32 bits. */
#define MAX_SLICED_FEATURES (1 << 24)
/* A larger tile does not stay in the L2 cache. */
#define MAX_PREFETCHED_TILE_BYTES (2 << 20)
/* Replaces the kernel set's direct_cost_ratio where the choice must not depend on the CPU. */
#define PORTABLE_COST_RATIO 2

static void compute_popcounts(const tl_bit_source *bits, tl_items items, int64_t begin, int64_t end,
                              int32_t *popcounts) {
    const tl_kernels *kernels = bits->source.kernels;
    for (int64_t i = begin; i < end; i++)
        popcounts[i] = (int32_t)kernels->distances->popcount(tl_bit_source_get_row(bits, items, i),
                                                             bits->n_words);
}

static void count_indexed(const tl_bit_source *bits, int32_t item, const int32_t *others, int64_t n,
                          int32_t *intersections) {
    const uint64_t *query = tl_bit_source_get_row(bits, bits->data.queries, item),
                   *rows[TL_MAX_INDEXED_ITEMS];
    for (int64_t i = 0; i < n; i++) {
        rows[i] = tl_bit_source_get_row(bits, bits->data.columns, others[i]);
        /* Indexed rows are rarely in cache, so prefetch up to eight cache lines of each. */
        for (int64_t w = 0; w < tl_min_i64(bits->n_words, 64); w += 8)
            __builtin_prefetch(rows[i] + w);
    }
    bits->source.kernels->distances->count_direct(&query, 1, rows, n, bits->n_words, intersections,
                                                  0);
}

static int64_t get_zero_plane_offset(const tl_bit_source *bits) {
    return bits->n_words * 64 * TL_PLANE_BYTES;
}

static int64_t get_tile_bytes(const tl_bit_source *bits) {
    return get_zero_plane_offset(bits) + TL_PLANE_BYTES +
           (bits->majority_mask ? 2 * TL_TILE_ROWS : 0);
}

static uint8_t *get_tile(const tl_sliced_source *self, int64_t tile) {
    return (uint8_t *)self->tiles + tile * get_tile_bytes(&self->bits);
}

static uint16_t *get_corrections(const tl_sliced_source *self, int64_t tile) {
    return (uint16_t *)(get_tile(self, tile) + get_zero_plane_offset(&self->bits) + TL_PLANE_BYTES);
}

static void complement_planes(const tl_bit_source *bits, uint8_t *planes) {
    for (int64_t w = 0; w < bits->n_words; w++)
        for (uint64_t remaining = bits->majority_mask[w]; remaining; remaining &= remaining - 1) {
            uint8_t *plane = planes + (64 * w + __builtin_ctzll(remaining)) * TL_PLANE_BYTES;
            for (int i = 0; i < TL_PLANE_BYTES; i++)
                plane[i] ^= 0xff;
        }
}

static void build_tile(tl_sliced_source *self, int64_t tile) {
    const tl_bit_source *bits = &self->bits;
    const uint64_t *rows[TL_TILE_ROWS];
    for (int64_t i = 0; i < TL_TILE_ROWS; i++) { /* pads the last tile with the last column */
        int32_t item =
            bits->source.columns[tl_min_i64(tile * TL_TILE_ROWS + i, bits->source.n_columns - 1)];
        rows[i] = tl_bit_source_get_row(bits, bits->data.columns, item);
        if (bits->majority_mask)
            get_corrections(self, tile)[i] = (uint16_t)tl_bit_source_get_majority_count(
                bits, bits->column_stats.popcounts[item],
                bits->complemented_column_stats.popcounts[item]);
    }
    uint8_t *planes = get_tile(self, tile);
    bits->source.kernels->sliced->transpose_tile(rows, bits->n_words, planes);
    memset(planes + get_zero_plane_offset(bits), 0, TL_PLANE_BYTES);
    if (bits->majority_mask)
        complement_planes(bits, planes);
}

static void list_planes(const tl_sliced_source *self, int32_t item, uint32_t *planes) {
    const tl_bit_source *bits = &self->bits;
    bits->source.kernels->sliced->list_planes(tl_bit_source_get_row(bits, bits->data.queries, item),
                                              bits->majority_mask, bits->n_words, planes);
    for (int i = 0; i < TL_PLANE_LIST_STEP; i++)
        planes[bits->query_plane_stats.popcounts[item] + i] = (uint32_t)get_zero_plane_offset(bits);
}

static void count_intersections(const tl_sliced_source *self, int64_t tile,
                                const tl_sliced_query *queries, int64_t n_queries,
                                uint16_t (*intersections)[TL_TILE_ROWS]) {
    const tl_bit_source *bits = &self->bits;
    bits->source.kernels->sliced->count_sliced(get_tile(self, tile), queries, n_queries,
                                               intersections);
    for (int64_t q = 0; bits->majority_mask && q < n_queries; q++) {
        int32_t n_absent = tl_bit_source_get_query_correction(bits, queries[q]);
        bits->source.kernels->sliced->correct_counts(get_corrections(self, tile),
                                                     (uint16_t)n_absent, intersections[q]);
    }
}

static int64_t find_candidates(const tl_sliced_source *self, int64_t tile,
                               const tl_miss_limits *limits, const tl_sliced_query *query,
                               tl_candidate *out) {
    return self->bits.source.kernels->sliced->find_candidates(
        get_tile(self, tile), limits, query->plane_offsets, query->n_planes, out);
}

/* Reads a tile sequentially if the batch needs at least half as many planes as the tile has. That
 * is six times faster than one cache miss per plane. It uses loads, because the CPU drops most of a
 * burst of prefetch instructions. */
static void prefetch_tile(const tl_sliced_source *self, int64_t tile, int64_t n_planes) {
    const volatile uint8_t *planes = get_tile(self, tile);
    int64_t n_bytes = get_zero_plane_offset(&self->bits);
    if (n_bytes <= MAX_PREFETCHED_TILE_BYTES && 2 * n_planes * TL_PLANE_BYTES >= n_bytes)
        for (int64_t i = 0; i < n_bytes; i += TL_CACHE_LINE)
            (void)planes[i];
}

static void prefetch_query(const tl_sliced_source *self, int64_t tile, tl_sliced_query query) {
    const uint8_t *planes = get_tile(self, tile);
    for (int64_t i = 0; i < tl_min_i64(query.n_planes, 64); i++)
        __builtin_prefetch(planes + query.plane_offsets[i]);
}

/* Compares the estimated times of both sources, with coefficients fitted on a Zen 5 core. */
static bool is_slicing_profitable(const tl_bit_source *bits, double direct_cost_ratio) {
    if (bits->data.n_features > MAX_SLICED_FEATURES)
        return false;
    double n_queries = (double)bits->data.queries.n_items,
           n_columns = (double)bits->data.columns.n_items;
    double n_words = (double)bits->n_words;
    /* If the queries are the columns, only the upper triangle is computed. */
    double pair_fraction = bits->query_stats.popcounts == bits->column_stats.popcounts ? 0.5 : 1;
    double direct_ns = n_queries * n_columns * pair_fraction *
                       tl_direct_source_estimate_pair_cost(bits, direct_cost_ratio);
    double transpose_ns = (n_columns + TL_TILE_ROWS) * n_words * 0.5;
    double list_ns = 0.4 * (double)bits->query_plane_stats.total + 2 * n_queries * n_words;
    double count_ns = n_queries * (n_columns + TL_TILE_ROWS) * pair_fraction *
                      tl_sliced_source_estimate_pair_cost(bits);
    return transpose_ns + list_ns + count_ns < direct_ns;
}

tl_source *tl_packed_source_create(tl_context *context, const tl_data *data, bool for_sums) {
    static const tl_tile_ops tile_ops = {
        NULL,          build_tile,     list_planes,    count_intersections,
        prefetch_tile, prefetch_query, find_candidates};
    tl_bit_source bits = tl_bit_source_init(context, data, count_indexed, compute_popcounts);
    if (!tl_context_has_failed(context) && data->n_features <= MAX_SLICED_FEATURES)
        tl_bit_source_complement_majority(&bits);
    if (tl_context_has_failed(context))
        return NULL;
    bits.source.indexed_pair_cost_ns = 5 + 0.1 * (double)bits.n_words;
    double cost_ratio =
        for_sums ? PORTABLE_COST_RATIO : bits.source.kernels->distances->direct_cost_ratio;
    if (!is_slicing_profitable(&bits, cost_ratio))
        return tl_direct_source_create(&bits);
    void *tiles = tl_context_alloc(context, tl_ceil_div(data->columns.n_items, TL_TILE_ROWS),
                                   (size_t)get_tile_bytes(&bits));
    return tl_sliced_source_create(&bits, &tile_ops, tiles);
}
