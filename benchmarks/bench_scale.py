"""Time jobs that are too large for a distance matrix, and verify sampled merges from the bits.

fingerprints  against the time that NumKong needs only to compute all pairs
hard          on adversarial data, relative to clustered data of the same size
wide          on sparse rows with a million features
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numkong
import numpy as np
from common import (
    create_parser,
    format_ratio,
    print_header,
    print_machine_info,
    print_row,
    profile_call,
    time_call,
)
from datasets import load_packed, to_bits
from samples import KINDS, make_sample
from scipy.sparse import csr_array
from spot_check import verify_sampled_merges

import thetalink as tl


def estimate_numkong_seconds(packed, threads, repeats=500):
    """Extrapolate to all pairs from one block that stays in cache and reuses its output buffer."""
    queries, columns = packed[:256], packed[:4096]
    packed_columns = numkong.dots_pack(columns, dtype="uint1")

    def compute_blocks(_):
        out = numkong.jaccards_packed(queries, packed_columns)
        for _ in range(repeats - 1):
            numkong.jaccards_packed(queries, packed_columns, out=out)

    with ThreadPoolExecutor(threads) as pool:
        seconds, _ = time_call(lambda: list(pool.map(compute_blocks, range(threads))))
    return seconds / (threads * repeats * len(queries) * len(columns)) * len(packed) ** 2 / 2


def profile_linkage(data, method, options):
    keywords = {name: getattr(options, name) for name in ("threads", "max_memory", "until_height")}
    return profile_call(partial(tl.linkage, data, method, "jaccard", **keywords))


def verify_merges(rows, Z, method, options):
    if not options.samples or options.until_height is not None:
        return "not checked"
    result = verify_sampled_merges(rows, Z, method, options.samples)
    assert result.max_error < 1e-9, result
    return f"{result.max_error:.0e} on {result.n_checked}"


def bench_fingerprints(options):
    packed, n_bits = load_packed(options.file, options.rows)
    bits = to_bits(packed, n_bits)
    print_header(f"{len(bits):,} rows", "seconds", "NumKong, s", "speedup", "peak, GB", "max error")
    for method in options.methods:
        peer_before = estimate_numkong_seconds(packed, options.threads)
        seconds, peak_gb, Z = profile_linkage(bits, method, options)
        peer_seconds = (peer_before + estimate_numkong_seconds(packed, options.threads)) / 2
        error = verify_merges(packed, Z, method, options)
        speedup = format_ratio(peer_seconds / seconds)
        print_row(method, seconds, peer_seconds, speedup, peak_gb, error)


def bench_hard(options):
    print_header("data", *options.methods)
    baseline_seconds = {}
    for kind in KINDS:
        bits, cells = tl.Bits(make_sample(kind, options.rows, 2048, 43)), []
        for method in options.methods:
            seconds = profile_linkage(bits, method, options)[0]
            ratio = seconds / baseline_seconds.setdefault(method, seconds)
            cells.append(f"{seconds:.2g} s, {format_ratio(ratio)}")
        print_row(kind, *cells)


def bench_wide(options):
    """Each row has 50 draws from a million features, with frequency proportional to 1 / rank."""
    n = options.rows
    features = (1e6 ** np.random.default_rng(0).random(n * 50)).astype(np.int32) - 1
    X = csr_array((np.ones(len(features), bool), features, np.arange(n + 1) * 50), (n, 10**6))
    X.sum_duplicates()
    print_header("method", "seconds", "peak, GB", "max error")
    for method in options.methods:
        seconds, peak_gb, Z = profile_linkage(X, method, options)
        print_row(method, seconds, peak_gb, verify_merges(X, Z, method, options))


SUITES = {"fingerprints": bench_fingerprints, "hard": bench_hard, "wide": bench_wide}

if __name__ == "__main__":
    parser = create_parser(__doc__, 200_000)
    parser.add_argument("suite", choices=SUITES, nargs="?", default="fingerprints")
    parser.add_argument("--methods", nargs="+", default=["single", "complete", "average", "ward"])
    parser.add_argument("--max-memory")
    parser.add_argument("--until-height", type=float)
    parser.add_argument("--samples", type=int, default=20, help="number of merges to verify")
    arguments = parser.parse_args()
    print_machine_info(arguments.threads)
    SUITES[arguments.suite](arguments)
