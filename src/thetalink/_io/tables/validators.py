"""Checks on the statistics of a whole wide table. They raise, and never change the data."""

import re
from collections.abc import Sequence

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import LONG_TABLE_HINT, format_list, format_option
from thetalink._io.options import ColumnKey
from thetalink._io.tables.columns import is_definite_id_name
from thetalink._io.tables.statistics import AxisStatistics

# The minimum fraction of absent cells in a table of presences. Measurements have gaps too, so
# it is higher where only blanks mark absence.
_MIN_ZERO_FRACTION, _MIN_BLANK_FRACTION = 0.03, 0.2
_MISSING_CODES = (9, 99, 999, 9999)
_MEASUREMENT_NAME = re.compile(
    r"(?i)(lat|lon|long|latitude|longitude|altitude|elevation|elev|depth|area|slope|aspect|ph|temp|"
    r"temperature|salinity|year|month|date|age|numotus|start|end|length|pos|position|mw|molwt|"
    r"rep|replicate|block|treatment|transect|days?|sex)"
    r"([ _.]*[(\[].*|[ _.]k?m)?"
)
_OUTCOME_NAME = re.compile(r"(?i)(is_?)?active|activity|class|label|outcome|target|y")
_THRESHOLD_OPTION = format_option("threshold", 0)
_EUCLIDEAN_OPTION = format_option("metric", "euclidean")


def make_negative_error(cell: str) -> ValueError:
    """Return the error for a negative value where presences are expected."""
    return ValueError(
        f"{cell}, which is not a count. For measurements, pass {_EUCLIDEAN_OPTION}; to count "
        f"values above 0 as present, {_THRESHOLD_OPTION}; for a code of missing data, "
        f"{format_option('missing_values')}."
    )


def make_packed_error(cell: str) -> ValueError:
    """Return the error for bytes that could be packed bits or counts."""
    return ValueError(
        f"{cell}, and the values could be packed bits or counts. "
        f"Pass {format_option('packed', True)}, or {_THRESHOLD_OPTION} for counts."
    )


def resembles_packed_bytes(values: Array) -> bool:
    """Return whether 32, 64 and 128 are far more common than their neighbors, unlike in counts."""
    if not 128 <= values.max() <= 255 or values.min() < 0 or (values % 1).any():
        return False
    frequencies = np.bincount(values.astype(np.uint8).ravel(), minlength=256)
    return bool(frequencies[[32, 64, 128]].min() >= 3 + 2 * frequencies[[31, 63, 127]].max())


def reject_measurements(
    columns: AxisStatistics, row_count: int, example: str, has_zeros: bool, may_be_long: bool
) -> None:
    """Raise if too few cells are absent for "above 0" to separate the items."""
    absent_fraction = 1 - columns.nonzero_counts.mean() / row_count
    is_full = (columns.nonzero_counts == row_count) & (columns.nonbinary_counts > 0)
    is_mostly_full = row_count >= 8 and is_full.mean() > 0.5
    if (
        absent_fraction >= (_MIN_ZERO_FRACTION if has_zeros else _MIN_BLANK_FRACTION)
        and not is_mostly_full
    ):
        return
    hint = f"For measurements, pass {_EUCLIDEAN_OPTION}."
    if not columns.fraction_counts.any() and len(columns.sums) >= 5:
        hint = (
            f"For allele ids, pass {format_option('format', 'alleles')}; for other categories, "
            f"{format_option('metric', 'mismatches')}; for measurements, a metric for numbers."
        )
    raise ValueError(
        f"{example}, and {'most columns are never' if absent_fraction else 'no cell is'} 0, so the "
        f"values do not mark presence. {hint} To define presence, pass "
        f"{format_option('threshold')} or {format_option('present')}."
        + (LONG_TABLE_HINT if may_be_long else "")
    )


def reject_missing_code(columns: AxisStatistics, example: str) -> None:
    """Raise if the only value besides 0 and 1 is a conventional code for missing data."""
    code, code_count = columns.maxima.max(), columns.nonbinary_counts.sum()
    one_count = columns.nonzero_counts.sum() - code_count
    if code in _MISSING_CODES and one_count and columns.sums.sum() == one_count + code * code_count:
        raise ValueError(
            f"{example} among 0 and 1, and could be a code for missing data. Pass "
            f"{format_option('missing_values', [int(code)])}, or {_THRESHOLD_OPTION} to count it "
            "as present."
        )


def find_unlike_vectors(
    vectors: AxisStatistics, length: int, is_kept: Array, names: Sequence[str], is_presence: bool
) -> Array:
    """Return the mask of the rows or columns whose values differ in kind from the rest."""
    is_nonbinary = is_kept & (vectors.nonbinary_counts > 0)
    is_full = is_nonbinary & (vectors.nonzero_counts == length)
    is_unlike = find_named_covariates(vectors, length, is_kept, names, is_presence)
    if length < 5:
        return is_unlike
    # Counts or measurements among columns of 0 and 1.
    is_counted = is_nonbinary & (vectors.nonbinary_counts >= max(0.2 * length, 2))
    is_rest = is_kept & ~is_counted
    if is_rest.sum() >= 2 and is_nonbinary[is_rest].mean() <= 0.05:
        if is_rest.sum() >= 3 * is_counted.sum():
            is_unlike |= is_counted
        elif is_presence or is_rest.sum() >= 2 * is_counted.sum():
            is_unlike |= is_counted & is_full
    # Among abundances, a column that is never 0 and has fractions or far exceeds all counts.
    is_rest = is_kept & ~is_full
    if _are_abundances(vectors, length, is_rest) and is_rest.sum() >= 2 * is_full.sum():
        is_only_fractional = (vectors.fraction_counts > 0) & ~vectors.fraction_counts[is_rest].any()
        # A dominant species is never 0 either, but the other species lead up to its counts.
        limit = 3 * vectors.maxima[is_rest].max()
        for index in sorted(np.flatnonzero(is_full), key=vectors.minima.__getitem__):
            if vectors.minima[index] <= limit:
                limit = max(limit, 3 * vectors.maxima[index])
        is_unlike |= is_full & (is_only_fractional | (vectors.minima > limit))
    return is_unlike


def find_named_covariates(
    vectors: AxisStatistics, length: int, is_kept: Array, names: Sequence[str], is_presence: bool
) -> Array:
    """Return the mask of the vectors that are seldom 0 and named like an id or a measurement."""
    is_dense = is_kept & (vectors.nonbinary_counts > 0) & (vectors.nonzero_counts >= 0.8 * length)
    is_id, is_measurement = np.zeros((2, len(is_kept)), bool)
    for index in np.flatnonzero(is_dense & (length > 2)).tolist():
        is_id[index] = is_definite_id_name(names[index]) and not vectors.fraction_counts[index]
        is_measurement[index] = bool(_MEASUREMENT_NAME.fullmatch(names[index][:100]))
    if is_presence or _are_abundances(vectors, length, is_kept & ~is_measurement):
        is_id |= is_measurement
    covariates: Array = is_id
    return covariates


def _are_abundances(vectors: AxisStatistics, length: int, mask: Array) -> bool:
    """Return whether the vectors in `mask` are many, non-negative and often 0, unlike points."""
    if mask.sum() < 4 or vectors.minima[mask].min() < 0:
        return False
    return bool(np.median(vectors.nonzero_counts[mask]) <= 0.8 * length)


def find_outcome_columns(columns: AxisStatistics, names: Sequence[str]) -> Array:
    """Return the mask of the columns named like an outcome, among numbered bits or measurements."""
    is_outcome = np.array([bool(_OUTCOME_NAME.fullmatch(name)) for name in names])
    if len(names) <= 10 * sum(not name[-1:].isdigit() for name in names):
        is_fractional = columns.fraction_counts > 0
        is_outcome &= ~is_fractional & (is_fractional.mean() > 0.7)
    return is_outcome


def make_unlike_error(keys: list[ColumnKey], is_presence: bool) -> ValueError:
    """Return the error for the rows or columns `keys`, which do not look like features."""
    override = _THRESHOLD_OPTION if is_presence else format_option("columns", ["*"])
    drop = format_option("drop", keys) if len(keys) <= 50 else format_option("drop")
    return ValueError(
        f"the values of {format_list(list(map(str, keys)), 50)} are unlike the other features, "
        f"as ids, covariates or outcomes are. Leave them out with {drop}, or pass {override} to "
        "keep them as features."
    )
