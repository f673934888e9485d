/* Prunes the edge pool with Filter-Kruskal (Osipov, Sanders and Singler 2009). */
#include "store/prim/edge_pool.h"

#include "util/union_find.h"

#define EDGES_PER_POLL 4096

tl_edge_pool tl_edge_pool_create(tl_context *context, int64_t n_items, int64_t capacity) {
    tl_edge_pool pool = {context,
                         tl_context_alloc(context, capacity, sizeof(tl_edge)),
                         0,
                         capacity,
                         tl_context_alloc(context, n_items, sizeof(int32_t)),
                         tl_context_alloc(context, capacity, sizeof(int32_t)),
                         tl_context_alloc_indices(context, n_items)};
    for (int64_t i = 0; pool.heads && i < n_items; i++)
        pool.heads[i] = TL_NO_EDGE;
    return pool;
}

static void swap_edges(tl_edge *a, tl_edge *b) {
    tl_edge original = *a;
    *a = *b;
    *b = original;
}

/* Copies the edges whose ends are not yet connected to `out`. Returns the end of the output. */
static tl_edge *filter_unconnected(const tl_edge *edges, int64_t n, int32_t *parents,
                                   tl_edge *out) {
    for (int64_t i = 0; i < n; i++) {
        tl_edge edge = *out = edges[i];
        out += tl_find_root(parents, edge.from) != tl_find_root(parents, edge.to);
    }
    return out;
}

/* Filter-Kruskal, keeping all tied edges. Copies the edges that remain to `out`, which must not be
 * after `edges`, and returns the end of the output. */
static tl_edge *filter_kruskal(const tl_edge_pool *pool, tl_edge *edges, int64_t n, tl_edge *out) {
    int32_t *parents = pool->parents;
    while (n && (n < EDGES_PER_POLL || tl_context_poll(pool->context, 5.0 * (double)n))) {
        double pivot = edges[((uint64_t)n * 0x9e3779b97f4a7c15 >> 32) % (uint64_t)n].distance;
        pivot =
            tl_min_f64(pivot, edges[n / 2].distance); /* favor a low pivot: few long edges remain */
        int64_t n_shorter = 0;
        for (int64_t i = 0; i < n; i++) {
            bool is_shorter = edges[i].distance < pivot;
            swap_edges(&edges[i], &edges[n_shorter]);
            n_shorter += is_shorter;
        }
        out = filter_kruskal(pool, edges, n_shorter, out);
        edges += n_shorter;
        n = filter_unconnected(edges, n - n_shorter, parents, edges) - edges;
        int64_t n_tied = 0;
        for (int64_t i = 0; i < n; i++)
            if (edges[i].distance == pivot)
                swap_edges(&edges[i], &edges[n_tied++]);
        for (int64_t i = 0; i < n_tied; i++) {
            int32_t root = tl_find_root(parents, edges[i].to);
            parents[tl_find_root(parents, edges[i].from)] = root;
            *out++ = edges[i];
        }
        edges += n_tied;
        n -= n_tied;
    }
    return out;
}

void tl_edge_pool_prune(tl_edge_pool *pool, const double *thresholds) {
    int64_t n = 0;
    for (int64_t i = 0; i < pool->count; i++) {
        tl_edge edge = pool->edges[n] = pool->edges[i];
        pool->heads[edge.from] = TL_NO_EDGE;
        n += edge.distance < thresholds[edge.to];
    }
    n = filter_kruskal(pool, pool->edges, n, pool->edges) - pool->edges;
    for (pool->count = 0; pool->count < n;) {
        tl_edge edge = pool->edges[pool->count];
        pool->parents[edge.from] = edge.from;
        pool->parents[edge.to] = edge.to;
        tl_edge_pool_add(pool, edge);
    }
}
