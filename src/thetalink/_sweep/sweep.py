"""What the two kinds of sweep have in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple
lazy from collections.abc import Iterator

import numpy as np

from thetalink import _core
from thetalink._sweep.partition import PairBlock, Partition, find_boundaries, get_members_per_range
lazy from thetalink._data.arrays import Array
lazy from thetalink._sweep.clusters import ClusterSet
lazy from thetalink._sweep.tuning import SweepTuning


class BlockResult(NamedTuple):
    """Part of a sweep's output as plain arrays, from a backend or in a checkpoint.

    In a neighbor sweep, `location` is an index range and `arrays` are its lists as (bounds, counts,
    indices, distances). In a distance sweep, they are a pair block and its distances by row.
    """

    location: tuple[int, ...]
    arrays: tuple[Array, ...]

    def require_arrays(self, *dtypes: str) -> list[Array]:
        """Return the arrays, contiguous and aligned, which network buffers may not be."""
        pairs = zip(self.arrays, dtypes, strict=True)
        return [np.require(array, dtype, ["C", "A"]) for array, dtype in pairs]


class Sweep(ABC):
    """The pairs of `clusters`, whose members are items of `source`, and an output for them."""

    for_lists: bool  # whether the output is neighbor lists
    # The estimated time from the end of the sweep to the job's next opportunity to save.
    seconds_to_next_save = 0.0

    def __init__(self, source: _core.Source, clusters: ClusterSet) -> None:
        self.source, self.clusters = source, clusters

    def count_pairs(self) -> float:
        """Count the pairs of members whose distance the sweep computes."""
        offsets = self.clusters.offsets
        return float(offsets[-1] ** 2 - (np.diff(offsets) ** 2).sum()) / 2

    def choose_boundaries(self, pairs_per_block: float, tuning: SweepTuning) -> Array:
        """Choose index ranges for blocks of about `pairs_per_block` pairs and bounded memory."""
        max_members = get_members_per_range(len(self.clusters.members), pairs_per_block)
        return find_boundaries(
            (self.clusters.offsets, max_members),
            (self.output_offsets, self.get_max_output_span(tuning)),
        )

    def create_partition(self, boundaries: Array, min_block_members: int) -> Partition:
        blocks = self.list_blocks(boundaries, min_block_members)
        return Partition(boundaries, min_block_members, blocks)

    @property
    @abstractmethod
    def output_offsets(self) -> Array:
        """By cluster, the cumulative size of the output along one side of a block."""

    @abstractmethod
    def get_max_output_span(self, tuning: SweepTuning) -> int:
        """Return the span of `output_offsets` that one index range may cover."""

    @abstractmethod
    def list_blocks(self, boundaries: Array, min_block_members: int) -> list[PairBlock]:
        """List the blocks for these index ranges."""

    @abstractmethod
    def merge_result(self, result: BlockResult) -> None:
        """Add `result` to the output. Raise ValueError if it is malformed."""

    @abstractmethod
    def export_results(self, blocks: list[PairBlock]) -> Iterator[BlockResult]:
        """Yield what the completed `blocks` contributed to the output."""

    @abstractmethod
    def list_result_locations(self, blocks: list[PairBlock]) -> list[tuple[int, ...]]:
        """List the locations of the results that `export_results(blocks)` yields."""
