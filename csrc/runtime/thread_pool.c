/* Each worker thread exchanges tasks and results with the calling thread through three counters.
 *
 * Moving a cache line between cores takes 50 to 200 ns, so each counter has its own line and one
 * regular writer: the calling thread writes submitted_id, and the worker writes claimed_id and
 * completed_id. The calling thread writes claimed_id only to reclaim an overdue task. */
#include "runtime/thread_pool.h"

#include <stdatomic.h>

#include "runtime/system.h"
#include "runtime/threads.h"

/* Longer than the gap between two tasks of a merge loop, and far shorter than a scheduler time
 * slice. */
#define SPIN_TIMEOUT_SECONDS 100e-6
#define BRIEF_SPIN_COUNT 128
#define WAIT_TIMEOUT_MS 10
/* A worker that finishes STALL_SECONDS after the calling thread's own short task was probably
 * descheduled. The pool then runs serially for SERIAL_MODE_FACTOR times the delay (counted up to
 * MAX_STALL_SECONDS), which bounds the fraction of time lost to stalls. */
#define STALL_SECONDS 1e-3
#define SHORT_TASK_SECONDS 200e-6
#define MAX_STALL_SECONDS 0.01
#define SERIAL_MODE_FACTOR 8
#define SHUTDOWN_TASK_ID INT64_MAX

#define CACHE_ALIGNED _Alignas(2 * TL_CACHE_LINE) /* prefetchers fetch lines in pairs */

/* The state of one worker thread. Task ids start at 1, and the three counters never decrease. */
typedef struct {
    CACHE_ALIGNED _Atomic int64_t submitted_id;
    tl_search_fn search; /* written before submitted_id; read after a claim */
    void *user_data;

    CACHE_ALIGNED _Atomic int64_t claimed_id;

    CACHE_ALIGNED _Atomic int64_t completed_id;
    tl_neighbor result; /* written before completed_id */

    CACHE_ALIGNED atomic_int n_waiters; /* threads blocked on `monitor` */
    int index;
    bool is_started;
    tl_thread thread;
    tl_monitor monitor;

    CACHE_ALIGNED bool task_was_reclaimed; /* for the last task; private to the calling thread */
} worker_thread;

struct tl_thread_pool {
    void (*wait_callback)(void *);
    void *user_data;
    int64_t last_task_id;
    double serial_mode_deadline; /* in clock seconds; 0 unless a worker stalled */
    int n_started;               /* workers[1] to workers[n_started] are initialized */
    worker_thread workers[];
};

static void pause_cpu(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

/* Returns true if *counter reaches target within BRIEF_SPIN_COUNT loads (about a microsecond). */
static bool spin_briefly(_Atomic int64_t *counter, int64_t target) {
    for (int i = 0; i < BRIEF_SPIN_COUNT; i++, pause_cpu())
        if (atomic_load_explicit(counter, memory_order_acquire) >= target)
            return true;
    return false;
}

/* Returns true if *counter reaches target within SPIN_TIMEOUT_SECONDS. Yields between spins:
 * without that, calls take twice as long when threads outnumber cores. */
static bool spin_until_timeout(_Atomic int64_t *counter, int64_t target) {
    if (spin_briefly(counter, target))
        return true;
    for (double deadline = tl_clock_get_seconds() + SPIN_TIMEOUT_SECONDS;
         tl_clock_get_seconds() < deadline; tl_thread_yield())
        if (spin_briefly(counter, target))
            return true;
    return false;
}

/* Blocks for at most WAIT_TIMEOUT_MS unless *counter has reached target. */
static void wait_on_condition(worker_thread *worker, _Atomic int64_t *counter, int64_t target) {
    tl_monitor_lock(&worker->monitor);
    worker->n_waiters++;
    if (*counter < target)
        tl_monitor_wait(&worker->monitor, WAIT_TIMEOUT_MS);
    worker->n_waiters--;
    tl_monitor_unlock(&worker->monitor);
}

/* Stores target in *counter and wakes any waiter. Without a fence, the load of n_waiters can miss a
 * thread that is entering tl_monitor_wait. The lost wake-up delays that thread by at most
 * WAIT_TIMEOUT_MS. */
static void publish_counter(worker_thread *worker, _Atomic int64_t *counter, int64_t target) {
    atomic_store_explicit(counter, target, memory_order_release);
    if (atomic_load_explicit(&worker->n_waiters, memory_order_relaxed)) {
        tl_monitor_lock(&worker->monitor);
        tl_monitor_notify_all(&worker->monitor);
        tl_monitor_unlock(&worker->monitor);
    }
}

/* The worker and the calling thread may both try to claim a task; exactly one succeeds. */
static bool try_claim_task(worker_thread *worker, int64_t task_id) {
    int64_t previous_id = worker->claimed_id;
    return previous_id < task_id &&
           atomic_compare_exchange_strong(&worker->claimed_id, &previous_id, task_id);
}

static void run_worker_loop(void *argument) {
    worker_thread *worker = argument;
    for (int64_t task_id = 0;;) {
        if (!spin_until_timeout(&worker->submitted_id, task_id + 1))
            while (worker->submitted_id <= task_id)
                wait_on_condition(worker, &worker->submitted_id, task_id + 1);
        task_id = worker->submitted_id;
        if (task_id == SHUTDOWN_TASK_ID)
            return;
        if (try_claim_task(worker, task_id)) {
            worker->result = worker->search(worker->user_data, worker->index);
            publish_counter(worker, &worker->completed_id, task_id);
        }
    }
}

size_t tl_thread_pool_get_size(int n_threads) {
    return sizeof(tl_thread_pool) + (size_t)n_threads * sizeof(worker_thread);
}

tl_thread_pool *tl_thread_pool_create(void *memory, void (*wait_callback)(void *),
                                      void *user_data) {
    tl_thread_pool *pool = memory;
    if (pool)
        *pool = (tl_thread_pool){.wait_callback = wait_callback, .user_data = user_data};
    return pool;
}

static void start_worker(tl_thread_pool *pool) {
    worker_thread *worker = &pool->workers[++pool->n_started];
    *worker = (worker_thread){.index = pool->n_started};
    tl_monitor_init(&worker->monitor);
    worker->is_started = tl_thread_start(&worker->thread, run_worker_loop, worker);
}

/* Waits until the worker completes task_id, and enters serial mode if the worker stalled. */
static void wait_for_result(tl_thread_pool *pool, worker_thread *worker, int64_t task_id,
                            double submit_time) {
    if (spin_until_timeout(&worker->completed_id, task_id))
        return;
    double block_time = tl_clock_get_seconds();
    while (worker->completed_id < task_id) {
        wait_on_condition(worker, &worker->completed_id, task_id);
        pool->wait_callback(pool->user_data);
    }
    double now = tl_clock_get_seconds();
    if (now - block_time > STALL_SECONDS &&
        block_time - submit_time < SPIN_TIMEOUT_SECONDS + SHORT_TASK_SECONDS)
        pool->serial_mode_deadline =
            now + SERIAL_MODE_FACTOR * tl_min_f64(now - block_time, MAX_STALL_SECONDS);
}

tl_neighbor tl_thread_pool_run_search(tl_thread_pool *pool, int n_workers, tl_search_fn search,
                                      void *user_data) {
    if (pool->serial_mode_deadline != 0 && tl_clock_get_seconds() < pool->serial_mode_deadline)
        return tl_search_run_serial(n_workers, search, user_data);
    pool->serial_mode_deadline = 0;
    while (pool->n_started < n_workers - 1)
        start_worker(pool);
    int64_t task_id = ++pool->last_task_id;
    worker_thread *first = pool->workers + 1, *end = pool->workers + n_workers;
    for (worker_thread *worker = first; worker < end; worker++) {
        worker->search = search;
        worker->user_data = user_data;
        publish_counter(worker, &worker->submitted_id, task_id);
    }
    double submit_time = tl_clock_get_seconds();
    tl_neighbor nearest = search(user_data, 0);
    for (worker_thread *worker = first; worker < end; worker++) {
        worker->task_was_reclaimed =
            (worker->task_was_reclaimed || !spin_briefly(&worker->completed_id, task_id)) &&
            try_claim_task(worker, task_id);
        if (worker->task_was_reclaimed)
            nearest = tl_neighbor_min(nearest, search(user_data, worker->index));
    }
    for (worker_thread *worker = first; worker < end; worker++)
        if (!worker->task_was_reclaimed) {
            wait_for_result(pool, worker, task_id, submit_time);
            nearest = tl_neighbor_min(nearest, worker->result);
        }
    return nearest;
}

tl_neighbor tl_search_run_serial(int n_workers, tl_search_fn search, void *user_data) {
    tl_neighbor nearest = TL_NO_NEIGHBOR;
    for (int worker = 0; worker < n_workers; worker++)
        nearest = tl_neighbor_min(nearest, search(user_data, worker));
    return nearest;
}

void tl_thread_pool_destroy(tl_thread_pool *pool) {
    worker_thread *end = pool->workers + pool->n_started + 1;
    for (worker_thread *worker = pool->workers + 1; worker < end; worker++) {
        /* This store is sequentially consistent, because a lost wake-up would delay the return of
         * the call. */
        worker->submitted_id = SHUTDOWN_TASK_ID;
        publish_counter(worker, &worker->submitted_id, SHUTDOWN_TASK_ID);
    }
    for (worker_thread *worker = pool->workers + 1; worker < end; worker++) {
        if (worker->is_started)
            tl_thread_join(&worker->thread);
        tl_monitor_destroy(&worker->monitor);
    }
}
