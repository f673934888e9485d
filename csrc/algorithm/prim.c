/* Single linkage by Prim's (1957) minimum spanning tree. As in SciPy, the tree starts at item 0 and
 * each merge names the last item added and the next, whichever member is really nearest. */
#include "algorithm/prim.h"

#include "store/prim/frontier.h"

#define NO_DUPLICATE 0   /* item 0 is always its own representative */
#define STEP_COST_NS 100 /* of the bookkeeping for one merge */

/* Returns, for each item, the next higher item that equals it, or NO_DUPLICATE. */
static int32_t *link_duplicates(tl_context *context, const int32_t *representatives,
                                int64_t n_items) {
    int32_t *next = tl_context_alloc_zeroed(context, n_items, sizeof *next);
    for (int32_t i = (int32_t)n_items - 1; next && representatives && i > 0; i--)
        if (representatives[i] != i) {
            next[i] = next[representatives[i]];
            next[representatives[i]] = i;
        }
    return next;
}

/* Starts on the frontier, or on the dense store if `frontier` is NULL. */
static int64_t grow_tree(tl_source *source, tl_frontier *frontier, const int32_t *representatives,
                         tl_merge *merges) {
    tl_context *context = source->context;
    int64_t n_items = source->n_items, n_merges = 0;
    tl_dense_prim dense = frontier ? (tl_dense_prim){0} : tl_dense_prim_create(source, NULL, NULL);
    const int32_t *next_duplicate = link_duplicates(context, representatives, n_items);
    for (int32_t last_added = 0;
         n_merges < n_items - 1 && tl_context_poll(context, STEP_COST_NS);) {
        if (frontier && (!representatives || representatives[last_added] == last_added)) {
            tl_frontier_add_vertex(frontier, last_added);
            if (tl_frontier_should_use_dense_prim(frontier)) {
                dense = tl_frontier_convert_to_dense(frontier);
                frontier = NULL;
            }
            if (tl_context_has_failed(context))
                break;
        }
        /* Only duplicates are at distance 0, so they directly follow their representative. */
        tl_neighbor next = {0, next_duplicate[last_added]};
        if (next.index == NO_DUPLICATE)
            next = frontier ? tl_frontier_get_nearest(frontier)
                            : tl_dense_prim_pop_nearest(&dense, last_added);
        if (next.distance == INFINITY)
            tl_context_set_error(context, TL_NOT_FINITE);
        merges[n_merges++] = (tl_merge){last_added, next.index, next.distance, 0};
        last_added = next.index;
        if (!frontier) {
            double unvisited_fraction = (double)dense.n_unvisited / (double)n_items;
            tl_context_set_progress(context, 1 - unvisited_fraction * unvisited_fraction);
        }
    }
    return n_merges;
}

int64_t tl_dense_prim_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges) {
    (void)params;
    return grow_tree(source, NULL, NULL, merges);
}

int64_t tl_frontier_prim_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges) {
    tl_frontier *frontier = tl_frontier_create(source, params->duplicate_representatives);
    return frontier ? grow_tree(source, frontier, params->duplicate_representatives, merges) : 0;
}
