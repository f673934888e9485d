"""Categorical rows and bits with missing cells, against SciPy and against complete data.

profiles    allele profiles to an average-linkage tree, including their encoding
alignment   aligned sequences to a distance matrix, including their encoding
large       single and average linkage of many profiles, against SciPy's pdist scaled to that size
gaps        fingerprints with 5% of their cells missing, against the same rows without gaps

All inputs are synthetic. Profiles and sequences descend by seeded mutation from founders, which are
the rows of --profiles (a table of allele numbers, with 0 for missing) or else generated.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    create_parser,
    format_ratio,
    print_header,
    print_machine_info,
    print_row,
    profile_call,
    time_alternately,
    time_call,
)
from datasets import load_bits
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

import thetalink as tl

MISSING_FRACTION = 0.0056  # of the calls in ReporTree's Listeria example


def mutate_founders(rng, founders, n_rows, mean_mutations, draw_values):
    """Return the founders and their descendants, shuffled. A parent is a random earlier row."""
    rows = np.resize(founders, (n_rows, founders.shape[1]))
    for row in range(len(founders), n_rows):
        rows[row] = rows[rng.integers(row)]
        columns = rng.integers(0, rows.shape[1], rng.geometric(1 / (1 + mean_mutations)) - 1)
        rows[row, columns] = draw_values(columns)
    rng.shuffle(rows)
    return rows


def add_gaps(rng, rows, fraction, value):
    for row in rows:
        row[rng.integers(0, len(row), rng.poisson(fraction * len(row)))] = value
    return rows


def make_profiles(path, n_rows, n_loci):
    """Return uint16 allele numbers. Every mutation creates a new allele."""
    rng = np.random.default_rng(0)
    if path:
        founders = pd.read_table(path, index_col=0).to_numpy(np.uint16)
        founders = founders[:, np.arange(n_loci) % founders.shape[1]]
    else:
        lineages = rng.integers(1, 12, (40, n_loci), np.uint16)
        founders = mutate_founders(rng, lineages, 800, 30, lambda c: rng.integers(1, 30, len(c)))
    last_alleles = founders.max(axis=0)

    def create_alleles(loci):
        last_alleles[loci] += 1
        return last_alleles[loci]

    return add_gaps(
        rng, mutate_founders(rng, founders, n_rows, 5, create_alleles), MISSING_FRACTION, 0
    )


def make_alignment(n_rows, n_sites):
    rng = np.random.default_rng(0)
    bases = np.frombuffer(b"ACGT", np.uint8)

    def draw_bases(sites):
        return rng.choice(bases, len(sites))

    root = rng.choice(bases, (1, n_sites))
    lineages = mutate_founders(rng, root, 30, n_sites / 20, draw_bases)
    return add_gaps(rng, mutate_founders(rng, lineages, n_rows, 10, draw_bases), 0.01, ord("N"))


def print_comparison(job, reference, seconds):
    print_row(job, seconds, reference, format_ratio(reference / seconds))


def run_profiles(args):
    X = make_profiles(args.profiles, args.rows or 5000, 1748).astype(np.int64)
    reference, expected = time_call(lambda: linkage(X, "average", "hamming"))
    link = partial(tl.linkage, method="average", threads=args.threads)
    assert np.array_equal(link(X, metric="hamming"), expected)
    jobs = {
        "integer array, hamming": lambda: link(X, metric="hamming"),
        "Categorical, mismatches": lambda: link(tl.Categorical(X, missing_values=(0,))),
    }
    print_header(f"{X.shape[0]:,} x {X.shape[1]:,}, average", "seconds", "SciPy", "speedup")
    for job, seconds in zip(jobs, time_alternately(list(jobs.values()), 2), strict=True):
        print_comparison(job, reference, seconds)


def run_alignment(args):
    X = make_alignment(args.rows or 2000, 10_000)
    reference, _ = time_call(lambda: pdist(X, "hamming"))
    (seconds,) = time_alternately(
        [lambda: tl.pdist(tl.Categorical(X.view("S1"), ("N",)), threads=args.threads)], 2
    )
    print_header(f"{X.shape[0]:,} x {X.shape[1]:,}", "seconds", "SciPy's hamming", "speedup")
    print_comparison("alignment to distances", reference, seconds)


def run_large(args):
    X = make_profiles(args.profiles, args.rows or 100_000, 3000)
    sample = X[:1500].astype(float)
    sample_seconds, distances = time_call(lambda: pdist(sample, "hamming"))
    reference = sample_seconds / len(distances) * len(X) * (len(X) - 1) / 2
    encoding_seconds, rows = time_call(partial(tl.Categorical, X, missing_values=(0,)))
    del X
    print(f"Encoding takes {encoding_seconds:.2f} s and keeps {rows._codes.nbytes / 1e9:.2f} GB.\n")
    print_header(f"{len(rows):,} x 3,000", "seconds", "further GB", "SciPy's pdist", "speedup")
    for method in ("single", "average"):
        link = partial(tl.linkage, rows, method, max_memory="2.3GB", threads=args.threads)
        seconds, gigabytes, _ = profile_call(link)
        seconds += encoding_seconds
        print_row(method, seconds, gigabytes, reference, format_ratio(reference / seconds))


def run_gaps(args):
    complete = load_bits(args.file, args.rows or 20_000)
    cells = complete.toarray()
    is_missing = add_gaps(np.random.default_rng(0), np.zeros_like(cells), 0.05, True)
    inputs = (
        complete,
        *(
            tl.Bits(np.ma.array(cells, mask=mask), missing="pairwise")
            for mask in (False, is_missing)
        ),
    )
    jobs = {
        "single": partial(tl.linkage, method="single"),
        "average": partial(tl.linkage, method="average"),
        "average, heap": partial(tl.linkage, method="average", algorithm="heap"),
        "single, hamming": partial(tl.linkage, method="single", metric="hamming"),
    }
    print_header(f"{len(cells):,} x {cells.shape[1]:,}", "seconds", "no gaps", "5% missing")
    for name, job in jobs.items():
        plain, *others = time_alternately(
            [partial(job, y, threads=args.threads) for y in inputs], 1
        )
        print_row(name, plain, *(format_ratio(seconds / plain) for seconds in others))


if __name__ == "__main__":
    JOBS = {
        "profiles": run_profiles,
        "alignment": run_alignment,
        "large": run_large,
        "gaps": run_gaps,
    }
    parser = create_parser(__doc__, None)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--profiles", type=Path, help="founders (default: generated)")
    arguments = parser.parse_args()
    print_machine_info(arguments.threads)
    JOBS[arguments.job](arguments)
