"""Lookup of columns by name, position or pattern, and the conventions of column names."""

import fnmatch
import numbers
import re
from collections.abc import Sequence

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import format_list, format_option
from thetalink._io.options import ColumnKey

_MAX_NAME_LENGTH = 100  # longer names follow no convention, and would be slow to match
_ENTITIES = (
    "site|plot|sample|station|quadrat|relev[eé]|transect|locality|isolate|strain|genome|gene|otu|"
    "species|taxon|compound|molecule|patient|subject|respondent|customer|user|order|transaction|"
    "basket|invoice|item|product|parcela|sitio"
)
_DEFINITE_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(ids?|cid|no\.|nr\.?)|#|#name|unnamed: 0|\.\.\.1|__index_level_\d+__|"
    rf"row[ ._]?names?|({_ENTITIES})s?[ ._]?(id|no|number|code|name))|.*[a-z](ID|Id)|ST"
)
_POSSIBLE_ID_NAME = re.compile(rf"(?i)#?(index|names?|({_ENTITIES})s?)")
_REMARK_NAME = re.compile(
    r"(?i)(remark|note|comment|description|annotation|title)s?|taxonomy|.*smiles|(.*[ _.])?name"
)


def is_definite_id_name(name: str) -> bool:
    """Return whether `name` denotes identifiers wherever the column stands."""
    return bool(_DEFINITE_ID_NAME.fullmatch(name[:_MAX_NAME_LENGTH]))


def is_id_name(name: str) -> bool:
    """Return whether `name` denotes identifiers in a first column, as "order" does."""
    return is_definite_id_name(name) or bool(_POSSIBLE_ID_NAME.fullmatch(name))


def is_remark_name(name: str) -> bool:
    """Return whether `name` denotes free text, in which a number is not a measurement."""
    return bool(_REMARK_NAME.fullmatch(name[:_MAX_NAME_LENGTH]))


def normalize_name(name: str) -> str:
    """Remove the case and punctuation of `name`, which R and users change."""
    return re.sub(r"[\W_]", "", name.lower())


def find_column_index(key: ColumnKey, names: Sequence[str], column_count: int) -> int | None:
    """Look up a name or position. Text that is no name may be a position, as in the command."""
    if isinstance(key, str):
        if key in names:
            return names.index(key)
        folded_names = [name.strip().lower() for name in names]
        if key.strip().lower() in folded_names:
            return folded_names.index(key.strip().lower())
        if not re.fullmatch(r"-?[0-9]{1,12}", key):
            return None
    elif isinstance(key, bool) or not isinstance(key, numbers.Integral):
        raise ValueError(f"a column is given by its name or position, not by {key!r}")
    return int(key) % column_count if -column_count <= int(key) < column_count else None


def get_column_index(key: ColumnKey, names: Sequence[str], column_count: int, option: str) -> int:
    """Look up the column that `option` names, or raise."""
    index = find_column_index(key, names, column_count)
    if index is None:
        raise make_unknown_column_error(option, key, names, column_count)
    return index


def resolve_drop(
    keys: Sequence[ColumnKey], names: Sequence[str], column_count: int
) -> tuple[list[int], list[str]]:
    """Split `drop` into column indices, and other names, which denote rows or listed features."""
    columns, others = [], []
    for key in keys:
        if isinstance(key, str) and key in names:
            columns += [index for index, name in enumerate(names) if name == key]
        elif (index := find_column_index(key, names, column_count)) is not None:
            columns.append(index)
        else:
            others.append(str(key))
    return columns, others


def make_unknown_column_error(
    option: str, key: object, names: Sequence[str], column_count: int
) -> ValueError:
    """Return the error for a value of `option` that matches nothing."""
    known = f"the columns are {format_list(names, 12)}" if names else f"there are {column_count:,}"
    return ValueError(f"{format_option(option, key)} matches no column; {known}")


def select_columns(
    keys: Sequence[ColumnKey | re.Pattern[str]] | None, names: Sequence[str], column_count: int
) -> Array:
    """Return the mask of the `columns` option: names, positions, wildcards or compiled patterns."""
    is_selected = np.full(column_count, keys is None)
    indices = {name: index for index, name in enumerate(names)}
    for key in keys or ():
        if isinstance(key, re.Pattern):
            matches = [j for j, name in enumerate(names) if key.search(name)]
        elif isinstance(key, str) and key in indices:
            matches = [indices[key]]
        elif (index := find_column_index(key, names, column_count)) is not None:
            matches = [index]
        else:
            candidates = enumerate(names or [""] * column_count)
            matches = [j for j, name in candidates if fnmatch.fnmatchcase(name, str(key))]
        if not matches:
            raise make_unknown_column_error("columns", key, names, column_count)
        is_selected[matches] = True
    return is_selected
