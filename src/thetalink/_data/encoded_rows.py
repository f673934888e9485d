"""The base class of `Bits` and `Categorical`: rows that carry their names and missing cells."""

import copy
import numbers
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.labels import Names
from thetalink._data.provenance import Provenance


class EncodedRows:
    """Immutable rows in a compact encoding, with their metadata.

    It does not derive from ABC, whose `isinstance` checks would slow calls on tiny inputs.
    """

    __slots__ = ("feature_names", "names", "provenance", "read_summary")

    names: Names
    feature_names: Names
    provenance: Provenance
    read_summary: str | None

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def toarray(self) -> Array: ...

    @abstractmethod
    def count_known(self) -> Array: ...

    @abstractmethod
    def get_missing_mask(self) -> Array: ...

    @abstractmethod
    def _select_cells(self, indices: Array, axis: int) -> Self:
        """Return a copy with these rows (axis 0) or features (axis 1) and the same metadata."""

    @abstractmethod
    def _to_arrays(self) -> dict[str, Array]:
        """Return the cells, without metadata, as arrays that NumPy saves without pickle."""

    @classmethod
    @abstractmethod
    def _from_arrays(cls, arrays: Mapping[str, Array], n_features: int) -> Self:
        """Invert `_to_arrays`. Raise ValueError if the arrays are inconsistent."""

    @property
    def has_missing(self) -> bool:
        """Whether any cell is missing.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Categorical([["a", None], ["b", "c"]]).has_missing
        True
        """
        return bool((self.count_known() < self.shape[1]).any())

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Self:
        """Select rows, with their names.

        Parameters
        ----------
        key : int, slice, array-like of int or boolean mask
            An integer selects one row.

        Returns
        -------
        Bits or Categorical

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Bits([[1, 0], [0, 1], [1, 1]], names="abc")[[2, 0]].names
        ('c', 'a')
        """
        if isinstance(key, tuple | str):
            raise TypeError(
                f"{type(self).__name__} supports only row indices, as in rows[[0, 5]], not {key!r}"
            )
        if isinstance(key, numbers.Integral):
            indices = np.array([range(len(self))[int(key)]])
        else:
            indices = np.arange(len(self))[key]
        if indices.ndim != 1:
            raise IndexError(f"row indices must have 1 dimension, not {indices.ndim}")
        return self._select_cells(indices, 0)._with_metadata(names=_take_names(self.names, indices))

    def _with_metadata(self, **metadata: Any) -> Self:
        """Return a shallow copy in which the given attributes of this base class are replaced."""
        result = copy.copy(self)
        for name, value in metadata.items():
            setattr(result, name, value)
        result._validate_names()
        return result

    def _validate_names(self) -> None:
        if self.names is not None and len(self.names) != len(self):
            raise ValueError(f"there are {len(self.names)} names for {len(self)} rows")

    def _take_features(self, indices: Array) -> Self:
        """Return the features at the distinct `indices`, in that order."""
        feature_names = _take_names(self.feature_names, indices)
        return self._select_cells(indices, 1)._with_metadata(feature_names=feature_names)

    def _with_features(self, is_kept: Array) -> Self:
        """Keep the features in the mask `is_kept`, and record the others as dropped."""
        labels = self.feature_names or tuple(map(str, range(self.shape[1])))
        dropped = self.provenance.dropped_features.union(
            labels[index] for index in np.flatnonzero(~is_kept).tolist()
        )
        provenance = copy.replace(self.provenance, dropped_features=dropped)
        labeled = self._with_metadata(feature_names=labels, provenance=provenance)
        return labeled._take_features(np.flatnonzero(is_kept))


def _take_names(names: Names, indices: Array) -> Names:
    return names and tuple(map(names.__getitem__, indices.tolist()))
