"""The merges that the bounded engine has made, and the clusters that they form."""

import numpy as np

from thetalink import _core
from thetalink._sweep.clusters import ClusterSet
lazy from thetalink._data.arrays import Array


def summarize_merges(context: _core.CoreContext, merges: Array, n_rows: int) -> tuple[Array, Array]:
    """For each row, return the lowest row of its cluster and the number of merges above it."""
    lowest_rows, depths = np.empty((2, n_rows), np.int32)
    context.summarize_merges(merges, lowest_rows, depths)
    return lowest_rows, depths


class Forest:
    """Merges, each stored as (a row of one cluster, a row of the other, height, unused).

    A cluster's representative is its lowest row. Under single linkage, whose merges are not made in
    order of height, it is the one row that is never second in a merge (see boruvka.h).
    """

    def __init__(self, method: str, duplicate_representatives: Array, buffer: Array) -> None:
        """Store merges in `buffer`, starting with each duplicate row at height 0."""
        self.method = method
        self.n_rows = len(duplicate_representatives)
        self.n_merges = 0
        # By representative: a lower bound on the distance from its cluster to any other.
        self.lower_bounds = np.full(self.n_rows, -np.inf)
        self._duplicate_representatives = duplicate_representatives
        self._buffer = buffer
        duplicates = np.flatnonzero(duplicate_representatives != np.arange(self.n_rows))
        self.add_merges(duplicate_representatives[duplicates], duplicates, 0.0)

    @property
    def merges(self) -> Array:
        return self._buffer[: self.n_merges]

    @property
    def unused_merges(self) -> Array:
        """The rest of the buffer, to which the core writes new merges."""
        return self._buffer[self.n_merges :]

    def add_merges(self, first_rows: Array | int, second_rows: Array, height: float) -> None:
        added = self.unused_merges[: len(second_rows)]
        added[:, 0], added[:, 1], added[:, 2] = first_rows, second_rows, height
        self.n_merges += len(second_rows)

    def commit_merges(self, n_merges: int, rows: Array) -> Array:
        """Add and return the first `n_merges` of `unused_merges`, which index into `rows`."""
        added = self.unused_merges[:n_merges]
        added[:, :2] = rows[added[:, :2].astype(np.intp)]
        self.n_merges += n_merges
        return added

    def restore_merges(
        self, context: _core.CoreContext, merges: Array, lower_bounds: Array
    ) -> None:
        """Load saved `merges` of three columns. Raise ValueError unless they form a forest."""
        n_rows, rows = self.n_rows, merges[:, :2]
        is_row = (rows >= 0) & (rows < n_rows) & (rows == rows.round())
        if len(merges) >= n_rows or not is_row.all():
            raise ValueError(f"the saved merges are not of rows 0 to {n_rows - 1}")
        if not np.isfinite(merges).all():
            raise ValueError("a saved height is not finite")
        if lower_bounds.shape != (n_rows,) or np.isnan(lower_bounds).any():
            raise ValueError(f"the saved lower bounds are not {n_rows} numbers")
        self.n_merges = len(merges)
        self.merges[:, :3], self.lower_bounds[:] = merges, lower_bounds
        representatives, _ = self._find_representatives(context)
        if np.count_nonzero(representatives == np.arange(n_rows)) != n_rows - len(merges):
            raise ValueError("a saved merge joins a cluster with itself")
        if (representatives != representatives[self._duplicate_representatives]).any():
            raise ValueError("the saved merges leave duplicate rows in different clusters")

    def get_clusters(self, context: _core.CoreContext, max_height: float) -> ClusterSet:
        """Return the clusters that may still merge at or under `max_height`, largest first."""
        n_rows, merges = self.n_rows, self.merges
        representatives, depths = self._find_representatives(context)
        merge_representatives = representatives[merges[:, 0].astype(np.intp)]
        self.lower_bounds[merge_representatives[merges[:, 2] > max_height]] = np.inf
        is_active = self.lower_bounds[representatives] <= min(max_height, np.finfo(float).max)

        members = np.flatnonzero(is_active & (self._duplicate_representatives == np.arange(n_rows)))
        member_counts = np.bincount(representatives[members], minlength=n_rows)
        active_rows = np.flatnonzero(member_counts)
        tie_break_ids = np.argsort(-member_counts[active_rows], kind="stable")
        cluster_rows = active_rows[tie_break_ids]  # by cluster: its representative

        sizes = np.bincount(representatives, minlength=n_rows).astype(np.float64)
        is_weighted = self.method == "weighted"
        row_weights = np.ldexp(1.0, -depths) if is_weighted else 1 / sizes[representatives]
        weights = np.bincount(self._duplicate_representatives, row_weights, minlength=n_rows)
        weights[cluster_rows[member_counts[cluster_rows] == 1]] = 1  # without rounding error
        owners = representatives[members]
        members = members[np.lexsort([weights[members], -member_counts[owners] * n_rows + owners])]

        sums_of_squares = np.zeros(n_rows)
        if self.method == "ward":
            _core.accumulate_ward_costs(merges[:, 2], merge_representatives, sums_of_squares)
        return ClusterSet(
            self.method,
            offsets=np.cumulative_sum(member_counts[cluster_rows], include_initial=True),
            members=members.astype(np.int32),
            weights=weights[members],
            sizes=sizes[cluster_rows],
            variances=sums_of_squares[cluster_rows] / sizes[cluster_rows],
            tie_break_ids=tie_break_ids.astype(np.int32),
            representatives=active_rows,
        )

    def _find_representatives(self, context: _core.CoreContext) -> tuple[Array, Array]:
        """For each row, return its cluster's representative and the number of merges above it."""
        lowest_rows, depths = summarize_merges(context, self.merges, self.n_rows)
        if self.method != "single":
            return lowest_rows, depths
        is_representative = np.ones(self.n_rows, bool)
        is_representative[self.merges[:, 1].astype(np.intp)] = False
        by_lowest_row = np.arange(self.n_rows, dtype=np.int32)
        by_lowest_row[lowest_rows[is_representative]] = np.flatnonzero(is_representative)
        return by_lowest_row[lowest_rows], depths
