"""FPS fingerprint files, as specified at chemfp.com/fps_format."""

import binascii
import re

import numpy as np

from thetalink._data.arrays import check_size
from thetalink._data.bits import Bits
from thetalink._data.packing import repack_bytes
from thetalink._data.storage import BitStorage
from thetalink._io.messages import quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import ParsedData
from thetalink._io.streams import InputStream

# Without a header, a field of only 0 and 1 is a bit string, not hexadecimal.
SIGNATURE = re.compile(
    rb"(?i)\s*(#FP[SC]\d|#num_bits|(?![01]*\t)([0-9a-f]{2}){8,}\t[^\t\n]*\n[0-9a-f]{16})"
)
_HEADER_FIELD = re.compile(r"(?i)#\s*(num_bits|type)\s*=(.*)")


def read_fps(stream: InputStream, options: ReadOptions) -> ParsedData:
    """Read one item per record. Headers may repeat, as after `cat`, if they agree."""
    options.allow_only("an FPS file", "format", "items_in", "encoding")
    parser = _FpsParser()
    for first_line, lines in stream.iter_line_chunks(options.encoding):
        if not parser.try_add_records(lines):
            parser.add_lines(first_line, lines)
    if not (row_count := len(parser.names)):
        raise ValueError("the file holds no fingerprints")
    check_size(row_count, parser.n_bits)
    words = np.frombuffer(parser.words, np.uint64).reshape(row_count, -1)
    return ParsedData(
        Bits._from_storage(BitStorage(words, None, row_count), parser.n_bits),
        parser.names,
        items_in=options.items_in or "rows",
        layout=None if options.items_in == "columns" else "FPS records",
        presence_rule="a set bit",
        fingerprint_type=parser.fingerprint_type,
    )


class _FpsParser:
    def __init__(self) -> None:
        self.n_bits = 0  # until a header or the first record sets it
        self.fingerprint_type: str | None = None
        self.words = bytearray()
        self.names: list[str] = []

    def try_add_records(self, lines: list[str]) -> bool:
        """Decode `lines` in bulk. Add nothing and return False unless all are valid records."""
        end = 2 * ((self.n_bits + 7) // 8)
        try:
            if not end or {line[end] for line in lines} != {"\t"}:
                return False
            self._append_packed(binascii.unhexlify("".join([line[:end] for line in lines])))
        except IndexError, ValueError:
            return False
        self.names += [line[end + 1 :].partition("\t")[0].strip() for line in lines]
        return True

    def add_lines(self, first_line: int, lines: list[str]) -> None:
        """Decode `lines` one by one, so that an error can name its line."""
        packed = bytearray()
        for number, line in enumerate(map(str.lstrip, lines), first_line):
            try:
                if line.startswith("#"):
                    self._parse_header(line)
                elif line:
                    packed += self._parse_fingerprint(line)
                    self.names.append(line.split("\t", 2)[1].strip())
            except ValueError as error:
                raise ValueError(f"line {number} {error}") from None
        if packed:
            self._append_packed(packed)

    def _append_packed(self, packed: bytes | bytearray) -> None:
        rows = np.frombuffer(packed, np.uint8).reshape(-1, (self.n_bits + 7) // 8)
        self.words += repack_bytes(rows, self.n_bits, "little").values.data

    def _parse_fingerprint(self, line: str) -> bytes:
        digits, tab, _ = line.partition("\t")
        if not tab:
            raise ValueError("has no tab between the fingerprint and its id")
        try:
            fingerprint = binascii.unhexlify(digits.rstrip())
        except ValueError:
            raise ValueError(f"starts with {quote_text(digits)}, not hex digit pairs") from None
        n_bits = self.n_bits = self.n_bits or 8 * len(fingerprint)
        if len(fingerprint) != (n_bytes := (n_bits + 7) // 8):
            raise ValueError(f"has {len(fingerprint)} bytes, but {n_bits} bits take {n_bytes}")
        if fingerprint[-1] >> (n_bits - 1) % 8 > 1:
            raise ValueError(f"has bits set beyond num_bits={n_bits}")
        return fingerprint

    def _parse_header(self, line: str) -> None:
        if line.upper().startswith("#FPC"):
            raise ValueError("marks a file of counts (FPC), not of bits")
        if not (match := _HEADER_FIELD.match(line)):
            return
        value = match[2].strip()
        if match[1].lower() == "type":
            if (previous := self.fingerprint_type) not in (None, value):
                raise ValueError(f"has type={value[:200]!r} after type={str(previous)[:200]!r}")
            self.fingerprint_type = value or None
        elif not (value.isdecimal() and len(value) < 12 and int(value) > 0):
            raise ValueError(f"has num_bits={quote_text(value)}, not a positive integer")
        elif self.n_bits not in (0, int(value)):
            raise ValueError(f"has num_bits={value}, but earlier lines have {self.n_bits} bits")
        else:
            self.n_bits = int(value)
