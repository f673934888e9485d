"""Timing, argument parsing and Markdown output for the benchmarks."""

import argparse
import platform
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
lazy import numkong
lazy from samples import measure_peak_memory

import thetalink as tl

# The benchmarks reuse the data generators and oracles of the tests.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))


def create_parser(description, default_rows):
    """Return a parser with the --file, --rows and --threads options."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--file", type=Path, help="fingerprints (default: synthetic rows)")
    nargs = "+" if isinstance(default_rows, list) else None
    parser.add_argument("--rows", type=int, nargs=nargs, default=default_rows)
    parser.add_argument("--threads", type=int, default=2)
    return parser


def compute_numkong_pdist(packed, threads, block_size=256):
    """Return condensed Jaccard distances, computed by NumKong in blocks of rows."""
    n = len(packed)
    distances = np.empty(n * (n - 1) // 2)

    def fill_block(start):
        columns = numkong.dots_pack(packed[start:], dtype="uint1")
        rows = np.asarray(numkong.jaccards_packed(packed[start : start + block_size], columns))
        for i, row in enumerate(rows, start):
            offset = i * (2 * n - i - 1) // 2
            distances[offset : offset + n - i - 1] = row[i - start + 1 :]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill_block, range(0, n, block_size)))
    return distances


def time_call(function):
    """Return the elapsed seconds and the result of one call."""
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def profile_call(function):
    """Return the elapsed seconds, the growth of peak memory in GB and the result. Linux only."""
    peak_bytes, (seconds, result) = measure_peak_memory(lambda: time_call(function))
    return seconds, peak_bytes / 1e9, result


def time_alternately(functions, rounds, calls=2):
    """Return the minimum seconds of each function over `rounds` rounds of `calls` calls.

    Alternating spreads background load over all functions. Consecutive calls exclude the cost of
    page faults on memory that a virtual machine has not yet mapped.
    """
    min_seconds = [np.inf] * len(functions)
    for _ in range(rounds):
        for i, function in enumerate(functions):
            min_seconds[i] = min(min_seconds[i], *(time_call(function)[0] for _ in range(calls)))
    return min_seconds


def _search_file(path, pattern):
    match = Path(path).exists() and re.search(pattern, Path(path).read_text())
    return match[1] if match else None


def print_machine_info(threads):
    cpu = _search_file("/proc/cpuinfo", r"model name\s*: (.*)") or platform.processor()
    huge_pages = _search_file("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)]")
    print(f"{cpu}, {tl.active_kernel()} kernels, {threads} threads, huge pages: {huge_pages}\n")


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_row(*cells):
    """Print a Markdown table row, with floats rounded to three significant digits."""
    texts = [
        f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print("|", " | ".join(texts), "|", flush=True)


def format_ratio(value):
    return f"{value:.0f}x" if value >= 20 else f"{value:.1f}x"
