"""Bits from features that are listed by name, as in long tables and baskets."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from unicodedata import normalize

import numpy as np

from thetalink._data.arrays import Array, check_size
from thetalink._data.bits import Bits
from thetalink._data.selection import build_from_coordinates
from thetalink._io.messages import format_list, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import ParsedData
from thetalink._io.tables.cells import NA_SPELLINGS, factorize, format_cell
from thetalink._io.tables.columns import select_columns
from thetalink._io.tables.rows import RowStream
from thetalink._runtime.memory import require_memory


class NameEncoder:
    """Numbers names in order of first appearance."""

    def __init__(self) -> None:
        self._codes: defaultdict[str, int] = defaultdict(count().__next__)
        self._parts = [np.zeros(0, np.int32)]

    def add(self, names: Iterable[str]) -> None:
        """Encode more names."""
        self._parts.append(np.fromiter(map(self._codes.__getitem__, names), np.int32))

    def finish(self) -> tuple[Array, list[str]]:
        """Return all codes and the distinct names. Unicode variants of a name are merged."""
        codes, names = factorize(
            normalize("NFC", name).replace("\xa0", " ") for name in self._codes
        )
        return codes[np.concatenate(self._parts)], names


class MissingNames:
    """Decides which cells are no name. In text, "NA" is either missing or Namibia."""

    def __init__(self, rows: RowStream, options: ReadOptions) -> None:
        self._rows = rows
        self.codes = {"", *map(format_cell, options.missing_values or ())}
        self._ambiguous: frozenset[str] = frozenset()
        if rows.header is None and options.missing_values is None:
            if options.missing:
                self.codes |= NA_SPELLINGS
            else:
                self._ambiguous = NA_SPELLINGS

    def validate(self, cells: list[str], line_numbers: Iterable[int]) -> None:
        """Raise for a cell that could be missing or a name."""
        if self._ambiguous.isdisjoint(cells):
            return
        line, cell = next(
            p for p in zip(line_numbers, cells, strict=False) if p[1] in self._ambiguous
        )
        raise ValueError(
            f"{self._rows.format_location(line)} has {quote_text(cell)}, which could be a name or "
            f"a missing value. Pass {format_option('missing', 'drop')} to skip such cells, or "
            f"{format_option('missing_values', [''])} to read them as names."
        )


def build_result(
    entries: tuple[Array, Array, Array],
    item_count: int,
    feature_names: list[str],
    dropped_names: list[str],
    options: ReadOptions,
) -> ParsedData:
    """Build a table from (item, feature, value) `entries`, and apply `columns` and `drop`.

    Boolean values set bits, and numbers are added.
    """
    items, features, values = entries
    if not values.any():
        raise ValueError("no row names a feature that is present")
    width = len(feature_names)
    check_size(item_count, width)
    if values.dtype == bool:
        storage = build_from_coordinates(items[values], features[values], item_count, width)
        parsed = ParsedData(Bits._from_storage(storage, width), presence_rule="listed")
    else:
        require_memory(8 * item_count * width, "the table", "")
        sums = np.bincount(items * width + features, values, item_count * width)
        parsed = ParsedData(sums.reshape(item_count, width))
    parsed.column_names = feature_names
    spellings: dict[str, str] = {}
    for name in feature_names:
        if (other := spellings.setdefault(" ".join(name.lower().split()), name)) != name:
            parsed.notes.append(
                f"names such as {quote_text(other)} and {quote_text(name)} stay apart"
            )
            break
    dropped = set(dropped_names)
    if unknown := sorted(dropped.difference(feature_names)):
        raise ValueError(f"{format_option('drop', unknown)} matches no column and no feature")
    is_kept = select_columns(options.columns, feature_names, width)
    is_kept &= [name not in dropped for name in feature_names]
    if not is_kept.all():
        parsed.omitted.append(format_list([feature_names[j] for j in np.flatnonzero(~is_kept)]))
        parsed.keep_columns(is_kept)
    return parsed
