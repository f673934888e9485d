"""The parameters that decide which of several tied merges the bounded engine makes."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from thetalink import _core
from thetalink._sweep.backends.cpu import estimate_pair_seconds
from thetalink._sweep.clusters import ClusterSet


@dataclass(frozen=True, kw_only=True)
class WorkLimits:
    """With the data and the working memory, these values determine the tree.

    All are counts or ratios, so they mean the same on every machine. A checkpoint stores them under
    their field names, which must therefore never change.
    """

    # Each member adds sqrt(n_members / members_per_squared_length) neighbors to its cluster's list,
    # clipped to the next two values and multiplied by `list_length_factor`. Longer lists certify
    # more merges per sweep but cost more per row. Measured on MOSES fingerprints.
    members_per_squared_length: float = 320
    min_neighbors_per_member: float = 12
    max_neighbors_per_member: float = 64
    list_length_factor: float = 1
    # A list has `base_list_length` neighbors, and at most `max_extra_neighbors` for its members.
    base_list_length: int = 2
    max_extra_neighbors: int = 1024

    # If a round leaves more than `low_yield_fraction` of its clusters, the NN-chain runs until
    # `chain_target_fraction` of those are left.
    low_yield_fraction: float = 0.92
    chain_target_fraction: float = 0.7
    # The pairs of members that one chain segment may compute.
    segment_pair_count: float
    # The budget doubles after a segment that requested more rows per merge than this, because such
    # a segment mostly rebuilt the previous segment's chain.
    max_rows_per_merge: float = 8
    # The row of a cluster is cached between segments if computing it takes at least
    # segment_pair_count / large_rows_per_segment pairs.
    large_rows_per_segment: float = 40
    max_cached_rows: int = 4

    # The final matrix needs 4 bytes per squared cluster count, and the heap's row cache seldom
    # needs more than this many.
    row_cache_bytes_per_square: float = 2.2


# Merging raises distances most under complete and Ward linkage, which exhausts their lists sooner.
# Under single linkage it raises none.
_LIST_LIMITS_BY_METHOD: dict[str, dict[str, Any]] = {
    "single": {"max_neighbors_per_member": 12},
    "complete": {"list_length_factor": 1.5},
    "ward": {"list_length_factor": 2},
}
# The default segment has as many pairs as a sweep computes in this time, by the core's cost model,
# which depends only on the data. Single rows are slower than a sweep, and sparse ones much slower,
# so a segment takes one core 20 to 40 s.
_SEGMENT_SECONDS, _SPARSE_SLOWDOWN = 12.0, 8


def create_default_limits(
    context: _core.CoreContext, source: _core.Source, method: str
) -> WorkLimits:
    """Return the limits of a new job.

    A checkpoint without limits is from release 0.1.0 and resumes with these, so a change to any
    default must keep the present values for such files.
    """
    # With clusters, the core selects its counting algorithm independently of the instruction set.
    cluster = ClusterSet.from_members(method, np.arange(2), np.zeros(1, np.int32), np.ones(1))
    pair_seconds = estimate_pair_seconds(context, source, cluster, for_lists=False)
    slowdown = _SPARSE_SLOWDOWN if source.layout == "sparse" else 1
    pair_count = _SEGMENT_SECONDS / (pair_seconds * slowdown)
    return WorkLimits(segment_pair_count=pair_count, **_LIST_LIMITS_BY_METHOD.get(method, {}))


def parse_limits(values: dict[str, Any]) -> WorkLimits:
    """Return the limits that a checkpoint stored, or raise ValueError if they are invalid."""
    for field in fields(WorkLimits):
        value = values[field.name]
        if not 0 <= value < math.inf or (field.type is int and not isinstance(value, int)):
            raise ValueError(f"{field.name} is {value}")
    limits = WorkLimits(**values)
    max_capacity = 2 * (limits.base_list_length + limits.max_extra_neighbors)
    divisors = limits.members_per_squared_length, limits.large_rows_per_segment
    if (
        limits.base_list_length < 2
        or max_capacity > np.iinfo(np.uint16).max
        or limits.max_cached_rows > _core.MAX_CACHED_ROWS
        or 0 in (*divisors, limits.segment_pair_count)
    ):
        raise ValueError(f"the core does not support {limits}")
    return limits
