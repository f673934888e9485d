"""Joins by name. Everything that is matched to rows or features goes through `match_names`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from thetalink._data.arrays import Array

_MAX_LISTED_NAMES = 10


def match_names(
    names: Sequence[str],
    target_names: Sequence[str],
    parameter: str,
    target: str,
    *,
    allow_missing: bool = False,
    allow_extra: bool = False,
) -> Array:
    """Return the index in `names` of each of `target_names`.

    ``values[indices]`` therefore puts values that are labeled by `names` in the target's order.
    Equal sequences match by position, even if they contain duplicates.

    Parameters
    ----------
    names, target_names : sequence of str
    parameter, target : str
        What the two sequences belong to, for messages: ``"labels"`` and ``"the tree's rows"``.
    allow_missing : bool
        Return -1 for a target name that is not in `names`.
    allow_extra : bool
        Ignore a name that is not in `target_names`.

    Raises
    ------
    ValueError
        If a name is unmatched and no option allows that, if no name matches, or if a matched name
        is duplicated on either side. The message lists the names.
    """
    if tuple(names) == tuple(target_names):
        return np.arange(len(names))
    counts, target_counts = Counter(names), Counter(target_names)
    is_disjoint = counts.keys().isdisjoint(target_counts)
    extra = [name for name in counts if name not in target_counts]
    missing = [name for name in target_counts if name not in counts]
    problems = []
    if extra and (is_disjoint or not allow_extra):
        problems.append(f"in {parameter} but not in {target}: {format_names(extra)}")
    if missing and (is_disjoint or not allow_missing):
        problems.append(f"in {target} but not in {parameter}: {format_names(missing)}")
    for owner, own, other in (parameter, counts, target_counts), (target, target_counts, counts):
        if duplicated := [name for name, count in own.items() if count > 1 and name in other]:
            problems.append(f"duplicated in {owner}: {format_names(duplicated)}")
    if problems:
        raise ValueError(f"cannot match {parameter} to {target} by name; {'; '.join(problems)}")
    index_by_name = {name: index for index, name in enumerate(names)}
    return np.array([index_by_name.get(name, -1) for name in target_names], np.intp)


def format_names(names: Sequence[str]) -> str:
    """Return the first names, quoted, and the count of the others."""
    listed = ", ".join(map(repr, names[:_MAX_LISTED_NAMES]))
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed
