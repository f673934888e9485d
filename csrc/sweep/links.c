/* The reducer that finds the links of density linkage. With ties there can be O(n^2) links, so it
 * also records each item's lowest linked rank in another component. That is enough for one step of
 * Boruvka's algorithm when the links do not fit. */
#include <stdatomic.h>

#include "sweep/reducers.h"

typedef struct {
    tl_source *source;
    tl_links links;
    _Alignas(2 * TL_CACHE_LINE) _Atomic int64_t n_pairs;
} link_search;

static void record_matches(void *user_data, int worker, int64_t query, const tl_neighbor *matches,
                           int64_t n_matches) {
    (void)worker;
    const tl_batch_context *batch = user_data;
    link_search *search = batch->state;
    const tl_links *links = &search->links;
    int32_t i = (int32_t)(batch->offset + query), component = links->components[i];
    int32_t count = 0, min_rank = links->min_ranks[i], n_new_pairs = 0;
    for (const tl_neighbor *match = matches; match < matches + n_matches; match++) {
        bool is_external = links->components[match->index] != component;
        count += (match->distance < links->radii[i]) & (match->index != i);
        min_rank =
            (int32_t)tl_min_i64(min_rank, is_external ? links->ranks[match->index] : min_rank);
        n_new_pairs += is_external & (match->index > i);
    }
    links->counts[i] += count;
    links->min_ranks[i] = min_rank;
    if (!n_new_pairs ||
        atomic_load_explicit(&search->n_pairs, memory_order_relaxed) > links->capacity)
        return;
    int64_t next_pair =
        atomic_fetch_add_explicit(&search->n_pairs, n_new_pairs, memory_order_relaxed);
    if (next_pair + n_new_pairs > links->capacity)
        return;
    for (const tl_neighbor *match = matches; match < matches + n_matches; match++)
        if (links->components[match->index] != component && match->index > i) {
            links->pairs[next_pair][0] = i;
            links->pairs[next_pair++][1] = match->index;
        }
}

static void filter_block(void *user_data, int64_t offset, tl_block block) {
    link_search *search = user_data;
    tl_source_filter_pairs(search->source, block, search->links.radii + offset, record_matches,
                           &(tl_batch_context){search, offset});
}

int64_t tl_sweep_find_links(tl_source *source, const tl_links *links) {
    int64_t n = source->n_items;
    int32_t *items = tl_context_alloc_indices(source->context, n);
    if (!items)
        return 0;
    tl_source_set_columns(source, items, n);
    for (int64_t i = 0; i < n; i++) {
        tl_source_set_threshold(source, i, links->radii[i]);
        links->counts[i] = 0;
        links->min_ranks[i] = INT32_MAX;
    }
    link_search search = {source, *links, 0};
    tl_sweep_run(source, &(tl_sweep){items, n, tl_sweep_choose_batch_size(source, n, n),
                                     TL_ALL_COLUMNS, TL_PARTITION_QUERIES, filter_block,
                                     .user_data = &search, .progress_end = 1});
    return search.n_pairs;
}
