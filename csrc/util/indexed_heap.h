/* A binary min-heap of slots with updatable (distance, rank) keys. As in SciPy, an entry moves only
 * on strict inequality and sifts down to the left child on ties. The tie order of centroid and
 * median linkage depends on both rules. */
#ifndef TL_UTIL_INDEXED_HEAP_H
#define TL_UTIL_INDEXED_HEAP_H

#include "runtime/context.h"

typedef struct {
    double *distances;  /* by slot */
    int64_t *ranks;     /* by slot; breaks ties between equal distances */
    int32_t *slots;     /* by heap position; slots[0] has the minimum key */
    int32_t *positions; /* by slot; the inverse of `slots` */
    int64_t size;
} tl_indexed_heap;

/* Allocates a heap of the slots in [0, n) with ranks of 0. The caller checks tl_context_has_failed,
 * sets the keys and calls tl_indexed_heap_build. */
tl_indexed_heap tl_indexed_heap_create(tl_context *context, int64_t n);

/* Establishes the heap order in O(size) time. */
void tl_indexed_heap_build(tl_indexed_heap *heap);

/* Both functions require a slot that is in the heap, and take O(log size) time. */
void tl_indexed_heap_update(tl_indexed_heap *heap, int32_t slot, double distance, int64_t rank);
void tl_indexed_heap_remove(tl_indexed_heap *heap, int32_t slot);

#endif
