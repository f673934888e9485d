/* A source whose items are clusters. It computes each linkage distance as a tl_reduction over the
 * distances between members, which come from an inner source.
 *
 * The members of a query cluster are reduced directly from their intersection counts, which is
 * cheaper than the subsequent reduction over the members of a column cluster. A sweep is therefore
 * fastest above the diagonal with clusters in descending size. That order also makes clusters of
 * equal size adjacent, so that they can be interleaved (see tl_interleaved_block). The order of
 * each sum depends only on the two clusters, not on the column order, thread count or kernel
 * set. */
#include "source/constructors.h"
#include "source/pruning/cluster_filter.h"

/* A column block ends at either limit. Adjacent blocks both process the tile that they share, so a
 * block of eight tiles keeps that overhead low. */
#define COLUMN_BLOCK_MEMBERS 4096
#define COLUMN_BLOCK_CLUSTERS 1024
#define MIN_INTERLEAVED_CLUSTERS 8 /* the lane count of the widest vector */

/* The intersection of one interleaved block with the requested clusters and the current tile. */
typedef struct {
    tl_interleaved_block interleaved;
    int64_t member_offset; /* of its first member position in member_values */
    int64_t out_offset;    /* of its first cluster in an output row */
} block_overlap;

typedef struct {
    /* By inner column of one tile: the reduction over the members of the current query. */
    _Alignas(2 * TL_CACHE_LINE) double member_values[TL_TILE_ROWS];
    block_overlap overlaps[TL_TILE_ROWS];
    int32_t *members;       /* the queries loaded in the inner source */
    int64_t *query_offsets; /* CSR offsets of each query cluster in `members` */
} cluster_workspace;

/* The first column and first inner column of an interleaved block. */
typedef struct {
    int32_t column, inner_column;
} interleaved_start;

typedef struct {
    tl_source source;
    tl_source *inner;
    tl_cluster_set cluster_set;
    tl_reduction reduction;
    cluster_workspace *workspaces;
    int64_t *column_block_starts; /* the writable alias of source.column_block_starts */

    interleaved_start *starts; /* one per interleaved block, plus an end sentinel */
    /* By column. */
    int32_t *start_indices; /* into `starts` */
    double *sizes, *variances;
    /* By inner column. */
    int32_t *members;
    double *weights;

    tl_cluster_filter *filter; /* may be NULL */
} cluster_source;

static int64_t count_members(const cluster_source *self, int32_t cluster) {
    return self->cluster_set.offsets[cluster + 1] - self->cluster_set.offsets[cluster];
}

/* Returns how many of the first n columns to interleave. They have equal member counts, and about
 * one tile of members in total at most. */
static int64_t choose_interleave_width(const cluster_source *self, const int32_t *columns,
                                       int64_t n) {
    int64_t n_members = count_members(self, *columns), width = 1;
    int64_t n_vectors = tl_max_i64(TL_TILE_ROWS / n_members / MIN_INTERLEAVED_CLUSTERS, 1);
    int64_t max_width = n_members > TL_TILE_ROWS ? 1 : n_vectors * MIN_INTERLEAVED_CLUSTERS;
    while (width < tl_min_i64(max_width, n) && count_members(self, columns[width]) == n_members)
        width++;
    return width < MIN_INTERLEAVED_CLUSTERS ? 1 : width;
}

/* Splits the columns into interleaved blocks and column blocks, and sets their members as the
 * columns of the inner source. */
static void set_columns(tl_source *source) {
    cluster_source *self = (cluster_source *)source;
    const tl_cluster_set *clusters = &self->cluster_set;
    int32_t n_interleaved = 0;
    interleaved_start next = {0, 0}, block_start = next;
    source->n_column_blocks = 0;
    while (next.column < source->n_columns) {
        const int32_t *columns = source->columns + next.column;
        int64_t width = choose_interleave_width(self, columns, source->n_columns - next.column);
        if (!n_interleaved || next.column + width - block_start.column > COLUMN_BLOCK_CLUSTERS ||
            next.inner_column - block_start.inner_column >= COLUMN_BLOCK_MEMBERS)
            self->column_block_starts[source->n_column_blocks++] = (block_start = next).column;
        for (int64_t lane = 0; lane < width; lane++) {
            int32_t cluster = columns[lane];
            self->start_indices[next.column + lane] = n_interleaved;
            self->sizes[next.column + lane] = clusters->sizes[cluster];
            self->variances[next.column + lane] = clusters->variances[cluster];
            for (int64_t m = clusters->offsets[cluster], c = next.inner_column + lane;
                 m < clusters->offsets[cluster + 1]; m++, c += width) {
                self->members[c] = clusters->members[m];
                self->weights[c] = clusters->weights[m];
            }
        }
        self->starts[n_interleaved++] = next;
        next.column += (int32_t)width;
        next.inner_column += (int32_t)(width * count_members(self, *columns));
    }
    self->starts[n_interleaved] = next;
    self->column_block_starts[source->n_column_blocks] = next.column;
    tl_source_set_columns(self->inner, self->members, next.inner_column);
    if (self->filter)
        tl_cluster_filter_set_columns(self->filter);
}

/* Returns the number of clusters whose members fit in one batch of the inner source. A larger
 * cluster forms a batch by itself, and compute_distances loads it in parts. */
static int64_t get_batch_size(const tl_source *source, const int32_t *items, int64_t n) {
    const cluster_source *self = (const cluster_source *)source;
    int64_t n_fitting = 1, total = count_members(self, items[0]);
    while (n_fitting < n &&
           (total += count_members(self, items[n_fitting])) <= self->inner->batch_size)
        n_fitting++;
    return n_fitting;
}

static void load_queries(tl_source *source, int worker) {
    cluster_source *self = (cluster_source *)source;
    const tl_workspace *queries = &source->workspaces[worker];
    cluster_workspace *workspace = &self->workspaces[worker];
    if (self->filter)
        tl_cluster_filter_load_queries(self->filter, worker);
    if (count_members(self, queries->queries[0]) > self->inner->batch_size)
        return;
    int64_t n = 0;
    for (int64_t q = 0; q < queries->n_queries; q++) {
        int32_t cluster = queries->queries[q];
        workspace->query_offsets[q] = n;
        for (int64_t m = self->cluster_set.offsets[cluster];
             m < self->cluster_set.offsets[cluster + 1]; m++)
            workspace->members[n++] = self->cluster_set.members[m];
    }
    workspace->query_offsets[queries->n_queries] = n;
    tl_source_load_queries(self->inner, worker, workspace->members, n);
}

/* Reduces the loaded members of `query` into one accumulator per column of `inner`.
 * first_member is the position of the first loaded member within its cluster. */
static void reduce_query(cluster_source *self, tl_block inner, int64_t query, int64_t first_member,
                         double *accumulators) {
    int32_t cluster = self->source.workspaces[inner.worker].queries[query];
    inner.query_begin = self->workspaces[inner.worker].query_offsets[query];
    inner.query_end = self->workspaces[inner.worker].query_offsets[query + 1];
    tl_source_reduce(self->inner, inner, self->reduction,
                     self->cluster_set.weights + self->cluster_set.offsets[cluster] + first_member,
                     true, accumulators);
}

static block_overlap find_overlap(const cluster_source *self, const interleaved_start *start,
                                  tl_block block, tl_block inner) {
    int64_t width = start[1].column - start->column;
    int64_t begin = tl_max_i64(inner.column_begin, start->inner_column),
            first = tl_max_i64(block.column_begin, start->column);
    return (block_overlap){
        {width, self->weights + start->inner_column, first - start->column,
         tl_min_i64(block.column_end, start[1].column) - start->column, begin - start->inner_column,
         tl_min_i64(inner.column_end, start[1].inner_column) - start->inner_column,
         (begin - start->inner_column) / width * width},
        begin - inner.column_begin,
        first - block.column_begin};
}

/* Reduces the loaded members of the block's queries over the columns of `inner`, and then over
 * the members of each column cluster. `inner` lies in one tile and begins in the interleaved
 * block `start`. */
static void reduce_tile(cluster_source *self, tl_block block, tl_block inner,
                        const interleaved_start *start, int64_t first_member, double *const *out) {
    double *member_values = self->workspaces[block.worker].member_values;
    block_overlap *overlaps = self->workspaces[block.worker].overlaps;
    int64_t n = 0;
    for (; start->inner_column < inner.column_end; start++)
        overlaps[n++] = find_overlap(self, start, block, inner);
    for (int64_t q = block.query_begin; q < block.query_end; q++) {
        reduce_query(self, inner, q, first_member, member_values);
        for (const block_overlap *overlap = overlaps; overlap < overlaps + n; overlap++)
            self->source.kernels->reductions->reduce_interleaved(
                self->reduction, &overlap->interleaved, member_values + overlap->member_offset,
                !first_member, out[q - block.query_begin] + overlap->out_offset);
    }
}

static bool has_only_singletons(const interleaved_start *start) {
    return start[1].inner_column - start->inner_column == start[1].column - start->column;
}

/* Processes a block one inner column block at a time. */
static void reduce_block(cluster_source *self, tl_block block, int64_t first_member,
                         double *const *out) {
    const cluster_workspace *workspace = &self->workspaces[block.worker];
    int64_t n_loaded =
        workspace->query_offsets[block.query_end] - workspace->query_offsets[block.query_begin];
    const interleaved_start *start = self->starts + self->start_indices[block.column_begin];
    const interleaved_start *last = self->starts + self->start_indices[block.column_end - 1];
    int64_t end = last[1].inner_column - (last[1].column - block.column_end);
    for (tl_block inner = {block.worker, .column_begin = start->inner_column + block.column_begin -
                                                         start->column};
         inner.column_begin < end; inner.column_begin = inner.column_end) {
        inner.column_end =
            tl_min_i64(tl_round_up(inner.column_begin + 1, self->inner->column_block_size), end);
        while (start[1].inner_column <= inner.column_begin)
            start++;
        const interleaved_start *singletons_end = start;
        while (singletons_end->inner_column < inner.column_end &&
               has_only_singletons(singletons_end))
            singletons_end++;
        /* Singleton columns need no reduction over their members. */
        if (!first_member && singletons_end->inner_column >= inner.column_end) {
            int64_t out_offset =
                start->column + inner.column_begin - start->inner_column - block.column_begin;
            for (int64_t q = block.query_begin; q < block.query_end; q++)
                reduce_query(self, inner, q, 0, out[q - block.query_begin] + out_offset);
        } else {
            reduce_tile(self, block, inner, start, first_member, out);
        }
        double n_pairs = (double)(n_loaded * (inner.column_end - inner.column_begin));
        if (!tl_context_poll(self->source.context, n_pairs * self->inner->pair_cost_ns))
            return;
    }
}

static void compute_distances(tl_source *source, tl_block block, double *const *out) {
    cluster_source *self = (cluster_source *)source;
    const tl_cluster_set *clusters = &self->cluster_set;
    const int32_t *queries = source->workspaces[block.worker].queries;
    int64_t n = count_members(self, queries[0]), inner_batch_size = self->inner->batch_size;
    for (int64_t first_member = 0; first_member < n && !tl_context_has_failed(source->context);
         first_member += inner_batch_size) {
        if (n > inner_batch_size) {
            int64_t *query_offsets = self->workspaces[block.worker].query_offsets;
            query_offsets[0] = 0;
            query_offsets[1] = tl_min_i64(inner_batch_size, n - first_member);
            tl_source_load_queries(self->inner, block.worker,
                                   clusters->members + clusters->offsets[queries[0]] + first_member,
                                   query_offsets[1]);
        }
        reduce_block(self, block, first_member, out);
    }
    if (clusters->method != TL_WARD || tl_context_has_failed(source->context))
        return;
    for (int64_t q = block.query_begin; q < block.query_end; q++)
        source->kernels->reductions->finalize_ward(
            clusters->sizes[queries[q]], clusters->variances[queries[q]],
            self->sizes + block.column_begin, self->variances + block.column_begin,
            block.column_end - block.column_begin, out[q - block.query_begin]);
}

static void filter_pairs(tl_source *source, tl_block block, const double *query_thresholds,
                         tl_neighbor_callback callback, void *user_data) {
    tl_cluster_filter *filter = ((cluster_source *)source)->filter;
    if (filter)
        tl_cluster_filter_select_pairs(filter, block, query_thresholds, callback, user_data);
    else
        tl_source_filter_pairs_generic(source, block, query_thresholds, callback, user_data);
}

static void update_threshold(tl_source *source, int64_t column) {
    tl_cluster_filter *filter = ((cluster_source *)source)->filter;
    if (filter)
        tl_cluster_filter_update_threshold(filter, column);
}

tl_source *tl_cluster_source_create(tl_source *inner, const tl_cluster_set *cluster_set) {
    static const tl_source_ops ops = {set_columns,       load_queries,
                                      compute_distances, filter_pairs,
                                      update_threshold,  .get_batch_size = get_batch_size};
    tl_context *context = inner->context;
    cluster_source *self = tl_context_alloc(context, 1, sizeof *self);
    if (!self)
        return NULL;
    int64_t n = cluster_set->n_clusters, n_members = cluster_set->offsets[n];
    double mean_members = (double)n_members / (double)n;
    int64_t batch_size = tl_clamp_i64(n / 64, 8, TL_MAX_QUERY_BLOCK_SIZE);
    int64_t max_blocks =
        n / (COLUMN_BLOCK_CLUSTERS - TL_TILE_ROWS) + n_members / COLUMN_BLOCK_MEMBERS + 1;
    *self = (cluster_source){
        .source = {&ops, context, .n_queries = n, .n_items = n,
                   .pair_cost_ns = 0.5 + inner->pair_cost_ns * mean_members * mean_members,
                   .batch_size = batch_size, .query_block_size = batch_size,
                   .column_block_size = COLUMN_BLOCK_CLUSTERS, .n_workers = inner->n_workers},
        inner,
        *cluster_set,
        tl_method_get_reduction(cluster_set->method),
        .workspaces = tl_context_alloc(context, inner->n_workers, sizeof(cluster_workspace)),
        .column_block_starts = tl_context_alloc(context, max_blocks + 1, sizeof(int64_t)),
        .starts = tl_context_alloc(context, n + 1, sizeof(interleaved_start)),
        .start_indices = tl_context_alloc(context, n, sizeof(int32_t)),
        .sizes = tl_context_alloc(context, n, sizeof(double)),
        .variances = tl_context_alloc(context, n, sizeof(double)),
        .members = tl_context_alloc(context, n_members, sizeof(int32_t)),
        .weights = tl_context_alloc(context, n_members, sizeof(double)),
    };
    self->source.column_block_starts = self->column_block_starts;
    for (int worker = 0; worker < inner->n_workers && self->workspaces; worker++) {
        self->workspaces[worker].members =
            tl_context_alloc(context, inner->batch_size, sizeof(int32_t));
        self->workspaces[worker].query_offsets =
            tl_context_alloc(context, batch_size + 1, sizeof(int64_t));
    }
    if (!tl_source_init(&self->source))
        return NULL;
    self->filter = tl_cluster_filter_create(&self->source, inner, &self->cluster_set);
    return tl_context_has_failed(context) ? NULL : &self->source;
}
