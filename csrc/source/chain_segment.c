#include "source/chain_segment.h"

/* Loading the columns of a row and using the result cost as much as this many extra query members.
 * The value determines where segments end, so changing it can change ties. */
#define ROW_OVERHEAD_MEMBERS 4

typedef struct {
    tl_source source;
    tl_source *cluster_source; /* its columns are the uncached clusters */
    tl_cluster_set cluster_set;
    tl_chain_segment *segment;
    int64_t n_cached_columns;
    double n_column_members; /* the total over the uncached columns */
} segment_source;

static double count_members(const segment_source *self, int32_t cluster) {
    return (double)(self->cluster_set.offsets[cluster + 1] - self->cluster_set.offsets[cluster]);
}

static void set_columns(tl_source *source) {
    segment_source *self = (segment_source *)source;
    self->n_cached_columns = 0;
    self->n_column_members = 0;
    for (int64_t c = 0; c < source->n_columns; c++)
        if (source->columns[c] < self->segment->n_cached_rows)
            self->n_cached_columns++;
        else
            self->n_column_members += count_members(self, source->columns[c]);
    tl_source_set_columns(self->cluster_source, source->columns + self->n_cached_columns,
                          source->n_columns - self->n_cached_columns);
}

static void load_queries(tl_source *source, int worker) {
    segment_source *self = (segment_source *)source;
    if (*source->workspaces[worker].queries >= self->segment->n_cached_rows)
        tl_source_load_queries(self->cluster_source, worker, source->workspaces[worker].queries, 1);
}

static double get_cached_distance(const segment_source *self, int32_t cached, int32_t other) {
    const tl_cluster_set *clusters = &self->cluster_set;
    double reduced = self->segment->cached_rows[cached * clusters->n_clusters + other];
    return clusters->method != TL_WARD
               ? reduced
               : tl_ward_compute_distance(reduced, clusters->sizes[cached],
                                          clusters->variances[cached], clusters->sizes[other],
                                          clusters->variances[other]);
}

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    segment_source *self = (segment_source *)source;
    tl_chain_segment *segment = self->segment;
    int32_t query = *source->workspaces[block.worker].queries;
    bool is_cached = query < segment->n_cached_rows;
    if (block.column_begin == 0) { /* true for exactly one block per row, for any thread count */
        segment->n_requested_rows++;
        if (!is_cached)
            segment->pair_budget -=
                (count_members(self, query) + ROW_OVERHEAD_MEMBERS) * self->n_column_members;
        if (segment->pair_budget < 0)
            tl_context_set_error(source->context, TL_BUDGET_EXHAUSTED);
    }
    int64_t n_cached = self->n_cached_columns;
    int64_t cached_end =
        is_cached ? block.column_end : tl_clamp_i64(n_cached, block.column_begin, block.column_end);
    for (int64_t c = block.column_begin; c < cached_end; c++)
        (*out)[c - block.column_begin] = is_cached
                                             ? get_cached_distance(self, query, source->columns[c])
                                             : get_cached_distance(self, source->columns[c], query);
    double *uncached_out = *out + (cached_end - block.column_begin);
    if (cached_end < block.column_end)
        self->cluster_source->ops->compute_distances(
            self->cluster_source,
            (tl_block){block.worker, 0, 1, cached_end - n_cached, block.column_end - n_cached},
            &uncached_out);
}

tl_source *tl_chain_segment_source_create(tl_source *cluster_source,
                                          const tl_cluster_set *cluster_set,
                                          tl_chain_segment *segment) {
    static const tl_source_ops ops = {.set_columns = set_columns,
                                      .load_queries = load_queries,
                                      .compute_distances = compute_distances};
    segment_source *self = tl_context_alloc(cluster_source->context, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (segment_source){
        .source = {&ops, cluster_source->context, .n_queries = cluster_set->n_clusters,
                   .n_items = cluster_set->n_clusters, .pair_cost_ns = cluster_source->pair_cost_ns,
                   .batch_size = 1, .query_block_size = 1,
                   .column_block_size = cluster_source->column_block_size,
                   .n_workers = cluster_source->n_workers},
        .cluster_source = cluster_source,
        .cluster_set = *cluster_set,
        .segment = segment,
    };
    return tl_source_init(&self->source);
}
