/* The reducer that fills neighbor lists (see neighbor_lists.h), computing each pair once.
 *
 * A column block belongs to one worker, which updates the columns' lists directly. All workers
 * share a batch's queries, so each collects the queries' neighbors in private lists, which are
 * merged at the end of the batch. */
#include "source/bits/filter_hints.h"
#include "sweep/reducers.h"

/* One worker's private lists, by query in the current batch. */
typedef struct {
    _Alignas(2 * TL_CACHE_LINE) tl_neighbor_lists lists;
} worker_state;

typedef struct {
    tl_source *source;
    const int32_t *queries;
    tl_pair_block pair_block;
    tl_neighbor_lists query_lists, column_lists;
    worker_state *workers;
    int64_t batch_offset, batch_size; /* of the current batch */
} neighbor_search;

/* Adds `entry` to list i if it is below the bound. Returns whether the list was truncated. */
TL_INLINE bool offer_entry(const tl_neighbor_lists *lists, int64_t i, tl_neighbor entry) {
    return entry.distance < lists->bounds[i] &&
           tl_neighbor_list_add(lists, i, entry, tl_neighbor_list_get_max_count(lists, i));
}

static void record_matches(void *user_data, int worker, int64_t query, const tl_neighbor *matches,
                           int64_t n_matches) {
    neighbor_search *search = user_data;
    int32_t i = (int32_t)(search->pair_block.row_begin + search->batch_offset + query);
    int32_t column_begin = (int32_t)search->pair_block.column_begin;
    for (const tl_neighbor *match = matches; match < matches + n_matches; match++) {
        int32_t column = match->index, j = column_begin + column;
        if (j <= i)
            continue;
        offer_entry(&search->workers[worker].lists, query, (tl_neighbor){match->distance, j});
        if (offer_entry(&search->column_lists, column, (tl_neighbor){match->distance, i}))
            tl_source_set_threshold(search->source, column, search->column_lists.bounds[column]);
    }
}

static void filter_block(void *user_data, int64_t offset, tl_block block) {
    (void)offset;
    neighbor_search *search = user_data;
    tl_source_filter_pairs(search->source, block, search->workers[block.worker].lists.bounds,
                           record_matches, search);
}

/* Gives each worker empty private lists with the capacities and bounds of the batch's lists. */
static void begin_batch(void *user_data, int64_t offset, int64_t n_queries) {
    neighbor_search *search = user_data;
    const tl_neighbor_lists *shared = &search->query_lists;
    search->batch_offset = offset;
    search->batch_size = n_queries;
    tl_filter_share_queries(search->source, search->queries + offset, n_queries);
    for (int worker = 0; worker < search->source->n_workers; worker++) {
        const tl_neighbor_lists *lists = &search->workers[worker].lists;
        int64_t *offsets = (int64_t *)lists->offsets;
        for (int64_t query = 0; query <= n_queries; query++)
            offsets[query] = shared->offsets[offset + query] - shared->offsets[offset];
        memset(lists->counts, 0, (size_t)n_queries * sizeof(int32_t));
        memcpy(lists->bounds, shared->bounds + offset, (size_t)n_queries * sizeof(double));
    }
}

/* Merges all workers' private lists into the shared ones, for one partition of the batch. */
static void merge_private_lists(void *user_data, int partition) {
    const neighbor_search *search = user_data;
    const tl_neighbor_lists *shared = &search->query_lists;
    int n_workers = search->source->n_workers;
    int64_t end = search->batch_size * (partition + 1) / n_workers;
    for (int64_t query = search->batch_size * partition / n_workers; query < end; query++)
        for (int worker = 0; worker < n_workers; worker++) {
            const tl_neighbor_lists *lists = &search->workers[worker].lists;
            int64_t i = search->batch_offset + query;
            shared->bounds[i] = tl_min_f64(shared->bounds[i], lists->bounds[query]);
            for (int32_t k = 0; k < lists->counts[query]; k++)
                offer_entry(shared, i, lists->entries[lists->offsets[query] + k]);
        }
}

static void end_batch(void *user_data) {
    const tl_source *source = ((neighbor_search *)user_data)->source;
    tl_context_run_partitions(source->context, source->n_workers, merge_private_lists, user_data);
}

void tl_sweep_find_neighbors(tl_source *source, const int32_t *items, tl_pair_block pair_block,
                             const tl_neighbor_lists *query_lists,
                             const tl_neighbor_lists *column_lists) {
    tl_context *context = source->context;
    const int32_t *queries = items + pair_block.row_begin;
    neighbor_search search = {
        source,        queries,
        pair_block,    *query_lists,
        *column_lists, tl_context_alloc(context, source->n_workers, sizeof(worker_state))};
    int64_t n_queries = pair_block.row_end - pair_block.row_begin, batch_capacity = 0;
    for (int64_t begin = 0, end; begin < n_queries; begin = end) {
        int64_t max_size = tl_min_i64(source->batch_size, n_queries - begin);
        end = begin + tl_source_get_batch_size(source, queries + begin, max_size);
        batch_capacity =
            tl_max_i64(batch_capacity, query_lists->offsets[end] - query_lists->offsets[begin]);
    }
    for (int worker = 0; worker < source->n_workers && search.workers; worker++)
        search.workers[worker].lists =
            (tl_neighbor_lists){tl_context_alloc(context, source->batch_size + 1, sizeof(int64_t)),
                                tl_context_alloc(context, batch_capacity, sizeof(tl_neighbor)),
                                tl_context_alloc(context, source->batch_size, sizeof(int32_t)),
                                tl_context_alloc(context, source->batch_size, sizeof(double))};
    if (tl_context_has_failed(context))
        return;
    tl_source_set_columns(source, items + pair_block.column_begin,
                          pair_block.column_end - pair_block.column_begin);
    if (tl_context_has_failed(context))
        return;
    for (int64_t column = 0; column < source->n_columns; column++)
        tl_source_set_threshold(source, column, column_lists->bounds[column]);
    tl_sweep_run(source,
                 &(tl_sweep){queries, n_queries, source->batch_size,
                             tl_pair_block_get_region(pair_block), TL_PARTITION_COLUMNS,
                             filter_block, begin_batch, end_batch, &search, .progress_end = 1});
    tl_filter_share_queries(source, NULL, 0);
}
