/* The order of planes and of queries in which the miss filter rejects columns earliest. */
#include "source/bits/miss_filter.h"

#define MAX_SAMPLE_SIZE 255  /* rows that estimate the frequencies of features */
#define N_FREQUENCY_RANKS 16 /* a rank is the square root of a count in the sample */
#define MAX_GROUPS_PER_BAND 6

uint8_t *tl_miss_filter_rank_features(const tl_sliced_source *self) {
    const tl_bit_source *bits = &self->bits;
    uint8_t *ranks = tl_context_alloc_zeroed(bits->source.context, bits->data.n_features, 1);
    uint32_t *plane_offsets = self->workspaces->plane_offsets;
    int64_t n_queries = bits->data.queries.n_items, n = tl_min_i64(n_queries / 16, MAX_SAMPLE_SIZE);
    for (int64_t i = 0; ranks && i < n; i++) {
        int32_t item = (int32_t)(i * n_queries / n);
        self->tile_ops->list_planes(self, item, plane_offsets);
        for (int32_t k = 0; k < bits->query_plane_stats.popcounts[item]; k++)
            ranks[plane_offsets[k] / TL_PLANE_BYTES]++;
    }
    for (int64_t feature = 0; ranks && feature < bits->data.n_features; feature++)
        ranks[feature] = (uint8_t)sqrtf(ranks[feature]);
    return ranks;
}

/* A stable counting sort of n values by keys[value / key_stride] < n_keys <= 256. */
TL_INLINE void sort_by_key(uint32_t *values, int64_t n, const uint8_t *keys, uint32_t key_stride,
                           int n_keys, uint32_t *scratch) {
    uint32_t starts[256 + 1];
    memset(starts, 0, (size_t)(n_keys + 1) * sizeof *starts);
    for (int64_t i = 0; i < n; i++)
        starts[keys[values[i] / key_stride] + 1]++;
    for (int key = 1; key < n_keys; key++)
        starts[key] += starts[key - 1];
    for (int64_t i = 0; i < n; i++)
        scratch[starts[keys[values[i] / key_stride]]++] = values[i];
    memcpy(values, scratch, (size_t)n * sizeof *values);
}

void tl_miss_filter_sort_planes(const tl_sliced_source *self, int worker,
                                const tl_sliced_query *queries, int64_t n) {
    for (int64_t q = 0; q < n; q++)
        sort_by_key((uint32_t *)queries[q].plane_offsets, queries[q].n_planes, self->feature_ranks,
                    TL_PLANE_BYTES, N_FREQUENCY_RANKS, self->workspaces[worker].scratch_offsets);
}

/* Sorts n queries by values[query], rounded to n_keys levels. */
TL_INLINE void sort_by_value(uint32_t *queries, int64_t n, const int16_t *values, int n_keys) {
    int64_t min = INT16_MAX, max = INT16_MIN;
    for (int64_t i = 0; i < n; i++)
        min = tl_min_i64(min, values[queries[i]]), max = tl_max_i64(max, values[queries[i]]);
    uint8_t keys[TL_SLICED_MAX_BATCH_SIZE];
    uint32_t scratch[TL_SLICED_MAX_BATCH_SIZE];
    int64_t scale = ((int64_t)n_keys << 32) / (max - min + 1);
    for (int64_t i = 0; i < n; i++)
        keys[queries[i]] = (uint8_t)((values[queries[i]] - min) * scale >> 32);
    sort_by_key(queries, n, keys, 1, n_keys, scratch);
}

void tl_miss_filter_sort_queries(const tl_sliced_source *self, tl_block block) {
    const tl_sliced_workspace *workspace = &self->workspaces[block.worker];
    int16_t plane_counts[TL_SLICED_MAX_BATCH_SIZE];
    uint32_t *order = workspace->query_order + block.query_begin;
    int64_t n = block.query_end - block.query_begin, min_planes = INT16_MAX, max_planes = 1;
    for (int64_t q = block.query_begin; q < block.query_end; q++) {
        workspace->query_order[q] = (uint32_t)q;
        plane_counts[q] = (int16_t)workspace->queries[q].n_planes;
        min_planes = tl_min_i64(min_planes, plane_counts[q]);
        max_planes = tl_max_i64(max_planes, plane_counts[q]);
    }
    if (n <= self->group_size || self->group_size == 1)
        return;
    sort_by_value(order, n, workspace->quantized_thresholds, 256);
    /* Each band of similar thresholds is sorted by plane count. The more those counts vary, the
     * more groups a band has. */
    int64_t size =
        self->group_size * (1 + MAX_GROUPS_PER_BAND * (max_planes - min_planes) / max_planes);
    for (int64_t begin = 0; size > self->group_size && begin < n; begin += size)
        sort_by_value(order + begin, tl_min_i64(size, n - begin), plane_counts, 64);
}
