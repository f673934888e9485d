"""FPS, workbooks, Parquet and matrices, as other libraries write them; gzip and standard input."""

import bz2
import gzip
import io
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import xlsxwriter
from rdkit import Chem, DataStructs

from thetalink import Bits
from thetalink._io.read import read, read_data

X = np.random.default_rng(0).random((30, 21)) < 0.3
FRAME = pd.DataFrame(X * 2, [f"s{i}" for i in range(30)], [f"f{j}" for j in range(21)])
FPS = "#FPS1\n#num_bits=12\n0100\tone\n8103\ttwo words\textra\n830A\t007\n"


def save_to_bytes(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def format_fps(rows):
    vectors = [DataStructs.CreateFromBitString("".join(map(str, row * 1))) for row in rows]
    records = [f"{DataStructs.BitVectToFPSText(v)}\ts{i}\n" for i, v in enumerate(vectors)]
    return f"#FPS1\n#num_bits={rows.shape[1]}\n" + "".join(records)


def create_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for place, value in cells.items():
            sheet[place] = value
    return save_to_bytes(book.save)


FILES = {
    "fps": format_fps(X).encode(),
    "csv": FRAME.to_csv().encode(),
    "xlsx": save_to_bytes(FRAME.to_excel),
    "xlsx off the corner": save_to_bytes(FRAME.to_excel, startrow=3, startcol=2),
    "xlsx of booleans": save_to_bytes((FRAME > 0).to_excel),
    "parquet": save_to_bytes(FRAME.to_parquet),
    "parquet of signed bytes": save_to_bytes((FRAME > 0).astype("i1").to_parquet),
    "parquet of mixed types": save_to_bytes(
        FRAME.astype({"f0": bool, "f1": "f4", "f2": "Int8", "f3": str}).to_parquet
    ),
    "parquet with labels": save_to_bytes(
        FRAME.reset_index(names="who").astype({"who": "category"}).to_parquet
    ),
    "npy": save_to_bytes(np.save, X),
    "npy of counts": save_to_bytes(np.save, np.asfortranarray(X * 3)),
    "npz": save_to_bytes(np.savez, X * 1.0),
    "npz with names": save_to_bytes(np.savez_compressed, X=X, names=list(FRAME.index)),
    "packed npz": save_to_bytes(np.savez, packed=np.packbits(X, 1, "little"), n_bits=21),
    "big npz": save_to_bytes(np.savez, fp=np.packbits(X, 1), n_bits=21, bitorder="big"),
    "csr npz": save_to_bytes(sp.save_npz, sp.csr_array(X * 2)),
    "coo npz": save_to_bytes(sp.save_npz, sp.coo_matrix(X)),
    "mtx": save_to_bytes(scipy.io.mmwrite, sp.coo_array(X * 2)),
    "pattern mtx": save_to_bytes(scipy.io.mmwrite, sp.coo_array(X * 1), field="pattern"),
    "real mtx": save_to_bytes(scipy.io.mmwrite, sp.coo_array(X * np.arange(1, 22) / 7)),
    "dense mtx": save_to_bytes(scipy.io.mmwrite, X * 0.5),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_detects_format_from_content(read_content, monkeypatch, kind, wrap):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(wrap(FILES[kind]))))
    is_named = re.search("fps|csv|xlsx|parquet|names", kind)
    for bits in (read_content(wrap(FILES[kind]), name="data").data, read("-")):
        assert np.array_equal(bits.toarray(), X)
        assert bits.names == (tuple(FRAME.index) if is_named else None)
    turned = read_content(FILES[kind], items_in="columns", drop_core=True).data
    assert np.array_equal(turned.toarray(), X.T)
    assert np.array_equal(np.asarray(read_content(FILES[kind], "numbers").data) > 0, X)


def test_text_input_imports_no_optional_library():
    code = (
        "import sys; from thetalink._io.read import read; print(read('-').shape, "
        "{'pandas', 'scipy', 'pyarrow', 'python_calamine'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code], input=FILES["csv"], capture_output=True)
    assert result.stdout.strip() == b"(30, 21) set()"


@pytest.mark.parametrize(
    "text",
    [
        FPS,
        FPS.replace("\n", "\r\n"),
        "\ufeff" + FPS,
        FPS.replace("\n", "\n\n"),
        FPS.upper(),
        FPS[:-1],
        FPS.replace("=", " = "),
        FPS.replace("830A", "#FPS1\n#num_bits=12\n830A"),
    ],
)
def test_reads_fps_variants(read_content, text):
    bits = read_content(text, name="a.fps").data
    rows = [np.flatnonzero(row).tolist() for row in bits.toarray()]
    assert rows == [[0], [0, 7, 8, 9], [0, 1, 7, 9, 11]]
    assert [name.lower() for name in bits.names] == ["one", "two words", "007"]
    assert bits.shape == (3, 12)


@pytest.mark.parametrize("width", [1, 64, 167, 2048])
def test_reads_fps_in_several_chunks(read_content, width):
    rows = np.random.default_rng(width).random((1200, width)) < 0.5
    bits = read_content(format_fps(rows)).data
    assert np.array_equal(bits.toarray(), rows)
    assert bits.names == tuple(f"s{i}" for i in range(1200))


@pytest.mark.parametrize("record_count", [0, 6000])
@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("01\tshort\n", "1 bytes"),
        ("01zz\tx\n", "'01zz'"),
        ("0100 x\n", "tab"),
        ("0010\tx\n", "num_bits=12"),
        ("#num_bits=16\n", "num_bits=16"),
        ("#num_bits=many\n", "num_bits='many'"),
        ("#type=A\n#type=B\n", "type='B'"),
        ("#FPC1\n", "counts"),
    ],
)
def test_rejects_invalid_fps(get_error, record_count, more, message):
    error = get_error(FPS + f"0100\t{'x' * 200}\n" * record_count + more)
    assert re.match(rf"line {5 + record_count + more.count(chr(10))} .*{message}", error)


TABLE = {"A1": "id", "B1": 2001, "C1": 2002, "A2": 17.0, "B2": 1, "A3": "007", "C3": 2.5}


def test_selects_sheet(read_content, get_error):
    book = create_workbook(Empty={}, Cover={"A1": "Our survey"}, May=TABLE, June=TABLE | {"C2": 1})
    result = read_content(book)
    assert result.data.toarray().tolist() == [[1, 0], [0, 1]]
    assert (result.names, result.feature_names) == (("17", "007"), ("2001", "2002"))
    assert "sheet 'May'; left out sheets 'Empty', 'Cover', 'June'" in result.summary
    for sheet in ("june", 3, "3"):
        assert read_content(book, sheet=sheet).data.toarray().sum() == 3
    assert "takes 'Empty', 'Cover', 'May', 'June'" in get_error(book, sheet="July")
    assert "no cells" in get_error(book, sheet="Empty")


def test_reports_sheet_row_numbers(get_error):
    cells = {"C4": "id", "D4": "a", "C5": "p", "D5": 1, "C6": "q", "D6": "?"}
    message = get_error(create_workbook(One=cells, Two=TABLE))
    assert re.match(r"row 6, column 'a' is '\?'.*--sheet\) .*'Two'", message)
    assert "row 6" in get_error(create_workbook(One=cells), skip_rows=3, drop=[0])


def test_parquet_as_long_table_baskets_and_distances(read_content):
    long = pd.DataFrame({"who": [17850.0, None, 3, 17850], "what": ["a", "b", "a ", None]})
    result = read_content(save_to_bytes(long.to_parquet), item_column="who", feature_column="what")
    assert (result.names, result.feature_names) == (("17850", "3"), ("a", "a "))
    lists = pd.DataFrame({"id": [4, 5], "items": [["x", "y"], ["y"]]})
    bits = read_content(save_to_bytes(lists.to_parquet), format="baskets", label_column="id").data
    assert (bits.toarray().tolist(), bits.names) == ([[1, 1], [0, 1]], ("4", "5"))
    square = pd.DataFrame([[0, 2.5], [2.5, 0]], ["p", "q"], ["p", "q"])
    result = read_content(save_to_bytes(square.to_parquet), "distances")
    assert (result.data.tolist(), result.names) == (square.to_numpy().tolist(), ("p", "q"))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_reads_long_parquet_with_row_groups(read_content, dtype, use_dictionary):
    rng = np.random.default_rng(0)
    pairs = {"a.b": rng.choice([None, *map("site {}".format, range(90))], 500)}
    table = pd.DataFrame(pairs | {"what": rng.choice([None, *"pqrstuvw"], 500)}, dtype=dtype)
    file = table.to_parquet(row_group_size=200, use_dictionary=use_dictionary)
    bits = read_content(file, item_column="a.b", feature_column=1, missing="drop").data
    named = table.dropna()
    assert bits.names == tuple(named["a.b"].unique())
    found = {(bits.names[i], bits.feature_names[j]) for i, j in np.argwhere(bits.toarray())}
    assert found == set(named.itertuples(index=False))


def test_packed_array_requires_options(read_content, get_error):
    file = save_to_bytes(np.save, np.packbits(X, axis=1))
    assert re.search(r"row 0, column 0 is \d+.*--packed.*--threshold 0", get_error(file))
    assert "--bitorder big" in get_error(file, n_bits=21)
    assert "n_bits=21" in get_error(file, n_bits=21, bitorder="little")
    assert np.array_equal(read_content(file, n_bits=21, bitorder="big").data.toarray(), X)
    assert np.array_equal(read_content(file, n_bits=21, bitorder="big", drop=[0]).data, X[:, 1:])
    assert read_content(file, packed=True).data.shape == (30, 24)
    assert (
        read_content(file, threshold=0).data.shape
        == read_content(file, packed=False).data.shape
        == (30, 3)
    )


def test_options_on_arrays(read_content):
    file = save_to_bytes(np.savez, X=np.where(X, 2.0, np.nan), y=np.arange(30))
    bits = read_content(file, array="X", missing="absent", drop=[0, -1]).data
    assert np.array_equal(bits.toarray(), X[:, 1:-1])
    assert bits.feature_names[0] == "1"


@pytest.mark.parametrize("form", [np.array, sp.coo_array])
def test_symmetric_matrix_market(read_content, form):
    square = X.T * 1.5 @ X
    file = save_to_bytes(scipy.io.mmwrite, form(square), symmetry="symmetric")
    assert np.array_equal(read_content(file, "numbers").data, square)


def test_reads_10x_names(tmp_path):
    (tmp_path / "matrix.mtx.gz").write_bytes(gzip.compress(FILES["mtx"]))
    (tmp_path / "barcodes.tsv.gz").write_bytes(gzip.compress("\n".join(FRAME.columns).encode()))
    (tmp_path / "features.tsv").write_text("".join(f"{name}\tx\n" for name in FRAME.index))
    result = read_data(tmp_path / "matrix.mtx.gz")
    assert np.array_equal(result.data.toarray(), X.T)
    assert (result.names, result.feature_names) == (tuple(FRAME.columns), tuple(FRAME.index))
    assert set(result.paths) == set(tmp_path.iterdir())


def create_truncated_npy(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return save_to_bytes(np.lib.format.write_array_header_1_0, header) + bytes(80)


def create_zip(**parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def create_sparse_npz(form, starts, indices):
    arrays = {"indptr": starts, "indices": np.int32(indices), "data": np.ones(len(indices))}
    return save_to_bytes(np.savez, format=form, shape=(2, 2), **arrays)


MARKET = "%%MatrixMarket matrix coordinate integer general\n"
INVALID_FILES = {
    "npy claim": (lambda: create_truncated_npy((10**9, 10**6)), "greater than file size"),
    "npz claim": (
        lambda: create_zip(**{"a.npy": create_truncated_npy((10**9, 10**6))}),
        "allocate",
    ),
    "mtx entries": (lambda: MARKET + "9 9 99999999999\n1 1 1\n", "99,999,999,999 entries"),
    "mtx rows": (lambda: MARKET + "900000000 9 1\n1 1 1\n", "900,000,000 rows"),
    "mtx index": (lambda: MARKET + "2 2 1\n3 1 1\n", "line 3 "),
    "mtx cut": (lambda: MARKET + "2 2 2\n1 1 1\n", "2 entries, but holds 1"),
    "mtx comma": (lambda: MARKET + "2 2 2\n1 1 1\n2 2 0,5", "line 4 "),
    "mtx quotes": (lambda: MARKET + '2 2 1\n1 1 "1"\n', "line 3 "),
    "mtx comment": (lambda: MARKET + "2 2 2\n1 1 0.5\n2 2 %\n", "line 4 "),
    "mtx complex": (lambda: MARKET.replace("integer", "complex") + "1 1 0\n", "matrix of reals"),
    "mtx negative": (lambda: MARKET + "2 2 1\n2 1 -1\n", "row 1, column 0 is -1"),
    "sparse claim": (lambda: save_to_bytes(sp.save_npz, sp.coo_array((10**9, 5))), "1,000,000,000"),
    "fps claim": (lambda: "#num_bits=99999999999\n00\ta\n", "line 2 has 1 bytes"),
    "sheet corner": (lambda: create_workbook(A=TABLE | {"XFD1048576": 1}), "XFD1048576"),
    "parquet claim": (
        lambda: save_to_bytes(pd.DataFrame({"a": [0] * 2**21}).to_parquet),
        "8 rows a byte",
    ),
    "csr out of order": (lambda: create_sparse_npz("csr", [0, 99999, 0], []), "indptr"),
    "csc out of range": (
        lambda: create_sparse_npz("csc", [0, 1, 1], [99999]),
        "indices must be < 2",
    ),
    "gzip bomb": (lambda: gzip.compress(b"0,1,0,1\n" * 5_000_000), "8 rows a byte"),
    "gzip bomb of one line": (lambda: gzip.compress(b"0," * 10_000_000), "expands more than"),
    "npz bomb": (
        lambda: save_to_bytes(np.savez_compressed, np.zeros((2000, 1000))),
        "expands more than",
    ),
    "gzip cut": (lambda: gzip.compress(FPS.encode())[:-9], "ended before"),
    "xlsx cut": (lambda: FILES["xlsx"][:-99], "workbook"),
    "parquet cut": (lambda: FILES["parquet"][:-99], "magic bytes"),
    "zip": (lambda: create_zip(**{"a.csv": "1,0"}), "zip archive of 'a.csv'"),
    "pickle": (lambda: save_to_bytes(np.save, np.array([[{}]])), "Python objects"),
    "npz pickle": (lambda: save_to_bytes(np.savez, np.array([[{}]])), "allow_pickle"),
    "two arrays": (lambda: save_to_bytes(np.savez, a=X, b=X), "'a', 'b'.*--array"),
    "text array": (lambda: save_to_bytes(np.save, [["a"]]), "not real numbers"),
    "vector": (lambda: save_to_bytes(np.save, [1, 0]), "2 dimensions"),
    "NaN": (lambda: save_to_bytes(np.save, [[0, np.nan]]), "row 0, column 1 .*--missing absent"),
    "measurements": (lambda: save_to_bytes(np.save, X + 0.5), "--metric euclidean"),
    "no records": (lambda: "#FPS1\n", "no fingerprints"),
    "bzip2": (lambda: bz2.compress(FILES["csv"], 1), "bzip2 data"),
    "pickled frame": (lambda: pickle.dumps(FRAME), "a pickle"),
    "MATLAB": (lambda: save_to_bytes(scipy.io.savemat, {"X": X}), "a MATLAB file"),
    "JSON": (FRAME.to_json, "JSON"),
    "HTML": (FRAME.to_html, "HTML"),
    "SD": (lambda: Chem.MolToMolBlock(Chem.MolFromSmiles("CCO")), "an SD file"),
    "FASTA": (lambda: ">a\nMKLEEAACCA\n>b\nMKLFEAACAA\n", "line 1.*FASTA"),
    "NEXUS": (lambda: "#nexus\nbegin data;\n", "NEXUS.*FASTA"),
    "HDF5": (lambda: b"\x89HDF\r\n\x1a\n", "HDF5.*biom convert"),
    "PLINK": (lambda: b"\x6c\x1b\x01\xff", "PLINK .bed.*--recode A"),
    "PHYLIP length": (lambda: "2 4\na 0101\nb 011\n", "line 3.*PHYLIP"),
    "FASTA length": (lambda: ">a\n0101\n>b\n011\n", "line 3"),
    "long line": (lambda: "1," * (1 << 25), "line 1 .*67,108,864"),
    "long cell": (lambda: "a,b\n" + "x" * 140_000 + ",1\n", "line 2.*131072"),
    "xz": (lambda: b"\xfd7zXZ\0", "xz data"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_rejects_invalid_files(get_error, case):
    make, message = INVALID_FILES[case]
    assert re.search(message, get_error(make()))


def test_accepts_highly_compressed_sparse_table(read_content):
    rows = np.random.default_rng(0).integers(0, 20_000, 1000)
    text = "".join(f"s{i}{',0' * j},1{',0' * (19_999 - j)}\n" for i, j in enumerate(rows))
    assert read_content(gzip.compress(text.encode())).data.feature_counts().sum() == 1000


def test_raises_file_not_found(tmp_path):
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "none.csv")


MARKS = {"B1": "p", "C1": "q", "A2": "r", "B2": 1, "A3": "s", "C3": 1, "A4": "t", "B4": 1}


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!"])
def test_workbook_error_is_missing_value(read_content, get_error, error):
    book = create_workbook(a=MARKS | {"C2": error})
    assert f"row 2, column 'q' is '{error}', a missing value" in get_error(book)
    assert read_content(book, missing="drop").names == ("s", "t")


def test_rejects_uncalculated_formula(read_content, get_error):
    book = create_workbook(plain=MARKS, sums=MARKS | {"A5": "Total", "B5": "=SUM(B2:B4)"})
    assert "B5 of sheet 'sums' holds a formula that was never" in get_error(book, sheet="sums")
    assert (
        read_content(book).names
        == read_content(book, sheet="sums", missing="absent").names
        == tuple("rst")
    )


def test_rejects_placeholder_formula_value(read_content, get_error):
    """With 0 for a value, in a workbook that asks to be calculated. Excel drops that request."""
    with zipfile.ZipFile(
        io.BytesIO(create_workbook(a=MARKS | {"C2": 0, "B3": 0, "C4": "=B2"}))
    ) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    sheet, book = "xl/worksheets/sheet1.xml", "xl/workbook.xml"
    parts[sheet] = re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", parts[sheet])
    assert "C4 of sheet 'a' holds a formula that was never" in get_error(create_zip(**parts))
    parts[book] = parts[book].replace(b'fullCalcOnLoad="1"', b"")
    assert read_content(create_zip(**parts)).data.toarray().tolist() == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("ending", ["xls", "xlsb", "ods"])
def test_reads_xls_xlsb_and_ods(ending):
    """Written by xlwt, pyxlsbwriter and odfpy, with a date, a boolean and numbers as names."""
    result = read_data(Path(__file__).parents[1] / "fixtures" / f"trees.{ending}", "numbers")
    assert result.data.tolist() == [[3, 0, 1], [0, 2.5, 0], [1, 1, 0], [0, 1, 4]]
    assert result.names == ("A", "17", "Cé", "2020-01-02")
    assert result.feature_names == ("oak", "elm", "2001")


def test_reads_parquet_nulls_and_categories(read_content):
    table = FRAME.where(X).assign(
        never=None, rarely=pd.Categorical(["x"] + [None] * 29, ["y", "x"])
    )
    expected = np.c_[X, np.zeros(30), np.arange(30) == 0]
    assert np.array_equal(read_content(table.to_parquet()).data.toarray(), expected)


@pytest.mark.parametrize("odd", [255, 256, -1, 2**40, 0.5])
def test_parquet_numbers_beyond_a_byte(read_content, odd):
    table = pd.DataFrame({"a": [0, 1, 7, 1], "b": [1, 0, odd, 0], "c": [1, 3, 0, 0]})
    assert np.array_equal(read_content(table.to_parquet(), "numbers").data, table)


def test_keeps_fps_type(read_content):
    bits = read_content("#FPS1\n#type=RDKit-Morgan/1 radius=2\n01\ta\n", drop_rare=1).data
    assert bits.provenance.fingerprint_type == "RDKit-Morgan/1 radius=2"
    assert bits.read_summary.startswith("1 item in FPS records")


def test_reads_fortran_exponents(read_content):
    text = MARKET.replace("integer", "real") + "2 2 2\n1 1 1.0D+02\n2 2 5d-1\n"
    assert read_content(text, "numbers").data.tolist() == [[100, 0], [0, 0.5]]


def test_named_packed_features_require_bitorder(read_content, get_error):
    file = save_to_bytes(np.savez, packed=np.packbits(X[:, :8], 1), feature_names=list("abcdefgh"))
    assert "--bitorder big" in get_error(file)
    assert np.array_equal(read_content(file, bitorder="big").data, X[:, :8])


def test_reads_string_dtype_names(read_content):
    names = np.array(FRAME.index, np.dtypes.StringDType())
    assert Bits(X, names=names).names == tuple(FRAME.index)
    assert read(pd.DataFrame(X, names)).names == tuple(FRAME.index)


def test_fills_merged_cells(read_content):
    long = FRAME.stack().rename_axis(["site", "species"]).rename("count")
    file = save_to_bytes(long.swaplevel().sort_index().to_excel)
    result = read_content(file, item_column="site", feature_column="species", value_column="count")
    actual = pd.DataFrame(result.data.toarray(), result.names, result.feature_names)
    assert np.array_equal(actual.loc[FRAME.index, FRAME.columns], X)

    book = openpyxl.Workbook()
    for row in (["Survey"], ["id", "a", "b", "c"], ["p", 1, None, 0], ["q", 0, 1, 1], ["r", 1, 0]):
        book.active.append(row)
    for cell_range in ("A1:D1", "B3:C3", "D4:D5"):
        book.active.merge_cells(cell_range)
    bits = read_content(save_to_bytes(book.save)).data
    assert bits.toarray().tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 1]]


def test_rejects_uncalculated_array_formula(get_error):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["id", "a", "b"], ["p", 1, 0], ["q", 0]]):
            sheet.write_row(index, 0, row)
        sheet.write_dynamic_array_formula("C3", '=XLOOKUP("p",A2:A3,B2:B3)')
    assert re.match("cell C3.*--missing absent", get_error(file.getvalue()))


def test_percentage_equals_workbook_value(read_content):
    cells = {"A1": "a", "B1": "b", "A2": 0.05, "B2": 0.5, "A3": 0.125, "B3": 1}
    expected = read_content(create_workbook(a=cells), "numbers").data
    assert np.array_equal(read_content("a,b\n5%,50%\n12.5%,100%\n", "numbers").data, expected)


@pytest.mark.parametrize(
    "text",
    [
        ">a\n0101\n10\n\n>b\n001111\n",
        " 2 6\na   010110\nb   001 111\n",
        "2 6\na 0101\nb 0011\n\n10\n11\n",
        "id,fp\na,010110\nb,001111\n",
        "010110\ta\n001111\tb\n",
        'id,fp\na,"[0, 1, 0, 1, 1, 0]"\nb,[0. 0. 1. 1. 1. 1.]\n',
    ],
)
def test_reads_bit_strings(read_content, text):
    result = read_content(text)
    assert result.data.toarray().tolist() == [[0, 1, 0, 1, 1, 0], [0, 0, 1, 1, 1, 1]]
    assert result.names == ("a", "b")


@pytest.mark.parametrize("width", [8, 21, 2048])
def test_reads_one_bit_string_per_line(read_content, width):
    expected = np.resize(X, (30, width))
    text = "".join("".join(map(str, row * 1)) + "\n" for row in expected)
    assert np.array_equal(read_content(text).data, expected)


def test_missing_bit_requires_option(read_content, get_error):
    text = ">a\n01?1\n>b\n0011\n"
    assert re.match("line 1.*element 2.*--missing absent", get_error(text))
    assert read_content(text, missing="absent").data.toarray().sum() == 4
