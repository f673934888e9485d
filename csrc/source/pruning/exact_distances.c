/* Tabulates a few members of the query by feature, and counts their intersections with each row
 * from that row's feature list. */
#include "source/pruning/exact_distances.h"

/* reduce_counts excludes empty queries, and count_listed has 8-bit counters. A cluster that exceeds
 * a batch of the bit source is summed in another order. */
bool tl_exact_distances_supports_query(const tl_cluster_index *index, int32_t cluster) {
    for (tl_range m = tl_cluster_index_get_members(index, cluster); m.begin < m.end; m.begin++)
        if (index->rows[m.begin].popcount == 0 || index->rows[m.begin].popcount > UINT8_MAX)
            return false;
    return tl_cluster_index_count_members(index, cluster) <= index->bits->source.batch_size;
}

/* Sets each member's byte in `table` to `value`, at each of its features. */
static void set_member_bytes(uint64_t *table, const tl_feature_list *members, int64_t n_members,
                             uint8_t value) {
    for (int64_t q = 0; q < n_members; q++) {
        tl_feature_list member = members[q];
        for (int32_t first = 0; first < member.popcount; first += TL_FEATURE_LIST_STEP) {
            uint16_t features[TL_FEATURE_LIST_STEP]; /* a copy, which no store can alias */
            memcpy(features, member.features + first, sizeof features);
            for (int i = 0; i < TL_FEATURE_LIST_STEP; i++)
                ((uint8_t *)table + q)[sizeof *table * features[i]] = value;
        }
    }
}

/* Writes the reduction over the members of `query` for each of n <= TL_TILE_ROWS rows. */
static void reduce_rows(const tl_cluster_index *index, tl_exact_workspace *workspace, int32_t query,
                        const tl_feature_list *rows, int64_t n, double *out) {
    const tl_bit_source *bits = index->bits;
    const tl_reduction_kernels *kernels = bits->source.kernels->reductions;
    uint16_t popcounts[TL_TILE_ROWS + 128] = {0};
    int64_t max_row_popcount = 0, step = bits->source.query_block_size;
    for (int64_t i = 0; i < n; i++)
        max_row_popcount = tl_max_i64(max_row_popcount, popcounts[i] = (uint16_t)rows[i].popcount);
    tl_range range = tl_cluster_index_get_members(index, query);
    for (int64_t first = range.begin; first < range.end; first += step) {
        const tl_feature_list *members = index->rows + first;
        int64_t n_members = tl_min_i64(step, range.end - first), max_popcount = 0;
        tl_sliced_query queries[TL_MAX_REDUCED_QUERIES];
        for (int64_t q = 0; q < n_members; q++) {
            queries[q] = (tl_sliced_query){.popcount = members[q].popcount};
            max_popcount = tl_max_i64(max_popcount, members[q].popcount);
        }
        for (int64_t q = 0; q < n_members; q += TL_TABLE_MEMBERS) {
            int64_t n_tabulated = tl_min_i64(TL_TABLE_MEMBERS, n_members - q);
            set_member_bytes(workspace->member_table, members + q, n_tabulated, 1);
            workspace->member_table[bits->data.n_features] = 0; /* the lists' padding */
            kernels->count_listed(workspace->member_table, n_tabulated, rows, n,
                                  workspace->intersections + q);
            set_member_bytes(workspace->member_table, members + q, n_tabulated, 0);
        }
        tl_count_block counts = {&bits->metric_params,
                                 queries,
                                 n_members,
                                 n,
                                 (const uint16_t *)workspace->intersections,
                                 popcounts,
                                 (int32_t)(max_popcount + max_row_popcount)};
        kernels->reduce_counts(tl_method_get_reduction(index->clusters->method), &counts,
                               index->clusters->weights + first, first == range.begin, out);
    }
}

/* Members of the neighbors, collected for one call of reduce_rows. */
typedef struct {
    tl_feature_list rows[TL_TILE_ROWS];
    double weights[TL_TILE_ROWS];
    double *accumulators[TL_TILE_ROWS];
} row_batch;

static void reduce_batch(const tl_cluster_index *index, tl_exact_workspace *workspace,
                         int32_t query, const row_batch *batch, int64_t n_rows) {
    /* For Ward, reduce_rows has already squared the distances. */
    tl_reduction reduction =
        index->clusters->method == TL_COMPLETE ? TL_REDUCE_MAX : TL_REDUCE_MEAN;
    double values[TL_TILE_ROWS];
    reduce_rows(index, workspace, query, batch->rows, n_rows, values);
    for (int64_t i = 0; i < n_rows; i++)
        *batch->accumulators[i] = tl_reduction_accumulate(reduction, *batch->accumulators[i],
                                                          batch->weights[i], values[i]);
}

void tl_exact_distances_reduce(const tl_cluster_index *index, tl_exact_workspace *workspace,
                               int32_t query, const int32_t *columns, tl_range positions,
                               tl_neighbor *neighbors, int64_t n) {
    row_batch batch;
    int64_t n_rows = 0;
    for (tl_neighbor *neighbor = neighbors; neighbor < neighbors + n; neighbor++) {
        tl_range range = tl_cluster_index_get_members(index, columns[neighbor->index]);
        int64_t end = tl_min_i64(range.begin + positions.end, range.end);
        for (int64_t m = range.begin + positions.begin; m < end; m++) {
            const uint16_t *features = index->rows[m].features;
            __builtin_prefetch(features);
            __builtin_prefetch(features + index->rows[m].popcount);
            batch.rows[n_rows] = index->rows[m];
            batch.weights[n_rows] = index->clusters->weights[m];
            batch.accumulators[n_rows++] = &neighbor->distance;
            if (n_rows == TL_TILE_ROWS) {
                reduce_batch(index, workspace, query, &batch, n_rows);
                n_rows = 0;
            }
        }
    }
    if (n_rows)
        reduce_batch(index, workspace, query, &batch, n_rows);
}
