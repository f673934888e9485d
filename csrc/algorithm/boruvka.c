/* Boruvka's (1926) algorithm: the shortest edge that leaves any component is in a minimum spanning
 * tree. A component can therefore merge with its nearest neighbor even if that neighbor's lists are
 * exhausted, which soon happens to the largest component.
 *
 * An edge is recorded between the ids of its components, not between the items at its ends. After
 * sorting the two are equivalent: a component takes the id of the one that it merges into, and none
 * of its later edges is shorter than the edge of that merge. */
#include "algorithm/boruvka.h"

#include "util/union_find.h"

typedef struct {
    tl_neighbor nearest; /* among the entries of its lists */
    double bound;        /* no unlisted component is closer */
    bool is_deferred;
} component_state;

/* Updates a component's nearest neighbor and bound from one of its lists, and removes the list's
 * entries that are internal to the component. */
static void scan_list(const tl_neighbor_lists *lists, int64_t list_index, const int32_t *roots,
                      component_state *component) {
    tl_neighbor *entries = lists->entries + lists->offsets[list_index];
    int32_t n_external = 0;
    for (int32_t k = 0; k < lists->counts[list_index]; k++) {
        tl_neighbor entry = {entries[k].distance, roots[entries[k].index]};
        if (entry.index == roots[list_index])
            continue;
        entries[n_external++] = entry;
        component->nearest = tl_neighbor_min(component->nearest, entry);
    }
    lists->counts[list_index] = n_external;
    component->bound = tl_min_f64(component->bound, lists->bounds[list_index]);
}

int64_t tl_boruvka_run(tl_context *context, int64_t n_clusters, const int32_t *tie_break_ids,
                       const tl_neighbor_lists *lists, tl_merge *merges, double *lower_bounds) {
    int32_t *parents = tl_context_alloc_indices(context, n_clusters);
    component_state *components = tl_context_alloc_zeroed(context, n_clusters, sizeof *components);
    int64_t n_merges = 0;
    for (int64_t n_previous_merges = -1;
         n_previous_merges < n_merges && !tl_context_has_failed(context);) {
        n_previous_merges = n_merges;
        for (int32_t i = 0; i < n_clusters; i++) {
            parents[i] = tl_find_root(parents, i);
            if (!components[i].is_deferred)
                components[i] = (component_state){TL_NO_NEIGHBOR, INFINITY, false};
        }
        for (int32_t i = 0; i < n_clusters && tl_context_poll(context, 5.0 * lists->counts[i]); i++)
            if (!components[parents[i]].is_deferred)
                scan_list(lists, i, parents, &components[parents[i]]);

        for (int32_t i = 0; i < n_clusters && !tl_context_has_failed(context); i++) {
            component_state *component = &components[i];
            if (parents[i] != i || component->is_deferred)
                continue;
            if (component->nearest.distance == INFINITY ||
                component->nearest.distance > component->bound) {
                component->is_deferred = true;
                lower_bounds[tie_break_ids[i]] = component->bound;
            } else if ((parents[i] = tl_find_root(parents, component->nearest.index)) != i) {
                merges[n_merges++] = (tl_merge){tie_break_ids[component->nearest.index],
                                                tie_break_ids[i], component->nearest.distance, 0};
            }
        }
        tl_context_set_progress(context, (double)n_merges / (double)n_clusters);
    }
    return n_merges;
}
