"""The explicit description of how a wide table is read."""

from dataclasses import dataclass, field

from thetalink._data.arrays import Array
from thetalink._io.messages import format_count, quote_text
from thetalink._io.options import ColumnKey
from thetalink._io.tables.cells import CellParser
from thetalink._io.tables.dialects import Dialect


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """The role of each column of a wide table. Columns are positions in the file."""

    column_count: int
    column_names: list[str] | None
    feature_columns: Array  # ascending; these columns are the items if `items_in` is "columns"
    items_in: str
    cell_parser: CellParser
    header_row_count: int = 0  # including titles and units
    label_columns: tuple[int, ...] = ()
    vector_column: int | None = None  # if set, this one column holds all features of a row
    annotation_columns: tuple[int, ...] = ()  # left out of the features, and kept as text
    text_columns: frozenset[int] = frozenset()  # annotation only as long as it holds no number
    id_columns: frozenset[int] = frozenset()  # features that look like identifiers
    empty_columns: tuple[int, ...] = ()  # unnamed, and blank in the sampled rows
    dropped_rows: frozenset[str] = frozenset()
    omitted_columns: dict[str, list[int]] = field(default_factory=dict)  # by reason
    dialect: Dialect | None = None

    @property
    def is_categorical(self) -> bool:
        return self.cell_parser.value_kind in ("alleles", "categories")

    def get_column_key(self, index: int) -> ColumnKey:
        """Return the value by which an option refers to a column."""
        return get_column_key(self.column_names, index)

    def format_column(self, index: int) -> str:
        """Return "column 'oak'", or "column 3" if the column has no unique name."""
        return format_column(self.column_names, index)

    def describe_omissions(self) -> list[str]:
        """Return the part of the read summary that lists the columns and rows left out."""
        parts = []
        for reason, columns in self.omitted_columns.items():
            suffix = f" ({reason})" if reason else ""
            if len(columns) > 5:
                parts.append(format_count(len(columns), "column") + suffix)
            else:
                parts += [self.format_column(index) + suffix for index in columns]
        return parts + [f"row {quote_text(name)}" for name in sorted(self.dropped_rows)]


def get_column_key(names: list[str] | None, index: int) -> ColumnKey:
    """Return the name of a column if that identifies it, or else its position."""
    name = names[index] if names and index < len(names) else ""
    return name if names and 0 < len(name) < 200 and names.index(name) == index else int(index)


def format_column(names: list[str] | None, index: int) -> str:
    """Return how a message refers to a column."""
    key = get_column_key(names, index)
    return f"column {quote_text(key) if isinstance(key, str) else key}"
