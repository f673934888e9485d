# cython: language_level=3, autotestdict=False, auto_pickle=False
# cython: boundscheck=False, wraparound=False
"""The binding: passes checked buffers to the C core and releases the GIL.

csrc/thetalink.h documents each call. Dtypes and lengths are checked here; the values in the
buffers, such as indices, are the caller's responsibility.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t

from ._api cimport *

import numpy as np

include "_buffers.pxi"

MAX_ITEMS, MAX_WIDTH, BLOCK_FEATURES = TL_MAX_ITEMS, TL_MAX_WIDTH, TL_BLOCK_FEATURES
TILE_ROWS, CACHE_LINE_BYTES, MAX_CACHED_ROWS = TL_TILE_ROWS, TL_CACHE_LINE, TL_MIN_CYCLIC_BLOCK
PARALLEL_PHASE, NEIGHBOR_UNSEARCHED = TL_PARALLEL_PHASE, TL_NEIGHBOR_UNSEARCHED
ENFORCE_MONOTONIC, SORT, LABEL = TL_STEP_MONOTONIC, TL_STEP_SORT, TL_STEP_LABEL
SAMPLE_STEP = TL_SAMPLE_STEP
TIE_TOLERANCE = TL_TIE_TOLERANCE
NEIGHBOR_BYTES = sizeof(tl_neighbor)
NEIGHBOR_DTYPE = np.dtype([("distance", np.float64), ("index", np.int32)], align=True)
LAYOUTS = {
    "packed": TL_PACKED, "sparse": TL_SPARSE, "points": TL_POINTS, "condensed": TL_CONDENSED,
    "condensed32": TL_CONDENSED_32, "masked": TL_MASKED, "categorical": TL_CATEGORICAL,
}
FORMULAS = {
    "t": TL_T_FAMILY, "s": TL_S_FAMILY, "mismatches": TL_MISMATCHES,
    "squares": TL_SQUARED_DIFFERENCES, "any": TL_ANY_MISMATCH, "braycurtis": TL_BRAY_CURTIS,
    "cosine": TL_COSINE, "russellrao": TL_RUSSELL_RAO, "yule": TL_YULE, "simpson": TL_SIMPSON,
}
METHODS = {
    "single": TL_SINGLE, "complete": TL_COMPLETE, "average": TL_AVERAGE, "weighted": TL_WEIGHTED,
    "ward": TL_WARD, "centroid": TL_CENTROID, "median": TL_MEDIAN, "flexible": TL_FLEXIBLE,
    "eml": TL_EML,
}
ALGORITHMS = {
    "dense-prim": TL_ALGORITHM_DENSE_PRIM, "frontier-prim": TL_ALGORITHM_FRONTIER_PRIM,
    "nn-chain": TL_ALGORITHM_NN_CHAIN, "heap": TL_ALGORITHM_HEAP,
    "scipy-generic": TL_ALGORITHM_SCIPY_GENERIC, "eml": TL_ALGORITHM_EML,
    "diana": TL_ALGORITHM_DIANA, "deferred-nn-chain": TL_ALGORITHM_DEFERRED_NN_CHAIN,
}


class NotFiniteError(ValueError):
    """A distance is infinite or NaN."""


def list_kernels():
    names = []
    while tl_kernels_get_available(len(names)):
        names.append(tl_kernels_get_available(len(names)).name.decode())
    return tuple(names)


def get_row_bytes(int64_t n_items):
    return tl_row_cache_get_row_bytes(n_items)


def get_max_row_cache_bytes(int64_t n_items):
    return tl_row_cache_get_max_bytes(n_items)


def compute_log(values):
    cdef double[::1] view = values.reshape(-1, copy=False)
    for i in range(view.shape[0]):
        view[i] = tl_log(view[i])


def compute_exp(values):
    cdef double[::1] view = values.reshape(-1, copy=False)
    for i in range(view.shape[0]):
        view[i] = tl_exp(view[i])


def convert_theta(
    double[::1] distances not None, double old_theta, double new_theta, int n_roots,
    double max_count
):
    cdef tl_metric old = tl_metric(TL_T_FAMILY, old_theta, n_roots)
    cdef tl_metric new = tl_metric(TL_T_FAMILY, new_theta, n_roots)
    for i in range(distances.shape[0]):
        distances[i] = tl_distance_convert_theta(old, new, distances[i], max_count)


def get_reduction_identity(method):
    return tl_reduction_get_identity(tl_method_get_reduction(METHODS[method]))


def convert_to_reductions(method, double[::1] distances not None):
    """Replace each distance by the method's reduction of that distance alone, with weight 1."""
    cdef tl_reduction reduction = tl_method_get_reduction(METHODS[method])
    for i in range(distances.shape[0]):
        distances[i] = tl_reduction_accumulate(
            reduction, tl_reduction_get_identity(reduction), 1, distances[i])


def combine_reductions(
    method, const double[::1] parts not None, const double[::1] weights not None,
    const int32_t[::1] indices not None, double[::1] out not None
):
    """Accumulate each partial reduction parts[i], with weights[i], into out[indices[i]]."""
    cdef tl_reduction reduction = tl_method_get_reduction(METHODS[method])
    if reduction == TL_REDUCE_MEAN_SQUARE:  # the parts are already squares
        reduction = TL_REDUCE_MEAN
    check_length("weights", weights.shape[0], parts.shape[0])
    check_length("indices", indices.shape[0], parts.shape[0])
    for i in range(parts.shape[0]):
        out[indices[i]] = tl_reduction_accumulate(reduction, out[indices[i]], weights[i], parts[i])


def accumulate_ward_costs(
    const double[:] heights not None, const int32_t[::1] indices not None, double[::1] out not None
):
    """Add the sum of squares that a Ward merge at heights[i] creates to out[indices[i]]."""
    check_length("indices", indices.shape[0], heights.shape[0])
    for i in range(heights.shape[0]):
        out[indices[i]] += tl_ward_compute_cost(heights[i])


def pack_lists(lists, selected, out):
    cdef int64_t n_lists = len(lists.counts), n_entries = lists.counts.sum()
    cdef tl_neighbor_lists c_lists = to_neighbor_lists(lists, n_lists)
    cdef const int8_t *mask = NULL
    if selected is not None:
        mask = get_input[int8_t]("selected", selected.view(np.int8), n_lists)
    bounds, counts, indices, distances = out
    cdef tl_packed_lists packed = tl_packed_lists(
        get_output[double]("bounds", bounds, n_lists),
        get_output[int32_t]("counts", counts, n_lists),
        get_output[int32_t]("indices", indices, n_entries),
        get_output[double]("distances", distances, n_entries),
    )
    with nogil:
        n_entries = tl_neighbor_lists_pack(&c_lists, n_lists, <const c_bool *>mask, &packed)
    return n_entries


def unpack_lists(lists, arrays):
    bounds, counts, indices, distances = arrays
    cdef int64_t n_lists = len(lists.counts), n_entries = counts.sum()
    cdef tl_neighbor_lists c_lists = to_neighbor_lists(lists, n_lists)
    cdef tl_packed_lists packed = tl_packed_lists(
        <double *>get_input[double]("bounds", bounds, n_lists),
        <int32_t *>get_input[int32_t]("counts", counts, n_lists),
        <int32_t *>get_input[int32_t]("indices", indices, n_entries),
        <double *>get_input[double]("distances", distances, n_entries),
    )
    with nogil:
        tl_neighbor_lists_merge_packed(&c_lists, n_lists, &packed)


cdef class Source:
    """A tl_data. `queries` and `columns` are each (values, offsets or None, n_items)."""

    cdef tl_data data
    cdef readonly object layout, formula, values, starts, sides
    cdef readonly int64_t n_items, n_features
    cdef readonly double theta
    cdef readonly int n_roots

    def __init__(
        self, layout, queries, columns, int64_t n_features, formula, double theta, int n_roots
    ):
        self.layout, self.formula, self.sides = layout, formula, (queries, columns)
        self.values, self.starts, self.n_items = columns
        self.n_features, self.theta, self.n_roots = n_features, theta, n_roots
        self.data.layout, self.data.n_features = LAYOUTS[layout], n_features
        self.data.metric = tl_metric(FORMULAS[formula], theta, n_roots)
        self.data.queries = self.data.columns = to_items(
            self.data.layout, tuple(columns), n_features)
        if queries is not columns:
            self.data.queries = to_items(self.data.layout, tuple(queries), n_features)

    @property
    def is_precomputed(self):
        return self.data.layout in (TL_CONDENSED, TL_CONDENSED_32)

    def with_roots(self, int n_roots):
        return Source(self.layout, *self.sides, self.n_features, self.formula, self.theta, n_roots)


cdef int report_progress(void *context, double fraction) noexcept nogil:
    with gil:
        return (<CoreContext>context).poll(fraction)


cdef class CoreContext:
    """Calls the core with one kernel set, thread count and progress callback."""

    cdef tl_settings settings
    cdef public object progress
    cdef object pending_error

    def __init__(self, int kernel_rank, int threads):
        self.settings = tl_settings(
            tl_kernels_get_available(kernel_rank), threads, report_progress, <void *>self)

    @property
    def kernel(self):
        return self.settings.kernels.name.decode()

    @property
    def threads(self):
        return self.settings.n_threads

    def limit_threads(self, int64_t max_threads):
        self.settings.n_threads = max(min(self.settings.n_threads, max_threads), 1)

    cdef int poll(self, double fraction) noexcept:
        """Run signal handlers and the callback. An exception cancels the call, and is kept."""
        try:
            PyErr_CheckSignals()
            if self.progress is not None:
                self.progress(fraction)
        except BaseException as error:
            self.pending_error = error
            return 1
        return 0

    cdef raise_for_status(self, tl_status status):
        if self.pending_error is not None:
            try:
                raise self.pending_error
            finally:
                self.pending_error = None
        if status == TL_NOT_FINITE:
            raise NotFiniteError
        if status != TL_OK and status != TL_BUDGET_EXHAUSTED:
            raise MemoryError("an allocation failed although it was within the memory limit")

    def compute_distances(self, Source source not None, clusters, bint condensed, out not None):
        cdef tl_cluster_set storage
        cdef const tl_cluster_set *c_clusters = to_cluster_set(clusters, &storage)
        cdef int64_t n_columns = c_clusters.n_clusters if c_clusters else source.n_items
        cdef int64_t n_rows = n_columns if c_clusters else source.data.queries.n_items
        cdef int64_t n_pairs = n_columns * (n_columns - 1) // 2 if condensed else n_rows * n_columns
        cdef bint is_float32 = out.itemsize == 4
        cdef void *values
        if is_float32:
            values = get_output[float]("out", out.reshape(-1, copy=False), n_pairs)
        else:
            values = get_output[double]("out", out.reshape(-1, copy=False), n_pairs)
        with nogil:
            status = tl_distances_compute(
                &self.settings, &source.data, c_clusters, condensed, is_float32, values)
        self.raise_for_status(status)

    def run_linkage(
        self, Source source not None, algorithm, method, out, *, sizes=None, tie_break_ids=None,
        duplicate_representatives=None, row_buffer=None, double beta=0, double penalty=0, ties=None
    ):
        cdef int64_t n_items = source.n_items, n_merges
        cdef tl_algorithm c_algorithm = ALGORITHMS[algorithm]
        cdef tl_linkage_params params = tl_linkage_params(
            METHODS[method],
            get_input[double]("sizes", sizes, n_items),
            get_input[int32_t]("tie_break_ids", tie_break_ids, n_items),
            get_input[int32_t]("duplicate_representatives", duplicate_representatives, n_items),
            get_output[double]("row_buffer", row_buffer, 0),
            0 if row_buffer is None else row_buffer.nbytes,
            beta,
            penalty,
            <c_bool *>get_output[int8_t]("ties", ties, n_items - 1),
        )
        cdef tl_merge *merges = get_output_merges(out, n_items - 1)
        with nogil:
            status = tl_linkage_compute(
                &self.settings, &source.data, c_algorithm, &params, merges, &n_merges)
        self.raise_for_status(status)
        return n_merges

    def run_chain_segment(
        self, Source source not None, clusters not None, cached_rows, double pair_budget,
        row_buffer not None, out
    ):
        cdef tl_cluster_set c_clusters
        to_cluster_set(clusters, &c_clusters)
        cdef tl_linkage_params params = tl_linkage_params(
            c_clusters.method, c_clusters.sizes, NULL, NULL,
            get_output[double]("row_buffer", row_buffer, 0), row_buffer.nbytes, 0, 0, NULL)
        cdef tl_chain_segment segment = tl_chain_segment(
            get_input[double]("cached_rows", cached_rows, 0),
            len(cached_rows) // c_clusters.n_clusters, pair_budget, 0)
        cdef tl_merge *merges = get_output_merges(out, c_clusters.n_clusters - 1)
        cdef int64_t n_merges
        with nogil:
            status = tl_linkage_compute_chain_segment(
                &self.settings, &source.data, &c_clusters, &params, &segment, merges, &n_merges)
        self.raise_for_status(status)
        return n_merges, segment.n_requested_rows, segment.pair_budget < 0

    def merge_neighbors(
        self, Source source not None, clusters not None, lists, double max_height, state,
        double timeout_seconds, out, lower_bounds not None
    ):
        cdef tl_cluster_set c_clusters
        cdef int64_t n_clusters = to_cluster_set(clusters, &c_clusters).n_clusters
        cdef tl_neighbor_lists c_lists = to_neighbor_lists(lists, n_clusters)
        cdef const int32_t *ids = get_input[int32_t](
            "tie_break_ids", clusters.tie_break_ids, n_clusters)
        cdef tl_merge *merges = get_output_merges(out, n_clusters - 1)
        cdef double *bounds = get_output[double]("lower_bounds", lower_bounds, n_clusters)
        cdef tl_merge_state c_state = tl_merge_state(
            state.next_cluster, state.n_merges,
            get_output[tl_neighbor]("nearest", state.nearest, 2 * n_clusters), timeout_seconds)
        with nogil:
            status = tl_linkage_merge_neighbors(
                &self.settings, &source.data, &c_clusters, ids, &c_lists, max_height, &c_state,
                merges, bounds)
        self.raise_for_status(status)
        return c_state.next_cluster, c_state.n_merges

    def flag_ties(self, Source source not None, method, double beta, sizes, merges, ties not None):
        cdef int64_t n_merges = len(merges)
        cdef tl_linkage_params params = tl_linkage_params(
            METHODS[method], get_input[double]("sizes", sizes, source.n_items), NULL, NULL, NULL, 0,
            beta, 0, <c_bool *>get_output[int8_t]("ties", ties, n_merges))
        cdef const tl_merge *c_merges = get_input_merges(merges)
        with nogil:
            status = tl_linkage_flag_ties(&self.settings, &source.data, &params, c_merges, n_merges)
        self.raise_for_status(status)

    def optimize_leaf_order(self, Source source not None, items not None, splits, out not None):
        cdef tl_ordered_forest forest = tl_ordered_forest(
            get_input[int32_t]("items", items, source.n_items),
            <const tl_split *>get_input_rows[int32_t]("splits", splits, 0, 3), len(splits))
        cdef c_bool *is_swapped = <c_bool *>get_output[int8_t]("out", out, forest.n_splits)
        with nogil:
            status = tl_linkage_optimize_leaf_order(
                &self.settings, &source.data, &forest, is_swapped)
        self.raise_for_status(status)

    def summarize_merges(self, merges, representatives not None, depths not None):
        cdef int64_t n_items = len(representatives)
        self.raise_for_status(tl_linkage_summarize(
            &self.settings, get_input_merges(merges), len(merges), n_items,
            get_output[int32_t]("representatives", representatives, n_items),
            get_output[int32_t]("depths", depths, n_items)))

    def finalize_merges(self, int steps, merges, int64_t n_items):
        cdef int64_t n_merges = len(merges)
        cdef tl_merge *c_merges = get_output_merges(
            merges, n_items - 1 if steps & TL_STEP_LABEL else 0)
        with nogil:
            status = tl_linkage_finalize(&self.settings, steps, c_merges, n_merges, n_items)
        self.raise_for_status(status)

    def find_kth_nearest(self, Source source not None, int64_t k, bint skip_self, out not None):
        cdef tl_neighbor *nearest = get_output[tl_neighbor]("out", out, source.data.queries.n_items)
        with nogil:
            status = tl_density_find_kth_nearest(
                &self.settings, &source.data, k, skip_self, nearest)
        self.raise_for_status(status)

    def find_links(
        self, Source source not None, radii, components, ranks, counts, min_ranks, pairs
    ):
        cdef int64_t n_items = source.n_items, n_pairs
        cdef tl_links links = tl_links(
            get_input[double]("radii", radii, n_items),
            get_input[int32_t]("components", components, n_items),
            get_input[int32_t]("ranks", ranks, n_items),
            get_output[int32_t]("counts", counts, n_items),
            get_output[int32_t]("min_ranks", min_ranks, n_items),
            <int32_t (*)[2]>get_output_rows[int32_t]("pairs", pairs, 0, 2),
            len(pairs),
        )
        with nogil:
            status = tl_density_find_links(&self.settings, &source.data, &links, &n_pairs)
        self.raise_for_status(status)
        return n_pairs

    def run_kruskal(self, edges, int64_t n_items, double min_modal_size, out, ties not None):
        cdef tl_graph graph = tl_graph(get_input_merges(edges), len(edges), n_items, min_modal_size)
        cdef tl_merge *merges = get_output_merges(out, n_items - 1)
        cdef c_bool *c_ties = <c_bool *>get_output[int8_t]("ties", ties, n_items - 1)
        cdef int64_t n_merges
        with nogil:
            status = tl_density_merge_edges(&self.settings, &graph, merges, c_ties, &n_merges)
        self.raise_for_status(status)
        return n_merges

    def compute_distance_stats(self, Source source not None, items, ends, bint between, out):
        cdef tl_segments segments = to_segments(items, ends)
        cdef tl_distance_stats *stats = <tl_distance_stats *>get_output_rows[double](
            "out", out, segments.n_items, sizeof(tl_distance_stats) // sizeof(double))
        with nogil:
            if between:
                status = tl_statistics_compute_between(
                    &self.settings, &source.data, &segments, stats)
            else:
                status = tl_statistics_compute_within(
                    &self.settings, &source.data, &segments, stats)
        self.raise_for_status(status)

    def compute_silhouettes(self, Source source not None, items, ends, levels, positions, out):
        cdef tl_segments segments = to_segments(items, ends)
        positions = range(segments.n_items)[positions]  # a slice, clipped to the items
        cdef tl_nested_cuts cuts = tl_nested_cuts(
            get_input[int32_t]("levels", levels, len(levels)), len(out), positions.start,
            positions.step, len(positions))
        cdef double *widths = get_output_rows[double]("out", out, cuts.n_cuts, cuts.n_positions)
        with nogil:
            status = tl_statistics_compute_silhouettes(
                &self.settings, &source.data, &segments, &cuts, widths)
        self.raise_for_status(status)


cdef class SweepSource:
    """A tl_backend: a source that stays open for the pair blocks of one sweep."""

    cdef tl_backend *backend
    cdef CoreContext context
    cdef int64_t n_items
    cdef object borrowed  # the objects whose arrays the backend points to

    def __init__(
        self, CoreContext context not None, Source source not None, clusters, bint for_lists
    ):
        cdef tl_cluster_set storage
        cdef const tl_cluster_set *c_clusters = to_cluster_set(clusters, &storage)
        self.context, self.borrowed = context, (source, clusters)
        self.n_items = c_clusters.n_clusters if c_clusters else source.n_items
        with nogil:
            status = tl_backend_create(
                &context.settings, &source.data, c_clusters, for_lists, &self.backend)
        context.raise_for_status(status)

    def __dealloc__(self):
        tl_backend_destroy(self.backend)

    def close(self):
        tl_backend_destroy(self.backend)
        self.backend = NULL

    cdef tl_backend *get_backend(self) except NULL:
        if self.backend == NULL:
            raise ValueError("the sweep source is closed")
        return self.backend

    @property
    def pair_seconds(self):
        return 1e-9 * tl_backend_get_pair_cost(self.get_backend())

    def compute_distances(self, block, offsets not None, out not None):
        cdef tl_backend *backend = self.get_backend()
        cdef tl_pair_block c_block = to_pair_block(block, self.n_items)
        cdef const int64_t *c_offsets = get_input[int64_t](
            "offsets", offsets, c_block.row_end - c_block.row_begin)
        cdef double *values = get_output[double](
            "out", out.reshape(-1, copy=False),
            offsets.max() + c_block.column_end - c_block.column_begin)
        with nogil:
            status = tl_backend_compute_distances(
                &self.context.settings, backend, c_block, c_offsets, values)
        self.context.raise_for_status(status)

    def sample_bounds(self, int64_t begin, int64_t end, lists):
        cdef tl_backend *backend = self.get_backend()
        check_length("the source", self.n_items, end)
        cdef tl_neighbor_lists c_lists = to_neighbor_lists(lists, end - begin)
        with nogil:
            status = tl_backend_sample_bounds(&self.context.settings, backend, begin, end, &c_lists)
        self.context.raise_for_status(status)

    def compute_neighbors(self, block, row_lists, column_lists):
        cdef tl_backend *backend = self.get_backend()
        cdef tl_pair_block c_block = to_pair_block(block, self.n_items)
        cdef tl_neighbor_lists rows = to_neighbor_lists(
            row_lists, c_block.row_end - c_block.row_begin)
        cdef tl_neighbor_lists columns = to_neighbor_lists(
            column_lists, c_block.column_end - c_block.column_begin)
        with nogil:
            status = tl_backend_compute_neighbors(
                &self.context.settings, backend, c_block, &rows, &columns)
        self.context.raise_for_status(status)
