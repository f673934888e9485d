"""Alignment of the features of two data sets, so that their rows can be compared."""

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.labels import Names
from thetalink._data.name_matching import match_names
from thetalink._data.provenance import validate_provenance
from thetalink._data.rows import LabeledRows, Rows


def align_features(
    first: LabeledRows, second: LabeledRows, first_name: str, second_name: str
) -> tuple[Rows, Rows]:
    """Return the rows of both data sets with the same features, in the order of `first`.

    Features are matched by name if both data sets have names, and otherwise by position. A
    feature that either data set has dropped is removed from the other. `first_name` and
    `second_name` identify the data sets in error messages.
    """
    validate_provenance(first.provenance, second.provenance, first_name, second_name)
    first_features, second_features = _get_names(first, second), _get_names(second, first)
    if first_features is None or second_features is None:
        first_width, second_width = first.rows.shape[1], second.rows.shape[1]
        if first_width != second_width:
            raise ValueError(
                f"{first_name} and {second_name} must have the same number of columns, "
                f"not {first_width} and {second_width}"
            )
        return first.rows, second.rows
    first_indices = _find_retained_indices(first_features, second_features, second)
    second_indices = _find_retained_indices(second_features, first_features, first)
    order = match_names(
        [second_features[index] for index in second_indices],
        [first_features[index] for index in first_indices],
        f"the features of {second_name}",
        f"the features of {first_name}",
    )
    return (
        _take_columns(first.rows, np.array(first_indices, np.intp)),
        _take_columns(second.rows, np.array(second_indices, np.intp)[order]),
    )


def _get_names(data: LabeledRows, other: LabeledRows) -> Names:
    """Return the feature names by which `data` is matched to `other`, or None to use positions.

    Column indices act as names only if `other` also has them as names, as `Bits.drop_core` leaves
    them. This applies to a DataFrame's default columns 0, 1, 2, ... too.
    """
    if other.feature_names is None:
        return data.feature_names
    indices = tuple(map(str, range(data.rows.shape[1])))
    if data.feature_names not in (None, indices):
        return data.feature_names
    if data.feature_names is None and not other.provenance.dropped_features:
        return None
    original_indices = data.provenance.dropped_features.union(indices)
    return indices if original_indices.issuperset(other.feature_names) else None


def _find_retained_indices(
    features: tuple[str, ...], other_features: tuple[str, ...], other: LabeledRows
) -> list[int]:
    """Return the indices of the `features` that `other` has not dropped."""
    dropped = other.provenance.dropped_features.difference(other_features)
    return [index for index, name in enumerate(features) if name not in dropped]


def _take_columns(rows: Rows, indices: Array) -> Rows:
    if np.array_equal(indices, np.arange(rows.shape[1])):
        return rows
    if isinstance(rows, EncodedRows):
        return rows._take_features(indices)
    if isinstance(rows, np.ndarray):
        return rows.take(indices, axis=1)
    return rows[:, indices].sorted_indices()
