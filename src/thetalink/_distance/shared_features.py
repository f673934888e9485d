"""Detection of two rows that have no known feature in common, and thus no distance."""

from typing import NoReturn

import numpy as np

from thetalink._data.arrays import CELLS_PER_CHUNK, Array
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.packing import write_booleans
from thetalink._data.storage import allocate_words


class NoSharedFeaturesError(ValueError):
    """Two rows have no feature that is known in both."""


def require_shared_features(*sides: EncodedRows) -> None:
    """Raise NoSharedFeaturesError if a pair within one set of rows, or between two, has none.

    Only pairs whose known counts sum to at most the row width need a comparison. Those are
    compared 64 features at a time, and nearly all of them share one of the first 64.
    """
    queries, columns = sides[0], sides[-1]
    n_features, is_symmetric = queries.shape[1], len(sides) == 1
    query_counts = queries.count_known()
    column_counts = query_counts if is_symmetric else columns.count_known()
    query_rows = _find_candidates(query_counts, column_counts, n_features)
    if not len(query_rows):
        return
    column_rows = _find_candidates(column_counts, query_counts, n_features)
    query_words = _pack_known_cells(queries, query_rows)
    column_words = query_words if is_symmetric else _pack_known_cells(columns, column_rows)
    # A feature that all candidates have, as in two overlapping panels, settles every pair.
    if (np.bitwise_and.reduce(query_words, 1) & np.bitwise_and.reduce(column_words, 1)).any():
        return
    ends = np.searchsorted(
        column_counts[column_rows], n_features - query_counts[query_rows], "right"
    )
    for i, end in enumerate(ends.tolist()):
        begin = i + 1 if is_symmetric else 0
        if begin >= end:
            break
        disjoint = np.arange(begin, end)
        for word in np.flatnonzero(query_words[:, i]).tolist():
            disjoint = disjoint[column_words[word, disjoint] & query_words[word, i] == 0]
            if not len(disjoint):
                break
        else:
            _raise_for_pair(sides, int(query_rows[i]), int(column_rows[disjoint[0]]))


def _find_candidates(counts: Array, other_counts: Array, n_features: int) -> Array:
    """Return the rows that can be disjoint from a row of the other side, by ascending count."""
    rows = np.flatnonzero(counts + other_counts.min(initial=n_features + 1) <= n_features)
    return rows[np.argsort(counts[rows], kind="stable")]


def _pack_known_cells(rows: EncodedRows, indices: Array) -> Array:
    """Return the masks of the known cells of the selected rows, as [word, row]."""
    words = allocate_words(len(indices), rows.shape[1])
    step = max(64 * CELLS_PER_CHUNK // max(rows.shape[1], 1), 1)
    for start in range(0, len(indices), step):
        write_booleans(words, ~rows[indices[start : start + step]].get_missing_mask(), start, 0)
    return np.ascontiguousarray(words.T)


def _raise_for_pair(sides: tuple[EncodedRows, ...], query: int, column: int) -> NoReturn:
    pair = [(sides[0], query), (sides[-1], column)]
    first, second = (repr(rows.names[i]) if rows.names else i for rows, i in pair)
    first_count, second_count = (int(rows[i].count_known()[0]) for rows, i in pair)
    rows = (
        f"rows {first} and {second}" if len(sides) == 1 else f"query row {first} and row {second}"
    )
    raise NoSharedFeaturesError(
        f"{rows} have no feature that is known in both, so their distance is undefined. They have "
        f"{first_count:,} and {second_count:,} of {sides[0].shape[1]:,} features. Drop rows with "
        "few known features, or pass min_known= to cluster, which leaves them unassigned."
    )
