"""Splits clusters into index ranges, and their pairs into blocks of one range by another."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from thetalink import _core
lazy from thetalink._data.arrays import Array

type IndexRange = tuple[int, int]  # begin, and exclusive end


class PairBlock(NamedTuple):
    """The pairs i < j with i in the row range and j in the column range (`tl_pair_block`).

    The column range equals the row range or follows it. A block with no columns is a sample block:
    its rows are compared with a sample of all clusters to estimate their neighbor-list bounds.
    """

    row_begin: int
    row_end: int
    column_begin: int = 0
    column_end: int = 0

    @property
    def is_sample(self) -> bool:
        return self.column_end == 0

    @property
    def index_ranges(self) -> list[IndexRange]:
        """The row range, and the column range if that is a different one."""
        rows, columns = (self.row_begin, self.row_end), (self.column_begin, self.column_end)
        return [rows] if self.is_sample or columns == rows else [rows, columns]

    def estimate_pair_count(self, offsets: Array) -> float:
        """Estimate the number of member pairs, given the CSR `offsets` of the clusters."""
        n_row_members = float(offsets[self.row_end] - offsets[self.row_begin])
        if self.is_sample:
            return n_row_members * float(offsets[-1]) / _core.SAMPLE_STEP
        n_pairs = n_row_members * float(offsets[self.column_end] - offsets[self.column_begin])
        return n_pairs / 2 if self.column_begin == self.row_begin else n_pairs


@dataclass(frozen=True)
class Partition:
    """The blocks of one sweep, which `boundaries` and `min_block_members` determine."""

    boundaries: Array  # of the index ranges, ascending from 0 to the number of clusters
    min_block_members: int
    blocks: list[PairBlock]  # sample blocks first
    restored: frozenset[PairBlock] = frozenset()  # blocks whose results came from a checkpoint

    @property
    def pending(self) -> list[PairBlock]:
        """The blocks that remain to be computed."""
        return [block for block in self.blocks if block not in self.restored]


def find_boundaries(*limits: tuple[Array, float]) -> Array:
    """Split the indices into consecutive ranges, and return the boundaries.

    For each (offsets, max_span) in `limits`, a range of two or more indices satisfies
    offsets[end] - offsets[begin] <= max_span.
    """
    boundaries, n_indices = [0], len(limits[0][0]) - 1
    while (begin := boundaries[-1]) < n_indices:
        end = min(
            int(offsets.searchsorted(offsets[begin] + int(max_span), "right")) - 1
            for offsets, max_span in limits
        )
        boundaries.append(max(end, begin + 1))
    return np.array(boundaries, np.int64)


def get_members_per_range(n_members: int, pairs_per_block: float) -> float:
    """Return the size of equal ranges that give blocks of at most about `pairs_per_block` pairs."""
    n_ranges = max(math.ceil(n_members / math.sqrt(pairs_per_block)), 1)
    return 1.02 * n_members / n_ranges  # the margin avoids a short last range


def list_pair_blocks(boundaries: Array, offsets: Array, min_block_members: int) -> list[PairBlock]:
    """List blocks that contain each pair of clusters once.

    A very large cluster is an index range of its own, with more members than the other ranges, so
    its blocks get fewer columns. Checkpoints store one flag per block in the order of this list,
    which makes the list part of their format.
    """
    ranges = list(pairwise(boundaries.tolist()))
    range_sizes = [int(offsets[end] - offsets[begin]) for begin, end in ranges if end - begin > 1]
    typical_size = max([min_block_members, *range_sizes])
    blocks = []
    for rows, columns in combinations_with_replacement(ranges, 2):
        (row_begin, row_end), (column_begin, column_end) = rows, columns
        n_row_members = int(offsets[row_end] - offsets[row_begin])
        if columns != rows and n_row_members > 2 * typical_size:
            limit = offsets[column_begin : column_end + 1], 2 * typical_size**2 // n_row_members
            narrow_ranges = pairwise((column_begin + find_boundaries(limit)).tolist())
            blocks += [PairBlock(*rows, *narrow_range) for narrow_range in narrow_ranges]
        elif column_end - row_begin > 1:
            blocks.append(PairBlock(*rows, *columns))
    return blocks
