"""Conversion of real-valued rows to the core's points, and the rows that have no distance."""

import numpy as np

from thetalink._core import Source
from thetalink._data.arrays import Array, find_cell, iter_row_chunks, to_core_array
from thetalink._data.rows import find_invalid_coordinate
from thetalink._distance.metrics import MetricSpec
from thetalink._runtime import memory

# From this magnitude up to MAX_COORDINATE, no square underflows and no Bray-Curtis ratio overflows.
_MIN_COORDINATE = 1e-130


def convert_to_points(rows: Array, spec: MetricSpec) -> Array | None:
    """Return float64 coordinates, or None if their range requires SciPy's full matrix.

    For any points returned, `reject_undefined_distances` finds every distance that is not finite.
    """
    points = to_core_array(rows, np.float64)
    if find_invalid_coordinate(points):
        return None
    if spec.is_centered:
        if np.may_share_memory(points, rows):
            memory.require_memory(points.nbytes, "the centered data", "Pass fewer rows or columns.")
            points = points.copy()
        points -= points.mean(axis=1, keepdims=True)  # SciPy's expression, for the same rounding
    if spec.formula == "cosine":
        can_underflow = any(points[row].any() for row in _find_zero_norms(points))
        return None if can_underflow else points
    if spec.formula == "braycurtis" and points.min(initial=0) < 0:
        # Cancellation can leave only a tiny coordinate in the denominator.
        can_overflow = find_cell(points, lambda x: (x != 0) & (np.abs(x) < _MIN_COORDINATE))
        return None if can_overflow else points
    return points


def reject_undefined_distances(source: Source, spec: MetricSpec) -> None:
    """Raise ValueError if a distance between two points of `source` would divide by zero."""
    if spec.formula == "cosine" and len(rows := _find_zero_norms(source.values)):
        cause = f"row {rows[0]} is {'constant' if spec.is_centered else 'all zeros'}"
    elif spec.formula == "braycurtis" and (pair := _find_opposite_rows(source.values)):
        description = "add up to zero" if source.values[pair[0]].any() else "are all zeros"
        cause = f"row {pair[0]} and row {pair[1]} {description}"
    else:
        return
    raise ValueError(
        f"{cause}, so the {spec.name} distances are not all finite values. Drop such rows, or use "
        "another metric."
    )


def _find_zero_norms(points: Array) -> Array:
    return np.flatnonzero(np.einsum("ij,ij->i", points, points) == 0)


def _find_opposite_rows(points: Array) -> tuple[int, int] | None:
    """Return two rows whose sum is zero in every column, if there are any."""
    rows_by_hash: dict[int, list[int]] = {}
    is_signed = points.min() < 0
    for start, chunk in iter_row_chunks(points):
        for index in range(len(chunk)) if is_signed else np.flatnonzero(~chunk.any(axis=1)):
            point = chunk[index] + 0.0  # The addition turns -0.0 into 0.0.
            for other in rows_by_hash.get(hash((0.0 - point).tobytes()), ()):
                if not (point + points[other]).any():
                    return other, start + int(index)
            rows_by_hash.setdefault(hash(point.tobytes()), []).append(start + int(index))
    return None
