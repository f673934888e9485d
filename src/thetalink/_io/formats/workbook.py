"""Spreadsheets (.xlsx, .xlsm, .xlsb, .xls and .ods), through python-calamine."""

import zipfile
from collections.abc import Iterator
from itertools import batched
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

lazy import python_calamine

from thetalink._io.messages import format_list, format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.streams import validate_archive, validate_cell_count
from thetalink._io.tables.cells import format_cell, is_text
from thetalink._io.tables.rows import BlankRows, RowBlock, RowStream
from thetalink._runtime.memory import require_memory
from thetalink._runtime.optional_dependencies import require_module

_WORKBOOK_XML = "xl/workbook.xml"
_CELLS_PER_BLOCK = 1 << 18
# Calamine allocates every cell between the corners of a sheet, and aborts if that fails.
_BYTES_PER_CELL = 64
_MAX_CELLS_PER_FILLED_CELL, _UNCHECKED_CELLS = 1000, 1 << 24


def open_workbook(path: Path, archive: zipfile.ZipFile | None, options: ReadOptions) -> RowStream:
    """Return the rows of `sheet`, by default of the first visible sheet with two columns."""
    options.reject("a workbook", "separator", "encoding")
    members = archive.namelist() if archive else []
    if archive:
        if not any(name.lower().startswith(("xl/", "xl\\", "content.xml")) for name in members):
            raise ValueError(f"the file is a zip archive of {format_list(members)}. Unpack it.")
        validate_archive(archive)
    has_merged_ranges = "content.xml" not in members  # calamine cannot report those of .ods
    require_module("python_calamine", "Reading a workbook")
    with path.open("rb") as file, python_calamine.CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        candidates = _list_candidate_sheets(book, options.sheet)
        sheet = uncalculated_cell = None
        for name in candidates:
            cell = _scan_xlsx_sheet(archive, name) if archive and _WORKBOOK_XML in members else None
            candidate = book.get_sheet_by_name(name, load_merged_cells=has_merged_ranges)
            if candidate.width > 1 or (candidate.height and sheet is None):
                sheet, uncalculated_cell = candidate, cell
            if candidate.width > 1:  # a cover sheet or a page of notes has one column
                break
    if sheet is None:
        raise ValueError(f"there are no cells in the sheet {format_list(candidates)}")
    if uncalculated_cell and options.missing != "absent":
        raise ValueError(
            f"cell {uncalculated_cell} of sheet {quote_text(sheet.name)} holds a formula that was "
            "never calculated. Open the workbook in a spreadsheet program and save it, or pass "
            f"{format_option('missing', 'absent')} to count such cells as absent."
        )
    validate_cell_count(sheet.total_height + 1, sheet.total_width + 1, path.stat().st_size)
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    if has_merged_ranges:
        _fill_merged_ranges(cells, sheet.merged_cell_ranges)
    blank_rows = BlankRows()
    blocks = _iter_blocks(cells, options.skip_rows, blank_rows)
    rows = RowStream(blocks, "row", blank_rows=blank_rows)
    if others := [name for name in names if name != sheet.name]:
        rows.notes.append(f"sheet {quote_text(sheet.name)}")
        if options.sheet is None:
            rows.omitted.append(f"sheet{'s' * (len(others) > 1)} {format_list(others)}")
            rows.error_hint = (
                f" This is sheet {quote_text(sheet.name)}; {format_option('sheet')} selects "
                f"{format_list(others)}."
            )
    return rows


def _list_candidate_sheets(book: Any, key: str | int | None) -> list[str]:
    names: list[str] = book.sheet_names
    if key is None:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == python_calamine.SheetVisibleEnum.Visible
            and sheet.typ == python_calamine.SheetTypeEnum.WorkSheet
        ]
    for name in sorted(names, key=lambda name: name != key):
        if isinstance(key, str) and name.strip().lower() == key.strip().lower():
            return [name]
    if str(key).isdecimal() and int(key) < len(names):
        return [names[int(key)]]
    raise ValueError(
        f"there is no sheet {key!r}; {format_option('sheet')} takes {format_list(names, 20)}"
    )


def _fill_merged_ranges(cells: list[list[Any]], ranges: list[Any]) -> None:
    """Copy the value of each merged range to all of its cells, but not a heading sideways."""
    remaining_count = len(cells) * len(cells[0])
    for (top, left), (bottom, right) in ranges:
        if top >= len(cells) or left >= len(cells[0]):
            continue
        value, width = cells[top][left], len(cells[top][left : right + 1])
        if width > 1 and is_text(format_cell(value)):
            continue
        for row in cells[top : bottom + 1]:
            row[left : left + width] = [value] * width
            remaining_count -= width
        if remaining_count < 0:
            raise ValueError("the sheet has overlapping merged ranges")


def _iter_blocks(cells: list[list[Any]], skip: int, blank_rows: BlankRows) -> Iterator[RowBlock]:
    block_size = max(_CELLS_PER_BLOCK // len(cells[0]), 1)
    for batch in batched(enumerate(cells[skip:], skip + 1), block_size, strict=False):
        rows = {}
        for number, values in batch:
            row = list(map(format_cell, values))
            if any(map(str.strip, row)):
                rows[number] = row
            else:
                blank_rows.add(number, has_cells=True)
        yield RowBlock(list(rows), list(rows.values()))


def _scan_xlsx_sheet(archive: zipfile.ZipFile, name: str) -> str | None:
    """Validate the extent of a sheet, and return its first cell with an uncalculated formula.

    Calamine exposes neither before it has loaded the sheet.
    """
    book = ElementTree.fromstring(archive.read(_WORKBOOK_XML))
    # XlsxWriter stores 0 as each formula's value, and requests a recalculation on load.
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    placeholders = ("", "0") if is_stale else ("",)
    uncalculated_cell, filled_count, row_count = None, 0, 0
    columns: set[str] = set()
    with archive.open(_find_sheet_member(archive, book, name)) as xml:
        for _, row in ElementTree.iterparse(xml):
            if not row.tag.endswith("}row"):
                continue
            filled_cells = list(filter(len, row))
            filled_count += len(filled_cells)
            for cell in filled_cells:
                reference = cell.get("r", "")
                column = reference.rstrip("0123456789")
                columns.add(column.upper())
                row_count = max(row_count, int(reference[len(column) :] or row.get("r", "0")))
                # A spreadsheet program marks a calculated empty string with t="str".
                is_formula = cell[0].tag.endswith("}f") and cell.get("t") != "str"
                if is_formula and cell.findtext("{*}v", "") in placeholders:
                    uncalculated_cell = uncalculated_cell or reference
            row.clear()
    last_column = max(columns, key=lambda column: (len(column), column), default="")[:9]
    area = row_count * sum((ord(c) - 64) * 26**k for k, c in enumerate(reversed(last_column)))
    if area > max(_UNCHECKED_CELLS, _MAX_CELLS_PER_FILLED_CELL * filled_count):
        raise ValueError(
            f"sheet {quote_text(name)} extends to {last_column}{row_count}, but only "
            f"{filled_count:,} of its {area:,} cells are filled. Delete the stray cells."
        )
    require_memory(_BYTES_PER_CELL * area, "the sheet", "Save it as CSV.")
    return uncalculated_cell


def _find_sheet_member(archive: zipfile.ZipFile, book: ElementTree.Element, name: str) -> str:
    entry = next(entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == name)
    key = next(value for attribute, value in entry.items() if attribute.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return str(PurePosixPath("/xl", target)).lstrip("/")
