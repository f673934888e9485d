"""Compare the speed and the results of this build with those of another installed build.

    pip install --no-deps --target DIRECTORY path/to/other/checkout
    python benchmarks/bench_regression.py DIRECTORY --filter "bounded|bits average"

Each build runs in its own subprocess, and the two alternate on every job. A ratio above 1 means
that this build is slower. The exit status is 1 if any result differs.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import create_parser, print_header, print_machine_info, print_row, time_call
from datasets import load_bits
from oracles import METHODS

import thetalink as tl

MIN_TURN_SECONDS = 0.05  # a faster job is repeated, and its minimum time is reported
OTHER_METHODS = {
    "flexible": {"method": "flexible"},
    "eml": {"method": "eml"},
    "density": {"method": "density", "n_neighbors": 10},
    "twostage": {"method": "twostage", "n_neighbors": 10},
    "trim": {"method": "average", "trim": 0.1, "n_neighbors": 10},
    "diana": {"method": "diana"},
}
STATISTICS = {
    "cut": lambda tree: tree.cut(10),
    "history": lambda tree: tree.history()["r2"],
    "cophenetic_correlation": lambda tree: tree.cophenetic_correlation(),
    "silhouette": lambda tree: tree.silhouette(10),
    "silhouette_widths": lambda tree: tree.silhouette_widths(tree.cut(10)),
    "medoids": lambda tree: tree.medoids(tree.cut(10)),
    "suggest_k": lambda tree: tree.suggest_k().k,
}


def create_jobs(n, options, output_directory):
    """Return (setup, function) by name. The untimed setup returns the function's argument."""
    threads, tree_path = options.threads, output_directory / f"{n}.tree"
    run_linkage = partial(tl.linkage, threads=threads)
    get_bits = cache(lambda: load_bits(options.file, n))
    get_points = cache(lambda: np.random.default_rng(0).normal(size=(n, 10)))
    get_condensed = cache(lambda: tl.pdist(get_points()))

    def load_tree():
        if not tree_path.exists():
            tl.cluster(get_bits()).save(tree_path)
        tree = tl.load(tree_path)
        tree.threads = threads
        return tree

    jobs = {
        "bits pdist": (get_bits, partial(tl.pdist, threads=threads)),
        "points pdist": (get_points, partial(tl.pdist, threads=threads)),
    }
    for name, setup in ("bits", get_bits), ("points", get_points), ("condensed", get_condensed):
        for method in METHODS:
            jobs[f"{name} {method}"] = setup, partial(run_linkage, method=method)
    if n >= 3000:  # the budget must be below the row cache's 3.5 n² bytes
        for method in METHODS[:5]:
            job = partial(run_linkage, method=method, max_memory=4000 * n)
            jobs[f"bounded {method}"] = get_bits, job
        job = partial(run_linkage, method="average", max_memory=4000 * n, until_height=0.5)
        jobs["bounded until_height"] = get_bits, job
    for name, keywords in OTHER_METHODS.items():
        jobs[f"bits {name}"] = get_bits, partial(run_linkage, **keywords)
    jobs["points hybrid"] = get_points, partial(run_linkage, method="twostage", hybrid=50)
    return jobs | {f"tree {name}": (load_tree, job) for name, job in STATISTICS.items()}


def compute_digest(name, result):
    """Hash linkages and distances exactly. Round statistics, whose summation order may change."""
    array = np.ascontiguousarray(result, np.float32 if name.startswith("tree") else np.float64)
    return hashlib.sha256(array).hexdigest()


def serve_requests(options, output_directory):
    """Answer each JSON line [n, name, with_digest] on stdin with [seconds, digest]."""
    warnings.simplefilter("ignore", tl.TiedCutWarning)
    get_jobs = cache(lambda n: create_jobs(n, options, output_directory))
    print(json.dumps(tl.__file__), flush=True)
    for n, name, with_digest in map(json.loads, sys.stdin):
        setup, function = get_jobs(n)[name]
        times = []
        while sum(times) < MIN_TURN_SECONDS and len(times) < 100:
            result = None  # free the previous result first
            seconds, result = time_call(partial(function, setup()))
            times.append(seconds)
        digest = compute_digest(name, result) if with_digest else None
        del result
        print(json.dumps([min(times), digest]), flush=True)


def start_worker(environment):
    """Return the process and the path of the package that it imported."""
    command = [sys.executable, *sys.argv, "--worker"]
    pipe = subprocess.PIPE
    worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
    return worker, Path(json.loads(worker.stdout.readline()))


def request_timing(worker, *request):
    print(json.dumps(request), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def compare_job(workers, n, name, rounds):
    """Print one table row, and return whether the two builds gave the same result."""
    replies = [[request_timing(w, n, name, i == 0) for w in workers] for i in range(rounds)]
    (_, baseline_digest), (_, digest) = replies[0]
    baseline_seconds, seconds = (min(turn[i][0] for turn in replies) for i in (0, 1))
    ratio, is_equal = f"{seconds / baseline_seconds:.2f}", digest == baseline_digest
    result = "same" if is_equal else "DIFFERENT"
    print_row(f"{n:,}", name, 1000 * baseline_seconds, 1000 * seconds, ratio, result)
    return is_equal


def main(options, output_directory):
    baseline_directory = options.baseline.resolve()
    baseline, baseline_path = start_worker(os.environ | {"PYTHONPATH": str(baseline_directory)})
    current, current_path = start_worker(os.environ)
    with baseline, current:
        if not baseline_path.is_relative_to(baseline_directory):
            sys.exit(f"{baseline_directory} does not contain an installed thetalink package")
        print(f"baseline: {baseline_path.parent}\ncurrent:  {current_path.parent}")
        print_machine_info(options.threads)
        print_header("rows", "job", "baseline, ms", "current, ms", "ratio", "result")
        matches = [
            compare_job([baseline, current], n, name, options.rounds)
            for n in options.rows
            for name in create_jobs(n, options, output_directory)
            if re.search(options.filter, name)
        ]
    sys.exit(0 if matches and all(matches) else 1)


if __name__ == "__main__":
    parser = create_parser(__doc__, [100, 3000, 20_000])
    parser.add_argument("baseline", type=Path, help="directory that contains the other thetalink/")
    parser.add_argument("--filter", default="", help="regular expression that selects job names")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        (serve_requests if arguments.worker else main)(arguments, Path(directory))
