/* Finds candidates for TL_GROUP_LANES queries at a time. The mean vectors of such a group are
 * tabulated by feature, and those of the columns are read as lists. The tables thus have a constant
 * size and stay in the cache. */
#include "source/pruning/cluster_filter.h"

#include "formula/cosine_bounds.h"
#include "source/pruning/exact_distances.h"

/* Costs relative to one member pair of the unpruned sweep, measured on Morgan fingerprints. */
#define CLUSTER_PAIR_COST 3   /* the unpruned sweep's overhead per pair of clusters */
#define REPRESENTATIVE_COST 2 /* one pair of representatives */
#define ENTRY_COST 7          /* one entry of a mean vector against a group */
#define ROW_COST 60           /* one member of a candidate against TL_TABLE_MEMBERS of a query */
/* After n consecutive groups with too many candidates, 2^(n - 1) - 1 blocks skip the bounds. */
#define MAX_FAILURE_COUNT 6

typedef struct {
    tl_vector_group vectors;
    bool is_tabulated;
    int64_t n_members; /* 0 if a query is not supported */
} query_group;

typedef struct {
    tl_exact_workspace exact;
    query_group groups[TL_MAX_QUERY_BLOCK_SIZE / TL_GROUP_LANES];
    int32_t query_representatives[TL_MAX_QUERY_BLOCK_SIZE];
    /* The candidates of the current group, as offsets from first_column. */
    uint16_t *candidates; /* [lane][candidate_stride] */
    int32_t candidate_counts[TL_GROUP_LANES];
    int64_t first_column;
    int n_failures, n_blocks_to_skip;
} filter_workspace;

struct tl_cluster_filter {
    tl_source *source;
    tl_cluster_index index;
    filter_workspace *workspaces;
    int64_t candidate_stride; /* padded, so that the lanes map to different cache sets */
    /* For complete linkage: a bit source with the same columns and queries as `source`, each
     * replaced by its representative. */
    tl_source *representatives;
    int32_t *column_representatives;
};

void tl_cluster_filter_set_columns(tl_cluster_filter *filter) {
    const tl_source *source = filter->source;
    if (!filter->representatives)
        return;
    for (int64_t c = 0; c < source->n_columns; c++)
        filter->column_representatives[c] = filter->index.representatives[source->columns[c]];
    filter->representatives->context = source->context; /* each pair block has its own */
    tl_source_set_columns(filter->representatives, filter->column_representatives,
                          source->n_columns);
}

void tl_cluster_filter_update_threshold(tl_cluster_filter *filter, int64_t column) {
    if (filter->representatives)
        tl_source_set_threshold(filter->representatives, column,
                                filter->source->thresholds[column]);
}

void tl_cluster_filter_load_queries(tl_cluster_filter *filter, int worker) {
    const tl_workspace *batch = &filter->source->workspaces[worker];
    filter_workspace *workspace = &filter->workspaces[worker];
    for (int64_t first = 0; first < batch->n_queries; first += TL_GROUP_LANES) {
        bool is_supported = true;
        int64_t n_members = 0;
        for (int64_t q = first; q < tl_min_i64(first + TL_GROUP_LANES, batch->n_queries); q++) {
            is_supported &= tl_exact_distances_supports_query(&filter->index, batch->queries[q]);
            n_members += tl_cluster_index_count_members(&filter->index, batch->queries[q]);
        }
        workspace->groups[first / TL_GROUP_LANES].n_members = is_supported ? n_members : 0;
        workspace->groups[first / TL_GROUP_LANES].is_tabulated = false;
    }
    if (!filter->representatives)
        return;
    for (int64_t q = 0; q < batch->n_queries; q++)
        workspace->query_representatives[q] = filter->index.representatives[batch->queries[q]];
    tl_source_load_queries(filter->representatives, worker, workspace->query_representatives,
                           batch->n_queries);
}

TL_INLINE void add_candidate(const tl_cluster_filter *filter, filter_workspace *workspace,
                             int64_t lane, int64_t column) {
    workspace->candidates[lane * filter->candidate_stride + workspace->candidate_counts[lane]++] =
        (uint16_t)(column - workspace->first_column);
}

static void add_representative_matches(void *user_data, int worker, int64_t query,
                                       const tl_neighbor *matches, int64_t n_matches) {
    const tl_cluster_filter *filter = user_data;
    for (int64_t i = 0; i < n_matches; i++)
        add_candidate(filter, &filter->workspaces[worker], query % TL_GROUP_LANES,
                      matches[i].index);
}

/* This function and find_by_mean_vectors list the candidates of a block whose queries are one
 * group. They return the number of candidates' members that need exact distances, or about that. */
static int64_t find_by_representatives(tl_cluster_filter *filter, tl_block block,
                                       const double *query_thresholds) {
    tl_source *source = filter->representatives;
    for (tl_block part = block; part.column_begin < block.column_end;
         part.column_begin = part.column_end) {
        int64_t next_block = tl_source_find_column_block(source, part.column_begin) + 1;
        part.column_end =
            tl_min_i64(tl_source_get_column_block_start(source, next_block), block.column_end);
        tl_source_filter_pairs(source, part, query_thresholds, add_representative_matches, filter);
    }
    int64_t n_candidates = 0;
    for (int lane = 0; lane < TL_GROUP_LANES; lane++)
        n_candidates += filter->workspaces[block.worker].candidate_counts[lane];
    return 2 * n_candidates;
}

static void tabulate_queries(const tl_cluster_index *index, const int32_t *queries, int64_t n,
                             tl_vector_group *group) {
    memset(group->values, 0, (size_t)index->bits->data.n_features * sizeof *group->values);
    for (int64_t lane = 0; lane < n; lane++) {
        tl_mean_vector vector = index->vectors[queries[lane]];
        int32_t max_value = 0; /* a supported query has an entry */
        for (int32_t i = 0; i < vector.n_entries; i++)
            max_value = (int32_t)tl_max_i64(max_value, vector.entries[i].value);
        group->units[lane] = vector.unit * (float)max_value / INT8_MAX;
        group->min_scales[lane] = vector.min_scale;
        for (int32_t i = 0; i < vector.n_entries; i++) {
            int32_t value = (vector.entries[i].value * INT8_MAX + max_value - 1) / max_value;
            group->values[vector.entries[i].feature][tl_group_get_byte_index(lane)] = (int8_t)value;
            if (value == INT8_MAX && i >= vector.n_common_entries)
                group->min_scales[lane] = 0;
        }
        group->max_scales[lane] = vector.max_scale;
        group->sizes[lane] = vector.size;
        group->variances[lane] = vector.variance;
    }
}

static int64_t find_by_mean_vectors(const tl_cluster_filter *filter, tl_block block,
                                    const double *query_thresholds) {
    const tl_source *source = filter->source;
    const tl_cluster_index *index = &filter->index;
    filter_workspace *workspace = &filter->workspaces[block.worker];
    query_group *group = &workspace->groups[block.query_begin / TL_GROUP_LANES];
    int64_t n_lanes = block.query_end - block.query_begin, n_rows = 0;
    if (!group->is_tabulated)
        tabulate_queries(index, source->workspaces[block.worker].queries + block.query_begin,
                         n_lanes, &group->vectors);
    group->is_tabulated = true;
    for (int64_t lane = 0; lane < n_lanes; lane++)
        group->vectors.thresholds[lane] = (float)query_thresholds[block.query_begin + lane];
    for (int64_t c = block.column_begin; c < block.column_end; c++) {
        uint64_t mask = source->kernels->reductions->select_candidates(
            index->clusters->method == TL_WARD, index->bits->data.metric.theta, &group->vectors,
            &index->vectors[source->columns[c]], source->thresholds[c]);
        for (mask &= UINT64_MAX >> (TL_GROUP_LANES - n_lanes); mask; mask &= mask - 1) {
            add_candidate(filter, workspace, __builtin_ctzll(mask), c);
            n_rows += tl_cluster_index_count_members(index, source->columns[c]);
        }
    }
    return n_rows;
}

/* Keeps the neighbors that are below `threshold` or their column's, and returns their count. */
static int64_t keep_matches(const tl_source *source, double threshold, tl_neighbor *neighbors,
                            int64_t n) {
    int64_t n_matches = 0;
    for (int64_t i = 0; i < n; i++) {
        double distance = neighbors[n_matches].distance = neighbors[i].distance;
        int32_t column = neighbors[n_matches].index = neighbors[i].index;
        n_matches += distance < tl_max_f64(threshold, source->thresholds[column]);
    }
    return n_matches;
}

/* Writes the matches among a query's candidates to the worker's `neighbors`, and returns their
 * count. */
static int64_t verify_candidates(const tl_cluster_filter *filter, int worker, int64_t q,
                                 double threshold) {
    const tl_source *source = filter->source;
    const tl_cluster_set *clusters = filter->index.clusters;
    filter_workspace *workspace = &filter->workspaces[worker];
    tl_neighbor *neighbors = source->workspaces[worker].neighbors;
    int32_t query = source->workspaces[worker].queries[q];
    int64_t lane = q % TL_GROUP_LANES, n = workspace->candidate_counts[lane];
    const uint16_t *candidates = workspace->candidates + lane * filter->candidate_stride;
    for (int64_t i = 0; i < n; i++)
        neighbors[i] = (tl_neighbor){0, (int32_t)workspace->first_column + candidates[i]};

    /* The maximum over a column's representative alone eliminates most candidates. */
    int64_t n_reduced = filter->representatives != NULL;
    if (n_reduced) {
        tl_exact_distances_reduce(&filter->index, &workspace->exact, query, source->columns,
                                  (tl_range){0, n_reduced}, neighbors, n);
        n = keep_matches(source, threshold, neighbors, n);
    }
    tl_exact_distances_reduce(&filter->index, &workspace->exact, query, source->columns,
                              (tl_range){n_reduced, TL_MAX_ITEMS}, neighbors, n);
    for (int64_t i = 0; i < n && clusters->method == TL_WARD; i++) {
        int32_t other = source->columns[neighbors[i].index];
        neighbors[i].distance = tl_ward_compute_distance(
            neighbors[i].distance, clusters->sizes[query], clusters->variances[query],
            clusters->sizes[other], clusters->variances[other]);
    }
    return keep_matches(source, threshold, neighbors, n);
}

/* Lists the candidates of a block whose queries are one group. Returns false if the unpruned sweep
 * is cheaper. The counts are totals over the block's columns. */
static bool find_candidates(tl_cluster_filter *filter, tl_block block,
                            const double *query_thresholds, int64_t n_members, int64_t n_entries) {
    filter_workspace *workspace = &filter->workspaces[block.worker];
    int64_t n_query_members = workspace->groups[block.query_begin / TL_GROUP_LANES].n_members;
    int64_t n_lanes = block.query_end - block.query_begin;
    int64_t n_pairs = n_lanes * (block.column_end - block.column_begin);
    int64_t unpruned_cost = n_query_members * n_members + CLUSTER_PAIR_COST * n_pairs;
    int64_t bound_cost =
        filter->representatives ? REPRESENTATIVE_COST * n_pairs : ENTRY_COST * n_entries;
    if (!n_query_members || bound_cost > unpruned_cost)
        return false;
    if (workspace->n_blocks_to_skip) {
        workspace->n_blocks_to_skip--;
        return false;
    }
    workspace->first_column = block.column_begin;
    memset(workspace->candidate_counts, 0, sizeof workspace->candidate_counts);
    int64_t n_rows = filter->representatives
                         ? find_by_representatives(filter, block, query_thresholds)
                         : find_by_mean_vectors(filter, block, query_thresholds);
    int64_t exact_cost =
        ROW_COST * n_rows * tl_ceil_div(n_query_members, n_lanes * TL_TABLE_MEMBERS);
    if (bound_cost + exact_cost <= unpruned_cost) {
        workspace->n_failures = 0;
    } else {
        workspace->n_blocks_to_skip = (1 << workspace->n_failures) - 1;
        workspace->n_failures += workspace->n_failures + 1 < MAX_FAILURE_COUNT;
    }
    return exact_cost <= unpruned_cost;
}

void tl_cluster_filter_select_pairs(tl_cluster_filter *filter, tl_block block,
                                    const double *query_thresholds, tl_neighbor_callback callback,
                                    void *user_data) {
    tl_source *source = filter->source;
    const tl_cluster_index *index = &filter->index;
    int64_t n_members = 0, n_entries = 0;
    for (int64_t c = block.column_begin; c < block.column_end; c++) {
        n_members += tl_cluster_index_count_members(index, source->columns[c]);
        n_entries += index->vectors ? index->vectors[source->columns[c]].n_entries : 0;
    }
    while (block.query_begin < block.query_end) {
        tl_block group = block;
        group.query_end = tl_min_i64(block.query_begin + TL_GROUP_LANES, block.query_end);
        if (!find_candidates(filter, group, query_thresholds, n_members, n_entries))
            break;
        for (int64_t q = group.query_begin; q < group.query_end; q++) {
            int64_t n = verify_candidates(filter, block.worker, q, query_thresholds[q]);
            if (n)
                callback(user_data, block.worker, q, source->workspaces[block.worker].neighbors, n);
        }
        block.query_begin = group.query_end;
    }
    tl_source_filter_pairs_generic(source, block, query_thresholds, callback, user_data);
}

/* Returns the bit source that `inner` is if it reduces packed rows with reduce_counts, which
 * implies a T-family metric without roots. Otherwise returns NULL. */
static const tl_bit_source *get_bit_source(const tl_source *inner) {
    bool is_bit_source =
        inner->ops->compute_indexed_distances == tl_bit_source_compute_indexed_distances;
    const tl_bit_source *bits = is_bit_source ? (const tl_bit_source *)inner : NULL;
    return bits && inner->ops->reduce && bits->data.layout == TL_PACKED ? bits : NULL;
}

tl_cluster_filter *tl_cluster_filter_create(tl_source *source, const tl_source *inner,
                                            const tl_cluster_set *clusters) {
    tl_context *context = source->context;
    const tl_bit_source *bits = get_bit_source(inner);
    if (!bits || clusters->method == TL_SINGLE || bits->data.n_features > TL_MAX_INDEXED_FEATURES)
        return NULL;
    double k = 2 * bits->data.metric.theta;
    if (clusters->method != TL_COMPLETE && (k < 1 || k > TL_MAX_BOUND_K))
        return NULL;
    tl_cluster_index index = tl_cluster_index_create(bits, clusters);
    tl_cluster_filter *filter = index.rows ? tl_context_alloc(context, 1, sizeof *filter) : NULL;
    if (!filter)
        return NULL;
    *filter = (tl_cluster_filter){
        source, index,
        tl_context_alloc_zeroed(context, source->n_workers, sizeof(filter_workspace)),
        source->column_block_size + TL_CACHE_LINE / 2};
    if (index.representatives) {
        filter->representatives = tl_source_create(context, &bits->data, true);
        filter->column_representatives =
            tl_context_alloc(context, source->n_items, sizeof(int32_t));
    }
    for (int worker = 0; worker < source->n_workers && filter->workspaces; worker++) {
        filter_workspace *workspace = &filter->workspaces[worker];
        workspace->candidates =
            tl_context_alloc(context, TL_GROUP_LANES * filter->candidate_stride, sizeof(uint16_t));
        for (int64_t i = 0; index.vectors && i * TL_GROUP_LANES < source->batch_size; i++)
            workspace->groups[i].vectors.values =
                tl_context_alloc(context, bits->data.n_features, TL_GROUP_LANES);
    }
    return tl_context_has_failed(context) ? NULL : filter;
}
