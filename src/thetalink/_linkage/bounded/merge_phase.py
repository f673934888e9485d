"""The merge phase that follows a neighbor sweep, with its state saved at intervals."""

import math
lazy from collections.abc import Iterator

import numpy as np

from thetalink import _core
from thetalink._sweep.neighbor_lists import unpack_list_result
from thetalink._sweep.sweep import BlockResult
lazy from thetalink._checkpoint.checkpoint import Checkpoint, Record
lazy from thetalink._data.arrays import Array
lazy from thetalink._sweep.clusters import ClusterSet
lazy from thetalink._sweep.neighbor_lists import NeighborLists, NeighborSweep


class MergePhase:
    """Makes the merges that the lists of `sweep` certify, and writes them to `out`.

    `next_cluster`, `n_merges` and `nearest` are the core's `tl_merge_state`. The merges do not
    depend on when the core is interrupted to save that state.
    """

    def __init__(self, sweep: NeighborSweep, checkpoint: Checkpoint | None, out: Array) -> None:
        self._sweep, self._checkpoint, self._out = sweep, checkpoint, out
        self._n_lists = sweep.clusters.n_clusters
        self.next_cluster = self.n_merges = 0
        self.nearest = np.empty(2 * self._n_lists, _core.NEIGHBOR_DTYPE)

    def merge_clusters(
        self, context: _core.CoreContext, clusters: ClusterSet, max_height: float
    ) -> Array:
        """Return, by tie-break id, a lower bound on each remaining cluster's distances."""
        sweep, checkpoint = self._sweep, self._checkpoint
        lower_bounds = np.full(self._n_lists, -np.inf)
        while True:
            timeout = math.inf if checkpoint is None else checkpoint.get_seconds_until_save()
            self.next_cluster, self.n_merges = context.merge_neighbors(
                sweep.source,
                clusters,
                sweep.lists,
                max_height,
                self,
                timeout,
                self._out,
                lower_bounds,
            )
            if checkpoint is None or self.next_cluster == self._n_lists + self.n_merges:
                return lower_bounds
            merges, nearest = self._out[: self.n_merges, :3], self.nearest
            arrays = [merges, nearest["distance"], nearest["index"]]
            record = Record({"merging": self.next_cluster}, arrays, self._export_lists())
            checkpoint.save_record(sweep, record)

    def restore_state(self) -> bool:
        """Load the last saved state. Return whether there was one, which replaces the sweep."""
        if self._checkpoint is None:
            return False
        with self._checkpoint.report_damage():
            for record in self._checkpoint.iter_records(self._sweep, "merging"):
                self._restore_merges(int(record.metadata["merging"]), *record.arrays)
                locations = []
                for result in record.results:
                    self._restore_lists(result)
                    locations.append(result.location)
                if locations != self._sweep.lists.list_chunks(0, self._n_lists):
                    raise ValueError("the saved merge state lacks some neighbor lists")
        return self.next_cluster != 0

    def _restore_merges(
        self, next_cluster: int, merges: Array, distances: Array, indices: Array
    ) -> None:
        n_lists, merges = self._n_lists, merges.reshape(-1, 3)
        n_clusters = n_lists + len(merges)
        if not (next_cluster == _core.PARALLEL_PHASE or 0 < next_cluster < n_clusters):
            raise ValueError(f"the saved next cluster, {next_cluster}, is out of range")
        ids = np.sort(merges[:, :2], axis=1)
        if not (((ids >= 0) & (ids < n_lists)).all() and np.isfinite(merges).all()):
            raise ValueError("a saved merge has an invalid cluster or height")
        is_other = (indices < n_clusters) & (indices != np.arange(2 * n_lists))
        is_valid = is_other & (indices >= _core.NEIGHBOR_UNSEARCHED) & ~np.isnan(distances)
        if not is_valid.all():
            raise ValueError(f"cluster {is_valid.argmin()} has an invalid nearest neighbor")

        # A merged cluster takes the lower id, so the higher id must not occur again.
        (kept_ids, removed_ids), merge_indices = ids.astype(np.intp).T, np.arange(len(merges))
        removed_by = np.full(n_lists, n_lists)
        removed_by[removed_ids] = merge_indices
        is_valid = (removed_by[removed_ids] == merge_indices) & (
            removed_by[kept_ids] > merge_indices
        )
        if not is_valid.all():
            raise ValueError(f"merge {is_valid.argmin()} shares a cluster with another merge")
        self.next_cluster, self.n_merges = next_cluster, len(merges)
        self._out[: len(merges), :3] = merges
        self.nearest["distance"], self.nearest["index"] = distances, indices

    def _export_lists(self) -> Iterator[BlockResult]:
        """Yield the lists unchanged. Unlike the lists of a sweep, they must not be trimmed."""
        for chunk in self._sweep.lists.list_chunks(0, self._n_lists):
            lists = self._sweep.lists.get_view(*chunk)
            entries = _view_entries(lists).take(_find_used_positions(lists))
            arrays = lists.bounds, lists.counts, entries["index"], entries["distance"]
            yield BlockResult(chunk, arrays)

    def _restore_lists(self, result: BlockResult) -> None:
        bounds, counts, indices, distances = unpack_list_result(result, self._n_lists)
        lists = self._sweep.lists.get_view(*result.location)
        if (counts > np.diff(lists.offsets)).any():
            raise ValueError("a saved neighbor list exceeds its capacity")
        # The core stores the complement of an index where the distance is only a lower bound.
        n_clusters = self._n_lists + self.n_merges
        if not ((indices >= -n_clusters) & (indices < n_clusters)).all():
            raise ValueError(f"a saved neighbor is not one of the {n_clusters} clusters")
        lists.bounds[:], lists.counts[:] = bounds, counts
        entries, positions = _view_entries(lists), _find_used_positions(lists)
        entries["index"][positions], entries["distance"][positions] = indices, distances


def _view_entries(lists: NeighborLists) -> Array:
    n_bytes = lists.offsets[-1] * _core.NEIGHBOR_BYTES
    return lists.entries.view(np.uint8)[:n_bytes].view(_core.NEIGHBOR_DTYPE)


def _find_used_positions(lists: NeighborLists) -> Array:
    """Return the positions in `lists.entries` of all entries, list by list."""
    packed_offsets = lists.counts.cumsum() - lists.counts
    shifts = np.repeat(lists.offsets[:-1] - packed_offsets, lists.counts)
    positions: Array = shifts + np.arange(len(shifts))
    return positions
