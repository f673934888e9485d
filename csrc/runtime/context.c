#include "runtime/context.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/system.h"
#include "runtime/thread_pool.h"
#include "runtime/threads.h"

/* Hardware prefetchers fetch cache lines in pairs. */
#define ALLOCATION_ALIGNMENT (2 * TL_CACHE_LINE)
/* Short enough that Ctrl-C appears immediate. */
#define POLL_INTERVAL_SECONDS 0.05
/* A clock read takes 25 ns, which is about 0.1% of this amount of work. */
#define CLOCK_READ_INTERVAL_NS 20e3
/* Starting and joining a thread takes 25 to 60 us. */
#define MIN_WORK_PER_WORKER_NS 150e3

/* Precedes each allocation and links it into the list that tl_context_destroy frees. */
typedef struct allocation_header {
    struct allocation_header *next;
} allocation_header;

struct tl_context {
    tl_settings settings;
    uintptr_t calling_thread_id;
    _Atomic tl_status status;
    /* Prevents false sharing: all threads read the fields above, and the calling thread writes the
     * fields below. */
    char padding[2 * TL_CACHE_LINE];
    allocation_header *allocations;
    tl_thread_pool *thread_pool; /* NULL until the first parallel call */
    double fraction_done;
    double work_since_clock_read_ns;
    double next_poll_seconds; /* 0 until the clock is first read */
};

tl_context *tl_context_create(const tl_settings *settings) {
    tl_context *context = malloc(sizeof *context);
    if (context)
        *context = (tl_context){.settings = *settings, .calling_thread_id = tl_thread_get_id()};
    return context;
}

tl_status tl_context_destroy(tl_context *context) {
    if (!context)
        return TL_NO_MEMORY;
    if (context->thread_pool)
        tl_thread_pool_destroy(context->thread_pool);
    for (allocation_header *header = context->allocations, *next; header; header = next) {
        next = header->next;
        free(header);
    }
    tl_status status = context->status;
    free(context);
    return status;
}

const tl_kernels *tl_context_get_kernels(const tl_context *context) {
    return context->settings.kernels;
}

void tl_context_set_error(tl_context *context, tl_status status) {
    tl_status expected = TL_OK;
    atomic_compare_exchange_strong(&context->status, &expected, status);
}

bool tl_context_has_failed(const tl_context *context) {
    return atomic_load_explicit(&context->status, memory_order_relaxed) != TL_OK;
}

void *tl_context_alloc(tl_context *context, int64_t count, size_t size) {
    size_t n_bytes;
    allocation_header *header = NULL;
    if (!__builtin_mul_overflow((size_t)count, size, &n_bytes) && n_bytes < PTRDIFF_MAX / 2)
        header = malloc(n_bytes + sizeof *header + ALLOCATION_ALIGNMENT);
    if (!header) {
        tl_context_set_error(context, TL_NO_MEMORY);
        return NULL;
    }
    tl_memory_advise_huge_pages(header, n_bytes);
    header->next = context->allocations;
    context->allocations = header;
    char *start = (char *)(header + 1);
    return start + -(uintptr_t)start % ALLOCATION_ALIGNMENT;
}

void *tl_context_alloc_zeroed(tl_context *context, int64_t count, size_t size) {
    void *memory = tl_context_alloc(context, count, size);
    return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

int32_t *tl_context_alloc_indices(tl_context *context, int64_t n) {
    int32_t *indices = tl_context_alloc(context, n, sizeof *indices);
    for (int64_t i = 0; indices && i < n; i++)
        indices[i] = (int32_t)i;
    return indices;
}

static bool is_calling_thread(const tl_context *context) {
    return tl_thread_get_id() == context->calling_thread_id;
}

void tl_context_set_progress(tl_context *context, double fraction_done) {
    if (is_calling_thread(context))
        context->fraction_done = tl_max_f64(context->fraction_done, fraction_done);
}

static void poll_if_due(void *user_data) {
    tl_context *context = user_data;
    if (!context->settings.progress_callback || tl_context_has_failed(context))
        return;
    double now = tl_clock_get_seconds();
    if (context->next_poll_seconds == 0)
        context->next_poll_seconds = now + POLL_INTERVAL_SECONDS;
    if (now < context->next_poll_seconds)
        return;
    if (context->settings.progress_callback(context->settings.progress_user_data,
                                            context->fraction_done))
        tl_context_set_error(context, TL_CANCELED);
    context->next_poll_seconds = tl_clock_get_seconds() + POLL_INTERVAL_SECONDS;
}

bool tl_context_poll(tl_context *context, double cost_ns) {
    if (is_calling_thread(context) &&
        (context->work_since_clock_read_ns += cost_ns) >= CLOCK_READ_INTERVAL_NS) {
        context->work_since_clock_read_ns = 0;
        poll_if_due(context);
    }
    return !tl_context_has_failed(context);
}

int tl_context_choose_worker_count(const tl_context *context, double cost_ns) {
    return (int)tl_max_f64(
        1, tl_min_f64(cost_ns / MIN_WORK_PER_WORKER_NS, context->settings.n_threads));
}

tl_neighbor tl_context_run_search(tl_context *context, int n_workers, tl_search_fn search,
                                  void *user_data) {
    if (n_workers > 1 && !context->thread_pool)
        context->thread_pool = tl_thread_pool_create(
            tl_context_alloc(context, 1, tl_thread_pool_get_size(context->settings.n_threads)),
            poll_if_due, context);
    return n_workers > 1 && context->thread_pool
               ? tl_thread_pool_run_search(context->thread_pool, n_workers, search, user_data)
               : tl_search_run_serial(n_workers, search, user_data);
}

typedef struct {
    tl_partition_fn process_partition;
    void *user_data;
} partition_call;

static tl_neighbor run_partition_as_search(void *user_data, int worker) {
    partition_call *call = user_data;
    call->process_partition(call->user_data, worker);
    return TL_NO_NEIGHBOR;
}

void tl_context_run_partitions(tl_context *context, int n_workers,
                               tl_partition_fn process_partition, void *user_data) {
    tl_context_run_search(context, n_workers, run_partition_as_search,
                          &(partition_call){process_partition, user_data});
}

typedef struct {
    tl_context *context;
    tl_task_fn run_task;
    void *user_data;
    int64_t n_tasks;
    _Alignas(TL_CACHE_LINE) _Atomic int64_t next_task;
} task_queue;

static void drain_task_queue(void *user_data, int worker) {
    task_queue *queue = user_data;
    while (!tl_context_has_failed(queue->context)) {
        int64_t task = atomic_fetch_add_explicit(&queue->next_task, 1, memory_order_relaxed);
        if (task >= queue->n_tasks)
            return;
        queue->run_task(queue->user_data, task, worker);
    }
}

void tl_context_run_tasks(tl_context *context, int n_workers, int64_t n_tasks, tl_task_fn run_task,
                          void *user_data) {
    task_queue queue = {context, run_task, user_data, n_tasks, 0};
    tl_context_run_partitions(context, (int)tl_min_i64(n_workers, n_tasks), drain_task_queue,
                              &queue);
}
