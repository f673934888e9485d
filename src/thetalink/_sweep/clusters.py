"""A set of clusters in the layout that the core reads."""

from typing import NamedTuple, Self

import numpy as np

lazy from thetalink._data.arrays import Array


class ClusterSet(NamedTuple):
    """Clusters as CSR lists of their member rows (`tl_cluster_set`).

    The distance between two clusters is the reduction of `method` over all pairs of their members.
    A sweep is fastest if the clusters are in descending order of member count.
    """

    method: str
    offsets: Array  # cluster i has members[offsets[i] : offsets[i + 1]]
    members: Array  # row indices; a set of duplicate rows is one member
    weights: Array  # by member: its weight in a mean over its cluster
    sizes: Array  # by cluster: the number of rows, duplicates included
    variances: Array  # by cluster: Ward's sum of squares divided by the size
    # Only merging reads these two, so a set that is only swept may leave them empty.
    tie_break_ids: Array = np.empty(0, np.int32)  # by cluster: the rank of its representative row
    representatives: Array = np.empty(0, np.intp)  # by tie-break id: that row
    # The memory for an index with which a neighbor sweep skips distant pairs; it changes no result.
    max_index_bytes: int = 0

    @classmethod
    def from_members(cls, method: str, offsets: Array, members: Array, weights: Array) -> Self:
        """Create clusters of size 1 and variance 0.

        Ward's distance between such clusters is the root mean square of their members' distances.
        """
        n_clusters = len(offsets) - 1
        return cls(method, offsets, members, weights, np.ones(n_clusters), np.zeros(n_clusters))

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @property
    def is_all_singletons(self) -> bool:
        """Whether every cluster has one member."""
        return len(self.members) == self.n_clusters
