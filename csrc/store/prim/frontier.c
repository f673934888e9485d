/* Batched, threshold-filtered edge relaxation for Prim's (1957) algorithm. */
#include "store/prim/frontier.h"

#include <stdatomic.h>

#include "source/bits/filter_hints.h"
#include "store/prim/edge_pool.h"
#include "sweep/sweep.h"
#include "util/sort.h"

#define EDGES_PER_ITEM 12        /* pool capacity, besides n edges reserved for the newest vertex */
#define EDGES_PER_RESERVATION 64 /* amortizes the atomic addition */
#define MIN_BATCH_SIZE 16        /* choosing a smaller batch costs more than it saves */
#define ITEMS_PER_GROUP 128      /* the nearest item is cached per group, for a two-level search */
/* The cost of a pair that passes the filter, and the rows of pairs between checks of that cost. */
#define MATCH_COST_NS 5
#define ROWS_PER_COST_CHECK 256
#define SAMPLE_SIZE 256 /* columns sampled to estimate a batch's maximum threshold */
/* With fewer distinct items, the order of cost saves less time than its extra edges take. */
#define MIN_ITEMS_FOR_COST_ORDER 8192

typedef struct {
    _Alignas(TL_CACHE_LINE) tl_edge *next, *end; /* the unused part of its reservation */
    double *query_thresholds;
    int64_t n_matches; /* pairs that passed the filter since the last cost check */
} worker_state;

struct tl_frontier {
    tl_source *source;
    int64_t n, n_groups;

    /* By item. */
    double *distances;     /* to the tree, over the edges relaxed so far */
    double *thresholds;    /* only shorter edges to the item matter; -infinity once it is visited */
    int32_t *unvisited;    /* the item's index, or -1 once it is visited */
    int32_t *item_columns; /* its source column, or -1 once it has been compared with all items */
    tl_edge_pool pending;
    int64_t max_pending; /* a batch of several queries may not fill the pool beyond this */
    int64_t n_compared_since_prune;

    /* By group of ITEMS_PER_GROUP consecutive items: the nearest unvisited one. */
    double *group_distances;
    int32_t *group_items;

    /* The source's columns: the uncompared items, and those compared since the last compaction. */
    int32_t *columns;
    int64_t n_uncompared, n_distinct;
    int64_t first_uncompared_column;
    bool is_sorted_by_cost; /* whether the columns are in ascending order of their query costs */

    int32_t *batch; /* the added vertex, then the items that are compared ahead of time */
    double batch_size;
    bool has_overflowed; /* whether any batch has exceeded max_pending */
    worker_state *workers;

    double n_filtered; /* pairs filtered since the last cost check */
    bool should_use_dense_prim;
    _Alignas(2 * TL_CACHE_LINE) _Atomic int64_t reserved_end; /* an index in the pool */
};

/* Removes the compared items from the source's columns. */
static void compact_columns(tl_frontier *frontier, int64_t n_old_columns) {
    int32_t n = 0;
    for (int64_t c = 0; c < n_old_columns; c++)
        if (frontier->item_columns[frontier->columns[c]] >= 0) {
            frontier->item_columns[frontier->columns[c]] = n;
            frontier->columns[n++] = frontier->columns[c];
        }
    frontier->first_uncompared_column = 0;
    tl_source_set_columns(frontier->source, frontier->columns, n);
    for (int32_t c = 0; c < n; c++)
        tl_source_set_threshold(frontier->source, c, frontier->thresholds[frontier->columns[c]]);
}

/* A counting sort of all items into `columns`. Can fail the context. */
static void sort_columns_by_cost(tl_frontier *frontier, const int32_t *costs) {
    int64_t max_cost = 0;
    for (int64_t i = 0; i < frontier->n; i++)
        max_cost = tl_max_i64(max_cost, costs[i]);
    int32_t *starts =
        tl_context_alloc_zeroed(frontier->source->context, max_cost + 2, sizeof *starts);
    if (!starts)
        return;
    for (int64_t i = 0; i < frontier->n; i++)
        starts[costs[i] + 1]++;
    for (int64_t cost = 0; cost < max_cost; cost++)
        starts[cost + 1] += starts[cost];
    for (int32_t i = 0; i < frontier->n; i++)
        frontier->columns[starts[costs[i]]++] = i;
    frontier->is_sorted_by_cost = true;
}

tl_frontier *tl_frontier_create(tl_source *source, const int32_t *duplicate_representatives) {
    tl_context *context = source->context;
    tl_frontier *frontier = tl_context_alloc(context, 1, sizeof *frontier);
    if (!frontier)
        return NULL;
    int64_t n = source->n_items, n_groups = tl_ceil_div(n, ITEMS_PER_GROUP);
    int64_t max_pending = tl_min_i64(EDGES_PER_ITEM * n, INT32_MAX / 2 - (1 << 20));
    *frontier = (tl_frontier){
        source,
        n,
        n_groups,
        .distances = tl_context_alloc(context, n, sizeof(double)),
        .thresholds = tl_context_alloc(context, n, sizeof(double)),
        .unvisited = tl_context_alloc_indices(context, n),
        .item_columns = tl_context_alloc_indices(context, n),
        .pending = tl_edge_pool_create(
            context, n, max_pending + n + (source->n_workers + 1) * EDGES_PER_RESERVATION),
        .max_pending = max_pending,
        .group_distances = tl_context_alloc(context, n_groups, sizeof(double)),
        .group_items = tl_context_alloc_zeroed(context, n_groups, sizeof(int32_t)),
        .columns = tl_context_alloc_indices(context, n),
        .n_uncompared = n,
        .batch = tl_context_alloc(context, source->batch_size, sizeof(int32_t)),
        .batch_size = 1,
        .workers = tl_context_alloc(context, source->n_workers, sizeof(worker_state)),
    };
    for (int worker = 0; worker < source->n_workers && frontier->workers; worker++)
        frontier->workers[worker] = (worker_state){
            .query_thresholds = tl_context_alloc(context, source->batch_size, sizeof(double))};
    if (tl_context_has_failed(context))
        return NULL;
    for (int64_t i = 0; i < n; i++)
        frontier->distances[i] = frontier->thresholds[i] =
            frontier->group_distances[i / ITEMS_PER_GROUP] = INFINITY;
    for (int64_t i = 0; duplicate_representatives && i < n; i++)
        if (duplicate_representatives[i] != i) {
            frontier->unvisited[i] = frontier->item_columns[i] = -1;
            frontier->n_uncompared--;
        }
    frontier->n_distinct = frontier->n_uncompared;
    if (frontier->n_distinct >= MIN_ITEMS_FOR_COST_ORDER && tl_filter_get_query_costs(source))
        sort_columns_by_cost(frontier, tl_filter_get_query_costs(source));
    compact_columns(frontier, n);
    return frontier;
}

tl_neighbor tl_frontier_get_nearest(const tl_frontier *frontier) {
    tl_neighbor nearest = TL_NO_NEIGHBOR;
    frontier->source->kernels->rows->find_nearest(frontier->group_distances, frontier->group_items,
                                                  -1, frontier->n_groups, &nearest);
    return nearest;
}

bool tl_frontier_should_use_dense_prim(const tl_frontier *frontier) {
    return frontier->should_use_dense_prim;
}

/* Pending edges need no transfer: dense Prim recomputes the edges of each vertex that it adds, and
 * an edge that the frontier discarded can never be the minimum. */
tl_dense_prim tl_frontier_convert_to_dense(const tl_frontier *frontier) {
    return tl_dense_prim_create(frontier->source, frontier->unvisited, frontier->distances);
}

static void set_threshold(tl_frontier *frontier, int32_t item, double threshold) {
    frontier->thresholds[item] = threshold;
    if (frontier->item_columns[item] >= 0)
        tl_source_set_threshold(frontier->source, frontier->item_columns[item], threshold);
}

/* Relaxes an edge from the tree to `item`. */
static void relax_edge(tl_frontier *frontier, int32_t item, double distance) {
    if (!(distance < frontier->thresholds[item]))
        return;
    frontier->distances[item] = distance;
    set_threshold(frontier, item, distance);
    int64_t group = item / ITEMS_PER_GROUP;
    if (tl_neighbor_is_closer(
            (tl_neighbor){distance, item},
            (tl_neighbor){frontier->group_distances[group], frontier->group_items[group]})) {
        frontier->group_distances[group] = distance;
        frontier->group_items[group] = item;
    }
}

/* Returns a threshold that about target_size uncompared items do not exceed. */
static double estimate_max_threshold(const tl_source *source, int64_t target_size) {
    tl_neighbor sample[2 * SAMPLE_SIZE];
    int64_t n_sampled = 0;
    int64_t step = tl_max_i64(tl_ceil_div(source->n_columns, SAMPLE_SIZE), target_size / 2);
    for (int64_t c = 0; c < source->n_columns; c += step)
        if (source->thresholds[c] > -INFINITY)
            sample[n_sampled++] = (tl_neighbor){source->thresholds[c], 0};
    int64_t rank = target_size / step;
    return rank < n_sampled
               ? tl_neighbors_sort(sample, sample + SAMPLE_SIZE, n_sampled)[rank].distance
               : INFINITY;
}

/* Fills the batch with `vertex` and other uncompared items, and returns its length. The items of
 * the lowest thresholds keep the fewest edges pending. While the pool has enough capacity, the
 * items of the lowest costs are better: each pair is then filtered with the cheaper item as the
 * query. */
static int64_t choose_batch(tl_frontier *frontier, int32_t vertex) {
    const tl_source *source = frontier->source;
    int64_t target_size = tl_min_i64((int64_t)frontier->batch_size, frontier->n_uncompared), n = 1;
    frontier->batch[0] = vertex;
    if (target_size < MIN_BATCH_SIZE)
        return 1;
    bool uses_cost_order = frontier->is_sorted_by_cost && !frontier->has_overflowed;
    double max_threshold = uses_cost_order ? INFINITY : estimate_max_threshold(source, target_size);
    for (int64_t c = frontier->first_uncompared_column; c < source->n_columns && n < target_size;
         c++) {
        frontier->batch[n] = frontier->columns[c];
        n += source->thresholds[c] <= max_threshold && source->thresholds[c] > -INFINITY;
    }
    /* Shuffle, because in sorted data every query could otherwise lower every threshold. */
    for (uint64_t i = 2, seed = (uint64_t)vertex; i < (uint64_t)n; i++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        uint64_t j = 1 + ((seed >> 32) * i >> 32);
        int32_t swapped = frontier->batch[i];
        frontier->batch[i] = frontier->batch[j];
        frontier->batch[j] = swapped;
    }
    return n;
}

/* Drops the edge if the pool is full, which filter_batch detects from reserved_end. */
static void record_edge(tl_frontier *frontier, worker_state *state, tl_edge edge) {
    if (state->next == state->end) {
        int64_t begin = atomic_fetch_add_explicit(&frontier->reserved_end, EDGES_PER_RESERVATION,
                                                  memory_order_relaxed);
        if (begin + EDGES_PER_RESERVATION > frontier->pending.capacity)
            return;
        state->next = frontier->pending.edges + begin;
        state->end = state->next + EDGES_PER_RESERVATION;
    }
    *state->next++ = edge;
}

/* Returns an exclusive threshold just above the larger argument, so that tied edges pass. */
static double compute_path_threshold(double distance, double threshold) {
    double max_distance = tl_max_f64(distance, threshold);
    return max_distance + (fabs(max_distance) * DBL_EPSILON + DBL_MIN);
}

/* Records each matching pair as an edge in either direction that is below its target's threshold.
 * The edge gives its target a path to the tree, which can lower that threshold. */
static void record_matches(void *user_data, int worker, int64_t q, const tl_neighbor *matches,
                           int64_t n) {
    tl_frontier *frontier = user_data;
    worker_state *state = &frontier->workers[worker];
    int32_t query = frontier->batch[q];
    state->n_matches += n;
    for (const tl_neighbor *pair = matches; pair < matches + n; pair++) {
        int32_t item = frontier->columns[pair->index];
        double threshold = frontier->source->thresholds[pair->index],
               query_threshold = state->query_thresholds[q];
        if (item == query || threshold == -INFINITY)
            continue;
        if (pair->distance < threshold) {
            record_edge(frontier, state, (tl_edge){pair->distance, query, item});
            if (compute_path_threshold(pair->distance, query_threshold) < threshold)
                set_threshold(frontier, item,
                              compute_path_threshold(pair->distance, query_threshold));
        }
        if (pair->distance < query_threshold) {
            record_edge(frontier, state, (tl_edge){pair->distance, item, query});
            state->query_thresholds[q] =
                tl_min_f64(query_threshold, compute_path_threshold(pair->distance, threshold));
        }
    }
}

static void filter_block(void *user_data, int64_t offset, tl_block block) {
    (void)offset;
    tl_frontier *frontier = user_data;
    block.column_begin = tl_max_i64(block.column_begin, frontier->first_uncompared_column);
    if (block.column_begin < block.column_end)
        tl_source_filter_pairs(frontier->source, block,
                               frontier->workers[block.worker].query_thresholds, record_matches,
                               frontier);
}

/* Filters the batch against all columns, and writes the edges that pass after the pending ones.
 * Returns their end, or -1 if they exceed max_pending. The edges of a single query always fit. */
static int64_t filter_batch(tl_frontier *frontier, int64_t n_queries) {
    tl_source *source = frontier->source;
    frontier->reserved_end = frontier->pending.count;
    for (int worker = 0; worker < source->n_workers; worker++) {
        worker_state *state = &frontier->workers[worker];
        state->next = state->end = NULL;
        for (int64_t q = 0; q < n_queries; q++)
            state->query_thresholds[q] = frontier->thresholds[frontier->batch[q]];
    }
    tl_filter_share_queries(source, frontier->batch, n_queries);
    tl_sweep_run(source, &(tl_sweep){frontier->batch, n_queries, n_queries, TL_ALL_COLUMNS,
                                     TL_PARTITION_COLUMNS, filter_block, .user_data = frontier});
    tl_filter_share_queries(source, NULL, 0);
    for (int worker = 0; worker < source->n_workers; worker++) {
        worker_state *state = &frontier->workers[worker];
        while (state->next != state->end)
            *state->next++ = (tl_edge){INFINITY, 0, 0}; /* padding that no threshold admits */
        for (int64_t q = 0; q < n_queries; q++)
            if (state->query_thresholds[q] < frontier->thresholds[frontier->batch[q]])
                set_threshold(frontier, frontier->batch[q], state->query_thresholds[q]);
    }
    int64_t end = frontier->reserved_end;
    return n_queries > 1 && end > frontier->max_pending ? -1 : end;
}

/* Pruning costs about as much as filling the pool, so it runs at most once per n / 64 items. */
static void prune_if_needed(tl_frontier *frontier) {
    if (frontier->pending.count > frontier->max_pending * 2 / 3 &&
        frontier->n_compared_since_prune > frontier->n / 64) {
        tl_edge_pool_prune(&frontier->pending, frontier->thresholds);
        frontier->n_compared_since_prune = 0;
    }
}

/* Compares the cost of the matches with that of dense Prim, which streams the data once per vertex
 * at about twice the cost of a filtered pair. */
static void update_cost_estimate(tl_frontier *frontier, int64_t n_queries) {
    const tl_source *source = frontier->source;
    frontier->n_filtered +=
        (double)(n_queries * (source->n_columns - frontier->first_uncompared_column));
    if (frontier->n_filtered < (double)(ROWS_PER_COST_CHECK * frontier->n_distinct))
        return;
    double n_matches = 0;
    for (int worker = 0; worker < source->n_workers; worker++) {
        worker_state *state = &frontier->workers[worker];
        n_matches += (double)state->n_matches;
        state->n_matches = 0;
    }
    frontier->should_use_dense_prim =
        n_matches * MATCH_COST_NS > frontier->n_filtered * (source->pair_cost_ns + 0.7);
    frontier->n_filtered = 0;
}

/* Compares an added vertex, and as many other items as the pool allows, with all uncompared
 * items. */
static void compare_vertex(tl_frontier *frontier, int32_t vertex) {
    int64_t n_queries, end;
    prune_if_needed(frontier);
    while ((end = filter_batch(frontier, n_queries = choose_batch(frontier, vertex))) < 0) {
        frontier->batch_size = (double)n_queries / 4;
        frontier->has_overflowed = true;
    }
    if (tl_context_has_failed(frontier->source->context))
        return;
    update_cost_estimate(frontier, n_queries);
    /* Size the next batch to fill half of the remaining capacity. */
    double edges_per_query = 1 + (double)(end - frontier->pending.count) / (double)n_queries;
    double fitting_size = (double)(frontier->max_pending - end) / 2 / edges_per_query;
    double grown_size =
        frontier->batch_size * (frontier->has_overflowed && n_queries == 1 ? 1.02 : 1.5);
    frontier->batch_size = tl_max_f64(
        1, tl_min_f64(tl_min_f64(grown_size, fitting_size), (double)frontier->source->batch_size));

    for (int64_t q = 0; q < n_queries; q++) {
        tl_source_set_threshold(frontier->source, frontier->item_columns[frontier->batch[q]],
                                -INFINITY);
        frontier->item_columns[frontier->batch[q]] = -1;
    }
    for (int64_t e = frontier->pending.count; e < end; e++) {
        tl_edge edge = frontier->pending.edges[e];
        if (edge.from == vertex)
            relax_edge(frontier, edge.to, edge.distance);
        else if (edge.distance < frontier->thresholds[edge.to])
            tl_edge_pool_add(&frontier->pending, edge);
    }

    frontier->n_compared_since_prune += n_queries;
    frontier->n_uncompared -= n_queries;
    while (frontier->n_uncompared &&
           frontier->item_columns[frontier->columns[frontier->first_uncompared_column]] < 0)
        frontier->first_uncompared_column++;
    int64_t n_inactive =
        frontier->source->n_columns - frontier->first_uncompared_column - frontier->n_uncompared;
    if (n_inactive > tl_max_i64(frontier->n_uncompared / 8, 32) && frontier->n_uncompared)
        compact_columns(frontier, frontier->source->n_columns);
    double remaining_fraction = (double)frontier->n_uncompared / (double)frontier->n_distinct;
    tl_context_set_progress(frontier->source->context, 1 - remaining_fraction * remaining_fraction);
}

void tl_frontier_add_vertex(tl_frontier *frontier, int32_t item) {
    frontier->unvisited[item] = -1;
    set_threshold(frontier, item, -INFINITY);
    int64_t group = item / ITEMS_PER_GROUP, first = group * ITEMS_PER_GROUP;
    tl_neighbor nearest = TL_NO_NEIGHBOR;
    frontier->source->kernels->rows->find_nearest(
        frontier->distances + first, frontier->unvisited + first, -1,
        tl_min_i64(ITEMS_PER_GROUP, frontier->n - first), &nearest);
    frontier->group_distances[group] = nearest.distance;
    frontier->group_items[group] = nearest.index;

    for (int32_t e = frontier->pending.heads[item]; e != TL_NO_EDGE; e = frontier->pending.next[e])
        relax_edge(frontier, frontier->pending.edges[e].to, frontier->pending.edges[e].distance);
    if (frontier->item_columns[item] >= 0)
        compare_vertex(frontier, item);
}
