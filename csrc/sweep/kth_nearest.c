/* The reducer that finds k-th nearest neighbors, for density estimates and for assigning new rows.
 * Each query keeps its k nearest columns so far in a max-heap. */
#include "sweep/reducers.h"

#define MAX_HEAP_BYTES (4 << 20) /* for one worker's batch, which bounds memory for a large k */

typedef struct {
    tl_source *source;
    int64_t k, batch_size;
    bool exclude_self;
    tl_neighbor *heaps; /* [worker][query in batch][k] */
    double *thresholds; /* by query: the distance at the root of its heap */
    tl_neighbor *out;
} kth_search;

static tl_neighbor *get_heap(const kth_search *search, int worker, int64_t query) {
    return search->heaps + (worker * search->batch_size + query) * search->k;
}

static void replace_root(tl_neighbor *heap, int64_t k, tl_neighbor entry) {
    int64_t parent = 0;
    for (int64_t child; (child = 2 * parent + 1) < k; parent = child) {
        child += child + 1 < k && tl_neighbor_is_closer(heap[child], heap[child + 1]);
        if (!tl_neighbor_is_closer(entry, heap[child]))
            break;
        heap[parent] = heap[child];
    }
    heap[parent] = entry;
}

static void record_matches(void *user_data, int worker, int64_t query, const tl_neighbor *matches,
                           int64_t n_matches) {
    const tl_batch_context *batch = user_data;
    const kth_search *search = batch->state;
    tl_neighbor *heap = get_heap(search, worker, query);
    for (const tl_neighbor *match = matches; match < matches + n_matches; match++)
        if (tl_neighbor_is_closer(*match, heap[0]) &&
            !(search->exclude_self && match->index == batch->offset + query))
            replace_root(heap, search->k, *match);
    search->thresholds[batch->offset + query] = heap[0].distance;
}

/* Column blocks arrive in ascending order, so the filter may discard ties with the heap's root. */
static void filter_block(void *user_data, int64_t offset, tl_block block) {
    const kth_search *search = user_data;
    for (int64_t i = 0; block.column_begin == 0 && i < block.query_end * search->k; i++)
        get_heap(search, block.worker, 0)[i] = TL_NO_NEIGHBOR;
    tl_source_filter_pairs(search->source, block, search->thresholds + offset, record_matches,
                           &(tl_batch_context){user_data, offset});
    for (int64_t query = 0;
         block.column_end == search->source->n_columns && query < block.query_end; query++)
        search->out[offset + query] = *get_heap(search, block.worker, query);
}

void tl_sweep_find_kth_nearest(tl_source *source, int64_t k, bool exclude_self, tl_neighbor *out) {
    tl_context *context = source->context;
    int64_t batch_size =
        tl_sweep_choose_batch_size(source, source->n_queries, MAX_HEAP_BYTES / (16 * k));
    int32_t *items =
        tl_context_alloc_indices(context, tl_max_i64(source->n_queries, source->n_items));
    kth_search search = {
        source,
        k,
        batch_size,
        exclude_self,
        tl_context_alloc(context, source->n_workers * batch_size * k, sizeof(tl_neighbor)),
        tl_context_alloc(context, source->n_queries, sizeof(double)),
        out};
    if (tl_context_has_failed(context))
        return;
    tl_source_set_columns(source, items, source->n_items);
    for (int64_t c = 0; c < source->n_items; c++)
        tl_source_set_threshold(source, c, -INFINITY);
    for (int64_t query = 0; query < source->n_queries; query++)
        search.thresholds[query] = INFINITY;
    tl_sweep_run(source, &(tl_sweep){items, source->n_queries, batch_size, TL_ALL_COLUMNS,
                                     TL_PARTITION_QUERIES, filter_block, .user_data = &search,
                                     .progress_end = 1});
}
