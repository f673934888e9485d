"""A file or standard input as bytes or lines, with gzip decompression and size limits."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any
lazy import gzip
lazy import shutil
lazy import tempfile
lazy import zipfile

from thetalink._io.messages import format_option
from thetalink._runtime.memory import require_memory

# Consecutive lines, with the number of the first. All but a file's last line end in "\n".
type LineChunk = tuple[int, list[str]]

_PREFIX_BYTES = 4096
_CHUNK_CHARACTERS = 1 << 19
_MAX_LINE_LENGTH = 1 << 26
# Each limit is a ratio, and a size up to which the ratio is not enforced.
# Deflate approaches its maximum ratio of 1,032 only on one short, repeated pattern.
_MAX_EXPANSION, _UNCHECKED_BYTES = 950, 1 << 23
# An informative row takes at least one bit, but a spreadsheet may append a million empty rows.
_MAX_ROWS_PER_BYTE, _UNCHECKED_ROWS = 8, 1_200_000
# Parquet and .ods store a run of equal cells in constant space.
_MAX_CELLS_PER_BYTE, _UNCHECKED_CELLS = 2000, 1 << 24


def validate_expansion(compressed_size: int, expanded_size: int) -> None:
    """Reject a decompression bomb."""
    if expanded_size > max(_UNCHECKED_BYTES, _MAX_EXPANSION * compressed_size):
        raise ValueError(
            f"the compressed data expands more than {_MAX_EXPANSION:,} times, which is the limit. "
            "If that is intended, decompress the file first."
        )


def validate_cell_count(row_count: int, column_count: int, byte_count: int) -> None:
    """Reject a table that is implausibly large for a file of `byte_count` bytes."""
    for count, unit, unchecked_count, max_ratio in (
        (row_count, "rows", _UNCHECKED_ROWS, _MAX_ROWS_PER_BYTE),
        (row_count * column_count, "cells", _UNCHECKED_CELLS, _MAX_CELLS_PER_BYTE),
    ):
        if count > max(unchecked_count, max_ratio * byte_count):
            raise ValueError(
                f"{byte_count:,} bytes expand to {count:,} {unit}, and the limit is {max_ratio:,} "
                f"{unit} a byte. If that is intended, save the table as plain text."
            )


def validate_archive(archive: zipfile.ZipFile) -> None:
    """Reject a zip archive whose content exceeds the expansion limit or the memory."""
    size = sum(member.file_size for member in archive.infolist())
    validate_expansion(Path(str(archive.filename)).stat().st_size, size)
    require_memory(size, "the content of the archive", "")


class _CountingReader(io.RawIOBase):
    """Counts the bytes read, and exposes the first bytes in advance, even on a pipe."""

    def __init__(
        self, stream: IO[bytes] | gzip.GzipFile, compressed: _CountingReader | None = None
    ) -> None:
        self._stream, self._compressed = stream, compressed
        self.prefix = self._pending = stream.read(_PREFIX_BYTES)
        self.is_gzip = self.prefix.startswith(b"\x1f\x8b")
        self.byte_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Short reads keep `byte_count` close to the number of bytes that gzip has consumed.
        size = min(len(buffer), 256 + self.byte_count // 64) if self.is_gzip else len(buffer)
        data = self._pending[:size] or self._stream.read(size)
        self._pending = self._pending[len(data) :]
        buffer[: len(data)] = data
        self.byte_count += len(data)
        if self._compressed:
            validate_expansion(self._compressed.byte_count, self.byte_count)
        return len(data)


class InputStream:
    """An open input. After inspecting `prefix`, call `iter_line_chunks` or `get_seekable_path`."""

    def __init__(self, path: str, stack: ExitStack) -> None:
        self.path = None if path == "-" else Path(path).expanduser()
        self.suffix = Path(path.lower().removesuffix(".gz")).suffix
        self.stack = stack
        file = stack.enter_context(self.path.open("rb")) if self.path else sys.stdin.buffer
        self._content = self._file = _CountingReader(file)
        if self._file.is_gzip:
            decompressed = stack.enter_context(gzip.GzipFile(fileobj=self._file))
            self._content = _CountingReader(decompressed, self._file)
        self.prefix = self._content.prefix

    def get_seekable_path(self) -> Path:
        """Return a regular file with the decompressed content, copying it if necessary."""
        if self.path and self.path.is_file() and not self._file.is_gzip:
            return self.path
        copy = Path(self.stack.enter_context(tempfile.TemporaryDirectory())) / "input"
        with copy.open("wb") as file:
            shutil.copyfileobj(self._content, file)
        return copy

    def iter_line_chunks(self, encoding: str | None) -> Iterator[LineChunk]:
        """Decode the content strictly, as UTF-8 by default."""
        text = io.TextIOWrapper(io.BufferedReader(self._content), encoding or "utf-8-sig")
        self.stack.enter_context(text)
        first_line, size = 1, 0
        lines: list[str] = []
        try:
            for line in iter(partial(text.readline, _MAX_LINE_LENGTH), ""):
                lines.append(line)
                size += len(line)
                if size >= _CHUNK_CHARACTERS:
                    yield self._finish_chunk(first_line, lines)
                    first_line, size, lines = first_line + len(lines), 0, []
        except UnicodeDecodeError as error:
            number = first_line + len(lines) + error.object.count(b"\n", 0, error.start)
            raise _make_encoding_error(number, error.object[error.start]) from None
        if lines:
            yield self._finish_chunk(first_line, lines)

    def _finish_chunk(self, first_line: int, lines: list[str]) -> LineChunk:
        last_line = first_line + len(lines) - 1
        if len(lines[-1]) == _MAX_LINE_LENGTH:
            raise ValueError(
                f"line {last_line} is longer than the limit of {_MAX_LINE_LENGTH:,} characters"
            )
        validate_cell_count(last_line, 1, self._file.byte_count)
        if first_line == 1:
            lines[0] = lines[0].removeprefix("\ufeff")
            if "\0" in lines[0]:
                raise _make_encoding_error(1, 0)
        return first_line, lines


def _make_encoding_error(line_number: int, byte: int) -> ValueError:
    is_utf16 = line_number == 1 and byte in (0, 0xFE, 0xFF)
    return ValueError(
        f"line {line_number} has the byte 0x{byte:02x}, which is not valid text. Pass the file's "
        f"encoding, for example {format_option('encoding', 'utf-16' if is_utf16 else 'cp1252')}."
    )
