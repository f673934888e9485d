/* An allocator for row buffers: bump allocation with a LIFO free list. Requested lengths never
 * increase, so any released buffer can serve any later request. One that is at least twice as long
 * as the request is split. */
#ifndef TL_STORE_ROW_CACHE_ARENA_H
#define TL_STORE_ROW_CACHE_ARENA_H

#include "runtime/context.h"

typedef struct {
    tl_context *context;
    double *next, *end; /* the memory that has never been acquired */
    char *prefault_end; /* pages below this address need no prefaulting */
    double **free_list;
    int64_t n_free;
    int64_t n_splits_left; /* limited by the capacity of free_list */
    double *begin;
    int32_t *lengths; /* of the long buffers, by offset; NULL if buffers are never split */
} tl_arena;

/* Creates an arena of n_values doubles in `storage`, or in the context's memory if that is NULL.
 * At most max_buffers may be in use at once. Can fail the context.
 *
 * Buffers in `storage` are never split, because the merge at which it runs out affects ties. */
tl_arena tl_arena_create(tl_context *context, double *storage, int64_t n_values,
                         int64_t max_buffers);

/* Returns a buffer of `length` doubles that n_workers workers will write. If the arena is
 * exhausted, fails the context with TL_BUDGET_EXHAUSTED and returns NULL. */
double *tl_arena_acquire(tl_arena *arena, int64_t length, int n_workers);

/* The buffer's contents remain valid until the next tl_arena_acquire. */
TL_INLINE void tl_arena_release(tl_arena *arena, double *buffer) {
    arena->free_list[arena->n_free++] = buffer;
}

#endif
