/* Lists the pairs among the merged columns, and repeats their Lance-Williams updates. */
#include "store/row_cache/pairs.h"

/* Doubles between the workers' scratch distances; beyond the reach of hardware prefetching. */
#define WORKER_PADDING 256
#define PAIRS_PER_CHUNK 256 /* their leaf distances stay in the L1 cache */

int64_t tl_pairs_get_max_map_bytes(int64_t n_items) {
    int64_t n_epochs = 0;
    for (int64_t n = n_items; n > 0; n -= tl_columns_get_capacity(n) - n)
        n_epochs++;
    return n_epochs * n_items * (int64_t)sizeof(int32_t);
}

tl_pairs *tl_pairs_create(tl_source *source, const tl_linkage_params *params,
                          const tl_columns *columns) {
    tl_context *context = source->context;
    int64_t length = tl_block_cyclic_get_row_length(columns->capacity);
    tl_pairs *pairs = tl_context_alloc(context, 1, sizeof *pairs);
    if (!pairs)
        return NULL;
    *pairs =
        (tl_pairs){source,
                   params,
                   columns,
                   .pair_columns = tl_context_alloc(context, length, sizeof(int32_t)),
                   .other_columns = tl_context_alloc(context, length, sizeof(int32_t)),
                   .pair_ends = tl_context_alloc(context, length, sizeof(int32_t)),
                   .heights = tl_context_alloc(context, length, sizeof(double)),
                   .leaf_ranges = tl_context_alloc(context, source->n_workers, sizeof(tl_range))};
    for (int k = 0; k < 2; k++) {
        pairs->leaves[k] = tl_context_alloc(context, length, sizeof(int32_t));
        pairs->leaf_distances[k] = tl_context_alloc(
            context, source->n_items + WORKER_PADDING * source->n_workers, sizeof(double));
    }
    return tl_context_has_failed(context) ? NULL : pairs;
}

static int32_t get_list_begin(const tl_pairs *pairs, int worker) {
    return tl_block_cyclic_get_first_column(pairs->columns->layout, worker,
                                            pairs->columns->n_items);
}

/* Returns the index in pair_columns of the first pair at or after `column`. */
static int32_t get_pair_index(const tl_pairs *pairs, int32_t list_begin, int64_t column) {
    return column == list_begin ? list_begin : pairs->pair_ends[column - 1];
}

static void append_column(tl_pairs *pairs, int32_t list_begin, int32_t column, tl_pair pair) {
    int32_t index = get_pair_index(pairs, list_begin, column);
    if (tl_pair_exists(pair)) {
        pairs->leaves[0][index] = pair.leaves[0];
        pairs->leaves[1][index] = pair.leaves[1];
        pairs->heights[index] = pair.height;
        pairs->pair_columns[index++] = column;
    } else {
        pairs->other_columns[list_begin + column - index] = column;
    }
    pairs->pair_ends[column] = index;
}

void tl_pairs_append(tl_pairs *pairs, int worker, int32_t column, tl_pair pair) {
    append_column(pairs, get_list_begin(pairs, worker), column, pair);
}

tl_pair_span tl_pairs_get_span(const tl_pairs *pairs, int worker, int64_t begin, int64_t end) {
    int32_t list_begin = get_list_begin(pairs, worker);
    tl_range range = {get_pair_index(pairs, list_begin, begin),
                      get_pair_index(pairs, list_begin, end)};
    return (tl_pair_span){worker,
                          list_begin,
                          range,
                          {list_begin + begin - range.begin, list_begin + end - range.end}};
}

int64_t tl_pairs_begin_epoch(tl_pairs *pairs, int32_t *items) {
    const tl_columns *columns = pairs->columns;
    int32_t *item_columns = pairs->item_columns[columns->epoch] =
        columns->n_items ? tl_context_alloc_zeroed(pairs->source->context, pairs->source->n_items,
                                                   sizeof(int32_t))
                         : NULL;
    int64_t n_source_columns = columns->n_items;
    for (int worker = 0; worker < columns->layout.n_workers; worker++) {
        tl_range range = tl_block_cyclic_get_range(columns->layout, worker, 0, columns->n_ranks);
        int32_t list_begin = get_list_begin(pairs, worker);
        for (int32_t c = (int32_t)range.begin; item_columns && c < list_begin; c++)
            item_columns[columns->slots[c]] = c;
        for (int32_t c = list_begin; c < range.end; c++)
            append_column(pairs, list_begin, c, columns->clusters[columns->slots[c]].pair);
        int64_t n_pairs = get_pair_index(pairs, list_begin, range.end) - list_begin;
        pairs->leaf_ranges[worker] = (tl_range){n_source_columns, n_source_columns + 2 * n_pairs};
        for (int k = 0; k < 2; k++, n_source_columns += n_pairs)
            memcpy(items + n_source_columns, pairs->leaves[k] + list_begin,
                   (size_t)n_pairs * sizeof *items);
    }
    return n_source_columns;
}

/* Writes to `row` the distances from a cluster of `size` items to the pairs in `range`, given its
 * distances p and q to their leaves. Overwrites p. */
static void write_pair_distances(const tl_pairs *pairs, tl_range range, double *p, const double *q,
                                 double size, double *restrict row) {
    int64_t n = range.end - range.begin;
    const int32_t *pair_columns = pairs->pair_columns + range.begin;
    pairs->source->kernels->rows->replay_merges(
        tl_linkage_params_make_merge(pairs->params, 1, 1, 0), p, q, pairs->heights + range.begin,
        size, n);
#pragma GCC unroll 4
    for (int64_t i = 0; i < n; i++)
        row[pair_columns[i]] = p[i];
}

void tl_pairs_fill_from_snapshot(const tl_pairs *pairs, tl_pair_span span, const double *snapshot,
                                 int32_t epoch, double size, double *row) {
    const int32_t *item_columns = pairs->item_columns[epoch];
    for (int64_t begin = span.pairs.begin; begin < span.pairs.end; begin += PAIRS_PER_CHUNK) {
        int64_t n = tl_min_i64(PAIRS_PER_CHUNK, span.pairs.end - begin);
        _Alignas(TL_CACHE_LINE) double distances[2][PAIRS_PER_CHUNK];
        for (int k = 0; k < 2; k++)
#pragma GCC unroll 4
            for (int64_t i = 0; i < n; i++)
                distances[k][i] = snapshot[item_columns[pairs->leaves[k][begin + i]]];
        write_pair_distances(pairs, (tl_range){begin, begin + n}, distances[0], distances[1], size,
                             row);
    }
}

/* Returns the scratch distance to one leaf of the span's first pair. */
static double *get_leaf_distances(const tl_pairs *pairs, tl_pair_span span, int scratch_index,
                                  int leaf) {
    tl_range leaves = pairs->leaf_ranges[span.worker];
    return pairs->leaf_distances[scratch_index] + WORKER_PADDING * span.worker + leaves.begin +
           leaf * (leaves.end - leaves.begin) / 2 + (span.pairs.begin - span.list_begin);
}

void tl_pairs_fill_from_source(const tl_pairs *pairs, tl_pair_span span, int scratch_index,
                               double *row) {
    tl_range leaves = pairs->leaf_ranges[span.worker];
    double *out =
        pairs->leaf_distances[scratch_index] + WORKER_PADDING * span.worker + leaves.begin;
    if (leaves.begin < leaves.end)
        pairs->source->ops->compute_distances(
            pairs->source, (tl_block){span.worker, 0, 1, leaves.begin, leaves.end}, &out);
    write_pair_distances(pairs, span.pairs, get_leaf_distances(pairs, span, scratch_index, 0),
                         get_leaf_distances(pairs, span, scratch_index, 1), 1, row);
}

void tl_pairs_fill_for_earlier_pair(const tl_pairs *pairs, tl_pair_span span, tl_merge_params merge,
                                    double *row) {
    for (int leaf = 0; leaf < 2; leaf++)
        pairs->source->kernels->rows->update_distances(
            merge, get_leaf_distances(pairs, span, 0, leaf),
            get_leaf_distances(pairs, span, 1, leaf), NULL, span.pairs.end - span.pairs.begin);
    write_pair_distances(pairs, span.pairs, get_leaf_distances(pairs, span, 0, 0),
                         get_leaf_distances(pairs, span, 0, 1), 2, row);
}
