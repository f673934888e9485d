/* The distance array of Prim's algorithm: each unvisited item's distance to the tree, updated in
 * one pass per added vertex. It is faster than the frontier on few items, and on data such as a
 * sorted sequence, where nearly every added vertex lowers every distance. */
#ifndef TL_STORE_PRIM_DENSE_PRIM_H
#define TL_STORE_PRIM_DENSE_PRIM_H

#include "source/source.h"

typedef struct {
    tl_source *source;
    int64_t n_columns, n_unvisited;
    int n_workers;
    int32_t last_added;
    /* By column. */
    int32_t *items;    /* ascending */
    int32_t *labels;   /* the column's index, or -1 once its item is in the tree */
    double *distances; /* to the tree */
} tl_dense_prim;

/* Starts from distances[i] to the tree for each item i with unvisited[i] >= 0. If both arrays are
 * NULL, the tree is item 0 alone. Controls the source's columns from now on. Can fail the
 * context. */
tl_dense_prim tl_dense_prim_create(tl_source *source, const int32_t *unvisited,
                                   const double *distances);

/* Relaxes the edges from last_added, then removes and returns the nearest unvisited item: the
 * lowest on ties, or TL_NO_NEIGHBOR if none is at a finite distance. Takes O(n) time. */
tl_neighbor tl_dense_prim_pop_nearest(tl_dense_prim *prim, int32_t last_added);

#endif
