"""The result of every reader."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.bits import Bits
from thetalink._data.categorical import Categorical

# What the metric needs. "codes" are numbers, and "categories" any values, that are only compared
# for equality. "cross-distances" are numbers from new items to those of a tree.
type OutputKind = Literal[
    "bits", "numbers", "codes", "categories", "distances", "similarities", "cross-distances"
]

PAIRWISE_KINDS = ("distances", "similarities")


@dataclass
class ParsedData:
    """Data in the orientation of the input, with the parts of the read summary."""

    data: Bits | Categorical | Array
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    items_in: str = "rows"
    layout: str | None = None  # where the items are, if not simply in rows or columns
    presence_rule: str | None = None
    notes: list[str] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
    annotations: dict[str, list[str]] = field(default_factory=dict)  # one cell per item
    fingerprint_type: str | None = None
    max_similarity: float | None = None  # if set, `data` is this value minus each similarity
    companion_paths: tuple[Path, ...] = ()  # other files that the reader opened

    def keep_rows(self, is_kept: Array) -> None:
        """Remove the rows where `is_kept` is false."""
        self.data = self.data[is_kept]
        if self.row_names is not None:
            self.row_names = list(compress(self.row_names, is_kept))
        for name, cells in self.annotations.items():
            self.annotations[name] = list(compress(cells, is_kept))

    def keep_columns(self, is_kept: Array) -> None:
        """Remove the columns where `is_kept` is false."""
        data = self.data
        self.data = (
            data[:, is_kept] if isinstance(data, np.ndarray) else data._with_features(is_kept)
        )
        if self.column_names is not None:
            self.column_names = list(compress(self.column_names, is_kept))
