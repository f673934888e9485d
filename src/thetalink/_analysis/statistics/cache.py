"""The all-pairs statistics of one tree, each computed on first use."""

from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np

from thetalink._analysis.cut import count_merges_for_k
from thetalink._analysis.statistics import sweeps
from thetalink._analysis.statistics.geometry import (
    GeometryName,
    SumsOfSquares,
    compute_principal_deviations,
    compute_sums_of_squares,
    resolve_geometry,
)
from thetalink._analysis.statistics.sweeps import DistanceStats
from thetalink._analysis.tree_data import TreeData
from thetalink._core import CoreContext
from thetalink._data.arrays import Array
from thetalink._runtime.context import Progress, execution_context


class StatisticsCache:
    """A tree, the execution settings of its sweeps, and the results of the sweeps so far."""

    def __init__(self, tree: TreeData, threads: int | None) -> None:
        self.tree, self.threads = tree, threads
        self.progress: Progress = None
        self._sums_of_squares: dict[GeometryName, SumsOfSquares | None] = {}
        self._mean_silhouettes: dict[tuple[tuple[int, ...], int], Array] = {}
        # The arguments and the result of the latest call of `get_within_stats`.
        self._within_stats: tuple[Array, Array, DistanceStats] | None = None

    def create_context(self) -> AbstractContextManager[CoreContext]:
        return execution_context(self.threads, self.progress)

    @cached_property
    def merge_stats(self) -> DistanceStats:
        """The result of `sweeps.compute_merge_stats` for the tree's own distances."""
        with self.create_context() as context:
            source = self.tree.get_source(context, "this statistic")
            return sweeps.compute_merge_stats(context, source, self.tree)

    def get_within_stats(self, rows: Array, clusters: Array) -> DistanceStats:
        """Return the result of `sweeps.compute_within_stats` for row indices of the tree."""
        cached = self._within_stats
        if cached and np.array_equal(rows, cached[0]) and np.array_equal(clusters, cached[1]):
            return cached[2]
        with self.create_context() as context:
            source = self.tree.get_source(context, "describing clusters")
            items = self.tree.item_indices[rows]
            stats = sweeps.compute_within_stats(context, source, items, clusters)
        self._within_stats = rows, clusters, stats
        return stats

    def get_mean_silhouettes(self, k_values: list[int], stride: int = 1) -> Array:
        """Return each cut's mean silhouette width, over every `stride`-th item in leaf order."""
        # The key has the set of cuts, because that set determines the order of summation.
        ascending_k = tuple(sorted(set(k_values)))
        if not ascending_k:
            return np.empty(0)
        if (key := (ascending_k, stride)) not in self._mean_silhouettes:
            self._mean_silhouettes[key] = self._compute_mean_silhouettes(*key)
        return self._mean_silhouettes[key][np.searchsorted(ascending_k, k_values)]

    def _compute_mean_silhouettes(self, ascending_k: tuple[int, ...], stride: int) -> Array:
        tree, leaf_order = self.tree, self.tree.leaf_order
        merge_counts = np.array([count_merges_for_k(tree, k) for k in ascending_k])
        segments = leaf_order.get_position_labels(int(merge_counts[-1]))
        boundaries = leaf_order.split_merges[leaf_order.split_merges >= merge_counts[-1]]
        levels = np.searchsorted(-merge_counts, -boundaries)
        items = tree.item_indices[leaf_order.leaves]
        with self.create_context() as context:
            blocks = sweeps.iter_silhouette_blocks(context, tree, items, segments, levels, stride)
            sums: Array = np.sum([widths.sum(axis=1) for widths in blocks], axis=0)
        return sums / len(items[::stride])

    def get_sums_of_squares(self, geometry_name: GeometryName | None) -> SumsOfSquares | None:
        """Return the sums of squares of all merges, or None if the geometry is not Euclidean."""
        tree, geometry = self.tree, resolve_geometry(self.tree, geometry_name)
        if geometry is None:
            return None
        if geometry.name not in self._sums_of_squares:
            if geometry.dataset is not None:
                with self.create_context() as context:
                    source = tree.create_source(context, geometry.dataset)
                    sums = sweeps.compute_merge_stats(context, source, tree).sums
            elif geometry.needs_squaring:
                sums = self.merge_stats.square_sums
            else:
                sums = self.merge_stats.sums
            self._sums_of_squares[geometry.name] = compute_sums_of_squares(tree, geometry, sums)
        return self._sums_of_squares[geometry.name]

    def get_deviations(self, squares: SumsOfSquares | None) -> Array | None:
        """Return the principal deviations for the CCC, or None if `squares` has no coordinates."""
        return self._deviations if squares and squares.geometry.n_variables else None

    @cached_property
    def _deviations(self) -> Array | None:
        with self.create_context() as context:
            return compute_principal_deviations(context, self.tree)
