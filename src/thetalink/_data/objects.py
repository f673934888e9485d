"""Conversion of rows that are Python objects: sets and RDKit vectors."""

import numbers
from collections.abc import Collection, Iterable, Sequence
from collections.abc import Set as AbstractSet
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
lazy from rdkit.DataStructs import BitVectToBinaryText

from thetalink._data.arrays import check_size
from thetalink._data.packing import repack_bytes
from thetalink._data.selection import build_from_coordinates
from thetalink._data.storage import BitStorage

# A longer RDKit vector is an unfolded fingerprint, whose indices are hash values.
_MAX_FOLDED_LENGTH = 1 << 24


class ConvertedRows(NamedTuple):
    storage: BitStorage
    n_bits: int
    feature_names: Sequence[object] | None = None


def convert_object_rows(rows: Any, threshold: float | None) -> ConvertedRows | None:
    """Pack a list or tuple of sets or RDKit vectors. Return None for any other input."""
    if not isinstance(rows, list | tuple):
        return None
    # None and NaN stand for missing rows, which are reported below.
    first_row = next((row for row in rows if row is not None and not isinstance(row, float)), None)
    if not is_object_row(first_row):
        return None
    row_type = AbstractSet if isinstance(first_row, AbstractSet) else type(first_row)
    type_name = type(first_row).__name__
    for index, row in enumerate(rows):
        if not isinstance(row, row_type):
            actual = "None" if row is None else f"a {type(row).__name__}"
            raise TypeError(f"row {index} is {actual}, but other rows have type {type_name}")
    if hasattr(first_row, "GetNonzeroElements"):
        indices = _find_present_indices(rows, threshold)
        return _convert_index_lists(indices, _get_common_length(rows, "GetLength"))
    if threshold is not None:
        raise ValueError(f"threshold={threshold} requires numeric rows, not {type_name}")
    if row_type is AbstractSet:
        return _convert_sets(rows)
    n_bits = _get_common_length(rows, "GetNumBits")
    if type_name == "SparseBitVect":  # GetOnBits returns indices from 2**31 as negative numbers.
        return _convert_index_lists([[i % 2**32 for i in row.GetOnBits()] for row in rows], n_bits)
    packed = np.frombuffer(b"".join(map(BitVectToBinaryText, rows)), np.uint8)
    return ConvertedRows(repack_bytes(packed.reshape(len(rows), -1), n_bits, "little"), n_bits)


def is_object_row(row: object) -> bool:
    """Return whether `row` is a set or an RDKit vector, without importing RDKit."""
    if isinstance(row, AbstractSet):
        return True
    return type(row).__module__.startswith("rdkit.") and type(row).__name__.endswith("Vect")


def _get_common_length(vectors: Sequence[Any], method_name: str) -> int:
    lengths: list[int] = [getattr(vector, method_name)() for vector in vectors]
    for index, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(f"row {index} has {length:,} bits, but row 0 has {lengths[0]:,}")
    return lengths[0]


def _find_present_indices(vectors: Sequence[Any], threshold: float | None) -> list[list[int]]:
    """Return, for each count vector, the indices whose count exceeds `threshold`."""
    if threshold is None or not threshold >= 0:
        raise ValueError(
            f"a {type(vectors[0]).__name__} holds counts. "
            "Pass threshold=0 to treat every positive count as present."
        )
    return [
        [index for index, count in vector.GetNonzeroElements().items() if count > threshold]
        for vector in vectors
    ]


def _convert_index_lists(rows: Sequence[list[int]], n_bits: int) -> ConvertedRows:
    if not 0 < n_bits <= _MAX_FOLDED_LENGTH:
        return _convert_sets(rows)
    return ConvertedRows(_build_storage(rows, chain.from_iterable(rows), n_bits), n_bits)


def _convert_sets(rows: Sequence[Collection[Any]]) -> ConvertedRows:
    """Create one feature per distinct member, in sorted order."""
    members = set(chain.from_iterable(rows))
    for member in members:
        if member is None or (member == member) is False or type(member).__name__ == "NAType":
            index = next(index for index, row in enumerate(rows) if member in row)
            raise ValueError(
                f"row {index} holds {member}, a missing value. Remove it from the set."
            )
    if not members:
        raise ValueError("the data has no features, because every set is empty")
    features = sorted(members, key=_make_sort_key)
    index_by_feature = {feature: index for index, feature in enumerate(features)}
    indices = map(index_by_feature.__getitem__, chain.from_iterable(rows))
    return ConvertedRows(_build_storage(rows, indices, len(features)), len(features), features)


def _make_sort_key(member: object) -> tuple[int, Any]:
    """Return a key that orders members of mixed types, independently of hash randomization."""
    match member:
        case numbers.Real():
            return 0, member
        case str():
            return 1, member
        case tuple():
            return 2, [_make_sort_key(element) for element in member]
        case frozenset():
            return 3, sorted(map(_make_sort_key, member))
    return 4, repr(member)


def _build_storage(
    rows: Sequence[Collection[Any]], feature_indices: Iterable[int], n_bits: int
) -> BitStorage:
    """Pack `feature_indices`, which has one entry per member of each row, in row order."""
    check_size(len(rows), n_bits)
    row_indices = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    features = np.fromiter(feature_indices, np.int64, len(row_indices))
    return build_from_coordinates(row_indices, features, len(rows), n_bits)
