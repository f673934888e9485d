"""A result table with named columns, and its text, CSV and HTML forms."""

import csv
import html
import io
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy from pandas import DataFrame

from thetalink._data.arrays import Array
from thetalink._runtime.atomic_write import write_atomically
from thetalink._runtime.optional_dependencies import require_module

_MAX_REPR_ROWS = 30
# Text that a spreadsheet would evaluate as a formula. A signed number is not a formula.
_FORMULA = re.compile(r"(?![+-]\d*\.?\d+\Z)\s*[=+\-@]|[\t\r]")


class Table:
    """Named columns of equal length. ``table[name]`` is an array, with NaN for missing values.

    Parameters
    ----------
    columns : mapping of str to array_like
        The values are copied.
    notes : sequence of str
        Lines to print below the table. They are kept as the tuple `notes`.

    Examples
    --------
    >>> import thetalink as tl
    >>> table = tl.Table({"k": [2, 3], "r2": [0.5, 0.75]})
    >>> len(table), table["k"]
    (2, array([2, 3]))
    """

    _shows_last_rows = False  # when the output is truncated

    def __init__(self, columns: Mapping[str, Any], notes: Sequence[str] = ()) -> None:
        self._columns = {name: np.array(values) for name, values in columns.items()}
        self.notes = tuple(notes)

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            raise KeyError(f"no column {name!r}; the columns are {', '.join(self._columns)}")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def __repr__(self) -> str:
        return self.to_string(_MAX_REPR_ROWS)

    def _repr_html_(self) -> str:
        return self.to_html(_MAX_REPR_ROWS)

    @property
    def columns(self) -> tuple[str, ...]:
        """The column names.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Table({"k": [2], "r2": [0.5]}).columns
        ('k', 'r2')
        """
        return tuple(self._columns)

    def keys(self) -> tuple[str, ...]:
        """Return the column names, so that `dict` accepts a table.

        Examples
        --------
        >>> import thetalink as tl
        >>> dict(tl.Table({"k": [2, 3]}))
        {'k': array([2, 3])}
        """
        return self.columns

    def to_pandas(self) -> DataFrame:
        """Return a DataFrame, with the notes in ``attrs["notes"]``.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Table({"k": [2, 3]}).to_pandas().shape
        (2, 1)
        """
        require_module("pandas", "a DataFrame")
        frame = DataFrame(self._columns)
        frame.attrs["notes"] = self.notes
        return frame

    def to_csv(self, path: str | os.PathLike[str] | None = None, separator: str = ",") -> str:
        """Return the table as CSV, without the notes.

        Missing values are empty. Text that a spreadsheet would evaluate gets a leading apostrophe.

        Parameters
        ----------
        path : path-like, optional
            A file to write the text to.
        separator : str
            The field delimiter.

        Examples
        --------
        >>> import thetalink as tl
        >>> tl.Table({"name": ["=A1"], "r2": [0.5]}).to_csv().splitlines()
        ['name,r2', "'=A1,0.5"]
        """
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerow(map(_escape_formula, self._columns))
        writer.writerows(zip(*map(_format_csv_cells, self._columns.values()), strict=True))
        return write_text(path, text.getvalue())

    def to_string(self, max_rows: int | None = None) -> str:
        """Return the table as aligned text, followed by the notes.

        Parameters
        ----------
        max_rows : int, optional
            Truncate the table to this many rows.

        Examples
        --------
        >>> import thetalink as tl
        >>> print(tl.Table({"k": [2, 3], "r2": [0.5, 0.75]}).to_string())
        k      r2
        2  0.5000
        3  0.7500
        """
        columns, notes = self._format_columns(max_rows)
        padded = []
        for (name, values), cells in zip(self._columns.items(), columns, strict=True):
            width = max(map(len, [name, *cells]))
            pad = str.ljust if values.dtype.kind in "OU" else str.rjust
            padded.append([pad(cell, width) for cell in [name, *cells]])
        return "\n".join([*("  ".join(row).rstrip() for row in zip(*padded, strict=True)), *notes])

    def to_html(self, max_rows: int | None = None) -> str:
        """Return the table and its notes as escaped HTML.

        Parameters
        ----------
        max_rows : int, optional
            Truncate the table to this many rows.

        Examples
        --------
        >>> import thetalink as tl
        >>> "<td>a&lt;b</td>" in tl.Table({"name": ["a<b"]}).to_html()
        True
        """
        columns, notes = self._format_columns(max_rows)
        header = _format_html_row("th", self.columns)
        body = "".join(_format_html_row("td", cells) for cells in zip(*columns, strict=True))
        footer = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        return f"<table><thead>{header}</thead><tbody>{body}</tbody></table>{footer}"

    def _format_columns(self, max_rows: int | None) -> tuple[list[list[str]], tuple[str, ...]]:
        """Return the cells of each column and the notes, including a note on truncation."""
        rows, notes = slice(None), self.notes
        if max_rows is not None and len(self) > max_rows:
            rows = slice(len(self) - max_rows, None) if self._shows_last_rows else slice(max_rows)
            end = "last" if self._shows_last_rows else "first"
            notes = (f"These are the {end} {max_rows} of {len(self):,} rows.", *notes)
        return [format_cells(values[rows]) for values in self._columns.values()], notes


def write_text(path: str | os.PathLike[str] | None, text: str) -> str:
    """Write `text` atomically as UTF-8 unless `path` is None, and return `text`."""
    if path is not None:
        with write_atomically(Path(path)) as file:
            file.write(text.encode(errors="backslashreplace"))
    return text


def make_name_column(names: tuple[str, ...] | None, n_rows: int) -> Array:
    """Return `names` as a column, or the row indices if there are none."""
    return np.arange(n_rows) if names is None else np.array(names, object)


def format_cells(values: Array) -> list[str]:
    """Format a column for display. Floats get up to 4 decimals, for 5 digits in the largest."""
    if values.dtype.kind != "f":
        return [_format_cell(value) for value in values.tolist()]
    largest = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1
    decimals = min(max(4 - math.floor(math.log10(largest)), 1), 4)
    spec = f"z.{decimals}f" if 1e-2 <= largest < 1e9 else "z.4g"
    return ["." if math.isnan(value) else format(value, spec) for value in values.tolist()]


def _format_cell(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "?" if value is None else "yes" if value else ""
    text = str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def _format_html_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _format_csv_cells(values: Array) -> list[Any]:
    if values.dtype.kind in "biu":
        return list((values.astype(int) if values.dtype == bool else values).tolist())
    return [
        _escape_formula(value) if isinstance(value, str) else None if value != value else value
        for value in values.tolist()
    ]


def _escape_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text
