/* Tracks the tree shapes of small clusters and replays their Lance-Williams updates. */
#include "store/row_cache/small_clusters.h"

#define MAX_LEAVES 5
#define N_SHAPES 8
#define NO_SHAPE N_SHAPES /* a cluster of more than max_leaves leaves */
#define WORKER_PADDING                                                                             \
    256 /* doubles between the workers' distances; beyond hardware prefetching                     \
         */
/* Gathering a distance takes about 4.5 ns, and recomputing it takes the source's pair cost plus the
 * overhead for each leaf. GATHER_COST_NS is set lower to leave a margin. */
#define GATHER_COST_NS 3.5
#define LEAF_OVERHEAD_NS 0.3

/* Every binary tree of up to MAX_LEAVES leaves, by the shapes of its subtrees. Shape 0 is a
 * leaf. */
static const struct {
    int n_leaves, left, right;
} shapes[N_SHAPES] = {{1, 0, 0}, {2, 0, 0}, {3, 1, 0}, {4, 2, 0},
                      {4, 1, 1}, {5, 3, 0}, {5, 4, 0}, {5, 2, 1}};

/* Leaves are in left-to-right order. heights[k] belongs to the merge that joins leaves k and k +
 * 1. */
typedef struct {
    int32_t shape;
    int32_t leaves[MAX_LEAVES];
    double heights[MAX_LEAVES - 1];
} small_cluster;

/* One worker's small clusters. Within a shape, leaves and heights are indexed [leaf][cluster]. */
typedef struct {
    _Alignas(TL_CACHE_LINE) int64_t leaf_begin, leaf_end; /* source columns */
    int64_t column_begin;                                 /* in `columns` */
    int32_t counts[N_SHAPES + 1];
} partition;

struct tl_small_clusters {
    tl_source *source;
    const tl_linkage_params *params;
    int max_leaves;
    small_cluster *by_slot;
    partition *partitions; /* by worker */
    int32_t *columns;      /* each worker's merged columns, sorted by shape */
    double *heights;       /* by source column */
    double *distances;     /* by source column, plus WORKER_PADDING * worker */
};

tl_small_clusters *tl_small_clusters_create(tl_source *source, const tl_linkage_params *params) {
    int max_leaves =
        (int)tl_min_f64(GATHER_COST_NS / (source->pair_cost_ns + LEAF_OVERHEAD_NS), MAX_LEAVES);
    tl_context *context = source->context;
    int64_t n = source->n_items;
    tl_small_clusters *clusters =
        max_leaves < 2 ? NULL : tl_context_alloc(context, 1, sizeof *clusters);
    if (!clusters)
        return NULL;
    *clusters = (tl_small_clusters){
        source,
        params,
        max_leaves,
        .by_slot = tl_context_alloc(context, n, sizeof(small_cluster)),
        .partitions = tl_context_alloc(context, source->n_workers, sizeof(partition)),
        .columns = tl_context_alloc(context, n, sizeof(int32_t)),
        .heights = tl_context_alloc(context, n, sizeof(double)),
        .distances =
            tl_context_alloc(context, n + WORKER_PADDING * source->n_workers, sizeof(double))};
    for (int32_t item = 0; item < n && !tl_context_has_failed(context); item++)
        clusters->by_slot[item] = (small_cluster){.leaves = {item}};
    return clusters;
}

void tl_small_clusters_merge(tl_small_clusters *clusters, int32_t x, int32_t y, double height,
                             int32_t target_slot) {
    bool is_x_left = clusters->by_slot[x].shape >= clusters->by_slot[y].shape;
    small_cluster left = clusters->by_slot[is_x_left ? x : y],
                  right = clusters->by_slot[is_x_left ? y : x];
    small_cluster *merged = &clusters->by_slot[target_slot];
    merged->shape = NO_SHAPE;
    for (int s = 1; s < N_SHAPES && shapes[s].n_leaves <= clusters->max_leaves; s++)
        if (shapes[s].left == left.shape && shapes[s].right == right.shape) {
            int n_left = shapes[left.shape].n_leaves;
            *merged = left;
            merged->shape = s;
            merged->heights[n_left - 1] = height;
            for (int k = n_left; k < shapes[s].n_leaves; k++) {
                merged->leaves[k] = right.leaves[k - n_left];
                if (k > n_left)
                    merged->heights[k - 1] = right.heights[k - n_left - 1];
            }
        }
}

/* Sorts the clusters in a range of columns by shape, and writes their leaves to `items`. */
static void pack_partition(tl_small_clusters *clusters, partition *part, const int32_t *slots,
                           tl_range range, int32_t *items) {
    for (int64_t c = range.begin; c < range.end; c++)
        part->counts[clusters->by_slot[slots[c]].shape]++;
    int64_t next_column[N_SHAPES + 1], next_leaf[N_SHAPES + 1], column = part->column_begin,
                                                                leaf = part->leaf_begin;
    for (int s = 1; s <= NO_SHAPE; column += part->counts[s++]) {
        next_column[s] = column;
        next_leaf[s] = leaf;
        leaf += s == NO_SHAPE ? 0 : part->counts[s] * shapes[s].n_leaves;
    }
    part->leaf_end = leaf;
    for (int64_t c = range.begin; c < range.end; c++) {
        const small_cluster *cluster = &clusters->by_slot[slots[c]];
        clusters->columns[next_column[cluster->shape]++] = (int32_t)c;
        int64_t leaf_column = next_leaf[cluster->shape]++;
        for (int k = 0; cluster->shape != NO_SHAPE && k < shapes[cluster->shape].n_leaves; k++) {
            items[leaf_column] = cluster->leaves[k];
            clusters->heights[leaf_column] = k ? cluster->heights[k - 1] : 0;
            leaf_column += part->counts[cluster->shape];
        }
    }
}

int64_t tl_small_clusters_pack(tl_small_clusters *clusters, const tl_columns *columns,
                               int32_t *items) {
    int64_t leaf = columns->n_items, column = 0;
    for (int worker = 0; worker < columns->layout.n_workers; worker++) {
        tl_range merged =
            tl_block_cyclic_get_range(columns->layout, worker, columns->n_items, columns->n_ranks);
        partition *part = &clusters->partitions[worker];
        *part = (partition){.leaf_begin = leaf, .column_begin = column};
        pack_partition(clusters, part, columns->slots, merged, items);
        leaf = part->leaf_end;
        column += merged.end - merged.begin;
    }
    return leaf;
}

/* Reduces the distances to the leaves of n clusters of one shape, which start at leaf_column. The
 * results overwrite the distances to the first leaves. */
static void reduce_leaves(const tl_small_clusters *clusters, double *distances, int shape,
                          int64_t leaf_column, int64_t n) {
    if (shape == 0)
        return;
    int left = shapes[shape].left, right = shapes[shape].right;
    int64_t right_column = leaf_column + shapes[left].n_leaves * n;
    reduce_leaves(clusters, distances, left, leaf_column, n);
    reduce_leaves(clusters, distances, right, right_column, n);
    tl_merge_params merge = tl_linkage_params_make_merge(clusters->params, shapes[left].n_leaves,
                                                         shapes[right].n_leaves, 0);
    clusters->source->kernels->rows->replay_merges(merge, distances + leaf_column,
                                                   distances + right_column,
                                                   clusters->heights + right_column, 1, n);
}

const int32_t *tl_small_clusters_fill_row(const tl_small_clusters *clusters, int worker,
                                          double *row, int64_t *n_remaining) {
    const partition *part = &clusters->partitions[worker];
    double *worker_distances = clusters->distances + WORKER_PADDING * worker,
           *distances = worker_distances + part->leaf_begin;
    clusters->source->ops->compute_distances(
        clusters->source, (tl_block){worker, 0, 1, part->leaf_begin, part->leaf_end}, &distances);
    const int32_t *columns = clusters->columns + part->column_begin;
    for (int s = 1; s < N_SHAPES; s++) {
        int64_t n = part->counts[s];
        reduce_leaves(clusters, worker_distances, s, distances - worker_distances, n);
#pragma GCC unroll 4
        for (int64_t i = 0; i < n; i++)
            row[columns[i]] = distances[i];
        columns += n;
        distances += n * shapes[s].n_leaves;
    }
    *n_remaining = part->counts[NO_SHAPE];
    return columns;
}
