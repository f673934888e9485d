"""Selects the reader for a file from its first bytes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
lazy import zipfile

from thetalink._io.formats import alignment, arrays, delimited, fps, matrix_market, sequences
from thetalink._io.options import ReadOptions
from thetalink._io.parsed_data import OutputKind, ParsedData
from thetalink._io.streams import InputStream
from thetalink._io.tables.content_checks import FINGERPRINT_HINT
from thetalink._io.tables.dispatch import read_table
lazy from thetalink._io.formats.data_frames import open_parquet
lazy from thetalink._io.formats.workbook import open_workbook

_CSV_HINT = "Save the table as CSV."
_BIOM_HINT = "Convert it with: biom convert --to-tsv -i FILE -o table.tsv"
_PLINK_HINT = "Convert it with: plink --bfile PREFIX --recode A"
# Signature, name and remedy of each format that is recognized but not read.
_UNSUPPORTED_FORMATS = (
    (rb"BZh\d1AY", "bzip2 data", "Decompress it first."),
    (rb"\xfd7zXZ", "xz data", "Decompress it first."),
    (rb"\x28\xb5\x2f\xfd", "Zstandard data", "Decompress it first."),
    (rb"\x1f\x8b", "gzip data within gzip", "Decompress it first."),
    (rb"\x89HDF", "HDF5", f"Save the matrix as Matrix Market or .npz. Is it BIOM? {_BIOM_HINT}"),
    (rb"(?s)\s*+\{.*Biological Observation Matrix", "BIOM JSON", _BIOM_HINT),
    (rb"\x6c\x1b[\x00\x01]", "a PLINK .bed file", _PLINK_HINT),
    (rb"##fileformat=VCF", "a VCF file", "Convert it with: plink --vcf FILE --recode A"),
    (rb"(?i)\s*#NEXUS", "NEXUS", "Convert it to FASTA or PHYLIP, as Bio.AlignIO.convert does."),
    (
        rb'(".*\n)*[1-8] +\d+(?:[LBEb] +\d+[LBEb]?| +\d+[LBEb]) +[01]\b',
        "an NTSYS matrix",
        "Export it from NTedit as a spreadsheet, with the names in the first row and column.",
    ),
    (rb"FPB1\r\n", "an FPB file", "Convert it to FPS with fpcat."),
    (rb"ARROW1", "an Arrow file", "Save it as Parquet."),
    (rb"%PDF-", "a PDF document", _CSV_HINT),
    (rb"(RDX\d\n)?X\n\0", "R data", _CSV_HINT),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", _CSV_HINT),
    (rb"\x80[\x02-\x05]", "a pickle", _CSV_HINT),
    (rb'\s*+\[?\s*+\{\s*"[^"]*"\s*:', "JSON", _CSV_HINT),
    (rb"(?i)\s*<(!doctype|html|table|\?xml)", "HTML or XML", _CSV_HINT),
    (rb"version https://git-lfs", "a Git LFS pointer", "Run: git lfs pull"),
    (rb"(.*\n){3}[ \d]{30,}V[23]000", "an SD file", FINGERPRINT_HINT),
)


def read_file(stream: InputStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read `stream` with the reader that its content, its suffix or `format` selects."""
    prefix, suffix = stream.prefix.removeprefix(b"\xef\xbb\xbf"), stream.suffix
    if not prefix:
        raise ValueError("the file is empty")
    for signature, name, hint in _UNSUPPORTED_FORMATS:
        if re.match(signature, prefix):
            raise ValueError(f"the file is {name}, which is not a supported format. {hint}")
    if suffix in (".smi", ".smiles"):
        raise ValueError(f"the file holds SMILES, not features. {FINGERPRINT_HINT}")
    if prefix.startswith(b"\x93NUMPY") or suffix == ".npy":
        with _convert_library_errors("NumPy"):
            return arrays.read_npy(stream, kind, options)
    if matrix_market.SIGNATURE.match(prefix) or suffix == ".mtx":
        return matrix_market.read_matrix_market(stream, kind, options)
    if prefix.startswith(b"PAR1") and b"\0" in prefix:
        with _convert_library_errors("Parquet"):
            return read_table(open_parquet(stream, options), kind, options)
    if prefix.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_container(stream, kind, options)
    if options.format == "fps" or (
        options.format is None and (suffix == ".fps" or fps.SIGNATURE.match(prefix))
    ):
        return fps.read_fps(stream, options)
    if options.format == "alignment" or (
        options.format is None and alignment.SIGNATURE.match(prefix)
    ):
        return alignment.read_alignment(stream, options)
    if sequences.SIGNATURE.match(prefix) and options.format != "baskets":
        return read_table(sequences.open_sequences(stream, options), kind, options)
    return read_table(delimited.open_delimited(stream, options), kind, options)


def _read_container(stream: InputStream, kind: OutputKind, options: ReadOptions) -> ParsedData:
    """Read a zip archive (.npz, .xlsx, .xlsb, .ods) or an OLE file (.xls, encrypted .xlsx)."""
    is_zip = stream.prefix.startswith(b"PK")
    with _convert_library_errors("workbook or .npz", "" if is_zip else " Remove any password."):
        path = stream.get_seekable_path()
        archive = stream.stack.enter_context(zipfile.ZipFile(path)) if is_zip else None
        if archive and all(name.endswith(".npy") for name in archive.namelist()):
            return arrays.read_npz(archive, kind, options)
        rows = open_workbook(path, archive, options)
    return read_table(rows, kind, options)


@contextmanager
def _convert_library_errors(name: str, hint: str = "") -> Iterator[None]:
    """Libraries raise arbitrary types for a damaged file; a Rust panic is not even an Exception."""
    try:
        yield
    except ValueError, MemoryError, ImportError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:
        raise ValueError(f"the file is not a readable {name} file: {error}.{hint}") from None
