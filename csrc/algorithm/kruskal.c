/* Kruskal's (1956) algorithm on sorted edges, with the first pass of two-stage density linkage. */
#include "algorithm/algorithms.h"
#include "util/union_find.h"

typedef struct {
    int32_t *parents, *sizes;
    double min_modal_size;
} component_forest;

/* Returns a nonzero key for the edge's two components, or 0 if this pass can never merge them. */
static int64_t get_pair_key(const component_forest *forest, tl_merge edge) {
    int32_t a = tl_find_root(forest->parents, (int32_t)edge.first);
    int32_t b = tl_find_root(forest->parents, (int32_t)edge.second);
    if (a == b ||
        (forest->sizes[a] >= forest->min_modal_size && forest->sizes[b] >= forest->min_modal_size))
        return 0;
    return tl_pair_get_tie_rank(a, b);
}

int64_t tl_kruskal_run(tl_context *context, const tl_graph *graph, tl_merge *merges, bool *ties) {
    component_forest forest = {tl_context_alloc_indices(context, graph->n_items),
                               tl_context_alloc(context, graph->n_items, sizeof(int32_t)),
                               graph->min_modal_size};
    for (int64_t i = 0; forest.sizes && i < graph->n_items; i++)
        forest.sizes[i] = 1;
    const tl_merge *end = graph->edges + graph->n_edges;
    int64_t n_merges = 0;
    for (int pass = 0; pass < 2; pass++, forest.min_modal_size = INFINITY)
        for (const tl_merge *edge = graph->edges; edge < end && tl_context_poll(context, 10);) {
            tl_merge merge = *edge++;
            int64_t key = get_pair_key(&forest, merge), next_key = 0;
            if (!key)
                continue;
            /* Look for an edge of equal height between a different pair of components. */
            while (edge < end && edge->height == merge.height &&
                   (!(next_key = get_pair_key(&forest, *edge)) || next_key == key))
                edge++;
            ties[n_merges] = next_key && next_key != key;
            merges[n_merges++] = merge;
            int32_t lower = (int32_t)(key & INT32_MAX), higher = (int32_t)(key >> 32);
            forest.parents[higher] = lower;
            forest.sizes[lower] += forest.sizes[higher];
        }
    return n_merges;
}
