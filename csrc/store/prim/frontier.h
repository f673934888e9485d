/* Finds the unvisited item nearest to the tree in Prim's algorithm, with batched distances.
 *
 * Comparing each added vertex with all unvisited items would stream the whole data set once per
 * step. Instead, an added vertex that has not been compared yet is batched with other uncompared
 * items, and each pair is filtered once, in cache. An edge from an unvisited item stays pending
 * until that item is added.
 *
 * Few edges need to be stored. If a path of edges no longer than c connects an unvisited item to
 * the tree, some edge of at most c leaves the tree until the item is added, so no longer edge to
 * the item can be the minimum. The item's threshold records that c. If ties let too many edges
 * pass, the batch size decreases, down to 1. Memory is O(n), and vertices are added in exactly the
 * order of dense Prim. */
#ifndef TL_STORE_PRIM_FRONTIER_H
#define TL_STORE_PRIM_FRONTIER_H

#include "store/prim/dense_prim.h"

typedef struct tl_frontier tl_frontier;

/* Creates a frontier in which every item is unvisited, except that duplicates are omitted if
 * duplicate_representatives is not NULL. Controls the source's columns from now on. The context
 * owns the result, which is NULL if the context has failed. */
tl_frontier *tl_frontier_create(tl_source *source, const int32_t *duplicate_representatives);

/* Adds an unvisited item to the tree. Can fail the context. */
void tl_frontier_add_vertex(tl_frontier *frontier, int32_t item);

/* Returns the nearest unvisited item, the lowest on ties, or TL_NO_NEIGHBOR if none is at a finite
 * distance. */
tl_neighbor tl_frontier_get_nearest(const tl_frontier *frontier);

/* Returns true if so many recent pairs passed the threshold filter that dense Prim would be
 * faster. */
bool tl_frontier_should_use_dense_prim(const tl_frontier *frontier);

/* Returns dense Prim's state for the current tree. The frontier must not be used afterwards. */
tl_dense_prim tl_frontier_convert_to_dense(const tl_frontier *frontier);

#endif
