/* Binary rows as sorted lists of feature indices, for data too wide to pack. A tile has planes only
 * for the features that occur in it, and an open-addressing hash table from feature to plane. A
 * query's plane_offsets hold feature indices, which are looked up for each tile. */
#include "source/bits/bit_source.h"

/* The number of features looked up per kernel call, which bounds the offset array on the stack. */
#define FEATURES_PER_CHUNK 1024

typedef struct {
    uint32_t feature;
    uint32_t plane_offset; /* 0, the offset of the zero plane, marks an empty bucket */
} hash_bucket;

typedef struct {
    uint8_t *planes;
    hash_bucket *buckets;
    uint32_t n_buckets; /* more than twice the number of features */
} sparse_tile;

/* Divides the planes and buckets among the tiles. The first tile points to the start of both
 * allocations, and the array of tiles ends with a sentinel. */
static void assign_storage(tl_sliced_source *self) {
    sparse_tile *tile = self->tiles;
    int64_t n_columns = self->bits.source.n_columns;
    for (int64_t first = 0; first < n_columns; first += TL_TILE_ROWS, tile++) {
        int64_t total_popcount = 0;
        for (int64_t c = first; c < tl_min_i64(first + TL_TILE_ROWS, n_columns); c++)
            total_popcount += self->bits.column_popcounts[c];
        tile->n_buckets = (uint32_t)(2 * total_popcount + 1);
        tile[1].planes = tile->planes + (total_popcount + 1) * TL_PLANE_BYTES;
        tile[1].buckets = tile->buckets + tile->n_buckets;
    }
}

/* Returns the bucket of `feature`, or the empty bucket in which to insert it. Uses Fibonacci
 * hashing (the multiplier is 2^32 divided by the golden ratio), scaled to n_buckets, with linear
 * probing. */
TL_INLINE hash_bucket *find_bucket(const sparse_tile *tile, uint32_t feature) {
    uint32_t index = (uint32_t)((uint64_t)(feature * 2654435769u) * tile->n_buckets >> 32);
    while (tile->buckets[index].plane_offset && tile->buckets[index].feature != feature)
        index = index + 1 == tile->n_buckets ? 0 : index + 1;
    return &tile->buckets[index];
}

static const int32_t *get_features(tl_items items, int64_t item) {
    return (const int32_t *)items.values + items.offsets[item];
}

static void build_tile(tl_sliced_source *self, int64_t index) {
    const tl_bit_source *bits = &self->bits;
    const sparse_tile *tile = (sparse_tile *)self->tiles + index;
    memset(tile->buckets, 0, tile->n_buckets * sizeof(hash_bucket));
    memset(tile->planes, 0, TL_PLANE_BYTES);
    uint32_t last_plane_offset = 0;
    for (int row = 0; row < tl_min_i64(TL_TILE_ROWS, bits->source.n_columns - index * TL_TILE_ROWS);
         row++) {
        int32_t item = bits->source.columns[index * TL_TILE_ROWS + row];
        const int32_t *features = get_features(bits->data.columns, item);
        int bit = tl_tile_get_bit_index(row);
        for (int32_t i = 0; i < bits->column_stats.popcounts[item]; i++) {
            hash_bucket *bucket = find_bucket(tile, (uint32_t)features[i]);
            if (!bucket->plane_offset) {
                *bucket = (hash_bucket){(uint32_t)features[i], last_plane_offset += TL_PLANE_BYTES};
                memset(tile->planes + bucket->plane_offset, 0, TL_PLANE_BYTES);
            }
            tile->planes[bucket->plane_offset + (uint32_t)bit / 8] |= (uint8_t)(1 << bit % 8);
        }
    }
}

static void list_features(const tl_sliced_source *self, int32_t item, uint32_t *features) {
    memcpy(features, get_features(self->bits.data.queries, item),
           (size_t)self->bits.query_stats.popcounts[item] * sizeof *features);
}

static void count_intersections(const tl_sliced_source *self, int64_t index,
                                const tl_sliced_query *queries, int64_t n_queries,
                                uint16_t (*intersections)[TL_TILE_ROWS]) {
    const sparse_tile *tile = (sparse_tile *)self->tiles + index;
    for (int64_t q = 0; q < n_queries; q++)
        for (int32_t first = 0; first == 0 || first < queries[q].n_planes;
             first += FEATURES_PER_CHUNK) {
            uint32_t planes[FEATURES_PER_CHUNK + TL_PLANE_LIST_STEP];
            uint16_t chunk_counts[1][TL_TILE_ROWS];
            int32_t n = 0;
            for (int32_t i = first; i < tl_min_i64(first + FEATURES_PER_CHUNK, queries[q].n_planes);
                 i++) {
                planes[n] = find_bucket(tile, queries[q].plane_offsets[i])->plane_offset;
                n += planes[n] != 0;
            }
            memset(planes + n, 0, TL_PLANE_LIST_STEP * sizeof *planes);
            self->bits.source.kernels->sliced->count_sliced(
                tile->planes, &(tl_sliced_query){planes, n}, 1,
                first ? chunk_counts : intersections + q);
            for (int i = 0; first && i < TL_TILE_ROWS; i++)
                intersections[q][i] += chunk_counts[0][i];
        }
}

static void compute_popcounts(const tl_bit_source *bits, tl_items items, int64_t begin, int64_t end,
                              int32_t *popcounts) {
    (void)bits;
    for (int64_t i = begin; i < end; i++)
        popcounts[i] = (int32_t)(items.offsets[i + 1] - items.offsets[i]);
}

/* Intersects sorted feature lists with a branch-free merge. */
static void count_indexed(const tl_bit_source *bits, int32_t item, const int32_t *others, int64_t n,
                          int32_t *intersections) {
    for (int64_t i = 0; i < n; i++) {
        const int32_t *a = get_features(bits->data.queries, item);
        const int32_t *b = get_features(bits->data.columns, others[i]);
        const int32_t *a_end = a + bits->query_stats.popcounts[item],
                      *b_end = b + bits->column_stats.popcounts[others[i]];
        int32_t n_matches = 0;
        while (a < a_end && b < b_end) {
            int32_t x = *a, y = *b;
            n_matches += x == y;
            a += x <= y;
            b += y <= x;
        }
        intersections[i] = n_matches;
    }
}

tl_source *tl_sparse_source_create(tl_context *context, const tl_data *data) {
    static const tl_tile_ops tile_ops = {assign_storage, build_tile, list_features,
                                         count_intersections};
    tl_bit_source bits = tl_bit_source_init(context, data, count_indexed, compute_popcounts);
    int64_t n_tiles = tl_ceil_div(data->columns.n_items, TL_TILE_ROWS);
    sparse_tile *tiles = tl_context_alloc(context, n_tiles + 1, sizeof *tiles);
    if (tl_context_has_failed(context))
        return NULL;
    tiles->planes = tl_context_alloc(context, bits.column_stats.total + n_tiles, TL_PLANE_BYTES);
    tiles->buckets =
        tl_context_alloc(context, 2 * bits.column_stats.total + n_tiles, sizeof(hash_bucket));
    bits.source.indexed_pair_cost_ns =
        20 + 4 * (double)(bits.column_stats.total / data->columns.n_items);
    return tl_sliced_source_create(&bits, &tile_ops, tiles);
}
