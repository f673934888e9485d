/* Worker threads that live as long as one context. No thread outlives a call into the core, so fork
 * and concurrent calls need no special handling. A dispatch costs a few hundred nanoseconds, which
 * is low enough to parallelize a single row of distances. */
#ifndef TL_RUNTIME_THREAD_POOL_H
#define TL_RUNTIME_THREAD_POOL_H

#include "runtime/context.h"

typedef struct tl_thread_pool tl_thread_pool;

/* Returns the size in bytes of a pool for n_threads threads, including the calling thread. */
size_t tl_thread_pool_get_size(int n_threads);

/* Constructs a pool in `memory`, which must be tl_thread_pool_get_size bytes from tl_context_alloc.
 * Returns NULL if memory is NULL. Threads start on first use. While the calling thread is blocked
 * on a worker, it calls wait_callback(user_data) at least every 10 ms. */
tl_thread_pool *tl_thread_pool_create(void *memory, void (*wait_callback)(void *), void *user_data);

/* Implements tl_context_run_search. The calling thread reclaims each task that its worker thread
 * has not started, so a thread that is descheduled or failed to start causes no delay. */
tl_neighbor tl_thread_pool_run_search(tl_thread_pool *pool, int n_workers, tl_search_fn search,
                                      void *user_data);

/* Runs all partitions of a search on the calling thread. */
tl_neighbor tl_search_run_serial(int n_workers, tl_search_fn search, void *user_data);

/* Stops and joins the worker threads. Does not free the pool's memory. */
void tl_thread_pool_destroy(tl_thread_pool *pool);

#endif
