"""Time the methods that SciPy lacks, relative to average linkage, and diana against R's."""

import shutil
import subprocess
import tempfile
from functools import partial

import numpy as np
from common import (
    create_parser,
    format_ratio,
    print_header,
    print_machine_info,
    print_row,
    time_alternately,
)
from datasets import load_bits

import thetalink as tl

R_PROGRAM = """
library(cluster)
args <- commandArgs(TRUE)
n <- as.integer(args[2])
distances <- structure(readBin(args[1], "double", n * (n - 1) / 2), Size = n, class = "dist")
cat(system.time(diana(distances))[["elapsed"]])
"""


def time_methods(data, threads):
    """Return the seconds of each job, by name."""
    jobs = {
        "average": {"method": "average"},
        "flexible": {"method": "flexible"},
        "squared": {"method": "average", "squared": True},
        "eml": {"method": "eml"},
        "density": {"method": "density", "n_neighbors": 10},
        "twostage": {"method": "twostage", "n_neighbors": 10},
        "radius": {"method": "twostage", "radius": np.quantile(tl.pdist(data[:2000]), 0.001)},
        "hybrid": {"method": "twostage", "hybrid": 100},
        "trim": {"method": "average", "trim": 0.1, "n_neighbors": 10},
        "canonical": {"method": "average", "ties": "canonical"},
        "diana": {"method": "diana"},
    }
    if isinstance(data, tl.Bits):
        del jobs["hybrid"]  # it requires coordinates
    functions = [partial(tl.linkage, data, threads=threads, **job) for job in jobs.values()]
    return dict(zip(jobs, time_alternately(functions, 1, calls=3), strict=True))


def compare_diana_with_r(bits, threads):
    with tempfile.NamedTemporaryFile() as file:
        tl.pdist(bits).tofile(file.name)
        command = ["Rscript", "-e", R_PROGRAM, file.name, str(len(bits))]
        r_seconds = float(subprocess.check_output(command))
    (seconds,) = time_alternately([partial(tl.linkage, bits, "diana", threads=threads)], 2)
    print(f"\ndiana, {len(bits):,} rows: {seconds:.3f} s from bits; R {r_seconds:.1f} s")


def main(options):
    bits = load_bits(options.file, options.rows)
    points = np.random.default_rng(0).normal(size=(len(bits), 10))
    results = {
        "points, 10 columns": time_methods(points, options.threads),
        "fingerprints": time_methods(bits, options.threads),
    }
    _, *job_names = results["points, 10 columns"]
    print_machine_info(options.threads)
    print_header(f"{len(bits):,} rows", "average, s", *job_names)
    for data_name, times in results.items():
        ratios = {name: format_ratio(seconds / times["average"]) for name, seconds in times.items()}
        print_row(data_name, times["average"], *(ratios.get(name, "") for name in job_names))
    if shutil.which("Rscript"):
        compare_diana_with_r(bits[:3000], options.threads)
    else:
        print("\nRscript is not installed, so diana was not compared with R.")


if __name__ == "__main__":
    main(create_parser(__doc__, 20_000).parse_args())
