"""The checkpoint file: a sequence of entries that is extended or replaced atomically.

    header   "thetalink resume", format version (u32), start and end of the live entries (u64),
             their CRC-32, and the CRC-32 of the preceding header fields
    entry    length (u32) of the JSON text [metadata, [[dtype, count], ...]], that text, the arrays

Numbers are little-endian. Entries are flushed to disk before the header that includes them, and
the header lies within one sector. Bytes outside the live entries are from an interrupted write.
"""

import json
import os
import struct
import sys
import zlib
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
lazy from collections.abc import Iterable, Iterator, Sequence
lazy from pathlib import Path

import numpy as np

from thetalink._checkpoint.locking import LockedFile
from thetalink._runtime.atomic_write import sync_directory, sync_file
lazy from thetalink._data.arrays import Array

_FORMAT_VERSION = 1
_MAGIC = b"thetalink resume"
_HEADER_FIELDS, _U32 = struct.Struct("<16sIQQI"), struct.Struct("<I")
_HEADER_BYTES = _HEADER_FIELDS.size + _U32.size
_DTYPES = ("<f8", "<i8", "<i4", "|b1")
_READ_CHUNK_BYTES, _PAGE_CACHE_BYTES = 1 << 20, 1 << 25


class Entry(NamedTuple):
    metadata: Any
    arrays: Sequence[Array]


class Journal:
    """A locked, verified file. If `path` is absent, the first `replace_entries` creates it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._start = self._end = _HEADER_BYTES
        self._crc = 0
        self._file = LockedFile(path, create=False) if path.exists() else None
        if self._file is not None:
            try:
                self._verify_file()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def make_error(self, problem: str) -> ValueError:
        """Return the error that rejects this file. `problem` is a predicate: "is damaged"."""
        return ValueError(
            f"checkpoint {self.path} {problem}. The file was not changed; "
            "to start a new job, pass a different path."
        )

    def iter_entries(self) -> Iterator[Entry]:
        """Yield the live entries. Raise ValueError or TypeError for a malformed one."""
        position = self._start
        while position < self._end:
            (length,) = _U32.unpack(self._read_bytes(position, _U32.size).data)
            position += _U32.size
            metadata, shapes = json.loads(self._read_bytes(position, length).tobytes())
            position += length
            arrays = []
            for dtype, count in shapes:
                if dtype not in _DTYPES:
                    raise ValueError(f"an array has the unsupported dtype {dtype!r}")
                n_bytes = count * np.dtype(dtype).itemsize
                arrays.append(self._read_bytes(position, n_bytes).view(dtype))
                position += n_bytes
            yield Entry(metadata, arrays)

    def append_entries(self, entries: Iterable[Entry]) -> None:
        with self._guard_write():
            end, crc = self._write_chunks(self._end, _encode_entries(entries), self._crc)
            self._write_header(self._start, end, crc)

    def replace_entries(self, entry: Entry) -> None:
        """Make `entry` the only entry: commit it after the old entries, and then over them."""
        if self._file is None:
            self._file = LockedFile(self.path, create=True)
            sync_directory(self.path.resolve().parent)
        chunks = list(_encode_entries([entry]))
        temporary_start = max(self._end, _HEADER_BYTES + sum(chunk.nbytes for chunk in chunks))
        with self._guard_write():
            if self._start == self._end:  # a new file must be recognizable from its first write
                self._write_header(_HEADER_BYTES, _HEADER_BYTES, 0)
            else:
                self._write_header(temporary_start, *self._write_chunks(temporary_start, chunks, 0))
            self._write_header(_HEADER_BYTES, *self._write_chunks(_HEADER_BYTES, chunks, 0))

    @property
    def is_closed(self) -> bool:
        """Whether the file was closed, as it is in a forked child."""
        return self._file is not None and self._file.is_closed

    @property
    def _descriptor(self) -> int:
        assert self._file is not None
        return self._file.descriptor

    def _verify_file(self) -> None:
        file_size = os.fstat(self._descriptor).st_size
        if file_size == 0:
            return
        header = os.read(self._descriptor, _HEADER_BYTES)
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise self.make_error("is not a thetalink checkpoint, or is damaged")
        fields, header_crc = header[: _HEADER_FIELDS.size], header[_HEADER_FIELDS.size :]
        if _U32.pack(zlib.crc32(fields)) != header_crc:
            raise self.make_error("is damaged: the header's checksum does not match")
        _, version, self._start, self._end, self._crc = _HEADER_FIELDS.unpack(fields)
        if version != _FORMAT_VERSION:
            raise self.make_error(f"has format {version}, which needs a later thetalink")
        if not _HEADER_BYTES <= self._start <= self._end <= file_size:
            raise self.make_error(f"is damaged: truncated to {file_size} of {self._end} bytes")
        crc = 0
        for position in range(self._start, self._end, _READ_CHUNK_BYTES):
            n_bytes = min(_READ_CHUNK_BYTES, self._end - position)
            crc = zlib.crc32(self._read_bytes(position, n_bytes).data, crc)
        if crc != self._crc:
            raise self.make_error("is damaged: the entries' checksum does not match")

    def _read_bytes(self, position: int, n_bytes: int) -> Array:
        if not 0 <= n_bytes <= self._end - position:
            raise ValueError(f"the entry at byte {position} extends past the end")
        content = np.empty(n_bytes, np.uint8)
        with open(self._descriptor, "rb", closefd=False) as file:
            file.seek(position)
            if file.readinto(content.data) != n_bytes:
                raise self.make_error("is damaged: truncated while it was read")
        return content

    def _write_chunks(
        self, position: int, chunks: Iterable[memoryview], crc: int
    ) -> tuple[int, int]:
        """Write and flush `chunks`. Return their end position, and `crc` updated with them."""
        os.lseek(self._descriptor, position, os.SEEK_SET)
        for chunk in chunks:
            if sys.platform == "linux" and chunk.nbytes > -position % _PAGE_CACHE_BYTES > 0:
                # Start the write-back early, and free the page cache for reuse: mapping new pages
                # costs more than writing them.
                os.posix_fadvise(self._descriptor, 0, position, os.POSIX_FADV_DONTNEED)
            position, crc = position + chunk.nbytes, zlib.crc32(chunk, crc)
            while chunk.nbytes:
                chunk = chunk[os.write(self._descriptor, chunk) :]
        sync_file(self._descriptor)
        return position, crc

    def _write_header(self, start: int, end: int, crc: int) -> None:
        """Commit the bytes from `start` to `end` as the live entries."""
        fields = _HEADER_FIELDS.pack(_MAGIC, _FORMAT_VERSION, start, end, crc)
        self._write_chunks(0, [memoryview(fields + _U32.pack(zlib.crc32(fields)))], 0)
        self._start, self._end, self._crc = start, end, crc

    @contextmanager
    def _guard_write(self) -> Iterator[None]:
        """Add the path to any OSError, and truncate the file to the end in its header on disk."""
        try:
            yield
        except OSError as error:
            message = f"{error.strerror}; the checkpoint keeps its last complete save"
            raise OSError(error.errno, message, str(self.path)) from None
        finally:
            with suppress(OSError):
                os.lseek(self._descriptor, 0, os.SEEK_SET)
                header = os.read(self._descriptor, _HEADER_BYTES)
                is_complete = len(header) == _HEADER_BYTES
                end = _HEADER_FIELDS.unpack_from(header)[3] if is_complete else 0
                os.ftruncate(self._descriptor, end)


def _encode_entries(entries: Iterable[Entry]) -> Iterator[memoryview]:
    for metadata, arrays in entries:
        text = json.dumps([metadata, [(array.dtype.str, array.size) for array in arrays]]).encode()
        yield memoryview(_U32.pack(len(text)) + text)
        yield from (array.ravel().view(np.uint8).data for array in arrays)
