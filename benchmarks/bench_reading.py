"""Time and peak memory to read large files, beside pandas or SciPy parsing the same file.

    python benchmarks/bench_reading.py [--only CASE...] [--scale FRACTION] [--no-peer]

The peer only parses: it neither checks the cells nor converts them to presences. Each call runs on
one thread in a process of its own, so that its peak memory is its own. Linux only.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import scipy.io
import threadpoolctl
from common import print_header, print_machine_info, print_row, profile_call
from scipy import sparse

import thetalink as tl
from thetalink._io import format_detection  # noqa: F401 (excludes the import from the timings)

DISTINCT_ROW_COUNT = 200  # repeated rows take as long to read, and less time to write


def generate_rows(width, density):
    return np.random.default_rng(0).random((DISTINCT_ROW_COUNT, width)) < density


def write_lines(path, header, bodies, row_count, template):
    with path.open("w") as file:
        file.write(header + "\n")
        for index, body in enumerate(islice(cycle(bodies), row_count)):
            file.write(template.format(index=index, body=body) + "\n")


# Each of these writes a file, and returns the options of `read` and the peer's function.


def write_wide(path, row_count, width, texts=("0", "1"), corner="id"):
    """`texts` holds the text of an absent cell, and then those of present cells."""
    X = generate_rows(width, 0.2)
    codes = X * np.random.default_rng(1).geometric(0.05, X.shape).clip(1, len(texts) - 1)
    bodies = list(map(",".join, np.array(texts, object)[codes]))
    header = ",".join([corner, *(f"f{j}" for j in range(width))])
    write_lines(path, header, bodies, row_count, "item {index},{body}")
    return {}, partial(pd.read_csv, index_col=0, low_memory=corner == "id")


def write_fps(path, row_count):
    packed = np.packbits(generate_rows(2048, 0.02), axis=1, bitorder="little")
    bodies = [row.tobytes().hex() for row in packed]
    write_lines(path, "#FPS1\n#num_bits=2048", bodies, row_count, "{body}\tZINC{index:08}")
    return {}, partial(pd.read_csv, sep="\t", skiprows=2, header=None, dtype=str)


def write_long(path, row_count):
    features = np.random.default_rng(0).integers(5000, size=row_count)
    path.write_text("site,tree\n" + "".join(f"s{i // 40},t{j}\n" for i, j in enumerate(features)))
    return {"item_column": "site", "feature_column": "tree"}, pd.read_csv


def write_matrix_market(path, row_count):
    with path.open("wb") as file:
        X = sparse.csr_array(generate_rows(5000, 0.02) * 3)
        scipy.io.mmwrite(file, X[np.arange(row_count) % DISTINCT_ROW_COUNT], symmetry="general")
    return {}, partial(scipy.io.mmread, spmatrix=False)


def write_frame(path, row_count, width, method):
    X = np.resize(generate_rows(width, 0.2), (row_count, width)).astype(np.int8)
    with path.open("wb") as file:
        getattr(pd.DataFrame(X).add_prefix("f"), f"to_{method}")(file, index=False)
    return {}, pd.read_parquet if method == "parquet" else partial(pd.read_excel, engine="calamine")


# The writer and the number of rows.
CASES = {
    "FPS": (write_fps, 1_000_000),
    "0/1": (partial(write_wide, width=20_000), 5000),
    "counts": (partial(write_wide, width=2000, texts=list(map(str, range(500)))), 5000),
    "True/False": (partial(write_wide, width=2000, texts=("False", "True")), 5000),
    "tall": (partial(write_wide, width=20), 500_000),
    "Roary": (
        partial(write_wide, width=500, texts=["", *map("t_{}".format, range(99))], corner="Gene"),
        6000,
    ),
    "long": (write_long, 2_000_000),
    "mtx": (write_matrix_market, 30_000),
    "Parquet": (partial(write_frame, width=2048, method="parquet"), 30_000),
    "xlsx": (partial(write_frame, width=100, method="excel"), 3000),
}


def profile_reader(function):
    threadpoolctl.threadpool_limits(1)
    pyarrow.set_cpu_count(1)
    seconds, peak_gigabytes, _ = profile_call(function)
    return seconds, 1000 * peak_gigabytes


def profile_in_new_process(function):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(profile_reader, function).result()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    print_machine_info(1)
    print_header("file", "rows", "file MB", "seconds", "peak MB", "peer seconds", "peer peak MB")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data")
        for name in options.only:
            write_file, row_count = CASES[name]
            row_count = int(row_count * options.scale)
            read_options, parse = write_file(path, row_count)
            own = profile_in_new_process(partial(tl.read, path, **read_options))
            peer = ("", "") if options.no_peer else profile_in_new_process(partial(parse, path))
            print_row(name, f"{row_count:,}", path.stat().st_size / 1e6, *own, *peer)


if __name__ == "__main__":
    main()
