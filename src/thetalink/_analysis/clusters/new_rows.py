"""Distances from new rows to the rows of a tree, in the tree's feature space and metric."""

import math
from collections.abc import Iterator
from copy import replace

import numpy as np

from thetalink._analysis.incomplete_rows import (
    DEFAULT_PERCENT_OF_MEDIAN,
    find_incomplete_rows,
    select_rows,
)
from thetalink._analysis.tree_data import TreeData
from thetalink._core import CoreContext
from thetalink._data.alignment import align_features
from thetalink._data.arrays import Array, find_cell
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.name_matching import format_names, match_names
from thetalink._data.provenance import UNKNOWN_PROVENANCE
from thetalink._data.rows import LabeledRows, Rows, to_finite_points
from thetalink._data.storage import (
    BitStorage,
    allocate_words,
    build_from_index_lists,
    to_index_lists,
)
from thetalink._distance.nearest import find_kth_nearest
from thetalink._distance.pairwise import cdist
from thetalink._distance.sources import create_native_source

_BYTES_PER_PAIR = 48  # a distance and the temporary arrays derived from it
_MAX_BLOCK_BYTES, _MAX_QUERY_BLOCK_SIZE = 1 << 25, 256
# These count the features that both rows lack. None stands for any metric that SciPy computes.
_WIDTH_DEPENDENT_FORMULAS = ("s", "russellrao", "yule", None)


class NewRowDistances:
    """A query is a new row that meets `min_known`. A row is a row index of the tree."""

    def __init__(self, tree: TreeData, new: LabeledRows, known_only: bool) -> None:
        if len(new.rows.shape) != 2:
            raise ValueError(f"data must have 2 dimensions, not shape {new.rows.shape}")
        self._tree = tree
        self.query_rows = np.arange(new.rows.shape[0])  # by query: its index in `new`
        if tree.metric_spec is None:
            self._columns = _match_distance_columns(tree, new)
            self._queries, self._items = new.rows, new.rows
        else:
            self._queries, self._items = _convert_to_common_features(tree, new, known_only)
        if isinstance(queries := self._queries, EncodedRows) and queries.has_missing:
            # Without missing cells in the tree, its median row has all features.
            min_known = tree.settings.get("min_known", DEFAULT_PERCENT_OF_MEDIAN / 100)
            self.query_rows = np.delete(self.query_rows, find_incomplete_rows(queries, min_known))
            self._queries = select_rows(queries, self.query_rows, new.names)
        self.n_queries = len(self.query_rows)
        n_pairs = tree.get_block_size(_BYTES_PER_PAIR, _MAX_BLOCK_BYTES)
        self.query_block_size = min(math.isqrt(n_pairs), _MAX_QUERY_BLOCK_SIZE)
        self._row_bytes = 16 * tree.n_features  # a copy of an item, and the core's layout of it
        if isinstance(self._items, Bits):
            self._row_bytes = 2 * self._items._storage.values.nbytes // len(self._items)
            self._row_bytes *= 1 + tree.has_missing
        self.row_block_size = tree.get_block_size(
            _BYTES_PER_PAIR * self.query_block_size + self._row_bytes, _MAX_BLOCK_BYTES
        )

    def compute(self, context: CoreContext, queries: Array, rows: Array) -> Array:
        """Return a matrix of shape (len(queries), len(rows))."""
        tree = self._tree
        if tree.metric_spec is None:
            assert isinstance(self._queries, np.ndarray)
            distances = self._queries[np.ix_(queries, self._columns[rows])].astype(np.float64)
            if tree.max_similarity is not None:
                distances = np.maximum(tree.max_similarity - distances, 0)
            with np.errstate(invalid="ignore"):
                distances = np.sqrt(distances) if tree.sqrt else distances
        else:
            distances = cdist(
                self._queries[queries],
                self._items[tree.item_indices[rows]],
                tree.metric,
                theta=tree.theta,
                sqrt=tree.sqrt,
                threads=context.threads,
            )
        if match := find_cell(distances, lambda chunk: ~np.isfinite(chunk)):
            (query, row), value = match
            new_row = self.query_rows[queries[query]]
            raise ValueError(f"new row {new_row} has distance {value} to row {rows[row]}")
        return distances

    def mark_duplicates(self, distances: Array, rows: Array) -> Array:
        """Return whether each query equals its entry in `rows`, given its distance to that row."""
        tree, spec = self._tree, self._tree.metric_spec
        tolerance = spec.rounding_tolerance if spec else 0
        is_duplicate: Array = distances <= (math.sqrt(tolerance) if tree.sqrt else tolerance)
        is_simpson = spec is not None and spec.name == "simpson"
        if not (is_simpson or tree.has_missing or getattr(self._queries, "has_missing", False)):
            return is_duplicate
        # Distance 0 does not imply equal missing cells, and under Simpson a subset has it too.
        block_size = tree.get_block_size(self._row_bytes + 4 * tree.n_features, _MAX_BLOCK_BYTES)
        for block in split_into_blocks(np.flatnonzero(is_duplicate), block_size):
            sides = self._queries[block], self._items[tree.item_indices[rows[block]]]
            first, second = (_compute_cell_states(side) for side in sides)
            is_duplicate[block] = (first == second).all(axis=1)
        return is_duplicate

    def find_nearest(self, context: CoreContext, rows: Array) -> tuple[Array, Array]:
        """Return each query's distance to the nearest of the ascending `rows`, and that row."""
        distances, nearest = np.full(self.n_queries, np.inf), np.empty(self.n_queries, np.intp)
        for queries, block_distances, block_rows in self._iter_block_minima(context, rows):
            is_closer = block_distances < distances[queries]
            distances[queries[is_closer]] = block_distances[is_closer]
            nearest[queries[is_closer]] = block_rows[is_closer]
        return distances, nearest

    def _iter_block_minima(
        self, context: CoreContext, rows: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yield queries, their minimum distances to a block of `rows`, and the nearest rows."""
        tree, spec, all_queries = self._tree, self._tree.metric_spec, np.arange(self.n_queries)
        for block in split_into_blocks(rows, tree.get_block_size(self._row_bytes)):
            # Cosine and Bray-Curtis distances can be NaN, which the core's search would skip.
            if spec and spec.formula not in ("cosine", "braycurtis"):
                items = self._items[tree.item_indices[block]]
                if source := create_native_source(spec, tree.sqrt, self._queries, items):
                    distances, indices = find_kth_nearest(context, source, 1)
                    yield all_queries, distances, block[indices]
                    continue
            for sub_block in split_into_blocks(block, self.row_block_size):
                for queries in split_into_blocks(all_queries, self.query_block_size):
                    matrix = self.compute(context, queries, sub_block)
                    yield queries, matrix.min(axis=1), sub_block[matrix.argmin(axis=1)]


def split_into_blocks(values: Array, block_size: int) -> list[Array]:
    return [values[start : start + block_size] for start in range(0, len(values), block_size)]


def _compute_cell_states(rows: Rows) -> Array:
    """Return -1 for a missing cell, 1 for a present one, and 0 for an absent one or a category."""
    if isinstance(rows, Categorical):
        return -rows.get_missing_mask().view(np.int8)
    bits = rows if isinstance(rows, EncodedRows) else Bits(abs(rows), 0)
    states: Array = bits.toarray().view(np.int8) - bits.get_missing_mask()
    return states


def _match_distance_columns(tree: TreeData, new: LabeledRows) -> Array:
    """Return the column of the precomputed matrix `new` for each row of the tree."""
    n_columns = new.rows.shape[1]
    if not isinstance(new.rows, np.ndarray):
        raise ValueError('for a tree of metric="precomputed", data must be a dense matrix')
    if tree.names and new.feature_names not in (None, _name_by_position(n_columns)):
        assert new.feature_names is not None
        return match_names(
            new.feature_names,
            tree.names,
            "the columns of data",
            "the tree's rows",
            allow_extra=True,
        )
    if n_columns != tree.n_rows:
        raise ValueError(f"data has {n_columns:,} columns, but the tree has {tree.n_rows:,} rows")
    return np.arange(n_columns)


def _name_by_position(n_columns: int) -> tuple[str, ...]:
    return tuple(map(str, range(n_columns)))


def _convert_to_common_features(
    tree: TreeData, new: LabeledRows, known_only: bool
) -> tuple[Rows, Rows]:
    """Return the new rows, preprocessed like the tree's, and the items, with the same columns."""
    spec, items, rows = tree.metric_spec, tree.get_dataset("assign").rows, new.rows
    assert spec is not None
    if spec.name in ("seuclidean", "mahalanobis"):
        raise ValueError(
            f"assign does not support metric={spec.name!r}, which depends on all the rows; "
            'cluster with metric="euclidean" and standardize=True'
        )
    if isinstance(items, Categorical) != isinstance(rows, Categorical):
        raise TypeError(
            f"the tree's rows are {type(items).__name__}, but data is {type(rows).__name__}. "
            "Both or neither must be a Categorical."
        )
    if tree.preprocessing.threshold is not None and not isinstance(rows, EncodedRows):
        rows = Bits(rows, None if rows.dtype == bool else tree.preprocessing.threshold)
    items, rows = _align_with_tree(tree, replace(new, rows=rows), items, known_only)
    if tree.scaling is not None:
        rows = tree.scaling.transform(to_finite_points(rows, "standardize=True"))
    return rows, items


def _align_with_tree(
    tree: TreeData, new: LabeledRows, items: Rows, known_only: bool
) -> tuple[Rows, Rows]:
    """Return `items` and the new rows with the same columns.

    Binary data need not list the features that are absent, so each side gains those of the other.
    """
    names, tree_names = new.feature_names or (), tree.feature_names or ()
    if lost := sorted(new.provenance.dropped_features.intersection(tree_names)):
        raise ValueError(
            f"data has dropped features that the tree uses: {format_names(lost)}; "
            "pass the new rows without drop_core or drop_rare"
        )
    ignored = tree.provenance.dropped_features.union(tree.preprocessing.dropped)
    if known_only and tree_names:
        ignored |= set(names or _name_by_position(new.rows.shape[1])).difference(tree_names)
    provenance = replace(tree.provenance, dropped_features=ignored)
    reference = LabeledRows(items, None, tree.feature_names, provenance)
    if isinstance(items, Bits) and names != tree_names and not set(names).isdisjoint(tree_names):
        assert tree.metric_spec is not None
        unseen = sorted(set(names).difference(tree_names, ignored))
        if unseen and tree.metric_spec.formula in _WIDTH_DEPENDENT_FORMULAS:
            raise ValueError(
                f"data has features that the tree does not have: {format_names(unseen)}. They "
                f"would change all {tree.metric_name} distances; pass known_only=True"
            )
        if not isinstance(new.rows, EncodedRows):
            is_nonzero_present = tree.metric_spec.non_binary_policy == "non-zero"
            new = replace(
                new, rows=Bits(abs(new.rows), 0) if is_nonzero_present else Bits(new.rows)
            )
        reference = _append_absent_features(reference, unseen)
        new = _append_absent_features(new, sorted(set(tree_names).difference(names)))
    items, rows = align_features(reference, new, "the tree", "data")
    if isinstance(items, EncodedRows) and isinstance(rows, EncodedRows):
        # `cdist` must not match the features again, by names that only one side may still have.
        metadata = {"feature_names": None, "provenance": UNKNOWN_PROVENANCE}
        items, rows = items._with_metadata(**metadata), rows._with_metadata(**metadata)
    return items, rows


def _append_absent_features(data: LabeledRows, names: list[str]) -> LabeledRows:
    bits = data.rows
    assert isinstance(bits, Bits)
    width, n_bits = bits.shape[1], bits.shape[1] + len(names)
    widened = Bits._from_storage(_widen_storage(bits._storage, width, n_bits), n_bits)
    widened = widened._with_missing(bits._missing and _widen_storage(bits._missing, width, n_bits))
    return replace(data, rows=widened, feature_names=(*(data.feature_names or ()), *names))


def _widen_storage(storage: BitStorage, width: int, n_bits: int) -> BitStorage:
    """Return `storage`, whose rows have `width` bits, with clear bits appended up to `n_bits`."""
    if storage.starts is None and n_bits > 2 * width:  # index lists may now be smaller
        features, starts, _ = to_index_lists(storage, width)
        assert starts is not None
        return build_from_index_lists(features, starts, n_bits)
    if storage.starts is None and n_bits > 64 * storage.values.shape[1]:
        words = allocate_words(storage.n_rows, n_bits)
        words[:, : storage.values.shape[1]] = storage.values
        return storage._replace(values=words)
    return storage
