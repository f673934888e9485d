/* Row-buffer allocation, with parallel prefaulting of new pages. */
#include "store/row_cache/arena.h"

#define PAGE_BYTES 4096
#define HUGE_PAGE_BYTES (2 << 20)
/* Below this many bytes in use, prefaulting maps more unused pages than it saves in stalls. */
#define PREFAULT_THRESHOLD_BYTES (32 << 20)
/* Shorter buffers are not worth splitting. Each range of this many doubles holds the start of at
 * most one longer buffer, and has one entry in tl_arena.lengths. */
#define MIN_SPLIT_LENGTH 1024

tl_arena tl_arena_create(tl_context *context, double *storage, int64_t n_values,
                         int64_t max_buffers) {
    double *values = storage ? storage : tl_context_alloc(context, n_values, sizeof(double));
    if (!values)
        return (tl_arena){context};
    return (tl_arena){context,
                      values,
                      values + n_values,
                      (char *)values + tl_min_i64(8 * n_values, PREFAULT_THRESHOLD_BYTES),
                      tl_context_alloc(context, 2 * max_buffers, sizeof(double *)),
                      .n_splits_left = max_buffers,
                      .begin = values,
                      .lengths = storage
                                     ? NULL
                                     : tl_context_alloc(context, n_values / MIN_SPLIT_LENGTH + 1,
                                                        sizeof(int32_t))};
}

static void prefault_huge_page(void *user_data, int worker) {
    const tl_arena *arena = user_data;
    int64_t begin = (int64_t)worker * HUGE_PAGE_BYTES;
    int64_t end = tl_min_i64(begin + HUGE_PAGE_BYTES, (char *)arena->end - arena->prefault_end);
    for (int64_t offset = begin; offset < end; offset += PAGE_BYTES)
        arena->prefault_end[offset] = 0;
}

/* Workers that fault on the same huge page all wait for the OS to zero it. To zero pages in
 * parallel, each worker prefaults one of the n_workers huge pages after `start`. */
static void prefault_pages(tl_arena *arena, char *start, int n_workers) {
    char *end = (char *)arena->end;
    arena->prefault_end =
        start + tl_min_i64((int64_t)(-(uintptr_t)start % HUGE_PAGE_BYTES), end - start);
    tl_context_run_partitions(arena->context, n_workers, prefault_huge_page, arena);
    arena->prefault_end +=
        tl_min_i64((int64_t)n_workers * HUGE_PAGE_BYTES, end - arena->prefault_end);
}

static int32_t *get_length_entry(const tl_arena *arena, const double *buffer) {
    return &arena->lengths[(buffer - arena->begin) / MIN_SPLIT_LENGTH];
}

/* Releases the part of `buffer` past `length`, if that part can serve another request. */
static void split_buffer(tl_arena *arena, double *buffer, int32_t length) {
    int32_t excess = *get_length_entry(arena, buffer) - length;
    if (excess < length || arena->n_splits_left == 0)
        return;
    arena->n_splits_left--;
    *get_length_entry(arena, buffer) = length;
    *get_length_entry(arena, buffer + length) = excess;
    tl_arena_release(arena, buffer + length);
}

double *tl_arena_acquire(tl_arena *arena, int64_t length, int n_workers) {
    bool is_long = arena->lengths && length >= MIN_SPLIT_LENGTH;
    if (arena->n_free) {
        double *buffer = arena->free_list[--arena->n_free];
        if (is_long)
            split_buffer(arena, buffer, (int32_t)length);
        return buffer;
    }
    if (length > arena->end - arena->next) {
        tl_context_set_error(arena->context, TL_BUDGET_EXHAUSTED);
        return NULL;
    }
    double *buffer = arena->next;
    arena->next += length;
    if (is_long)
        *get_length_entry(arena, buffer) = (int32_t)length;
    if (n_workers > 1 && (char *)arena->next > arena->prefault_end)
        prefault_pages(arena, (char *)buffer, n_workers);
    return buffer;
}
