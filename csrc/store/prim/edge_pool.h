/* A fixed-capacity pool of directed edges, with a linked list of outgoing edges per item. */
#ifndef TL_STORE_PRIM_EDGE_POOL_H
#define TL_STORE_PRIM_EDGE_POOL_H

#include "runtime/context.h"

#define TL_NO_EDGE (-1)

typedef struct {
    double distance;
    int32_t from, to;
} tl_edge;

typedef struct {
    tl_context *context;
    tl_edge *edges; /* entries from `count` to `capacity` are free for the caller to write */
    int64_t count, capacity;
    int32_t *heads;   /* by item: its first outgoing edge, or TL_NO_EDGE */
    int32_t *next;    /* by edge: the next edge from the same item, or TL_NO_EDGE */
    int32_t *parents; /* union-find scratch; parents[i] == i between calls */
} tl_edge_pool;

/* Can fail the context, which owns the pool's arrays. */
tl_edge_pool tl_edge_pool_create(tl_context *context, int64_t n_items, int64_t capacity);

/* Requires count < capacity. */
TL_INLINE void tl_edge_pool_add(tl_edge_pool *pool, tl_edge edge) {
    pool->edges[pool->count] = edge;
    pool->next[pool->count] = pool->heads[edge.from];
    pool->heads[edge.from] = (int32_t)pool->count++;
}

/* Removes each edge whose distance is not below thresholds[edge.to], and each edge that is in no
 * minimum spanning tree because strictly shorter edges connect its ends. */
void tl_edge_pool_prune(tl_edge_pool *pool, const double *thresholds);

#endif
