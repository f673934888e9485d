"""Time pdist and linkage from packed bits, against NumKong + fastcluster and against SciPy.

Each job runs three times in a new process. The table gives the first call, the best of the three,
and the first call's peak memory (Linux only). Every tree is compared with SciPy's. SciPy's pdist
is timed on 1,000 rows and extrapolated.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import fastcluster
import numkong  # noqa: F401 (otherwise the peer's first call would include the import)
import numpy as np
from common import (
    compute_numkong_pdist,
    create_parser,
    format_ratio,
    print_header,
    print_machine_info,
    print_row,
    profile_call,
    time_call,
)
from datasets import load_packed, to_bits
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

import thetalink as tl

JOBS = ("pdist", "single", "complete", "average", "ward")
CALL_COUNT = 3
SCIPY_PDIST_ROWS = 1000


class Measurement(NamedTuple):
    first_seconds: float
    best_seconds: float
    peak_bytes: float


def run_thetalink(job, packed, n_bits, threads):
    bits = to_bits(packed, n_bits)
    if job == "pdist":
        return tl.pdist(bits, threads=threads)
    return tl.linkage(bits, job, threads=threads)


def run_peer(job, packed, n_bits, threads):
    distances = compute_numkong_pdist(packed, threads)
    if job == "pdist":
        return distances
    return fastcluster.linkage(distances, job, preserve_input=job == "single")


def measure_calls(function):
    first_seconds, peak_gb = profile_call(function)[:2]
    later_seconds = [time_call(function)[0] for _ in range(CALL_COUNT - 1)]
    return Measurement(first_seconds, min(first_seconds, *later_seconds), 1e9 * peak_gb)


def measure_in_new_process(function):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(measure_calls, function).result()


def time_and_check_scipy(job, packed, n_bits, threads):
    """Return SciPy's seconds for the job, and assert that the results agree."""
    n = len(packed)
    subset = to_bits(packed[:SCIPY_PDIST_ROWS], n_bits)
    pdist_seconds, expected = time_call(partial(pdist, subset.toarray() * 1.0, "jaccard"))
    pdist_seconds *= n * (n - 1) / 2 / len(expected)
    if job == "pdist":
        assert np.array_equal(tl.pdist(subset), expected)
        peer_distances = compute_numkong_pdist(packed[:SCIPY_PDIST_ROWS], threads)
        assert np.allclose(peer_distances, expected, atol=1e-6)
        return pdist_seconds
    distances = run_thetalink("pdist", packed, n_bits, threads)
    linkage_seconds, expected = time_call(partial(linkage, distances, job))
    assert np.array_equal(run_thetalink(job, packed, n_bits, threads), expected), job
    return pdist_seconds + linkage_seconds


def main(options):
    packed, n_bits = load_packed(options.file, options.rows)
    print_machine_info(options.threads)
    columns = ["first call, s", "best, s", "bytes / n²"]
    if not options.no_peers:
        columns += ["peer's first, s", "speedup", "peer's best, s", "speedup", "SciPy, s"]
    print_header("job", *columns)
    for job in options.jobs:
        arguments = job, packed, n_bits, options.threads
        actual = measure_in_new_process(partial(run_thetalink, *arguments))
        cells = [actual.first_seconds, actual.best_seconds, actual.peak_bytes / len(packed) ** 2]
        if not options.no_peers:
            peer = measure_in_new_process(partial(run_peer, *arguments))
            cells += [peer.first_seconds, format_ratio(peer.first_seconds / actual.first_seconds)]
            cells += [peer.best_seconds, format_ratio(peer.best_seconds / actual.best_seconds)]
            cells.append(time_and_check_scipy(*arguments))
        print_row(job, *cells)


if __name__ == "__main__":
    parser = create_parser(__doc__, 20_000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument(
        "--no-peers", action="store_true", help="for sizes at which the matrix does not fit"
    )
    main(parser.parse_args())
