# The declarations of csrc/thetalink.h that the binding uses. The headers document them.
from libc.stdint cimport int32_t, int64_t

cdef extern from "thetalink.h" nogil:
    enum:
        TL_MAX_ITEMS, TL_MAX_WIDTH, TL_BLOCK_FEATURES
        TL_TILE_ROWS, TL_CACHE_LINE, TL_MIN_CYCLIC_BLOCK
        TL_PARALLEL_PHASE, TL_NEIGHBOR_UNSEARCHED, TL_SAMPLE_STEP
        TL_STEP_MONOTONIC, TL_STEP_SORT, TL_STEP_LABEL

    const double TL_TIE_TOLERANCE
    ctypedef char c_bool "bool"

    ctypedef enum tl_status:
        TL_OK, TL_NO_MEMORY, TL_CANCELED, TL_NOT_FINITE, TL_BUDGET_EXHAUSTED
    ctypedef enum tl_layout:
        TL_PACKED, TL_SPARSE, TL_MASKED, TL_CATEGORICAL, TL_POINTS, TL_CONDENSED, TL_CONDENSED_32
    ctypedef enum tl_formula:
        TL_T_FAMILY, TL_S_FAMILY, TL_MISMATCHES, TL_SQUARED_DIFFERENCES, TL_ANY_MISMATCH
        TL_BRAY_CURTIS, TL_COSINE, TL_RUSSELL_RAO, TL_YULE, TL_SIMPSON
    ctypedef enum tl_method:
        TL_SINGLE, TL_COMPLETE, TL_AVERAGE, TL_WEIGHTED, TL_WARD, TL_CENTROID, TL_MEDIAN
        TL_FLEXIBLE, TL_EML
    ctypedef enum tl_reduction:
        TL_REDUCE_MEAN, TL_REDUCE_MEAN_SQUARE
    ctypedef enum tl_algorithm:
        TL_ALGORITHM_DENSE_PRIM, TL_ALGORITHM_FRONTIER_PRIM, TL_ALGORITHM_NN_CHAIN
        TL_ALGORITHM_DEFERRED_NN_CHAIN
        TL_ALGORITHM_HEAP, TL_ALGORITHM_SCIPY_GENERIC, TL_ALGORITHM_EML, TL_ALGORITHM_DIANA

    ctypedef struct tl_kernels:
        const char *name
    ctypedef struct tl_settings:
        const tl_kernels *kernels
        int n_threads
        int (*progress_callback)(void *, double) noexcept nogil
        void *progress_user_data
    ctypedef struct tl_metric:
        tl_formula formula
        double theta
        int n_roots
    ctypedef struct tl_items:
        const void *values
        const int64_t *offsets
        int64_t n_items
    ctypedef struct tl_data:
        tl_layout layout
        tl_items queries
        tl_items columns
        int64_t n_features
        tl_metric metric
    ctypedef struct tl_linkage_params:
        tl_method method
        const double *sizes
        const int32_t *tie_break_ids
        const int32_t *duplicate_representatives
        double *row_buffer
        int64_t row_buffer_bytes
        double beta
        double penalty
        c_bool *ties
    ctypedef struct tl_cluster_set:
        tl_method method
        int64_t n_clusters
        const int64_t *offsets
        const int32_t *members
        const double *weights
        const double *sizes
        const double *variances
        int64_t max_index_bytes
    ctypedef struct tl_neighbor:
        double distance
        int32_t index
    ctypedef struct tl_neighbor_lists:
        const int64_t *offsets
        tl_neighbor *entries
        int32_t *counts
        double *bounds
    ctypedef struct tl_packed_lists:
        double *bounds
        int32_t *counts
        int32_t *indices
        double *distances
    ctypedef struct tl_pair_block:
        int64_t row_begin
        int64_t row_end
        int64_t column_begin
        int64_t column_end
    ctypedef struct tl_chain_segment:
        const double *cached_rows
        int64_t n_cached_rows
        double pair_budget
        int64_t n_requested_rows
    ctypedef struct tl_merge_state:
        int64_t next_cluster
        int64_t n_merges
        tl_neighbor *nearest
        double timeout_seconds
    ctypedef struct tl_backend:
        pass
    ctypedef struct tl_merge:
        pass
    ctypedef struct tl_links:
        const double *radii
        const int32_t *components
        const int32_t *ranks
        int32_t *counts
        int32_t *min_ranks
        int32_t (*pairs)[2]
        int64_t capacity
    ctypedef struct tl_graph:
        const tl_merge *edges
        int64_t n_edges
        int64_t n_items
        double min_modal_size
    ctypedef struct tl_distance_stats:
        pass
    ctypedef struct tl_split:
        pass
    ctypedef struct tl_ordered_forest:
        const int32_t *items
        const tl_split *splits
        int64_t n_splits
    ctypedef struct tl_segments:
        const int32_t *items
        int64_t n_items
        const int32_t *ends
        double progress_end

    tl_reduction tl_method_get_reduction(tl_method)
    double tl_reduction_get_identity(tl_reduction)
    double tl_reduction_accumulate(tl_reduction, double, double, double)
    double tl_ward_compute_cost(double height)
    double tl_log(double)
    double tl_exp(double)
    double tl_distance_convert_theta(tl_metric, tl_metric, double, double)
    const tl_kernels *tl_kernels_get_available(int)
    int64_t tl_row_cache_get_max_bytes(int64_t)
    int64_t tl_row_cache_get_row_bytes(int64_t)
    int64_t tl_neighbor_lists_pack(
        const tl_neighbor_lists *, int64_t, const c_bool *, const tl_packed_lists *)
    void tl_neighbor_lists_merge_packed(const tl_neighbor_lists *, int64_t, const tl_packed_lists *)

    tl_status tl_distances_compute(
        const tl_settings *, const tl_data *, const tl_cluster_set *, bint, bint, void *)

    tl_status tl_linkage_compute(
        const tl_settings *, const tl_data *, tl_algorithm,
        const tl_linkage_params *, tl_merge *, int64_t *)
    tl_status tl_linkage_compute_chain_segment(
        const tl_settings *, const tl_data *, const tl_cluster_set *, const tl_linkage_params *,
        tl_chain_segment *, tl_merge *, int64_t *)
    tl_status tl_linkage_merge_neighbors(
        const tl_settings *, const tl_data *, const tl_cluster_set *, const int32_t *,
        const tl_neighbor_lists *, double, tl_merge_state *, tl_merge *, double *)
    tl_status tl_linkage_flag_ties(
        const tl_settings *, const tl_data *, const tl_linkage_params *, const tl_merge *, int64_t)
    tl_status tl_linkage_summarize(
        const tl_settings *, const tl_merge *, int64_t, int64_t, int32_t *, int32_t *)
    tl_status tl_linkage_finalize(const tl_settings *, int, tl_merge *, int64_t, int64_t)

    tl_status tl_backend_create(
        const tl_settings *, const tl_data *, const tl_cluster_set *, bint, tl_backend **)
    void tl_backend_destroy(tl_backend *)
    double tl_backend_get_pair_cost(const tl_backend *)
    tl_status tl_backend_compute_distances(
        const tl_settings *, tl_backend *, tl_pair_block, const int64_t *, double *)
    tl_status tl_backend_sample_bounds(
        const tl_settings *, tl_backend *, int64_t, int64_t, const tl_neighbor_lists *)
    tl_status tl_backend_compute_neighbors(
        const tl_settings *, tl_backend *, tl_pair_block, const tl_neighbor_lists *,
        const tl_neighbor_lists *)

    tl_status tl_linkage_optimize_leaf_order(
        const tl_settings *, const tl_data *, const tl_ordered_forest *, c_bool *)
    tl_status tl_density_find_kth_nearest(
        const tl_settings *, const tl_data *, int64_t, bint, tl_neighbor *)
    tl_status tl_density_find_links(
        const tl_settings *, const tl_data *, const tl_links *, int64_t *)
    tl_status tl_density_merge_edges(
        const tl_settings *, const tl_graph *, tl_merge *, c_bool *, int64_t *)

    tl_status tl_statistics_compute_within(
        const tl_settings *, const tl_data *, const tl_segments *, tl_distance_stats *)
    tl_status tl_statistics_compute_between(
        const tl_settings *, const tl_data *, const tl_segments *, tl_distance_stats *)
    ctypedef struct tl_nested_cuts:
        const int32_t *levels
        int64_t n_cuts, first_position, stride, n_positions
    tl_status tl_statistics_compute_silhouettes(
        const tl_settings *, const tl_data *, const tl_segments *, const tl_nested_cuts *,
        double *)
