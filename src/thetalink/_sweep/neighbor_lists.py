"""Neighbor lists, and the sweep that fills them.

The contract: after a sweep, list i holds every cluster j != i with d(i, j) < bounds[i], once and in
any order, where d is the linkage distance. A sweep only lowers bounds. It must lower bounds[i]
until the list fits its capacity, and may lower it further, which costs merges but not exactness.
Entries that a lowered bound excludes may remain until the list is trimmed.
"""

from itertools import pairwise
from typing import NamedTuple, Self, override
lazy from collections.abc import Iterator

import numpy as np

from thetalink import _core
from thetalink._sweep.partition import IndexRange, PairBlock, find_boundaries, list_pair_blocks
from thetalink._sweep.sweep import BlockResult, Sweep
lazy from thetalink._data.arrays import Array
lazy from thetalink._sweep.clusters import ClusterSet
lazy from thetalink._sweep.tuning import SweepTuning

# Lists are exported in chunks of this capacity, which stay in the CPU cache on their way to disk.
# The value is part of the checkpoint format.
_CHUNK_ENTRIES = 1 << 18


class NeighborLists(NamedTuple):
    """One list of (distance, index) entries per cluster (`tl_neighbor_lists`)."""

    offsets: Array  # list i has the capacity from offsets[i] to offsets[i + 1]
    entries: Array  # a float64 buffer that the core reads as NEIGHBOR_DTYPE
    counts: Array
    bounds: Array

    @classmethod
    def create_empty(cls, capacities: Array, buffer: Array, bounds: Array) -> Self:
        """Create empty lists in `buffer`. Each keeps at most half of its even capacity."""
        offsets = np.cumulative_sum(capacities, dtype=np.int64, include_initial=True)
        return cls(offsets, buffer, np.zeros(len(capacities), np.int32), bounds)

    def get_view(self, begin: int, end: int) -> NeighborLists:
        """Return the lists from `begin` to `end`, which share this object's memory."""
        offsets, entries, counts, bounds = self
        return NeighborLists(
            offsets[begin : end + 1], entries, counts[begin:end], bounds[begin:end]
        )

    def list_chunks(self, begin: int, end: int) -> list[IndexRange]:
        """Split the lists from `begin` to `end` into the ranges that are exported together."""
        boundaries = begin + find_boundaries((self.offsets[begin : end + 1], _CHUNK_ENTRIES))
        return list(pairwise(boundaries.tolist()))

    def pack_entries(self, is_selected: Array | None = None) -> tuple[Array, ...]:
        """Trim the lists to half their capacity, and return (bounds, counts, indices, distances).

        If `is_selected` is given, only entries with `is_selected[index]` are returned.
        """
        max_entries = int(self.counts.sum())
        bounds, counts = np.empty_like(self.bounds), np.empty_like(self.counts)
        indices, distances = np.empty(max_entries, np.int32), np.empty(max_entries)
        n_entries = _core.pack_lists(self, is_selected, (bounds, counts, indices, distances))
        return bounds, counts, indices[:n_entries], distances[:n_entries]


def unpack_list_result(result: BlockResult, n_lists: int) -> list[Array]:
    """Return (bounds, counts, indices, distances), or raise ValueError if they are inconsistent."""
    begin, end = result.location
    bounds, counts, indices, distances = arrays = result.require_arrays("f8", "i4", "i4", "f8")
    if not (
        0 <= begin < end <= n_lists
        and len(bounds) == len(counts) == end - begin
        and counts.min() >= 0
        and counts.sum() == len(indices) == len(distances)
    ):
        raise ValueError(f"neighbor lists {begin} to {end} have inconsistent lengths")
    if np.isnan(bounds).any() or np.isnan(distances).any():
        raise ValueError(f"neighbor lists {begin} to {end} contain NaN")
    return arrays


class NeighborSweep(Sweep):
    """Fills `lists`, which start empty, with each cluster's nearest neighbors."""

    for_lists = True

    def __init__(self, source: _core.Source, clusters: ClusterSet, lists: NeighborLists) -> None:
        super().__init__(source, clusters)
        self.lists = lists

    @property
    @override
    def output_offsets(self) -> Array:
        return self.lists.offsets

    @override
    def get_max_output_span(self, tuning: SweepTuning) -> int:
        return tuning.max_block_entries

    @override
    def list_blocks(self, boundaries: Array, min_block_members: int) -> list[PairBlock]:
        samples = [PairBlock(*rows) for rows in pairwise(boundaries.tolist())]
        return samples + list_pair_blocks(boundaries, self.clusters.offsets, min_block_members)

    def get_block_lists(self, block: PairBlock) -> list[NeighborLists]:
        """Return a view of the lists for each of `block.index_ranges`."""
        return [self.lists.get_view(*index_range) for index_range in block.index_ranges]

    @override
    def merge_result(self, result: BlockResult) -> None:
        n_clusters = self.clusters.n_clusters
        _, _, indices, _ = arrays = unpack_list_result(result, n_clusters)
        if indices.view(np.uint32).max(initial=0) >= n_clusters:
            raise ValueError(f"a neighbor's index is not between 0 and {n_clusters - 1}")
        _core.unpack_lists(self.lists.get_view(*result.location), arrays)

    @override
    def export_results(self, blocks: list[PairBlock]) -> Iterator[BlockResult]:
        for index_range, compared_ranges in _map_compared_ranges(blocks).items():
            is_selected = np.zeros(self.clusters.n_clusters, bool)
            for begin, end in compared_ranges:
                is_selected[begin:end] = True
            for chunk in self.lists.list_chunks(*index_range):
                yield BlockResult(chunk, self.lists.get_view(*chunk).pack_entries(is_selected))

    @override
    def list_result_locations(self, blocks: list[PairBlock]) -> list[tuple[int, ...]]:
        index_ranges = _map_compared_ranges(blocks)
        return [
            chunk for begin, end in index_ranges for chunk in self.lists.list_chunks(begin, end)
        ]


def _map_compared_ranges(blocks: list[PairBlock]) -> dict[IndexRange, list[IndexRange]]:
    """Map each index range of `blocks` to the ranges that they compare it with."""
    compared_ranges: dict[IndexRange, list[IndexRange]] = {}
    for block in blocks:
        for index_range, other in zip(block.index_ranges, block.index_ranges[::-1], strict=True):
            compared_ranges.setdefault(index_range, []).extend([] if block.is_sample else [other])
    return compared_ranges
