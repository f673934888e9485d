/* The entry points of the core. Each call has its own context: it borrows its arguments, retains
 * nothing (except a tl_backend), and never prints or exits. After a failure its output is
 * unspecified.
 *
 * Where a call takes a cluster set, those clusters are its items. The set may be NULL unless the
 * comment requires one. */
#ifndef THETALINK_H
#define THETALINK_H

#include "algorithm/algorithms.h"
#include "algorithm/leaf_order.h"
#include "formula/portable_math.h"
#include "formula/theta_conversion.h"
#include "source/chain_segment.h"
#include "store/row_cache/row_cache.h"
#include "sweep/distance_stats.h"

/* An algorithm on its store; see algorithm/algorithms.h. The caller's plan selects one. */
typedef enum {
    TL_ALGORITHM_DENSE_PRIM,
    TL_ALGORITHM_FRONTIER_PRIM,
    TL_ALGORITHM_NN_CHAIN,
    TL_ALGORITHM_DEFERRED_NN_CHAIN,
    TL_ALGORITHM_HEAP,
    TL_ALGORITHM_SCIPY_GENERIC,
    TL_ALGORITHM_EML,
    TL_ALGORITHM_DIANA
} tl_algorithm;

/* Fills the condensed matrix, or else the matrix of queries by columns, with doubles or floats.
 * There must be at least one pair. */
tl_status tl_distances_compute(const tl_settings *settings, const tl_data *data,
                               const tl_cluster_set *cluster_set, bool condensed,
                               bool single_precision, void *out);

/* Records the n - 1 merges of n >= 2 items. With TL_BUDGET_EXHAUSTED, *n_merges are valid. */
tl_status tl_linkage_compute(const tl_settings *settings, const tl_data *data,
                             tl_algorithm algorithm, const tl_linkage_params *params,
                             tl_merge *merges, int64_t *n_merges);

/* Runs the NN-chain on a required cluster set until the segment's pair budget is exhausted. */
tl_status tl_linkage_compute_chain_segment(const tl_settings *settings, const tl_data *data,
                                           const tl_cluster_set *cluster_set,
                                           const tl_linkage_params *params,
                                           tl_chain_segment *segment, tl_merge *merges,
                                           int64_t *n_merges);

/* Performs the merges that complete neighbor lists of a required cluster set certify. See
 * tl_reciprocal_nn_run and, for single linkage, tl_boruvka_run, which ignores the timeout. */
tl_status tl_linkage_merge_neighbors(const tl_settings *settings, const tl_data *data,
                                     const tl_cluster_set *cluster_set,
                                     const int32_t *tie_break_ids, const tl_neighbor_lists *lists,
                                     double max_height, tl_merge_state *state, tl_merge *merges,
                                     double *lower_bounds);

/* See tl_ties_detect. */
tl_status tl_linkage_flag_ties(const tl_settings *settings, const tl_data *data,
                               const tl_linkage_params *params, const tl_merge *merges,
                               int64_t n_merges);

/* See tl_merges_summarize. */
tl_status tl_linkage_summarize(const tl_settings *settings, const tl_merge *merges,
                               int64_t n_merges, int64_t n_items, int32_t *representatives,
                               int32_t *depths);

/* Applies the selected steps of tree/merges.h to recorded merges, in this order. TL_STEP_LABEL
 * requires all n_items - 1 merges. */
enum { TL_STEP_MONOTONIC = 1, TL_STEP_SORT = 2, TL_STEP_LABEL = 4 };
tl_status tl_linkage_finalize(const tl_settings *settings, int steps, tl_merge *merges,
                              int64_t n_merges, int64_t n_items);

/* A source that stays open for the pair blocks of one sweep, so that a block costs only its own
 * items. It borrows the arrays of the data and of the cluster set until it is destroyed, and serves
 * one call at a time, with the settings that created it. `for_lists` omits Ward's weights if all
 * clusters are singletons, as tl_linkage_merge_neighbors expects. *backend is NULL on failure. */
typedef struct tl_backend tl_backend;
tl_status tl_backend_create(const tl_settings *settings, const tl_data *data,
                            const tl_cluster_set *cluster_set, bool for_lists,
                            tl_backend **backend);
void tl_backend_destroy(tl_backend *backend);

/* Returns the estimated cost of one pair of the data's items, in nanoseconds. */
double tl_backend_get_pair_cost(const tl_backend *backend);

/* See tl_sweep_fill_pair_block, tl_sweep_sample_bounds and tl_sweep_find_neighbors. */
tl_status tl_backend_compute_distances(const tl_settings *settings, tl_backend *backend,
                                       tl_pair_block pair_block, const int64_t *offsets,
                                       double *out);
tl_status tl_backend_sample_bounds(const tl_settings *settings, tl_backend *backend, int64_t begin,
                                   int64_t end, const tl_neighbor_lists *lists);
tl_status tl_backend_compute_neighbors(const tl_settings *settings, tl_backend *backend,
                                       tl_pair_block pair_block, const tl_neighbor_lists *row_lists,
                                       const tl_neighbor_lists *column_lists);

/* The steps of density linkage. See tl_sweep_find_kth_nearest, tl_sweep_find_links and
 * tl_kruskal_run. */
tl_status tl_density_find_kth_nearest(const tl_settings *settings, const tl_data *data, int64_t k,
                                      bool skip_self, tl_neighbor *out);
tl_status tl_density_find_links(const tl_settings *settings, const tl_data *data,
                                const tl_links *links, int64_t *n_pairs);
tl_status tl_density_merge_edges(const tl_settings *settings, const tl_graph *graph,
                                 tl_merge *merges, bool *ties, int64_t *n_merges);

/* See tl_leaf_order_optimize. */
tl_status tl_linkage_optimize_leaf_order(const tl_settings *settings, const tl_data *data,
                                         const tl_ordered_forest *forest, bool *is_swapped);

/* Statistics of a finished tree. See sweep/distance_stats.h. */
tl_status tl_statistics_compute_within(const tl_settings *settings, const tl_data *data,
                                       const tl_segments *clusters, tl_distance_stats *out);
tl_status tl_statistics_compute_between(const tl_settings *settings, const tl_data *data,
                                        const tl_segments *tree, tl_distance_stats *out);
tl_status tl_statistics_compute_silhouettes(const tl_settings *settings, const tl_data *data,
                                            const tl_segments *clusters, const tl_nested_cuts *cuts,
                                            double *out);

#endif
