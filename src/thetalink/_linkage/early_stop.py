"""Stopping at a height or at a number of clusters."""

import math
import sys
from typing import NamedTuple

import numpy as np

from thetalink import _core
from thetalink._data.arrays import Array
from thetalink._runtime.validation import validate_integer, validate_real
lazy from thetalink._linkage.bounded.forest import summarize_merges


class StopCriteria(NamedTuple):
    max_height: float
    max_merges: int

    def is_early(self, n_items: int) -> bool:
        return self.max_height < math.inf or self.max_merges < n_items - 1

    def is_reached(self, heights: Array, lower_bound: float) -> bool:
        """Whether `heights` has all requested merges, given a lower bound on later heights."""
        return bool(np.count_nonzero(heights <= lower_bound) >= self.max_merges)

    def count_merges(self, heights: Array) -> int:
        """Return the number of leading merges that satisfy both criteria."""
        too_high = np.flatnonzero(heights > self.max_height)
        return min(self.max_merges, int(too_high[0]) if len(too_high) else len(heights))


def get_max_height(name: str, height: float) -> float:
    """Validate a height and add the tie tolerance, because 1 - 0.8 rounds to under 0.2."""
    return validate_real(name, height, "0 or more", lambda x: x >= 0) * (1 + _core.TIE_TOLERANCE)


def validate_stop_criteria(
    n_items: int, until_height: float | None, until_k: int | None
) -> StopCriteria:
    max_height = math.inf if until_height is None else get_max_height("until_height", until_height)
    if until_k is None:
        return StopCriteria(max_height, n_items - 1)
    n_clusters = validate_integer("until_k", until_k, 1, n_items, "the number of rows")
    return StopCriteria(max_height, n_items - n_clusters)


def pad_merges(context: _core.CoreContext, merges: Array, n_merges: int, max_height: float) -> None:
    """Join the clusters left after `n_merges` at one height, as SciPy requires a complete tree."""
    representatives = summarize_merges(context, merges[:n_merges], len(merges) + 1)[0]
    roots = np.flatnonzero(representatives == np.arange(len(representatives)))
    merges[n_merges:, 0], merges[n_merges:, 1] = roots[0], roots[1:]
    merges[n_merges:, 2] = get_padding_height(merges[:n_merges, 2], max_height)


def get_padding_height(heights: Array, max_height: float) -> float:
    """Return a finite height above all real merges and above `max_height`."""
    highest = max(float(heights.max(initial=0)), max_height if max_height < math.inf else 0)
    return min(max(2 * highest, 1.0), sys.float_info.max)
