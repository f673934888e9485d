"""Validation and completion of a matrix of distances or similarities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thetalink._data.arrays import Array, find_cell, format_cell_location
from thetalink._data.condensed import iter_asymmetric_tiles
from thetalink._io.messages import format_count, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import OutputKind, ParsedData

_RELATIVE_TOLERANCE = 1e-6  # of the largest value; covers float32 rounding
_MAX_MAGNITUDE = 1e300  # sums and differences of two values must not overflow
_MIN_REPORTED_ANI = 70  # FastANI and skani report NA or 0 for pairs much below 80%
_SYMMETRIZERS: dict[str, Any] = {
    "mean": lambda a, b: (a + b) / 2,
    "min": np.minimum,
    "max": np.maximum,
}
DISTANCE_OPTION = format_option("metric", "precomputed")
SIMILARITY_OPTION = format_option("metric", "precomputed-similarity")


def resembles_ani(values: Array) -> bool:
    """Return whether all values are plausible average nucleotide identities, NaN or 0."""
    is_outside = (values > 100) | ((values < _MIN_REPORTED_ANI) & (values != 0))
    return bool(not is_outside.any() and (values % 1 > 0).any())


def build_distances(
    matrix: Array, names: Sequence[str] | None, layout: str, kind: OutputKind, options: ReadOptions
) -> ParsedData:
    """Turn a square float64 `matrix` into distances, in place. NaN marks a cell not given."""
    parsed = ParsedData(matrix, names, layout=layout)
    if match := find_cell(matrix, lambda cells: np.abs(cells) > _MAX_MAGNITUDE):
        raise ValueError(f"{_describe_cell(parsed, match[0])}, but the limit is {_MAX_MAGNITUDE:g}")
    minimum, maximum = (f.reduce(matrix, None, initial=np.nan) for f in (np.fmin, np.fmax))
    if np.isnan(maximum):
        raise ValueError("the table holds no distance")
    tolerance = _RELATIVE_TOLERANCE * max(maximum, -minimum)
    if kind == "distances":
        _reject_similarities(parsed, tolerance, options)
    elif options.format != "table" and (matrix.diagonal() == minimum).all() and minimum < maximum:
        raise ValueError(
            f"the diagonal holds the smallest value, {minimum:g}, so these are distances. Pass "
            f"{DISTANCE_OPTION}, or {format_option('format', 'table')} if they are similarities."
        )
    np.fill_diagonal(matrix, 0 if kind == "distances" else maximum)
    if kind == "distances" and (match := find_cell(matrix, lambda cells: cells < 0)):
        raise ValueError(f"{_describe_cell(parsed, match[0])}, but a distance cannot be negative")
    _symmetrize(parsed, tolerance, options.symmetrize)
    # A file that omits pairs lists the close ones, so the fill value must lie beyond its range.
    farthest = min(minimum, 0) if kind == "similarities" else 1 if maximum <= 1 else 2 * maximum
    _fill_absent_pairs(parsed, farthest, options)
    if kind == "similarities":
        parsed.max_similarity = float(maximum)
        np.subtract(maximum, matrix, out=matrix)
        parsed.notes.append(f"distance is {maximum:g} minus the similarity")
    return parsed


def _describe_cell(parsed: ParsedData, index: tuple[int, ...]) -> str:
    location, names = format_cell_location(index), parsed.row_names
    if names:
        location = f"row {quote_text(names[index[0]])}, column {quote_text(names[index[1]])}"
    value = np.asarray(parsed.data)[index]
    return f"{location} is {'NA or absent' if np.isnan(value) else format(value, 'g')}"


def _reject_similarities(parsed: ParsedData, tolerance: float, options: ReadOptions) -> None:
    matrix = np.asarray(parsed.data)
    if match := find_cell(matrix.diagonal(), lambda cells: np.abs(cells) > tolerance):
        raise ValueError(
            f"{_describe_cell(parsed, match[0] * 2)}, but an item is at distance 0 from itself. "
            f"For similarities or ANI, pass {SIMILARITY_OPTION}."
        )
    lacks_diagonal = np.isnan(matrix.diagonal()).all()
    if lacks_diagonal and options.format not in ("table", "pairs") and resembles_ani(matrix):
        override = format_option("format", "pairs" if "pairs" in str(parsed.layout) else "table")
        raise ValueError(
            f"all nonzero values lie between {_MIN_REPORTED_ANI} and 100, as ANI does. Pass "
            f"{SIMILARITY_OPTION}, or {override} if they are distances."
        )


def _symmetrize(parsed: ParsedData, tolerance: float, method: str | None) -> None:
    """Copy each cell to its mirror image if that is NaN or equal within `tolerance`."""
    matrix = np.asarray(parsed.data)
    for top, left, upper, lower in iter_asymmetric_tiles(matrix):
        is_conflict = np.abs(upper - lower) > tolerance
        if method is None and is_conflict.any():
            row, column = (np.argwhere(is_conflict)[0] + (top, left)).tolist()
            # The mean would halve the values of a triangle that is padded with zeros.
            is_padded = not (upper[is_conflict] * lower[is_conflict]).any()
            remedy = "take the nonzero value" if is_padded else "average the two triangles"
            raise ValueError(
                f"the matrix is not symmetric: {_describe_cell(parsed, (row, column))}, but "
                f"{_describe_cell(parsed, (column, row))}. To {remedy}, pass "
                f"{format_option('symmetrize', 'max' if is_padded else 'mean')}."
            )
        merged = np.where(np.isnan(upper), lower, upper)
        if method:
            merged[is_conflict] = _SYMMETRIZERS[method](upper, lower)[is_conflict]
        if top == left:
            merged = np.triu(merged) + np.triu(merged, 1).T
        upper[:] = lower[:] = merged
    if method:
        parsed.notes.append(f"each pair takes the {method} of its two values")


def _fill_absent_pairs(parsed: ParsedData, farthest: float, options: ReadOptions) -> None:
    matrix = np.asarray(parsed.data)
    if not (match := find_cell(matrix, np.isnan)):
        return
    is_absent = np.isnan(matrix)
    absent_pairs = format_count(int(is_absent.sum()) // 2, "pair")
    if options.missing != "farthest":
        raise ValueError(
            f"{_describe_cell(parsed, match[0])}; there is no value for {absent_pairs}. To treat "
            f"such pairs as the farthest, pass {format_option('missing', 'farthest')}."
        )
    matrix[is_absent] = farthest
    parsed.notes.append(f"{absent_pairs} without a value set to {farthest:g}")
