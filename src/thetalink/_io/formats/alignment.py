"""Aligned DNA sequences in FASTA or PHYLIP. Any character but A, C, G and T is missing."""

import re

import numpy as np

from thetalink._data.arrays import check_size, iter_row_chunks
from thetalink._data.categorical import Categorical
from thetalink._data.category_codes import CategoryCodes
from thetalink._io.formats import sequences
from thetalink._io.messages import format_option, quote_text
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import ParsedData
from thetalink._io.streams import InputStream
from thetalink._io.tables.categories import apply_missing_option
from thetalink._runtime.memory import require_memory

SIGNATURE = re.compile(rb"\s*+>.*\n[-?.*\s]*+[A-Za-z]")  # FASTA of letters, not of 0 and 1
_BASES = "ACGT"
# By byte: one bit for each base, and 0 for any other character.
_BASE_BITS = bytes(
    1 << _BASES.index(base) if (base := chr(byte).upper()) in set(_BASES) else 0
    for byte in range(256)
)
_DNA_CHARACTERS = b"ACGTRYSWKMBDHVNX-?.*"  # with IUPAC's ambiguity codes


def read_alignment(stream: InputStream, options: ReadOptions) -> ParsedData:
    """Return a `Categorical` with one feature per site. A name ends at the first space."""
    options.allow_only("an alignment", "format", "encoding", "missing")
    names: list[str] = []
    buffer, length = bytearray(), 0
    for number, title, parts in sequences.iter_records(stream, options):
        sequence = "".join(parts).replace(" ", "").encode("ascii", "replace")
        length = length if names else len(sequence)
        if len(sequence) != length or not length:
            expected = f", but {quote_text(names[0])} has {length:,}" if names else ""
            raise ValueError(
                f"line {number}: the sequence {quote_text(title)} has {len(sequence):,} characters"
                f"{expected}. The sequences must be aligned to one length."
            )
        if options.format is None and (other := sequence.upper().translate(None, _DNA_CHARACTERS)):
            raise ValueError(
                f"line {number}: the FASTA sequence {quote_text(title)} holds {chr(other[0])!r}, "
                "which is not DNA. To read every character but A, C, G and T as missing, pass "
                f"{format_option('format', 'alignment')}. For protein or RNA, use a Categorical."
            )
        names += title.split(maxsplit=1)[:1] or [""]
        check_size(len(names), length)
        require_memory(len(names) * length, "the alignment", "")
        buffer += sequence.translate(_BASE_BITS)
    parsed = ParsedData(_encode_bases(buffer, length), names, layout="sequences")
    parsed.fingerprint_type = "alignment"
    apply_missing_option(parsed, options, "not A, C, G or T")
    return parsed


def _encode_bases(buffer: bytearray, length: int) -> Categorical:
    """Convert `_BASE_BITS` in place to codes that number only the bases that occur at each site."""
    cells = np.frombuffer(buffer, np.uint8).reshape(-1, length)
    site_bits = np.bitwise_or.reduce(cells)
    for _, chunk in iter_row_chunks(cells):
        # The code of a base is the number of the site's bits up to its own.
        chunk[...] = np.bitwise_count(site_bits & (2 * chunk - (chunk > 0)))
    is_used = np.unpackbits(site_bits[:, None], axis=1, count=len(_BASES), bitorder="little")
    labels = np.broadcast_to(list(_BASES), is_used.shape)[is_used.view(bool)]
    offsets = np.cumulative_sum(np.bitwise_count(site_bits), dtype=np.int64, include_initial=True)
    return Categorical._from_table(CategoryCodes(cells, labels, offsets))
