"""The kind and numeric value of a cell's text."""

import datetime
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any, Literal, Self

import numpy as np

from thetalink._data.arrays import Array
from thetalink._io.messages import format_option, quote_text
from thetalink._io.options import ReadOptions

# Cell kinds. Those below BLANK have a value, and those from TEXT on are invalid in a feature.
# WORD: "yes" or "no". LETTER: "y" or "n", which is ambiguous among numbers.
# QUALIFIED: a number with a qualifier, "<0.1" or "98.5;100". VECTOR: a bit string or number list.
NUMBER, WORD, LETTER, BLANK, MISSING, TEXT, QUALIFIED, VECTOR = range(8)

# What a feature cell holds: a number or yes/no, locus tags, scores separated by semicolons, an
# allele id, or any category. The last two are parsed in categories.py.
type ValueKind = Literal["numbers", "tags", "scores", "alleles", "categories"]

NA_SPELLINGS = frozenset(
    ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N")
)
_KEYWORDS = {"": (BLANK, 0.0)} | {
    word: parsed
    for words, parsed in (
        ("yes true present presence ✓ ✔ ja oui sí sim wahr vrai verdadero verdadeiro", (WORD, 1.0)),
        ("no false absent absence nein non não falsch faux falso", (WORD, 0.0)),
        ("y t x +", (LETTER, 1.0)),
        ("n f", (LETTER, 0.0)),
        ("- \N{EN DASH} \N{EM DASH} \N{MINUS SIGN} .", (BLANK, 0.0)),
        ("none n.a. nd n.d. unknown missing " + " ".join(NA_SPELLINGS).lower(), (MISSING, 0.0)),
        ("#div/0! #name? #null! #num! #ref! #value! #spill! #calc!", (MISSING, 0.0)),
    )
    for word in words.split()
}
# In a table of locus tags, every other text means present.
_NOT_TAGS = dict.fromkeys(("0", "0.0", "*"), (NUMBER, 0.0)) | {
    word: (MISSING if kind == MISSING else NUMBER, 0.0)
    for word, (kind, value) in _KEYWORDS.items()
    if not value
}
_QUALIFIED_NUMBER = re.compile(r"[<>≤≥~]=? ?[-+.,]?\d[-+.,\de %]*|[\d.]+(?:; ?[\d.]+)+|[-+]?inf")
_VECTOR = re.compile(r"[01]{16,}|[01](?:[ ,;][01]){7,}|\[(?:[-+.,\de\s]|true|false|nan|none)++\]")
_DECIMAL_HINT = f" Pass {format_option('decimal', '.')} or {format_option('decimal', ',')}."


def _compile_number_syntax(point: str, grouping: str) -> tuple[re.Pattern[str], dict[int, Any]]:
    """Return the pattern of a number, and its translation to Python's syntax."""
    grouping += "'\xa0\u202f"
    integer = rf"\d+|[1-9]\d?\d?(?:[{grouping}]\d\d\d)+"
    pattern = rf"[-+]?(?:(?:{integer})(?:[{point}]\d*)?|[{point}]\d+)(?:e[-+]?\d+)?"
    return re.compile(pattern), str.maketrans(point, ".", grouping)


_NUMBER_SYNTAX = {
    None: _compile_number_syntax(".", ""),
    ".": _compile_number_syntax(".", ","),
    ",": _compile_number_syntax(",", "."),
}


def parse_cell(text: str, decimal: str | None = ".") -> tuple[int, float]:
    """Return the kind and value of a cell. If `decimal` is None, no number contains a comma."""
    # The length limit bounds the memory that the cache retains.
    return (_parse_short_cell if len(text) < 32 else _parse_cell)(text, decimal)


def _parse_cell(text: str, decimal: str | None) -> tuple[int, float]:
    text = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if _VECTOR.fullmatch(text):
        return VECTOR, 0.0
    pattern, translation = _NUMBER_SYNTAX[decimal]
    if pattern.fullmatch(number := text.removesuffix("%").rstrip()):
        value = float(number.translate(translation)) / (100 if text.endswith("%") else 1)
        return (NUMBER, value) if math.isfinite(value) else (QUALIFIED, 0.0)
    return _KEYWORDS.get(text) or (QUALIFIED if _QUALIFIED_NUMBER.fullmatch(text) else TEXT, 0.0)


_parse_short_cell = lru_cache(1 << 14)(_parse_cell)


def is_text(cell: str) -> bool:
    """Return whether `cell` is neither a number under any decimal separator nor a keyword."""
    return parse_cell(cell, ".")[0] == TEXT and parse_cell(cell, ",")[0] == TEXT


def format_cell(value: Any) -> str:
    """Return a typed value as text: 17850.0 becomes "17850", and any null becomes ""."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e16:
            return str(int(value))
        return "" if math.isnan(value) else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value).__name__ == "ExplicitBitVect":  # RDKit
        return str(value.ToBitString())
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def factorize(cells: Iterable[str]) -> tuple[Array, list[str]]:
    """Return a code for each cell, and the distinct texts in order of first appearance."""
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    return np.fromiter(map(codes.__getitem__, cells), np.intp), list(codes)


@dataclass(frozen=True)
class CellParser:
    """Converts the cells of feature columns, as the dialect and the options prescribe."""

    decimal: str | None = "."
    value_kind: ValueKind = "numbers"
    present: frozenset[str | float] = frozenset()  # if not empty, all other values are absent
    missing_values: frozenset[str | float] = frozenset()

    @classmethod
    def from_options(
        cls, options: ReadOptions, decimal: str | None = ".", value_kind: ValueKind = "numbers"
    ) -> Self:
        """Create a parser with the codes in `present` and `missing_values`."""
        present, missing_values = (
            frozenset(_normalize_code(format_cell(value), ".") for value in values or ())
            for values in (options.present, options.missing_values)
        )
        return cls(decimal, value_kind, present, missing_values)

    @property
    def allows_bulk_conversion(self) -> bool:
        """Whether every plain number stands for itself."""
        return self.value_kind != "tags" and not self.present and not self.missing_values

    def parse(self, text: str) -> tuple[int, float]:
        """Return the kind and value of one cell."""
        if self.present or self.missing_values:
            code = _normalize_code(text, self.decimal)
            if code in self.present:
                return WORD, 1.0
            if code in self.missing_values:
                return MISSING, 0.0
        if self.value_kind == "tags":
            return _NOT_TAGS.get(text.strip().lower(), (NUMBER, 1.0))
        kind, value = parse_cell(text, self.decimal)
        if self.present and kind not in (BLANK, MISSING):
            return WORD, 0.0
        if self.value_kind == "scores" and kind == QUALIFIED:
            return max(parse_cell(score, self.decimal) for score in text.split(";"))
        return kind, value

    def parse_all(self, cells: Iterable[str]) -> tuple[Array, Array]:
        """Return the kinds and values of many cells. The values are uint8 if they all fit."""
        codes, texts = factorize(cells)
        parsed = np.fromiter(map(self.parse, texts), "u1,f8", len(texts))
        kinds, values = parsed["f0"], parsed["f1"]
        small_values = values.clip(0, 255).astype(np.uint8)
        return kinds[codes], (small_values if (small_values == values).all() else values)[codes]


def _normalize_code(text: str, decimal: str | None) -> str | float:
    kind, value = parse_cell(text, decimal)
    return value if kind == NUMBER else text.strip().casefold()


def detect_decimal(cells: Iterable[str]) -> str | None:
    """Return the separator under which more cells are numbers. "1,234" is one under both."""
    candidates = [cell for cell in dict.fromkeys(cells) if "," in cell or "." in cell]
    candidates = candidates[:: len(candidates) // 1000 + 1]
    point_count, comma_count = (
        sum(parse_cell(cell, decimal)[0] == NUMBER for cell in candidates) for decimal in ".,"
    )
    return None if point_count == comma_count else "." if point_count > comma_count else ","


def resolve_decimal(cells: Iterable[str], given: str | None, needs_magnitude: bool) -> str | None:
    """Return the decimal separator, or raise if it is ambiguous and the magnitudes matter."""
    texts = list(dict.fromkeys(cells))
    if decimal := given or detect_decimal(texts) or (None if needs_magnitude else "."):
        return decimal
    dotted = [text for text in texts if "." in text and parse_cell(text, None)[0] == NUMBER]
    if dotted and any(len(text) == 3 and text.isdecimal() for text in texts):
        raise ValueError(
            f"the point in {quote_text(dotted[0])} could separate decimals or thousands."
            + _DECIMAL_HINT
        )
    return None


def get_decimal_hint(cell: str) -> str:
    """Return the remedy for an invalid cell that is a number under another decimal separator."""
    return _DECIMAL_HINT if NUMBER in (parse_cell(cell, ".")[0], parse_cell(cell, ",")[0]) else ""
