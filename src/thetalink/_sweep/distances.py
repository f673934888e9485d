"""The sweeps that output linkage distances: the condensed matrix, or a few rows."""

from itertools import pairwise
from typing import override
lazy from collections.abc import Iterator

import numpy as np

from thetalink._distance.precomputed import get_row_offset
from thetalink._sweep.partition import PairBlock, find_boundaries, list_pair_blocks
from thetalink._sweep.sweep import BlockResult, Sweep
lazy from thetalink import _core
lazy from thetalink._data.arrays import Array
lazy from thetalink._sweep.clusters import ClusterSet
lazy from thetalink._sweep.tuning import SweepTuning


def get_row_lengths(block: PairBlock) -> Array:
    """Return the number of pairs in each row of `block`."""
    rows = np.arange(block.row_begin, block.row_end)
    return block.column_end - np.maximum(rows + 1, block.column_begin)


class DistanceSweep(Sweep):
    """Fills `distances` with the condensed matrix of the clusters."""

    for_lists = False

    def __init__(
        self,
        source: _core.Source,
        clusters: ClusterSet,
        distances: Array,
        seconds_to_next_save: float = 0.0,
    ) -> None:
        super().__init__(source, clusters)
        self.distances, self.seconds_to_next_save = distances, seconds_to_next_save

    @property
    @override
    def output_offsets(self) -> Array:
        return np.arange(self.clusters.n_clusters + 1)

    @override
    def get_max_output_span(self, tuning: SweepTuning) -> int:
        return tuning.max_block_side

    @override
    def list_blocks(self, boundaries: Array, min_block_members: int) -> list[PairBlock]:
        return list_pair_blocks(boundaries, self.clusters.offsets, min_block_members)

    def get_row_offsets(self, block: PairBlock) -> Array:
        """For each row i of `block`, return the index in `distances` of (i, block.column_begin).

        Where that pair is on or below the diagonal, the index is extrapolated.
        """
        rows = np.arange(block.row_begin, block.row_end)
        offsets: Array = get_row_offset(self.clusters.n_clusters, rows) + block.column_begin
        return offsets

    @override
    def merge_result(self, result: BlockResult) -> None:
        block, (values,) = PairBlock(*result.location), result.require_arrays("f8")
        if not (
            0 <= block.row_begin < block.row_end <= block.column_end <= self.clusters.n_clusters
            and block.row_begin <= block.column_begin < block.column_end
            and len(values) == get_row_lengths(block).sum()
        ):
            raise ValueError(f"{len(values)} distances do not fit block {result.location}")
        position = 0
        for row in self._get_row_views(block):
            row[:] = values[position : position + len(row)]
            position += len(row)

    @override
    def export_results(self, blocks: list[PairBlock]) -> Iterator[BlockResult]:
        for block in blocks:
            yield BlockResult(block, (np.concatenate(self._get_row_views(block)),))

    @override
    def list_result_locations(self, blocks: list[PairBlock]) -> list[tuple[int, ...]]:
        return list(blocks)

    def _get_row_views(self, block: PairBlock) -> list[Array]:
        ends = self.get_row_offsets(block) + block.column_end - block.column_begin
        begins = ends - get_row_lengths(block)
        return [self.distances[i:j] for i, j in zip(begins.tolist(), ends.tolist(), strict=True)]


class RowSweep(DistanceSweep):
    """Fills the matrix `rows` with the distances from the first len(rows) clusters to the rest."""

    def __init__(
        self,
        source: _core.Source,
        clusters: ClusterSet,
        rows: Array,
        seconds_to_next_save: float = 0.0,
    ) -> None:
        super().__init__(source, clusters, rows.reshape(-1), seconds_to_next_save)
        self._n_rows, self._n_columns = rows.shape
        self._n_row_members = int(clusters.offsets[self._n_rows])

    @override
    def count_pairs(self) -> float:
        return float(self._n_row_members * (len(self.clusters.members) - self._n_row_members))

    @override
    def choose_boundaries(self, pairs_per_block: float, tuning: SweepTuning) -> Array:
        return find_boundaries(
            (self.clusters.offsets, pairs_per_block / self._n_row_members),
            (self.output_offsets, self.get_max_output_span(tuning)),
        )

    @override
    def get_max_output_span(self, tuning: SweepTuning) -> int:
        return int(tuning.max_block_side**2 // self._n_rows)

    @override
    def list_blocks(self, boundaries: Array, min_block_members: int) -> list[PairBlock]:
        column_ranges = pairwise(np.unique(np.maximum(boundaries, self._n_rows)).tolist())
        return [PairBlock(0, self._n_rows, *columns) for columns in column_ranges]

    @override
    def get_row_offsets(self, block: PairBlock) -> Array:
        rows = np.arange(block.row_begin, block.row_end)
        offsets: Array = rows * self._n_columns + block.column_begin - self._n_rows
        return offsets
