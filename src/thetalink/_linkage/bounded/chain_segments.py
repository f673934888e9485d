"""The NN-chain in segments of bounded work, between which a job can be saved.

Data that needs the chain grows a few large clusters, whose distance rows would take longer than a
segment to recompute. These rows are cached between segments, and updated from the new members only.
"""

import numpy as np

from thetalink import _core
from thetalink._runtime.context import progress_range
from thetalink._sweep.backend import run_sweep
from thetalink._sweep.clusters import ClusterSet
from thetalink._sweep.distances import RowSweep
lazy from thetalink._data.arrays import Array
lazy from thetalink._linkage.bounded.forest import Forest
lazy from thetalink._linkage.bounded.limits import WorkLimits
lazy from thetalink._sweep.backend import SweepBackend

_TYPICAL_SEGMENT_SECONDS = 36.0  # only decides whether a sweep is saved before a segment


class SegmentedChain:
    """Runs chain segments. `budget_factor` and `cached_rows` are the state between them."""

    def __init__(
        self,
        context: _core.CoreContext,
        backend: SweepBackend,
        source: _core.Source,
        forest: Forest,
        limits: WorkLimits,
    ) -> None:
        self._context, self._backend, self._source = context, backend, source
        self._forest, self._limits = forest, limits
        self.budget_factor = 1.0  # multiplies limits.segment_pair_count
        # For each of the first few clusters, its linkage reduction with every cluster, flattened.
        self.cached_rows = np.empty(0)

    def run_segment(self, clusters: ClusterSet, row_buffer: Array) -> bool:
        """Return True if the pair budget ended the segment, and False if `row_buffer` did."""
        if not len(self.cached_rows):
            with progress_range(self._context, 0, 0):
                self.update_cache(clusters, clusters)
        forest, pair_budget = self._forest, self._limits.segment_pair_count * self.budget_factor
        n_merges, n_requested_rows, is_budget_exhausted = self._context.run_chain_segment(
            self._source, clusters, self.cached_rows, pair_budget, row_buffer, forest.unused_merges
        )
        merges = forest.commit_merges(n_merges, clusters.representatives[clusters.tie_break_ids])
        if forest.method == "single":  # the forest expects the surviving representative first
            merges[:, :2] = merges[:, 1::-1]
        if is_budget_exhausted and n_requested_rows > self._limits.max_rows_per_merge * n_merges:
            self.budget_factor *= 2
        return is_budget_exhausted

    def clear_cache(self) -> None:
        self.cached_rows = np.empty(0)

    def update_cache(self, old: ClusterSet, new: ClusterSet) -> None:
        """Replace the cached rows of the `old` clusters by those of the large `new` clusters."""
        limits, method = self._limits, new.method
        min_pairs = limits.segment_pair_count / limits.large_rows_per_segment
        member_counts = np.diff(new.offsets[: limits.max_cached_rows + 1])
        n_large = np.count_nonzero(member_counts >= max(min_pairs / len(new.members), 2))
        if not n_large or new.n_clusters < 2:
            self.clear_cache()
            return
        old_rows = self.cached_rows.reshape(-1, old.n_clusters)
        old_labels, _ = _label_rows(old, self._source.n_items)
        new_labels, new_weights = _label_rows(new, self._source.n_items)
        # By old cluster: the new cluster that contains it, and its weight in that cluster.
        parents = new_labels[old.members[old.offsets[:-1]]]
        weights = np.bincount(old_labels[new.members], new.weights, old.n_clusters)

        # First compute the rows of the large clusters over the old clusters: from the members that
        # no cached row covers, and then from the cached rows.
        large_members = np.split(new.members, new.offsets[1 : n_large + 1])[:n_large]
        uncached = [members[old_labels[members] >= len(old_rows)] for members in large_members]
        rows = self._compute_reductions(uncached, new_weights, old)
        columns = np.arange(old.n_clusters, dtype=np.int32)
        for child in np.flatnonzero(parents[: len(old_rows)] < n_large):
            child_weights = np.full(old.n_clusters, weights[child])
            _core.combine_reductions(
                method, old_rows[child], child_weights, columns, rows[parents[child]]
            )
        # Then combine the columns by parent. The extra column collects the inactive clusters.
        new_rows = np.full((n_large, new.n_clusters + 1), _core.get_reduction_identity(method))
        for row, new_row in zip(rows, new_rows, strict=True):
            _core.combine_reductions(method, row, weights, parents, new_row)
        self.cached_rows = new_rows[:, :-1].ravel()

    def _compute_reductions(
        self, member_sets: list[Array], row_weights: Array, columns: ClusterSet
    ) -> Array:
        """Return the reduction of each of `member_sets`, which may be empty, with each column."""
        method = columns.method
        rows = np.full((len(member_sets), columns.n_clusters), _core.get_reduction_identity(method))
        if not (nonempty := [i for i, members in enumerate(member_sets) if len(members)]):
            return rows
        members = np.concatenate(member_sets)
        offsets = np.cumsum([0, *(len(member_sets[i]) for i in nonempty[:-1])])
        clusters = ClusterSet.from_members(
            method,
            offsets=np.concatenate([offsets, len(members) + columns.offsets]),
            members=np.concatenate([members, columns.members]),
            weights=np.concatenate([row_weights[members], columns.weights]),
        )
        distances = np.empty((len(nonempty), columns.n_clusters))
        seconds_to_next_save = 0 if len(self.cached_rows) else _TYPICAL_SEGMENT_SECONDS
        run_sweep(self._backend, RowSweep(self._source, clusters, distances, seconds_to_next_save))
        _core.convert_to_reductions(method, distances.reshape(-1))
        rows[nonempty] = distances
        return rows


def _label_rows(clusters: ClusterSet, n_rows: int) -> tuple[Array, Array]:
    """Return each row's cluster and weight; `n_clusters` and 0 for a row that is not a member."""
    labels, weights = np.full(n_rows, clusters.n_clusters, np.int32), np.zeros(n_rows)
    labels[clusters.members] = np.repeat(np.arange(clusters.n_clusters), np.diff(clusters.offsets))
    weights[clusters.members] = clusters.weights
    return labels, weights
