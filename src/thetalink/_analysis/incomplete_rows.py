"""`min_known`: rows with too few known features are neither clustered nor assigned.

Each pair of rows is compared on the features known in both, so a mostly unknown row is near every
other row and would bridge their clusters.
"""

import math
from typing import NamedTuple

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.rows import Rows
from thetalink._linkage.early_stop import get_padding_height
from thetalink._runtime.validation import validate_real

DEFAULT_PERCENT_OF_MEDIAN = 90


class KnownFilter(NamedTuple):
    min_known: float  # a fraction of the features
    incomplete_rows: Array  # the ascending indices of the rows under `min_known`


def validate_min_known(min_known: float) -> float:
    return validate_real("min_known", min_known, "a fraction from 0 to 1", lambda x: 0 <= x <= 1)


def create_known_filter(rows: Rows, min_known: float | None) -> KnownFilter | None:
    """Apply the `min_known` of `cluster`. Return None if it is None and no cell is missing."""
    if not isinstance(rows, EncodedRows):
        if min_known is not None:
            raise ValueError(f"{min_known=} applies only to binary or categorical rows")
        return None
    if min_known is None:
        if not rows.has_missing:
            return None
        min_count = math.ceil(DEFAULT_PERCENT_OF_MEDIAN * np.median(rows.count_known()) / 100)
        min_known = max(min_count, 1) / rows.shape[1]
    incomplete_rows = find_incomplete_rows(rows, min_known)
    if len(incomplete_rows) > max(len(rows) - 2, 0):
        raise ValueError(
            f"min_known={min_known:g} leaves {len(rows) - len(incomplete_rows)} of {len(rows):,} "
            f"rows, but clustering needs 2. The median row has {np.median(rows.count_known()):,g} "
            f"of {rows.shape[1]:,} features known."
        )
    return KnownFilter(min_known, incomplete_rows)


def find_incomplete_rows(rows: EncodedRows, min_known: float) -> Array:
    # The quotient rounds like the user's decimal fraction, whereas 0.07 * 100 exceeds 7.
    return np.flatnonzero(rows.count_known() / max(rows.shape[1], 1) < min_known)


def select_rows[T: EncodedRows](rows: T, indices: Array, names: tuple[str, ...] | None) -> T:
    """Return `rows[indices]`, named so that an error identifies the rows of the user's input."""
    selected = rows if len(indices) == len(rows) else rows[indices]
    return selected._with_metadata(
        names=tuple(str(row) if names is None else names[row] for row in indices.tolist())
    )


def expand_linkage(
    linkage: Array, n_merges: int, max_height: float, kept_rows: Array, incomplete_rows: Array
) -> Array:
    """Convert the `linkage` of `kept_rows` to one of all rows. The others join as padding."""
    n_kept, n_rows = len(kept_rows), len(kept_rows) + len(incomplete_rows)
    node_ids = np.append(kept_rows, np.arange(n_rows, 2 * n_rows - 1))
    expanded = np.empty((n_rows - 1, 4))
    merges, padding = np.split(expanded, [n_kept - 1])
    merges[:, :2], merges[:, 2:] = node_ids[linkage[:, :2].astype(np.intp)], linkage[:, 2:]
    padding[:, 0], padding[:, 1] = incomplete_rows, node_ids[2 * n_kept - 2 : n_kept + n_rows - 2]
    padding[:, 2] = get_padding_height(linkage[:n_merges, 2], max_height)
    padding[:, 3] = np.arange(n_kept + 1, n_rows + 1)
    return expanded
