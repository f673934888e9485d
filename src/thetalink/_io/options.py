"""The keyword arguments of `read`: validation and normalization."""

import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal

from thetalink._io.messages import format_option

type ColumnKey = str | int

CATEGORICAL_FORMATS = ("alleles", "alignment", "categories")
CHOICES = {
    "items_in": ("rows", "columns"),
    "format": ("table", "long", "baskets", "pairs", "roary", "fps", *CATEGORICAL_FORMATS),
    "missing": ("absent", "drop", "pairwise", "farthest"),
    "totals": ("drop", "keep"),
    "symmetrize": ("mean", "min", "max"),
    "decimal": (".", ","),
    "bitorder": ("little", "big"),
}
# Container formats are detected from the content, so their names map to the default.
_CONTAINERS = ("csv", "tsv", "rtab", "xlsx", "excel", "parquet", "mtx", "npy", "npz")
_SYNONYMS: dict[str, dict[str, Any]] = {
    "format": {"panaroo": "roary", "wide": "table", "basket": "baskets"}
    | dict.fromkeys(_CONTAINERS),
    "symmetrize": {"average": "mean", "true": "mean", "false": None},
    "separator": {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"},
    "label_column": {"none": False},
    "value_column": {"none": False},
    "header": {"yes": True, "no": False},
    "packed": {"yes": True, "no": False},
}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read`, which documents them. None means that the input decides."""

    items_in: str | None = None
    item_column: ColumnKey | None = None
    feature_column: ColumnKey | None = None
    format: str | None = None
    drop: tuple[ColumnKey, ...] = ()
    columns: tuple[ColumnKey | re.Pattern[str], ...] | None = None
    sheet: str | int | None = None
    missing: str | None = None
    missing_values: tuple[object, ...] | None = None
    present: tuple[object, ...] | None = None
    label_column: ColumnKey | Literal[False] | None = None
    value_column: ColumnKey | Literal[False] | None = None
    header: bool | None = None
    skip_rows: int = 0
    totals: str | None = None
    threshold: float | None = None
    symmetrize: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    array: str | None = None
    packed: bool | None = None
    n_bits: int | None = None
    bitorder: str | None = None
    drop_core: bool | float = False
    drop_rare: bool | float = False

    def __post_init__(self) -> None:
        if str(self.format).lower() == "rtab" and self.items_in is None:
            object.__setattr__(self, "items_in", "columns")
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None:
                value = _normalize_option(field.name, value)
            object.__setattr__(self, field.name, field.default if value is None else value)
        if self.present is not None and self.threshold is not None:
            raise ValueError("pass present= or threshold=, not both")

    @property
    def is_packed(self) -> bool:
        """Whether the cells are bytes of packed bits."""
        return bool(self.packed or self.n_bits or self.bitorder)

    @property
    def defines_presence(self) -> bool:
        """Whether `present` or `threshold` states which cells are present."""
        return self.present is not None or self.threshold is not None

    def allow_only(self, description: str, *names: str) -> None:
        """Raise if an option outside `names` is set, because the reader would ignore it."""
        allowed = {*names, "drop_core", "drop_rare"}
        self.reject(description, *(f.name for f in fields(self) if f.name not in allowed))

    def reject(self, description: str, *names: str) -> None:
        """Raise if one of the options `names` is set."""
        for name in names:
            if getattr(self, name) != getattr(ReadOptions, name):
                raise ValueError(f"{format_option(name)} does not apply to {description}")


def _normalize_option(name: str, value: Any) -> Any:
    """Return the canonical form of a value from Python or from the command line."""
    if name in ("drop", "columns", "present", "missing_values"):
        is_collection = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(value) if is_collection else (value,)
    synonyms = _SYNONYMS.get(name, {})
    if name in CHOICES:
        word = str(value).lower()
        if word not in (*CHOICES[name], *synonyms):
            choices = ", ".join(map(repr, CHOICES[name]))
            raise ValueError(f"{name} must be one of {choices}, not {value!r}")
        return synonyms.get(word, word)
    if isinstance(value, str):
        value = synonyms.get(value.lower(), value)
    if requirement := _find_unmet_requirement(name, value):
        raise ValueError(f"{name} must be {requirement}, not {value!r}")
    return value


def _find_unmet_requirement(name: str, value: Any) -> str | None:
    match name:
        # Integers are rejected because pandas' header=0 means that there is a header.
        case "header" | "packed" if not isinstance(value, bool):
            return "True or False"
        case "separator" if not isinstance(value, str) or len(value) != 1 or value in '"\r\n':
            return 'one character, "tab" or "space"'
        case "threshold" | "drop_core" | "drop_rare":
            if not (isinstance(value, numbers.Real) and math.isfinite(value)):
                return "a number"
        case "skip_rows" | "n_bits":
            minimum = int(name == "n_bits")
            if not isinstance(value, numbers.Integral) or int(value) < minimum:
                return f"an integer of at least {minimum}"
        case "encoding":
            try:
                "a".encode(value)
            except LookupError, TypeError:
                return "the name of a text encoding"
    return None
