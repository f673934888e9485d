#include "thetalink.h"

#include "algorithm/boruvka.h"
#include "algorithm/prim.h"
#include "source/constructors.h"

/* These two return NULL if the context has failed. */
static tl_source *create_summation_source(tl_context *context, const tl_data *data) {
    return context ? tl_source_create(context, data, true) : NULL;
}

static tl_source *create_source(tl_context *context, const tl_data *data,
                                const tl_cluster_set *cluster_set) {
    tl_source *source = context ? tl_source_create(context, data, cluster_set != NULL) : NULL;
    return source && cluster_set ? tl_cluster_source_create(source, cluster_set) : source;
}

tl_status tl_distances_compute(const tl_settings *settings, const tl_data *data,
                               const tl_cluster_set *cluster_set, bool condensed,
                               bool single_precision, void *out) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_source(context, data, cluster_set);
    if (source)
        tl_sweep_fill_matrix(source, condensed ? TL_ABOVE_DIAGONAL : TL_ALL_COLUMNS,
                             single_precision, out);
    return tl_context_destroy(context);
}

tl_status tl_linkage_compute(const tl_settings *settings, const tl_data *data,
                             tl_algorithm algorithm, const tl_linkage_params *params,
                             tl_merge *merges, int64_t *n_merges) {
    static int64_t (*const algorithms[])(tl_source *, const tl_linkage_params *, tl_merge *) = {
        [TL_ALGORITHM_DENSE_PRIM] = tl_dense_prim_run,
        [TL_ALGORITHM_FRONTIER_PRIM] = tl_frontier_prim_run,
        [TL_ALGORITHM_NN_CHAIN] = tl_nn_chain_run,
        [TL_ALGORITHM_DEFERRED_NN_CHAIN] = tl_deferred_nn_chain_run,
        [TL_ALGORITHM_HEAP] = tl_heap_linkage_run,
        [TL_ALGORITHM_SCIPY_GENERIC] = tl_scipy_generic_run,
        [TL_ALGORITHM_EML] = tl_eml_run,
        [TL_ALGORITHM_DIANA] = tl_diana_run,
    };
    tl_context *context = tl_context_create(settings);
    tl_source *source = algorithm == TL_ALGORITHM_DIANA ? create_summation_source(context, data)
                                                        : create_source(context, data, NULL);
    *n_merges = source ? algorithms[algorithm](source, params, merges) : 0;
    return tl_context_destroy(context);
}

tl_status tl_linkage_compute_chain_segment(const tl_settings *settings, const tl_data *data,
                                           const tl_cluster_set *cluster_set,
                                           const tl_linkage_params *params,
                                           tl_chain_segment *segment, tl_merge *merges,
                                           int64_t *n_merges) {
    tl_context *context = tl_context_create(settings);
    tl_source *clusters = create_source(context, data, cluster_set);
    tl_source *source =
        clusters ? tl_chain_segment_source_create(clusters, cluster_set, segment) : NULL;
    *n_merges = source ? tl_nn_chain_run(source, params, merges) : 0;
    return tl_context_destroy(context);
}

struct tl_backend {
    tl_context *owner; /* of its memory; each pair block has its own context */
    tl_source *members, *source;
    const int32_t *items;
    int64_t n_items;
};

tl_status tl_backend_create(const tl_settings *settings, const tl_data *data,
                            const tl_cluster_set *cluster_set, bool for_lists,
                            tl_backend **backend) {
    /* Singletons use the members' own source, which has the faster prefilter. */
    bool uses_clusters =
        cluster_set && !(for_lists && tl_cluster_set_is_all_singletons(cluster_set));
    int64_t n_items = cluster_set ? cluster_set->n_clusters : data->columns.n_items;
    tl_context *context = tl_context_create(settings);
    tl_source *members = context ? tl_source_create(context, data, uses_clusters) : NULL;
    *backend = members ? tl_context_alloc(context, 1, sizeof **backend) : NULL;
    if (*backend)
        **backend =
            (tl_backend){context, members,
                         uses_clusters ? tl_cluster_source_create(members, cluster_set) : members,
                         cluster_set && !uses_clusters ? cluster_set->members
                                                       : tl_context_alloc_indices(context, n_items),
                         n_items};
    if (*backend && !tl_context_has_failed(context))
        return TL_OK;
    *backend = NULL;
    return tl_context_destroy(context);
}

void tl_backend_destroy(tl_backend *backend) {
    if (backend)
        tl_context_destroy(backend->owner);
}

double tl_backend_get_pair_cost(const tl_backend *backend) {
    return backend->members->pair_cost_ns;
}

static tl_context *create_block_context(const tl_settings *settings, tl_backend *backend) {
    return backend->members->context = backend->source->context = tl_context_create(settings);
}

tl_status tl_backend_compute_distances(const tl_settings *settings, tl_backend *backend,
                                       tl_pair_block pair_block, const int64_t *offsets,
                                       double *out) {
    tl_context *context = create_block_context(settings, backend);
    if (context)
        tl_sweep_fill_pair_block(backend->source, backend->items, pair_block, offsets, out);
    return tl_context_destroy(context);
}

tl_status tl_backend_sample_bounds(const tl_settings *settings, tl_backend *backend, int64_t begin,
                                   int64_t end, const tl_neighbor_lists *lists) {
    tl_context *context = create_block_context(settings, backend);
    if (context)
        tl_sweep_sample_bounds(backend->source, backend->items, backend->n_items, begin, end,
                               lists);
    return tl_context_destroy(context);
}

tl_status tl_backend_compute_neighbors(const tl_settings *settings, tl_backend *backend,
                                       tl_pair_block pair_block, const tl_neighbor_lists *row_lists,
                                       const tl_neighbor_lists *column_lists) {
    tl_context *context = create_block_context(settings, backend);
    if (context)
        tl_sweep_find_neighbors(backend->source, backend->items, pair_block, row_lists,
                                column_lists);
    return tl_context_destroy(context);
}

tl_status tl_linkage_merge_neighbors(const tl_settings *settings, const tl_data *data,
                                     const tl_cluster_set *cluster_set,
                                     const int32_t *tie_break_ids, const tl_neighbor_lists *lists,
                                     double max_height, tl_merge_state *state, tl_merge *merges,
                                     double *lower_bounds) {
    tl_context *context = tl_context_create(settings);
    if (context)
        tl_context_set_progress(context, (double)state->n_merges / (double)cluster_set->n_clusters);
    tl_source *members = create_source(context, data, NULL);
    if (members && state->next_cluster == 0)
        tl_neighbor_lists_trim(context, lists, cluster_set->n_clusters);
    if (!members || tl_context_has_failed(context))
        return tl_context_destroy(context);
    if (cluster_set->method == TL_SINGLE) {
        state->n_merges = tl_boruvka_run(context, cluster_set->n_clusters, tie_break_ids, lists,
                                         merges, lower_bounds);
        state->next_cluster = cluster_set->n_clusters + state->n_merges;
    } else {
        tl_reciprocal_nn_run(members, cluster_set, tie_break_ids, lists, max_height, state, merges,
                             lower_bounds);
    }
    return tl_context_destroy(context);
}

tl_status tl_linkage_flag_ties(const tl_settings *settings, const tl_data *data,
                               const tl_linkage_params *params, const tl_merge *merges,
                               int64_t n_merges) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_source(context, data, NULL);
    if (source)
        tl_ties_detect(source, params, merges, n_merges);
    return tl_context_destroy(context);
}

tl_status tl_linkage_optimize_leaf_order(const tl_settings *settings, const tl_data *data,
                                         const tl_ordered_forest *forest, bool *is_swapped) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_source(context, data, NULL);
    if (source)
        tl_leaf_order_optimize(source, forest, is_swapped);
    return tl_context_destroy(context);
}

tl_status tl_density_find_kth_nearest(const tl_settings *settings, const tl_data *data, int64_t k,
                                      bool skip_self, tl_neighbor *out) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_source(context, data, NULL);
    if (source)
        tl_sweep_find_kth_nearest(source, k, skip_self, out);
    return tl_context_destroy(context);
}

tl_status tl_density_find_links(const tl_settings *settings, const tl_data *data,
                                const tl_links *links, int64_t *n_pairs) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_source(context, data, NULL);
    *n_pairs = source ? tl_sweep_find_links(source, links) : 0;
    return tl_context_destroy(context);
}

tl_status tl_density_merge_edges(const tl_settings *settings, const tl_graph *graph,
                                 tl_merge *merges, bool *ties, int64_t *n_merges) {
    tl_context *context = tl_context_create(settings);
    *n_merges = context ? tl_kruskal_run(context, graph, merges, ties) : 0;
    return tl_context_destroy(context);
}

tl_status tl_statistics_compute_within(const tl_settings *settings, const tl_data *data,
                                       const tl_segments *clusters, tl_distance_stats *out) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_summation_source(context, data);
    if (source)
        tl_sweep_compute_within_stats(source, clusters, out);
    return tl_context_destroy(context);
}

tl_status tl_statistics_compute_between(const tl_settings *settings, const tl_data *data,
                                        const tl_segments *tree, tl_distance_stats *out) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_summation_source(context, data);
    if (source)
        tl_sweep_compute_between_stats(source, tree, out);
    return tl_context_destroy(context);
}

tl_status tl_statistics_compute_silhouettes(const tl_settings *settings, const tl_data *data,
                                            const tl_segments *clusters, const tl_nested_cuts *cuts,
                                            double *out) {
    tl_context *context = tl_context_create(settings);
    tl_source *source = create_summation_source(context, data);
    if (source)
        tl_sweep_compute_silhouettes(source, clusters, cuts, out);
    return tl_context_destroy(context);
}

tl_status tl_linkage_summarize(const tl_settings *settings, const tl_merge *merges,
                               int64_t n_merges, int64_t n_items, int32_t *representatives,
                               int32_t *depths) {
    tl_context *context = tl_context_create(settings);
    if (context)
        tl_merges_summarize(context, merges, n_merges, n_items, representatives, depths);
    return tl_context_destroy(context);
}

tl_status tl_linkage_finalize(const tl_settings *settings, int steps, tl_merge *merges,
                              int64_t n_merges, int64_t n_items) {
    tl_context *context = tl_context_create(settings);
    if (context && steps & TL_STEP_MONOTONIC)
        tl_merges_enforce_monotonic_heights(context, merges, n_merges, n_items);
    if (context && steps & TL_STEP_SORT)
        tl_merges_sort(context, merges, n_merges);
    if (context && steps & TL_STEP_LABEL)
        tl_merges_label(context, merges, n_items);
    return tl_context_destroy(context);
}
