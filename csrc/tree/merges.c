/* Sorting, labeling and summarizing of recorded merges. */
#include "tree/merges.h"

#include "util/sort.h"
#include "util/union_find.h"

void tl_merges_sort(tl_context *context, tl_merge *merges, int64_t n_merges) {
    tl_neighbor *order = tl_context_alloc(context, 2 * n_merges, sizeof *order);
    tl_merge *unsorted = tl_context_alloc(context, n_merges, sizeof *unsorted);
    if (tl_context_has_failed(context))
        return;
    for (int64_t k = 0; k < n_merges; k++) {
        unsorted[k] = merges[k];
        order[k] = (tl_neighbor){merges[k].height, (int32_t)k};
    }
    order = tl_neighbors_sort(order, order + n_merges, n_merges);
    for (int64_t k = 0; k < n_merges; k++)
        merges[k] = unsorted[order[k].index];
}

/* Makes `node` the union-find parent of the two clusters of `merge`, and writes their roots. */
static void link_children(int32_t *parents, tl_merge merge, int64_t node, int32_t children[2]) {
    children[0] = tl_find_root(parents, (int32_t)merge.first);
    children[1] = tl_find_root(parents, (int32_t)merge.second);
    parents[children[0]] = parents[children[1]] = (int32_t)node;
}

void tl_merges_label(tl_context *context, tl_merge *merges, int64_t n_items) {
    int32_t *parents = tl_context_alloc_indices(context, 2 * n_items - 1);
    for (int64_t k = 0; parents && k < n_items - 1; k++) {
        int32_t children[2];
        link_children(parents, merges[k], n_items + k, children);
        int64_t a = tl_min_i64(children[0], children[1]), b = tl_max_i64(children[0], children[1]);
        double size = (a < n_items ? 1 : merges[a - n_items].size) +
                      (b < n_items ? 1 : merges[b - n_items].size);
        merges[k] = (tl_merge){(double)a, (double)b, merges[k].height, size};
    }
}

void tl_merges_enforce_monotonic_heights(tl_context *context, tl_merge *merges, int64_t n_merges,
                                         int64_t n_items) {
    int32_t *parents = tl_context_alloc_indices(context, n_items + n_merges);
    for (int64_t k = 0; parents && k < n_merges; k++) {
        int32_t children[2];
        link_children(parents, merges[k], n_items + k, children);
        for (int side = 0; side < 2; side++)
            if (children[side] >= n_items)
                merges[k].height =
                    tl_max_f64(merges[k].height, merges[children[side] - n_items].height);
    }
}

void tl_merges_summarize(tl_context *context, const tl_merge *merges, int64_t n_merges,
                         int64_t n_items, int32_t *representatives, int32_t *depths) {
    int32_t *roots = tl_context_alloc_indices(context, n_items + n_merges);
    int32_t *parents = tl_context_alloc_indices(context, n_items + n_merges);
    int32_t *min_items = tl_context_alloc_indices(context, n_items + n_merges);
    if (tl_context_has_failed(context))
        return;
    for (int64_t k = 0; k < n_merges; k++) {
        int32_t children[2];
        link_children(roots, merges[k], n_items + k, children);
        parents[children[0]] = parents[children[1]] = (int32_t)(n_items + k);
        min_items[n_items + k] =
            (int32_t)tl_min_i64(min_items[children[0]], min_items[children[1]]);
    }
    int32_t *node_depths = roots; /* reuses the union-find array */
    for (int64_t node = n_items + n_merges - 1; node >= 0; node--) {
        node_depths[node] = parents[node] == node ? 0 : node_depths[parents[node]] + 1;
        min_items[node] = min_items[parents[node]];
    }
    memcpy(representatives, min_items, (size_t)n_items * sizeof *representatives);
    memcpy(depths, node_depths, (size_t)n_items * sizeof *depths);
}
