"""Conversion of a user's labels to the member rows of each cluster."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array
from thetalink._data.name_matching import match_names


class ClusterRange(NamedTuple):
    """Consecutive clusters, with their members in blocks of a limited size."""

    clusters: Array
    # Each has a slice of the members, and the CSR offsets of `clusters` within that slice.
    blocks: list[tuple[slice, Array]]


class Membership(NamedTuple):
    """The assigned rows, sorted by cluster and then by row index."""

    rows: Array
    clusters: Array  # by member: the cluster index, consecutive from 0
    labels: Array  # by cluster: the user's label, an integer or a string, in ascending order

    @classmethod
    def from_labels(cls, tree: TreeData, labels: Any) -> Membership:
        """Convert the `labels` argument of `Tree.members`. Trimmed rows are unassigned."""
        values, is_assigned = _parse_labels(_align_labels(tree, labels), tree.n_rows)
        rows = np.flatnonzero(is_assigned & (tree.item_indices >= 0))
        distinct_labels, clusters = np.unique(values[rows], return_inverse=True)
        order = np.argsort(clusters, stable=True)
        return cls(rows[order], clusters[order], distinct_labels)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.clusters)

    @property
    def offsets(self) -> Array:
        """By cluster: the index of its first member. A last entry has the member count."""
        return np.cumulative_sum(self.sizes, include_initial=True)

    @property
    def has_text_labels(self) -> bool:
        return self.labels.dtype == object

    @property
    def color_indices(self) -> Array:
        """By cluster: the argument for `get_cluster_color`."""
        return np.arange(len(self.labels)) if self.has_text_labels else self.labels

    def get_row_color_indices(self, n_rows: int) -> Array:
        """Return the color index of each row, or -1 if the row is unassigned."""
        indices = np.full(n_rows, -1)
        indices[self.rows] = self.color_indices[self.clusters]
        return indices

    def get_row_labels(self, n_rows: int) -> Array:
        """Return the label of each row. An unassigned row has -1, or None among text labels."""
        indices = self.get_row_color_indices(n_rows)
        return np.append(self.labels, [None])[indices] if self.has_text_labels else indices

    def select_clusters(self, is_selected: Array) -> Membership:
        is_member_selected = is_selected[self.clusters]
        clusters = (is_selected.cumsum() - 1)[self.clusters[is_member_selected]]
        return Membership(self.rows[is_member_selected], clusters, self.labels[is_selected])

    def reduce_by_cluster(self, function: np.ufunc, values: Array) -> Array:
        """Reduce `values` from one per member to one per cluster."""
        reduced: Array = function.reduceat(values, self.offsets[:-1])
        return reduced

    def iter_cluster_ranges(self, block_size: int) -> Iterator[ClusterRange]:
        """Yield ranges of as many clusters as fit in `block_size` members, or of one cluster."""
        offsets, start = self.offsets, 0
        while start < len(self.labels):
            end = max(bisect(offsets, offsets[start] + block_size) - 1, start + 1)
            blocks = []
            for first in range(offsets[start], offsets[end], block_size):
                last = min(first + block_size, offsets[end])
                blocks.append(
                    (slice(first, last), offsets[start : end + 1].clip(first, last) - first)
                )
            yield ClusterRange(np.arange(start, end), blocks)
            start = end


def _align_labels(tree: TreeData, labels: Any) -> Any:
    """Return `labels` in row order. A dict or an indexed Series is matched to the rows by name."""
    row_names = tree.names
    if isinstance(labels, Mapping):
        names, values = tuple(map(str, labels)), list(labels.values())
        row_names = row_names or tuple(map(str, range(tree.n_rows)))
    elif row_names and hasattr(labels, "iloc") and labels.ndim == 1:
        names, values = tuple(map(str, labels.index)), labels.to_list()
        if type(labels.index).__name__ == "RangeIndex" and labels.index[:2].to_list() == [0, 1]:
            if names != row_names and set(row_names) <= set(names):
                raise ValueError(
                    "the default index of labels also matches the row names in another order; pass "
                    "labels.to_dict() to match by name, or labels.to_numpy() to match by position"
                )
            return labels  # pandas's default index does not name the rows
    else:
        return labels
    # A subset or a superset of the rows is valid. A misspelled name is unmatched on both sides.
    indices = match_names(
        names,
        row_names,
        "labels",
        "the tree's rows",
        allow_missing=set(names) <= set(row_names),
        allow_extra=set(names) >= set(row_names),
    )
    return [None if index < 0 else values[index] for index in indices.tolist()]


def _parse_labels(labels: Any, n_rows: int) -> tuple[Array, Array]:
    """Return the labels as integers or as strings, and a mask of the rows that have a label."""
    values = np.asarray(labels)
    if values.dtype.kind == "f":  # pandas stores integers with missing values as floats
        filled = np.where(np.isnan(values), -1, values)
        if ((filled == filled.round()) & (np.abs(filled) < 2**53)).all():
            values = filled.astype(np.int64)
    if values.shape != (n_rows,) or values.dtype.kind not in "iubOUT":
        raise ValueError(
            f"labels must have an integer or a string for each of the {n_rows:,} rows, but has "
            f"dtype {values.dtype} and shape {values.shape}"
        )
    if values.dtype.kind not in "iu":
        cells = [None if _is_missing(cell) else cell for cell in np.asarray(labels, object)]
        if not all(cell is None or _is_integer(cell) for cell in cells):
            texts = np.array(["" if cell is None else str(cell).strip() for cell in cells], object)
            return texts, texts != ""
        values = np.array([-1 if cell is None else cell for cell in cells])
    return values.astype(np.int64), values >= 0


def _is_missing(cell: Any) -> bool:
    return not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>")


def _is_integer(cell: Any) -> bool:
    if isinstance(cell, float):
        return cell.is_integer()
    return isinstance(cell, Integral) and not isinstance(cell, bool)
