"""Indicator features of each cluster (Dufrêne and Legendre 1997).

The indicator value of a feature is its frequency in the cluster, times its mean in the cluster
divided by the sum of its means in all clusters. The data is read twice, in blocks of rows: once
for those sums and once for the values. Dense data gives dense blocks, and sparse data sparse ones.

A frequency is among the rows in which the feature is known. Each category of a feature counts as
a binary feature of its own.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array, csr_array

from thetalink._analysis.clusters.membership import Membership
from thetalink._analysis.table import Table
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array, iter_row_chunks
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.selection import take_rows
from thetalink._data.storage import expand_row_indices, to_booleans, to_csr

_BYTES_PER_CELL = 64  # for all the temporary arrays of a block
_MAX_BLOCK_BYTES = 1 << 24
_MAX_SPARSE_DENSITY = 0.05  # packed rows with fewer set bits are faster as sparse blocks


def explain_no_indicators(tree: TreeData) -> str | None:
    """Return the reason why the tree's data has no indicator values, or None if it has."""
    rows = tree.get_dataset("indicators").rows
    if tree.metric_spec is None:
        cause = "precomputed distances"
    elif tree.scaling:
        cause = "standardized values"
    elif not isinstance(rows, EncodedRows) and rows.min() < 0:
        cause = "negative values"
    else:
        return None
    return f"indicators needs presences or abundances, but the tree has {cause}"


def compute_indicators(tree: TreeData, members: Membership, top: int) -> Table:
    """Return the `top` features of each cluster, by descending value and then by column."""
    if reason := explain_no_indicators(tree):
        raise ValueError(reason)
    blocks = _BlockReader(tree, members)
    mean_sums = np.zeros(blocks.n_columns)
    for _, _, means in blocks.iter_cluster_means():
        mean_sums += means.sum(axis=0)
    scales = 1 / np.where(mean_sums > 0, mean_sums, 1)

    results = [(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))]
    for clusters, frequencies, means in blocks.iter_cluster_means():
        rows, columns, values = _select_top(frequencies * means * scales, top)
        if len(values):
            results.append((clusters[rows], columns, values, frequencies[rows, columns]))
    clusters, columns, values, frequencies = map(np.concatenate, zip(*results, strict=True))
    features = columns if blocks.column_features is None else blocks.column_features[columns]
    if tree.feature_names is not None:
        features = np.array([tree.feature_names[feature] for feature in features], object)
    table = {"cluster": members.labels[clusters], "feature": features}
    if isinstance(tree.items, Categorical):
        categories = tree.items._table.labels[columns]
        table["category"] = (
            categories.astype(object) if categories.dtype.kind == "U" else categories
        )
    return Table(table | {"value": values, "frequency": frequencies})


def _select_top(values: Any, top: int) -> tuple[Array, Array, Array]:
    """Return the row, column and value of the `top` largest nonzero cells in each row."""
    rows: Array
    columns: Array
    if isinstance(values, np.ndarray) and top < values.shape[1]:  # leave few cells to sort
        # The maxima of groups of columns give a lower bound on the `top` largest values.
        group_starts = range(0, values.shape[1], max(values.shape[1] // (16 * top), 1))
        bounds = np.sort(np.maximum.reduceat(values, group_starts, axis=1))[:, -top, None]
        indices = np.flatnonzero(values > np.maximum(bounds - 1e-12, 0))
        (rows, columns), data = np.unravel_index(indices, values.shape), values.take(indices)
    else:
        cells = coo_array(values)
        (rows, columns), data = cells.coords, cells.data
    order = np.lexsort((columns, -data.round(12), rows))
    ranks = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    selected = order[ranks < top]
    return rows[selected], columns[selected], data[selected]


def _divide_rows(matrix: Any, divisors: Array) -> Any:
    if isinstance(matrix, np.ndarray):
        return matrix / divisors[:, None]
    data = matrix.data / np.repeat(divisors, np.diff(matrix.indptr))
    return csr_array((data, matrix.indices, matrix.indptr), matrix.shape).sorted_indices()


class _BlockReader:
    """Reads the member rows in blocks that fit in the tree's memory budget."""

    def __init__(self, tree: TreeData, members: Membership) -> None:
        self._tree, self._members = tree, members
        items: Any = tree.items
        features: Any = None  # the column indices of sparse storage
        if isinstance(items, Categorical):
            self._is_dense, row_cells = False, tree.n_features
        elif isinstance(items, np.ndarray) or tree.has_missing:
            self._is_dense = True
        elif isinstance(items, Bits) and items._storage.starts is None:
            chunks = iter_row_chunks(items._storage.values)
            counts = np.concatenate([np.bitwise_count(chunk).sum(axis=1) for _, chunk in chunks])
            self._is_dense = counts.mean() > _MAX_SPARSE_DENSITY * tree.n_features
            # A packed row takes as much memory as one cell for every 64 features.
            row_cells = int(counts.max()) + tree.n_features // 64
        else:
            is_binary = isinstance(items, Bits)
            features, starts = items._storage[:2] if is_binary else (items.indices, items.indptr)
            self._is_dense, row_cells = False, int(np.diff(starts).max())
        row_bytes = _BYTES_PER_CELL * (tree.n_features if self._is_dense else row_cells)
        self._block_size = tree.get_block_size(row_bytes, _MAX_BLOCK_BYTES)
        # Sparse data can have far more columns than nonzero cells. Only the used ones are kept.
        is_wide = features is not None and tree.n_features > len(features)
        # By column of a block: its feature. None if the columns are the features.
        self.column_features: Array | None = np.unique(features) if is_wide else None
        if isinstance(items, Categorical):
            category_counts = np.diff(items._table.label_offsets)
            self.column_features = np.repeat(np.arange(tree.n_features), category_counts)
        self.n_columns = tree.n_features
        if self.column_features is not None:
            self.n_columns = len(self.column_features)

    def iter_cluster_means(self) -> Iterator[tuple[Array, Any, Any]]:
        """Yield cluster indices, with each cluster's row of frequencies and row of means."""
        tree, members, sizes = self._tree, self._members, self._members.sizes
        items: Any = tree.items
        is_binary = isinstance(items, EncodedRows)
        for clusters, blocks in members.iter_cluster_ranges(self._block_size):
            counts: Any = 0
            sums: Any = 0
            known_counts: Any = 0
            for block, offsets in blocks:
                cells, n_rows = self._read_rows(members.rows[block]), offsets[-1]
                selector = csr_array((np.ones(n_rows, np.int32), np.arange(n_rows), offsets))
                counts += selector @ (cells if is_binary else cells > 0)
                if not is_binary:
                    sums += selector.astype(float) @ cells
                if tree.has_missing:
                    indices = tree.item_indices[members.rows[block]]
                    known_counts += selector @ ~items[indices].get_missing_mask()
            if tree.has_missing:
                frequencies = self._divide_by_known(counts, known_counts)
            else:
                frequencies = _divide_rows(counts, sizes[clusters])
            means = frequencies if is_binary else _divide_rows(sums, sizes[clusters])
            yield clusters, frequencies, means

    def _divide_by_known(self, counts: Any, known_counts: Array) -> Any:
        """Divide each cluster's `counts` by its number of rows in which the feature is known."""
        if self.column_features is None:
            return counts / np.maximum(known_counts, 1)
        clusters = expand_row_indices(counts.indptr)
        data = counts.data / known_counts[clusters, self.column_features[counts.indices]]
        return csr_array((data, counts.indices, counts.indptr), counts.shape).sorted_indices()

    def _read_rows(self, rows: Array) -> Any:
        items: Any = self._tree.items
        indices, n_features = self._tree.item_indices[rows], self._tree.n_features
        if isinstance(items, Categorical):
            codes = items._codes[indices]
            columns = (codes + (items._table.label_offsets[:-1] - 1))[codes > 0]
            starts = np.cumulative_sum(np.count_nonzero(codes, axis=1), include_initial=True)
            ones = np.ones(len(columns), bool)
            return csr_array((ones, columns, starts), (len(rows), self.n_columns))
        if isinstance(items, Bits):
            storage = take_rows(items._storage, n_features, indices)
            cells: Any = (to_booleans if self._is_dense else to_csr)(storage, n_features)
        else:
            cells = items[indices]
        if self.column_features is None:
            return cells
        columns = np.searchsorted(self.column_features, cells.indices)
        return csr_array((cells.data, columns, cells.indptr), (len(rows), self.n_columns))
