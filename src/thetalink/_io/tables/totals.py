"""Finds the rows or columns that summarize the others, as spreadsheets and pivot tables add."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.tables.statistics import TAIL_LENGTH, AxisStatistics

_TOTAL = (
    r"(sub|grand|row|col)?[ _.]?(total[se]?|totaal|sum(s|me|a)?|somme|soma|richness|"
    r"合计|总计|合計|итого|всего)|gesamt\w*"
)
_TOTAL_NAME = re.compile(rf"(?i)\W*({_TOTAL})( (geral|general|général|result))?\W*")
# Names such as "total phenols" denote a total only if the values add up.
_POSSIBLE_TOTAL_NAME = re.compile(rf"(?i)(.*[\W_])?({_TOTAL})([\W_].*)?|all|margin|n")
_SUMMARY_NAME = re.compile(
    r"(?i)(mean|average|avg|median|freq(uency)?|constancy|occupancy|prevalence|abundance|"
    r"diversity|shannon|simpson|evenness|(?-i:All))\W*(\(.*\))?"
)
# These denote a summary only beside one of `_SUMMARY_NAME`.
_SECONDARY_SUMMARY_NAME = re.compile(r"(?i)min|max|sd|se|std|st\.?dev|count|n")


class Total(NamedTuple):
    """A row or column that summarizes the others."""

    position: int
    is_certain: bool  # both the name and the values are those of a total
    reason: str


def find_totals(
    vectors: AxisStatistics,
    across: AxisStatistics,
    names: Sequence[str] | None,
    include_summaries: bool,
) -> list[Total]:
    """Return the totals among `vectors`. `across` holds the statistics of the other axis."""
    count = len(vectors.sums)
    if count < 3:
        return []
    names = [name[:100] for name in names] if names else [""] * count
    totals = {}
    # "Total" could be a counted word, but it would then be absent from many items.
    is_full = vectors.nonzero_counts >= 0.9 * np.count_nonzero(across.nonzero_counts)
    is_empty = vectors.nonzero_counts == 0
    for index, name in enumerate(names):
        if (is_full[index] or is_empty[index] or "sub" in name.lower()) and _TOTAL_NAME.fullmatch(
            name
        ):
            totals[index] = Total(index, bool(is_empty[index]), "is named like a total")
    edges = [index for index in (0, *range(count)[-2 * TAIL_LENGTH :]) if is_full[index]]
    if include_summaries and any(_SUMMARY_NAME.fullmatch(names[index]) for index in edges):
        for index in edges:
            if _SUMMARY_NAME.fullmatch(names[index]) or _SECONDARY_SUMMARY_NAME.fullmatch(
                names[index]
            ):
                totals[index] = Total(index, False, "is named like a summary of the others")
    verified = _match_sums(range(1), vectors.first[None], across, names)
    for length in range(min(TAIL_LENGTH, count - 2), 0, -1):
        if tail := _match_sums(range(count - length, count), vectors.tail[-length:], across, names):
            verified += tail
            break
    return sorted((totals | {total.position: total for total in verified}).values())


def _match_sums(
    positions: range, vectors: Array, across: AxisStatistics, names: Sequence[str]
) -> list[Total]:
    """Return `vectors` as totals if the first is the sum or count of all vectors but these."""
    sums = across.sums - vectors.sum(axis=0)
    counts = across.nonzero_counts - (vectors != 0).sum(axis=0)
    addition_count = np.count_nonzero(counts > 1)
    totals = []
    for index, vector in zip(positions, vectors, strict=True):
        is_named = bool(
            _TOTAL_NAME.fullmatch(names[index])
            or (addition_count and _POSSIBLE_TOTAL_NAME.fullmatch(names[index]))
        )
        # Equality is no coincidence if it holds for several sums of more than one term.
        is_significant = is_named or (len(names) - len(vectors) > 2 and addition_count >= 3)
        for expected, description in ((sums, "sum"), (counts, "count")):
            if is_significant and vector.any() and np.allclose(vector, expected, 1e-6, 0):
                totals.append(Total(index, is_named, f"is the {description} of the others"))
                break
        else:
            if not totals:
                break
            totals.append(Total(index, False, "comes after the totals"))
    return totals
