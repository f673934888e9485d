/* The context owns the allocations, threads and status of one call into the core.
 *
 * The first error is recorded in the context and never cleared. Loops test for it and return, and
 * tl_context_destroy frees all memory, so no other function needs a cleanup path. The "calling
 * thread" is the thread that created the context. */
#ifndef TL_RUNTIME_CONTEXT_H
#define TL_RUNTIME_CONTEXT_H

#include "runtime/common.h"

typedef enum {
    TL_OK,
    TL_NO_MEMORY,
    TL_CANCELED,        /* the progress callback returned nonzero */
    TL_NOT_FINITE,      /* a distance overflowed or became NaN */
    TL_BUDGET_EXHAUSTED /* a memory or pair budget ran out; the recorded merges are valid */
} tl_status;

/* Called about every 50 ms on the calling thread. A nonzero result cancels the call. */
typedef int (*tl_progress_callback)(void *user_data, double fraction_done);

typedef struct tl_kernels tl_kernels;

typedef struct {
    const tl_kernels *kernels;
    int n_threads;                          /* the maximum, including the calling thread */
    tl_progress_callback progress_callback; /* may be NULL */
    void *progress_user_data;
} tl_settings;

typedef struct tl_context tl_context;

/* Copies *settings. Returns NULL if out of memory. */
tl_context *tl_context_create(const tl_settings *settings);

/* Joins the worker threads, frees the context and its allocations, and returns the first error or
 * TL_OK. Returns TL_NO_MEMORY if context is NULL. */
tl_status tl_context_destroy(tl_context *context);

const tl_kernels *tl_context_get_kernels(const tl_context *context);

/* Both functions are thread-safe. tl_context_set_error keeps an earlier error. */
void tl_context_set_error(tl_context *context, tl_status status);
bool tl_context_has_failed(const tl_context *context);

/* Allocates count * size bytes that the context owns, aligned to two cache lines. On failure or
 * overflow, sets TL_NO_MEMORY and returns NULL, so one tl_context_has_failed can check several
 * allocations. Only the calling thread may allocate. */
void *tl_context_alloc(tl_context *context, int64_t count, size_t size);
void *tl_context_alloc_zeroed(tl_context *context, int64_t count, size_t size);

/* Allocates the array 0, 1, ..., n - 1. Fails as tl_context_alloc does. */
int32_t *tl_context_alloc_indices(tl_context *context, int64_t n);

/* Sets the fraction for the next progress callback. Has no effect on a worker thread, or if
 * fraction_done is below the current value. */
void tl_context_set_progress(tl_context *context, double fraction_done);

/* Accounts for completed work with an estimated cost of cost_ns, and runs the progress callback if
 * it is due and this is the calling thread. Thread-safe. Returns false if the context has
 * failed. */
bool tl_context_poll(tl_context *context, double cost_ns);

/* Returns the number of workers, from 1 to n_threads, whose startup cost is amortized by work with
 * an estimated cost of cost_ns. */
int tl_context_choose_worker_count(const tl_context *context, double cost_ns);

/* Calls process_partition(user_data, worker) once for each worker in [0, n_workers), in parallel
 * where threads are available, and waits for all calls. n_workers must not exceed n_threads.
 * `worker` is a workspace index, not a thread id: one thread may process several partitions. */
typedef void (*tl_partition_fn)(void *user_data, int worker);
void tl_context_run_partitions(tl_context *context, int n_workers,
                               tl_partition_fn process_partition, void *user_data);

/* Returns a worker's partition of [0, n). Boundaries between partitions are multiples of 16, so
 * that workers share no cache line of an aligned array of 4- or 8-byte elements. */
TL_INLINE tl_range tl_partition_get_range(int64_t n, int worker, int n_workers) {
    int64_t partition_size = tl_ceil_div(n, n_workers);
    return (tl_range){tl_min_i64(tl_round_up(worker * partition_size, 16), n),
                      tl_min_i64(tl_round_up((worker + 1) * partition_size, 16), n)};
}

/* Like tl_context_run_partitions, but returns the tl_neighbor_min of the workers' results. */
typedef tl_neighbor (*tl_search_fn)(void *user_data, int worker);
tl_neighbor tl_context_run_search(tl_context *context, int n_workers, tl_search_fn search,
                                  void *user_data);

/* Dispatches the tasks in [0, n_tasks), in ascending order, to idle workers and waits for them. No
 * task starts after the context has failed. */
typedef void (*tl_task_fn)(void *user_data, int64_t task, int worker);
void tl_context_run_tasks(tl_context *context, int n_workers, int64_t n_tasks, tl_task_fn run_task,
                          void *user_data);

#endif
