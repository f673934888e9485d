"""Blank and missing cells of a wide table, whose meaning can depend on its last row."""

from collections.abc import Callable

import numpy as np

from thetalink._data.arrays import Array
from thetalink._data.bits import Bits
from thetalink._data.storage import BitStorage, allocate_words
from thetalink._io.messages import format_count, format_option
from thetalink._io.parsed_data import ParsedData
from thetalink._io.tables.cells import BLANK, LETTER, MISSING, NUMBER, WORD

# Describes the first cell of the current block in a mask: "line 3, column 'oak' is '?'".
type CellDescriber = Callable[[Array], str]


class MissingCells:
    """A blank is absent in a table that has no 0 or "no", and is otherwise missing."""

    def __init__(self, column_count: int, policy: str | None) -> None:
        self._policy = policy  # the `missing` option
        # Only for "pairwise", by cell kind: the packed mask of its cells in `_row_indices`.
        self._packed_masks: dict[int, list[Array]] = {MISSING: [], BLANK: []}
        self.has_zeros = self.has_words = False
        self.has_numbers = np.zeros(column_count, bool)
        self._letter_example = ""  # the first "n" or "f" in a column that has numbers
        self._examples: dict[int, str] = {}  # by cell kind
        self._counts = {MISSING: 0, BLANK: 0}
        self._row_indices: dict[int, list[Array]] = {MISSING: [], BLANK: []}
        self._column_masks = {kind: np.zeros(column_count, bool) for kind in self._counts}

    def add_numbers(self, values: Array) -> None:
        """Record a block in which every cell is a number."""
        self.has_numbers[:] = True
        self.has_zeros = self.has_zeros or not values.all()

    def add(self, kinds: Array, values: Array, first_row: int, describe: CellDescriber) -> None:
        """Record a block with cells of any kind."""
        for kind in self._counts:
            if (mask := kinds == kind).any():
                self._examples[kind] = self._examples.get(kind) or describe(mask)
                self._counts[kind] += int(np.count_nonzero(mask))
                rows = np.flatnonzero(mask.any(axis=1))
                self._row_indices[kind].append(first_row + rows)
                if self._policy == "pairwise":
                    self._packed_masks[kind].append(np.packbits(mask[rows], 1, "little"))
                self._column_masks[kind] |= mask.any(axis=0)
        is_zero = (values == 0) & (kinds < BLANK)
        self.has_zeros = self.has_zeros or bool(is_zero.any())
        self.has_words = self.has_words or bool(((kinds == WORD) | (kinds == LETTER)).any())
        self.has_numbers |= (kinds == NUMBER).any(axis=0)
        if (
            not self._letter_example
            and (mask := is_zero & (kinds == LETTER) & self.has_numbers).any()
        ):
            self._letter_example = describe(mask)

    def resolve(self, parsed: ParsedData, is_item_kept: Array, is_presence: bool) -> None:
        """Apply the `missing` option: note or mark the cells, clear `is_item_kept`, or raise."""
        policy = self._policy
        if self._letter_example and policy != "absent":
            raise ValueError(
                f"{self._letter_example} among numbers, and could mean no or no data. If it means "
                f"absent, pass {format_option('missing', 'absent')}; if no data, declare it with "
                f"{format_option('missing_values')}."
            )
        kinds = [MISSING, BLANK] if self.has_zeros or not is_presence else [MISSING]
        if BLANK not in kinds and self._counts[BLANK]:
            parsed.notes.append("blank means absent")
        if not (kinds := [kind for kind in kinds if self._counts[kind]]):
            return
        replacement = "absent" if is_presence else "0"
        cells = format_count(sum(self._counts[kind] for kind in kinds), "missing cell")
        if policy == "pairwise":
            parsed.data = self._mark_missing_cells(parsed.data, kinds)
            parsed.notes.append(f"{cells} skipped pair by pair")
        elif policy == "absent":
            parsed.notes.append(f"{cells} counted as {replacement}")
        elif policy == "drop":
            kept_count = is_item_kept.sum()
            for kind in kinds:
                is_row = parsed.items_in == "rows"
                affected = (
                    np.hstack(self._row_indices[kind]) if is_row else self._column_masks[kind]
                )
                is_item_kept[affected] = False
            items = format_count(int(kept_count - is_item_kept.sum()), "item")
            parsed.omitted.append(f"{items} with missing cells")
        else:
            is_ambiguous = kinds == [BLANK] and is_presence
            reason = (
                "but other cells mark absence with 0 or no" if is_ambiguous else "a missing value"
            )
            pairwise_hint = (
                f", {format_option('missing', 'pairwise')} to compare each pair of items on the "
                "features known in both"
            )
            raise ValueError(
                f"{self._examples[kinds[0]]}, {reason}. Pass {format_option('missing', 'absent')} "
                f"to count such cells as {replacement}{pairwise_hint if is_presence else ''}, or "
                f"{format_option('missing', 'drop')} to leave out their items."
            )

    def _mark_missing_cells(self, data: object, kinds: list[int]) -> Bits:
        if not isinstance(data, Bits):
            raise ValueError(
                f"{self._examples[kinds[0]]}, but {format_option('missing', 'pairwise')} needs "
                "presences or categories. For categories, pass "
                f"{format_option('format', 'categories')}."
            )
        words = allocate_words(*data.shape)
        for kind in kinds:
            for rows, masks in zip(self._row_indices[kind], self._packed_masks[kind], strict=True):
                words.view(np.uint8)[rows, : masks.shape[1]] |= masks
        return data._with_missing(BitStorage(words, None, len(data)))
