/* The nearest-neighbor chain (Murtagh 1983), step for step as in SciPy: the chain starts at the
 * lowest active slot, the tip's predecessor wins ties, and a merged cluster takes the higher
 * slot. */
#include "algorithm/algorithms.h"
#include "algorithm/item_neighbors.h"

/* The share of the progress that is reported for filling the neighbor lists. */
#define NEIGHBOR_SWEEP_FRACTION 0.1

typedef struct {
    tl_neighbor *links; /* a slot and its distance from the previous link, strictly descending */
    int64_t length;
    int32_t *link_counts; /* by slot: its occurrences in `links` */
    bool *is_inactive;    /* by slot */
} nn_chain;

static void push_link(nn_chain *chain, tl_neighbor link) {
    chain->links[chain->length++] = link;
    chain->link_counts[link.index]++;
}

static int32_t pop_link(nn_chain *chain) {
    int32_t slot = chain->links[--chain->length].index;
    chain->link_counts[slot]--;
    return slot;
}

/* Rounding can put a merged cluster closer to a third than either child was. The chain can then
 * contain a cluster twice, and merge it while its earlier link remains. Truncates the chain at the
 * first inactive link, and recomputes the distances before it. */
static void repair_chain(nn_chain *chain, tl_row_cache *cache) {
    int64_t n_valid = 0;
    for (; n_valid < chain->length && !chain->is_inactive[chain->links[n_valid].index]; n_valid++)
        if (n_valid > 0)
            chain->links[n_valid].distance = tl_row_cache_get_distance(
                cache, chain->links[n_valid - 1].index, chain->links[n_valid].index);
    while (chain->length > n_valid)
        pop_link(chain);
}

/* `neighbors` may be NULL. */
static int64_t run_chain(const tl_source *source, tl_row_cache *cache, tl_item_neighbors *neighbors,
                         tl_merge *merges) {
    tl_context *context = source->context;
    int64_t n = source->n_items, n_merges = 0;
    nn_chain chain = {tl_context_alloc(context, n, sizeof(tl_neighbor)), 0,
                      tl_context_alloc_zeroed(context, n, sizeof(int32_t)),
                      tl_context_alloc_zeroed(context, n, sizeof(bool))};

    for (int32_t lowest_active = 0; n_merges < n - 1 && !tl_context_has_failed(context);) {
        if (chain.length == 0) {
            while (chain.is_inactive[lowest_active])
                lowest_active++;
            push_link(&chain, (tl_neighbor){INFINITY, lowest_active});
        }
        tl_neighbor tip = chain.links[chain.length - 1];
        tl_neighbor next;
        if (!neighbors || !tl_item_neighbors_find_nearest(neighbors, cache, tip.index, &next))
            next = tl_row_cache_find_nearest(cache, tip.index, TL_SCOPE_ALL);
        if (next.distance ==
            INFINITY) { /* no finite distance remains, or the context has already failed */
            tl_context_set_error(context, TL_NOT_FINITE);
        } else if (next.distance < tip.distance &&
                   (chain.length == 1 || next.index != chain.links[chain.length - 2].index)) {
            if (chain.length == n) { /* only with duplicate links: restart from `next` */
                while (chain.length)
                    pop_link(&chain);
                next.distance = INFINITY;
            }
            push_link(&chain, next);
        } else {
            int32_t a = pop_link(&chain), b = pop_link(&chain);
            int32_t x = a < b ? a : b, y = a < b ? b : a;
            tl_row_cache_merge(cache, x, y, tip.distance, y, TL_SCOPE_NONE);
            merges[n_merges++] = (tl_merge){x, y, tip.distance, 0};
            chain.is_inactive[x] = true;
            if (neighbors)
                tl_item_neighbors_merge(neighbors, x, y);
            if ((chain.link_counts[x] || chain.link_counts[y]) && !tl_context_has_failed(context))
                repair_chain(&chain, cache);
        }
    }
    return n_merges;
}

int64_t tl_deferred_nn_chain_run(tl_source *source, const tl_linkage_params *params,
                                 tl_merge *merges) {
    if (!tl_item_neighbors_is_profitable(source))
        return tl_nn_chain_run(source, params, merges);
    tl_item_neighbors neighbors = tl_item_neighbors_create(source, NEIGHBOR_SWEEP_FRACTION);
    if (tl_context_has_failed(source->context))
        return 0;
    tl_row_cache *cache =
        tl_row_cache_create_deferred(source, params, neighbors.item_order, NEIGHBOR_SWEEP_FRACTION);
    return run_chain(source, cache, &neighbors, merges);
}

int64_t tl_nn_chain_run(tl_source *source, const tl_linkage_params *params, tl_merge *merges) {
    return run_chain(source, tl_row_cache_create(source, params, 0), NULL, merges);
}
