"""The `Bits` class: packed binary rows with their names and provenance."""

import copy
import operator
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import numpy as np

from thetalink._data import packing, selection
from thetalink._data.arrays import Array, check_size, to_matrix
from thetalink._data.converters import convert_to_bits, convert_with_missing
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.labels import Names, as_names
from thetalink._data.provenance import UNKNOWN_PROVENANCE, UNSPECIFIED_BIT_ORDER, Provenance
from thetalink._data.storage import (
    BitStorage,
    count_set_bits,
    create_validated_storage,
    to_booleans,
    to_words,
)


class Bits(EncodedRows):
    """A binary matrix with one row per item, packed for distance computation.

    A Bits owns a copy of the data, and no method modifies it.

    Parameters
    ----------
    data : array-like, DataFrame, scipy.sparse matrix, sets or RDKit vectors
        Cells of 0 or 1, in any dtype and memory layout. Sets and RDKit vectors are given in a
        list, dict or Series. The features of sets and of unfolded vectors are their distinct
        members, in sorted order.
    threshold : float, optional
        Accept any numbers, and treat a cell as present if it is greater than `threshold`.
    names : iterable, optional
        One name per row, converted to str. The default is the index or the keys of `data`.
    missing : {None, "pairwise"}
        With "pairwise", NaN, None and masked cells are missing, and each pair of rows is compared
        on the features that are known in both. Data with missing cells supports the T and S
        metrics, "simpson" and "mismatches".

    Attributes
    ----------
    names, feature_names : tuple of str or None
        The names of the rows and of the columns.
    provenance : Provenance
        The fingerprint type and the dropped features, which `cdist` and `Tree.assign` check.
    read_summary : str or None
        How `read` interpreted the file, or None if the data did not come from a file.

    Raises
    ------
    ValueError
        If a cell is NaN without `missing`, or is neither 0 nor 1 without `threshold`.

    Examples
    --------
    >>> import thetalink as tl
    >>> tl.Bits([[0, 3, 1], [2, 0, 0]], threshold=0)
    <Bits: 2 rows of 3 features>
    >>> bits = tl.Bits({"first": {"milk", "tea"}, "second": {"tea"}})
    >>> bits.names, bits.feature_names
    (('first', 'second'), ('milk', 'tea'))
    >>> bits.provenance.fingerprint_type, bits.read_summary
    (None, None)
    >>> tl.pdist(tl.Bits([[1, 1, 0], [1, None, 1]], missing="pairwise")).tolist()
    [0.5]
    """

    __slots__ = ("_missing", "_n_bits", "_storage")

    # The missing cells, or None if there is none. Otherwise both storages are packed words, and the
    # missing cells are clear in `_storage`.
    _missing: BitStorage | None

    def __init__(
        self,
        data: Any,
        threshold: float | None = None,
        names: Iterable[object] | None = None,
        missing: Literal["pairwise"] | None = None,
    ) -> None:
        if missing not in (None, "pairwise"):
            raise ValueError(f'missing must be None or "pairwise", not {missing!r}')
        if isinstance(data, Bits):
            if threshold is not None:
                raise ValueError(
                    f"threshold={threshold} requires numbers, but data is already Bits"
                )
            storage, n_bits, missing_cells = data._storage, data._n_bits, data._missing
            default_names, feature_names = data.names, data.feature_names
            provenance, read_summary = data.provenance, data.read_summary
        else:
            packed, missing_cells = (
                convert_with_missing(data, threshold)
                if missing
                else (convert_to_bits(data, threshold), None)
            )
            storage, n_bits, default_names, feature_names = packed
            provenance, read_summary = UNKNOWN_PROVENANCE, None
        row_names = default_names if names is None else as_names(names)
        self._initialize(storage, n_bits, row_names, feature_names, provenance, read_summary)
        self._set_missing(missing_cells)

    @classmethod
    def from_packed(
        cls,
        packed: Any,
        n_bits: int,
        bitorder: Literal["little", "big"] | None = None,
        names: Iterable[object] | None = None,
    ) -> Bits:
        """Create a Bits from rows that are already packed.

        Parameters
        ----------
        packed : array-like of uint8 or uint64
            One row per item, with zero padding bits. A uint64 is read from its least significant
            byte.
        n_bits : int
            The number of features.
        bitorder : {"little", "big"}, optional
            The bit order within a byte: "big" for `numpy.packbits`, "little" for FPS and RDKit.
            Required if `n_bits` is not a multiple of 8. Otherwise the default is "little", which
            can permute the features but changes no distance between the rows. `cdist` and
            `Tree.assign` compare such rows only with others that have no `bitorder`.
        names : iterable, optional
            One name per row.

        Returns
        -------
        Bits

        Examples
        --------
        >>> import numpy as np, thetalink as tl
        >>> tl.Bits.from_packed(np.packbits([[1, 1, 0]], axis=1), 3, "big").toarray()
        array([[ True,  True, False]])
        """
        n_bits = operator.index(n_bits)
        if n_bits < 1:
            raise ValueError(f"n_bits must be positive, not {n_bits}")
        matrix = to_matrix(packed, "packed")
        if not isinstance(matrix, np.ndarray):
            raise TypeError("packed must be a dense array; use Bits(data) for sparse data")
        check_size(len(matrix), n_bits)
        storage = packing.repack_bytes(matrix, n_bits, bitorder)
        provenance = Provenance(None if bitorder else UNSPECIFIED_BIT_ORDER)
        return cls._from_storage(storage, n_bits, as_names(names), None, provenance)

    @classmethod
    def _from_storage(
        cls,
        storage: BitStorage,
        n_bits: int,
        names: Names = None,
        feature_names: Names = None,
        provenance: Provenance = UNKNOWN_PROVENANCE,
        read_summary: str | None = None,
    ) -> Self:
        """Wrap `storage` without copying it."""
        bits = cls.__new__(cls)
        bits._initialize(storage, n_bits, names, feature_names, provenance, read_summary)
        return bits

    def _initialize(
        self,
        storage: BitStorage,
        n_bits: int,
        names: Names,
        feature_names: Names,
        provenance: Provenance,
        read_summary: str | None,
    ) -> None:
        self._storage, self._n_bits, self._missing = storage, n_bits, None
        self.names, self.feature_names = names, feature_names
        self.provenance, self.read_summary = provenance, read_summary
        self._validate_names()

    def _set_missing(self, missing: BitStorage | None) -> None:
        self._missing = None
        if missing is not None and count_set_bits(missing):
            self._missing = to_words(missing, self._n_bits)
            present = to_words(self._storage, self._n_bits)
            if (present.values & self._missing.values).any():
                present = present._replace(values=present.values & ~self._missing.values)
            self._storage = present

    def _with_missing(self, missing: BitStorage | None) -> Self:
        """Return a copy in which the cells that `missing` marks are the missing ones."""
        result = copy.copy(self)
        result._set_missing(missing)
        return result

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Array], n_features: int) -> Self:
        storage = create_validated_storage(arrays["values"], arrays.get("starts"), n_features)
        bits = cls._from_storage(storage, n_features)
        if "missing" in arrays:
            missing = create_validated_storage(arrays["missing"], None, n_features)
            if missing.n_rows != storage.n_rows:
                raise ValueError(f"{missing.n_rows} rows of missing cells for {len(bits)} rows")
            bits._set_missing(missing)
        return bits

    def _to_arrays(self) -> dict[str, Array]:
        values, starts, _ = self._storage
        missing = None if self._missing is None else self._missing.values
        arrays = {"values": values, "starts": starts, "missing": missing}
        return {key: array for key, array in arrays.items() if array is not None}

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and the number of features.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Bits([[1, 0, 1], [0, 1, 1]]).shape
        (2, 3)
        """
        return self._storage.n_rows, self._n_bits

    def __repr__(self) -> str:
        return f"<Bits: {len(self):,} rows of {self._n_bits:,} features>"

    def toarray(self) -> Array:
        """Unpack the rows.

        Returns
        -------
        ndarray of bool
            A new array with the same shape, in which missing cells are False.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Bits([[1, 0, 1]]).toarray()
        array([[ True, False,  True]])
        """
        return to_booleans(self._storage, self._n_bits)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("copy=False is not supported, because unpacking Bits makes a copy")
        if self._missing is not None:
            raise TypeError("these Bits have missing cells; use toarray() and get_missing_mask()")
        return np.asarray(self.toarray(), dtype)

    def count_known(self) -> Array:
        """Count the cells of each row that are not missing.

        Returns
        -------
        ndarray of int, shape (n_rows,)

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Bits([[1, None], [0, 1]], missing="pairwise").count_known().tolist()
        [1, 2]
        """
        counts = np.full(len(self), self._n_bits, np.int64)
        if self._missing is not None:
            counts -= np.bitwise_count(self._missing.values).sum(axis=1, dtype=np.int64)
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
        >>> tl.Bits([[1, None]], missing="pairwise").get_missing_mask().tolist()
        [[False, True]]
        """
        if self._missing is None:
            return np.zeros(self.shape, bool)
        return to_booleans(self._missing, self._n_bits)

    def _select_cells(self, indices: Array, axis: int) -> Self:
        take = selection.take_features if axis else selection.take_rows
        result = copy.copy(self)
        result._storage = take(self._storage, self._n_bits, indices)
        result._n_bits = len(indices) if axis else self._n_bits
        result._set_missing(self._missing and take(self._missing, self._n_bits, indices))
        return result

    def transpose(self) -> Bits:
        """Exchange rows and features.

        Returns
        -------
        Bits
            It has no provenance, because its features are the former rows.

        Examples
        --------
        >>> import thetalink as tl
        >>> transposed = tl.Bits([[1, 0, 1], [0, 1, 1]], names="ab").transpose()
        >>> transposed.shape, transposed.feature_names
        ((3, 2), ('a', 'b'))
        """
        check_size(self._n_bits, len(self))
        storage = selection.transpose(self._storage, self._n_bits)
        missing = self._missing and selection.transpose(self._missing, self._n_bits)
        transposed = self._from_storage(storage, len(self), self.feature_names, self.names)
        return transposed._with_missing(missing)

    def feature_counts(self) -> Array:
        """Count the rows that have each feature.

        Returns
        -------
        ndarray of int, shape (n_features,)

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Bits([[1, 0, 1], [0, 0, 1]]).feature_counts().tolist()
        [1, 0, 2]
        """
        return selection.count_features(self._storage, self._n_bits)

    def drop_core(self, fraction: float = 1.0) -> Bits:
        """Remove the features that all rows, or most rows, have.

        Parameters
        ----------
        fraction : float, default 1.0
            A feature is removed if at least this fraction of the rows have it. Rows in which it is
            missing are not counted.

        Returns
        -------
        Bits
            Its `provenance` records the removed features. Features without names are named by
            their former column indices.

        Examples
        --------
        >>> import thetalink as tl
        >>> accessory = tl.Bits([{"gyrA", "mecA"}, {"gyrA", "tetM"}]).drop_core()
        >>> accessory.feature_names, accessory.provenance.dropped_features
        (('mecA', 'tetM'), frozenset({'gyrA'}))
        """
        if not 0 < fraction <= 1:
            raise ValueError(f"drop_core must be above 0 and at most 1, not {fraction}")
        counts = self.feature_counts()
        is_kept = self._to_fractions(counts) < fraction
        if not counts[is_kept].any():
            raise ValueError(
                f"drop_core={fraction} leaves only empty rows: every feature that occurs is in "
                f"at least {100 * fraction:g}% of the rows"
            )
        return self._with_features(is_kept)

    def drop_rare(self, min_count: float = 2) -> Bits:
        """Remove the features that few rows have.

        Parameters
        ----------
        min_count : float, default 2
            A feature is removed if fewer rows than this have it. A value below 1 is a fraction of
            the rows in which the feature is known.

        Returns
        -------
        Bits
            Its `provenance` records the removed features. Features without names are named by
            their former column indices.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Bits([[1, 1, 0], [0, 1, 1]]).drop_rare().feature_names
        ('1',)
        """
        if not min_count > 0:
            raise ValueError(f"drop_rare must be a positive count or fraction, not {min_count}")
        counts = self.feature_counts()
        is_kept = (self._to_fractions(counts) if min_count < 1 else counts) >= min_count
        if not is_kept.any():
            raise ValueError(
                f"drop_rare={min_count} leaves no feature: the most frequent feature is in "
                f"{counts.max(initial=0):,} of {len(self):,} rows"
            )
        return self._with_features(is_kept)

    def _to_fractions(self, feature_counts: Array) -> Array:
        """Divide each feature's count by the number of rows in which the feature is known."""
        known_counts = np.full(self._n_bits, len(self))
        if self._missing is not None:
            known_counts -= selection.count_features(self._missing, self._n_bits)
        fractions: Array = feature_counts / np.maximum(known_counts, 1)
        return fractions
