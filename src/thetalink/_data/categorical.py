"""The `Categorical` class: rows of category codes with their names."""

import copy
import operator
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from thetalink._data import category_codes
from thetalink._data.arrays import (
    Array,
    check_size,
    format_cell_location,
    is_sparse,
    iter_row_chunks,
)
from thetalink._data.category_codes import CategoryCodes, InvalidCategoryError
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.frames import get_column_names, get_index, is_data_frame, wrap_frame
from thetalink._data.labels import Names, as_names
from thetalink._data.provenance import UNKNOWN_PROVENANCE


class Categorical(EncodedRows):
    """A table of categories with one row per item, such as allele profiles or an alignment.

    Values are compared only for equality within a column. Each pair of rows is compared on the
    columns that are known in both: ``metric="mismatches"``, the default, counts those that differ,
    and ``"hamming"`` is their fraction. A Categorical owns its data, and no method modifies it.

    Parameters
    ----------
    data : array-like or DataFrame
        Integers, strings or bytes. An integer equals its decimal text. None, NaN, masked cells and
        empty strings are missing.
    missing_values : iterable, optional
        Further values that mean missing, such as ``(0,)`` or ``("N", "-")``.
    names : iterable, optional
        One name per row, converted to str. The default is the index of `data`.

    Attributes
    ----------
    names, feature_names : tuple of str or None
        The names of the rows and of the columns.
    provenance : Provenance
        The dropped features, which `cdist` and `Tree.assign` check.
    read_summary : str or None
        How `read` interpreted the file, or None if the data did not come from a file.

    Raises
    ------
    ValueError
        If a cell is a fraction, or a float above 2**53, which may have lost digits.

    Examples
    --------
    >>> import thetalink as tl
    >>> profiles = tl.Categorical([[1, 7, 3], [1, 0, 4], [2, 8, 4]], missing_values=(0,))
    >>> profiles
    <Categorical: 3 rows of 3 features>
    >>> tl.pdist(profiles).tolist(), tl.pdist(profiles, "hamming").tolist()
    ([1.0, 3.0, 1.0], [0.5, 1.0, 0.5])
    >>> profiles.names, profiles.feature_names, profiles.read_summary
    (None, None, None)
    >>> profiles.provenance.dropped_features
    frozenset()
    """

    __slots__ = ("_table",)

    def __init__(
        self,
        data: Any,
        missing_values: Iterable[object] = (),
        names: Iterable[object] | None = None,
    ) -> None:
        if isinstance(missing_values, str | bytes) or not isinstance(missing_values, Iterable):
            missing_values = (missing_values,)
        cells, default_names, feature_names = _extract_cells(data)
        try:
            table = category_codes.encode_cells(cells, tuple(missing_values))
        except InvalidCategoryError as error:
            value, reason = error.args
            is_same = np.frompyfunc(operator.is_, 2, 1) if cells.dtype == object else np.equal
            match = np.argwhere(is_same(cells, np.fromiter([value], object)))
            location = format_cell_location(tuple(match[0])) if len(match) else "a missing value"
            raise ValueError(
                f"{location} is {value}, which {reason}. Pass categories as integers or strings."
            ) from None
        self._initialize(table, default_names if names is None else as_names(names), feature_names)

    def _initialize(self, table: CategoryCodes, names: Names, feature_names: Names) -> None:
        self._table, self.names, self.feature_names = table, names, feature_names
        self.provenance, self.read_summary = UNKNOWN_PROVENANCE, None
        self._validate_names()

    @classmethod
    def _from_table(cls, table: CategoryCodes) -> Self:
        result = cls.__new__(cls)
        result._initialize(table, None, None)
        return result

    @classmethod
    def _from_indices(cls, indices: Array, labels: Array) -> Self:
        """Encode the cells `labels[indices]`, where the index -1 marks a missing cell."""

        def read_block(columns: slice) -> tuple[Array, Array]:
            # Only the block's labels are normalized, because a table of digests has millions.
            block, used = category_codes.factorize(indices[:, columns])
            n_missing = np.count_nonzero(used < 0)
            return block - n_missing, labels[used[n_missing:]]

        shape = len(indices), indices.shape[1]
        check_size(*shape)
        return cls._from_table(category_codes.encode_blocks(read_block, shape, ()))

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Array], n_features: int) -> Self:
        codes, labels, offsets = table = CategoryCodes(
            *map(arrays.__getitem__, CategoryCodes._fields)
        )
        if not (
            codes.dtype in (np.uint8, np.uint16, np.uint32)
            and codes.shape[1:] == (n_features,)
            and labels.ndim == 1
            and labels.dtype.kind in "iuU"
            and offsets.dtype == np.int64
            and offsets.shape == (n_features + 1,)
            and (offsets[0], offsets[-1]) == (0, len(labels))
            and (codes.max(axis=0, initial=0) <= np.diff(offsets)).all()
        ):
            raise ValueError("the category codes do not match their labels")
        return cls._from_table(table)

    def _to_arrays(self) -> dict[str, Array]:
        return self._table._asdict()

    @property
    def _codes(self) -> Array:
        return self._table.codes

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and the number of features.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Categorical([["a", "b", "c"], ["a", "b", "d"]]).shape
        (2, 3)
        """
        return len(self._codes), self._codes.shape[1]

    def __repr__(self) -> str:
        return f"<Categorical: {len(self):,} rows of {self.shape[1]:,} features>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError("a Categorical has no numeric values; use toarray() for its codes")

    def toarray(self) -> Array:
        """Return the codes: 0 for a missing cell, and k for the column's k-th category.

        Returns
        -------
        ndarray of unsigned int
            A new array with the same shape.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Categorical([["yes", None], ["no", "red"]]).toarray().tolist()
        [[2, 0], [1, 1]]
        """
        return self._codes.copy()

    def get_categories(self, feature: int) -> Array:
        """Return the categories of one column, in the order of their codes.

        Parameters
        ----------
        feature : int
            The index of the column.

        Returns
        -------
        ndarray of int or str

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Categorical([["yes", None], ["no", "red"]]).get_categories(0).tolist()
        ['no', 'yes']
        """
        _, labels, offsets = self._table
        return labels[offsets[:-1][feature] : offsets[1:][feature]].copy()

    def count_known(self) -> Array:
        """Count the cells of each row that are not missing.

        Returns
        -------
        ndarray of int, shape (n_rows,)

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Categorical([["yes", None], ["no", "red"]]).count_known().tolist()
        [1, 2]
        """
        counts = np.empty(len(self), np.int64)
        for start, chunk in iter_row_chunks(self._codes):
            is_known = np.packbits(chunk != 0, axis=1)
            counts[start : start + len(chunk)] = np.bitwise_count(is_known).sum(axis=1)
        return counts

    def get_missing_mask(self) -> Array:
        """Mark the missing cells.

        Returns
        -------
        ndarray of bool
            A new array with the same shape.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Categorical([["yes", None]]).get_missing_mask().tolist()
        [[False, True]]
        """
        is_missing: Array = self._codes == 0
        return is_missing

    def _with_table(self, table: CategoryCodes) -> Self:
        result = copy.copy(self)
        result._table = table
        return result

    def _select_cells(self, indices: Array, axis: int) -> Self:
        if axis == 0:
            return self._with_table(self._table._replace(codes=self._codes[indices]))
        return self._with_table(category_codes.take_columns(self._table, indices))

    def _recode_like(self, reference: Categorical) -> Self:
        """Return these rows in the codes of `reference`, which has the same features."""
        return self._with_table(category_codes.recode_like(self._table, reference._table))


def _extract_cells(data: Any) -> tuple[Array, Names, Names]:
    """Return the cells as a matrix, with the names of the rows and of the features."""
    names = feature_names = None
    if isinstance(data, EncodedRows) or is_sparse(data):
        raise TypeError(f"data must be a dense table, not {type(data).__name__}")
    if is_data_frame(data):
        names, feature_names = as_names(get_index(data)), as_names(get_column_names(data))
        data = _convert_frame(data)
    # With any dtype but object, NumPy would turn a NaN among strings into the text "nan".
    cells = data if isinstance(data, np.ndarray) else np.array(data, object)
    if cells.ndim != 2:
        raise ValueError(
            f"data must have 2 dimensions, with rows of equal length, not shape {cells.shape}. "
            "Split each sequence into its characters with list(sequence)."
        )
    if cells.dtype.kind not in "biufOSUT":
        raise TypeError(f"data must hold integers or strings, not {cells.dtype}")
    check_size(*cells.shape)
    return cells, names, feature_names


def _convert_frame(data: Any) -> Array:
    """Return the cells of a DataFrame without rounding large integers to a common float type."""
    frame = wrap_frame(data)
    dtypes = set(frame.schema.values())
    if len(dtypes) == 1 and dtypes.pop().is_numeric():
        cells: Array = frame.to_numpy()
        if cells.dtype.kind != "f" or frame.schema["0"].is_float():
            return cells
    cells = np.empty(frame.shape, object)
    for index, column in enumerate(frame.iter_columns()):
        cells[:, index] = np.fromiter(column.to_list(), object)
    return cells
