/* Builds and searches the items' neighbor lists, and orders the items by them. */
#include "algorithm/item_neighbors.h"

#include "sweep/reducers.h"
#include "tree/merges.h"
#include "util/union_find.h"

/* Lists keep at least half of this many entries. On fingerprints, longer lists cost more in the
 * sweep than they save in rows. */
#define LIST_CAPACITY 8
#define DISTANCES_PER_CACHE_LINE (TL_CACHE_LINE / (int)sizeof(double))

/* The lists pay if many items are each other's only nearest neighbors: about 30% are in molecular
 * fingerprints, and almost none among duplicates or around one giant cluster. */
#define SAMPLE_SIZE 64
#define MIN_RECIPROCAL_ITEMS 7 /* in the sample */
#define MIN_ITEMS_FOR_SAMPLING (64 * SAMPLE_SIZE)
/* Each pair is computed about once more. From this cost, about 250 set bits, that takes too long.
 */
#define MAX_PAIR_COST_NS 0.4

/* Returns the nearest other item, or -1 if several tie. The columns are all items, in order. */
static int32_t find_unique_nearest(tl_source *source, int32_t item, double *row) {
    int64_t n = source->n_items;
    tl_neighbor nearest = TL_NO_NEIGHBOR, runner_up = TL_NO_NEIGHBOR;
    tl_source_load_queries(source, 0, &item, 1);
    source->ops->compute_distances(source, (tl_block){0, 0, 1, 0, n}, &row);
    row[item] = INFINITY;
    source->kernels->rows->find_nearest(row, source->columns, -1, n, &nearest);
    if (nearest.distance == INFINITY)
        return -1;
    row[nearest.index] = INFINITY;
    source->kernels->rows->find_nearest(row, source->columns, -1, n, &runner_up);
    return nearest.distance < runner_up.distance ? nearest.index : -1;
}

bool tl_item_neighbors_is_profitable(tl_source *source) {
    tl_context *context = source->context;
    int64_t n = source->n_items;
    if (n < MIN_ITEMS_FOR_SAMPLING)
        return true;
    int32_t *items = tl_context_alloc_indices(context, n);
    double *row = tl_context_alloc(context, n, sizeof *row);
    if (!source->ops->filter_pairs || source->pair_cost_ns > MAX_PAIR_COST_NS ||
        tl_context_has_failed(context))
        return false;
    tl_source_set_columns(source, items, n);
    int n_reciprocal = 0;
    for (int k = 0; k < SAMPLE_SIZE && n_reciprocal < MIN_RECIPROCAL_ITEMS &&
                    tl_context_poll(context, (double)n * source->pair_cost_ns);
         k++) {
        int32_t item = (int32_t)(k * n / SAMPLE_SIZE),
                nearest = find_unique_nearest(source, item, row);
        n_reciprocal += nearest >= 0 && find_unique_nearest(source, nearest, row) == item;
    }
    return n_reciprocal == MIN_RECIPROCAL_ITEMS;
}

static void fill_lists(tl_source *source, const tl_neighbor_lists *lists) {
    int64_t n = source->n_items;
    int32_t *items = tl_context_alloc_indices(source->context, n);
    if (items)
        tl_sweep_find_neighbors(source, items, (tl_pair_block){0, n, 0, n}, lists, lists);
}

/* Lists each pair of neighbors once, by ascending distance, and returns their number. */
static int64_t sort_edges(tl_context *context, const tl_neighbor_lists *lists, int64_t n,
                          tl_merge *edges) {
    int64_t n_edges = 0;
    for (int32_t i = 0; i < n; i++) {
        const tl_neighbor *entries = lists->entries + lists->offsets[i];
        for (const tl_neighbor *entry = entries; entry < entries + lists->counts[i]; entry++)
            if (i < entry->index || entry->distance >= lists->bounds[entry->index])
                edges[n_edges++] = (tl_merge){i, entry->index, entry->distance, 0};
    }
    tl_merges_sort(context, edges, n_edges);
    return n_edges;
}

/* Predicts the first merges by joining groups along the shortest edges: into groups of two, then
 * four, up to one cache line. Writes the groups to `order`. */
static void order_items(tl_context *context, const tl_neighbor_lists *lists, int64_t n,
                        int32_t *order) {
    tl_merge *edges = tl_context_alloc(context, lists->offsets[n], sizeof *edges);
    /* Each group is a linked list that starts at its union-find root. */
    int32_t *parents = tl_context_alloc_indices(context, n);
    struct {
        int32_t size, tail, successor;
    } *nodes = tl_context_alloc(context, n, sizeof *nodes);
    if (tl_context_has_failed(context))
        return;
    for (int32_t i = 0; i < n; i++)
        nodes[i].size = 1, nodes[i].tail = i;
    int64_t n_edges = sort_edges(context, lists, n, edges);
    for (int max_size = 2; max_size <= DISTANCES_PER_CACHE_LINE; max_size *= 2)
        for (const tl_merge *edge = edges; edge < edges + n_edges; edge++) {
            int32_t a = tl_find_root(parents, (int32_t)edge->first),
                    b = tl_find_root(parents, (int32_t)edge->second);
            if (a == b || nodes[a].size + nodes[b].size > max_size)
                continue;
            parents[b] = a;
            nodes[a].size += nodes[b].size;
            nodes[nodes[a].tail].successor = b;
            nodes[a].tail = nodes[b].tail;
        }
    for (int32_t root = 0, position = 0; root < n; root++)
        for (int32_t k = 0; parents[root] == root && k < nodes[root].size; k++, position++)
            order[position] = k ? nodes[order[position - 1]].successor : root;
}

typedef struct {
    tl_context *context;
    double progress_end;
} progress_target;

static int forward_progress(void *user_data, double fraction_done) {
    const progress_target *target = user_data;
    tl_context_set_progress(target->context, fraction_done * target->progress_end);
    return !tl_context_poll(target->context, INFINITY);
}

/* Runs in a temporary context, which rescales the sweep's progress and frees the scratch memory. */
static void find_neighbors(tl_source *source, const tl_item_neighbors *neighbors,
                           double progress_end) {
    tl_context *context = source->context;
    progress_target target = {context, progress_end};
    source->context = tl_context_create(
        &(tl_settings){source->kernels, source->n_workers, forward_progress, &target});
    if (source->context) {
        fill_lists(source, &neighbors->lists);
        order_items(source->context, &neighbors->lists, source->n_items, neighbors->item_order);
    }
    tl_context_set_error(context, tl_context_destroy(source->context));
    source->context = context;
}

tl_item_neighbors tl_item_neighbors_create(tl_source *source, double progress_end) {
    tl_context *context = source->context;
    int64_t n = source->n_items;
    int64_t *offsets = tl_context_alloc(context, n + 1, sizeof *offsets);
    tl_item_neighbors neighbors = {
        {offsets, tl_context_alloc(context, n * LIST_CAPACITY, sizeof(tl_neighbor)),
         tl_context_alloc_zeroed(context, n, sizeof(int32_t)),
         tl_context_alloc(context, n, sizeof(double))},
        tl_context_alloc(context, n, sizeof(int32_t)),
        tl_context_alloc_indices(context, n),
        tl_context_alloc_zeroed(context, n, sizeof(bool))};
    if (tl_context_has_failed(context))
        return neighbors;
    for (int64_t i = 0; i <= n; i++)
        offsets[i] = i * LIST_CAPACITY;
    for (int64_t i = 0; i < n; i++)
        neighbors.lists.bounds[i] = INFINITY;
    find_neighbors(source, &neighbors, progress_end);
    return neighbors;
}

void tl_item_neighbors_merge(tl_item_neighbors *neighbors, int32_t x, int32_t y) {
    neighbors->parents[x] = y;
    neighbors->is_merged[x] = neighbors->is_merged[y] = true;
}

/* Returns the radius within which every cluster at `distance` or less has a member. */
static double get_member_radius(double distance) {
    return distance * (1 + 0x1p-18) + 0x1p-500;
}

bool tl_item_neighbors_find_nearest(tl_item_neighbors *neighbors, tl_row_cache *cache, int32_t slot,
                                    tl_neighbor *nearest) {
    if (neighbors->is_merged[slot])
        return false;
    const tl_neighbor_lists *lists = &neighbors->lists;
    const tl_neighbor *begin = lists->entries + lists->offsets[slot],
                      *end = begin + lists->counts[slot];
    tl_neighbor best = TL_NO_NEIGHBOR;
    for (const tl_neighbor *entry = begin; entry < end; entry++)
        if (!neighbors->is_merged[entry->index])
            best = tl_neighbor_min(best, *entry);
    for (const tl_neighbor *entry = begin; entry < end; entry++)
        if (neighbors->is_merged[entry->index] &&
            entry->distance <= get_member_radius(best.distance)) {
            int32_t other = tl_find_root(neighbors->parents, entry->index);
            best = tl_neighbor_min(
                best, (tl_neighbor){tl_row_cache_get_distance(cache, slot, other), other});
        }
    *nearest = best;
    return get_member_radius(best.distance) < lists->bounds[slot];
}
