"""The overhead of checkpoints and of Dask.

checkpoint  time the saves of one job
dask        compare one-thread workers on this machine with as many local threads
model       extrapolate the parts of one Dask job to a large job on a large cluster
"""

import math
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import create_parser, print_header, print_machine_info, print_row, time_call
from datasets import load_bits
lazy from distributed import Client, LocalCluster

import thetalink as tl
from thetalink._checkpoint.checkpoint import Checkpoint
from thetalink._linkage import planner
from thetalink._linkage.bounded import rounds
from thetalink._linkage.bounded.limits import WorkLimits
from thetalink._linkage.bounded.merge_phase import MergePhase
from thetalink._sweep.tuning import SweepTuning

# The job and the cluster of the model.
MODEL_ROWS, MODEL_CORES, MODEL_NODES, LINK_BYTES_PER_SECOND = 10_000_000, 1000, 16, 1.25e9


@contextmanager
def observe_calls(owner, name, callback):
    """Call `callback(seconds)` after each call of the method `name`."""
    original = getattr(owner, name)

    def call_and_time(*args):
        seconds, result = time_call(lambda: original(*args))
        callback(seconds)
        return result

    with patch.object(owner, name, call_and_time):
        yield


@contextmanager
def start_cluster(n_workers):
    with (
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(exec, "import thetalink._sweep.backends.dask_tasks")
        yield client


def get_cpu_seconds(client):
    return Counter(
        coordinator=time.process_time(), workers=sum(client.run(time.process_time).values())
    )


def benchmark_checkpoint(bits, args):
    print_header(
        "rows", "method", "s", "saving, s", "fraction", "saves", "max interval, s", "max file, GB"
    )
    for method in args.methods:
        with tempfile.TemporaryDirectory(dir=args.directory) as directory:
            path = Path(directory) / "job.ckpt"
            print_row(f"{len(bits):,}", method, *time_saves(bits, method, path, args.threads))


def time_saves(bits, method, path, threads):
    durations, end_times, file_sizes = [], [time.perf_counter()], []

    def record_save(seconds):
        durations.append(seconds)
        end_times.append(time.perf_counter())
        file_sizes.append(path.stat().st_size)

    with (
        observe_calls(Checkpoint, "save_step", record_save),
        observe_calls(Checkpoint, "save_record", record_save),
        observe_calls(Checkpoint, "begin_job", durations.append),  # hashes the data
    ):
        seconds, _ = time_call(lambda: tl.linkage(bits, method, threads=threads, checkpoint=path))
    saving, max_interval = sum(durations), float(np.diff(end_times).max())
    fraction = f"{saving / seconds:.1%}"
    return seconds, saving, fraction, len(file_sizes), max_interval, max(file_sizes) / 1e9


def benchmark_dask(bits, args):
    print_header("rows", "method", "threads, s", "workers, s", "ratio", "CPU ratio")
    with start_cluster(args.threads) as client:

        def time_job(method, **options):
            before = get_cpu_seconds(client)
            seconds, Z = time_call(
                lambda: tl.linkage(bits, method, threads=args.threads, **options)
            )
            return seconds, (get_cpu_seconds(client) - before).total(), Z

        for method in args.methods:
            local_seconds, local_cpu, expected = time_job(method, algorithm="heap")
            dask_seconds, dask_cpu, Z = time_job(method, executor=client)
            assert np.array_equal(Z, expected)
            ratios = dask_seconds / local_seconds, dask_cpu / local_cpu
            print_row(f"{len(bits):,}", method, local_seconds, dask_seconds, *ratios)


def measure_steps(bits, n_workers):
    """Return the CPU seconds, counts and returned bytes of each step of average linkage."""
    steps, run_sweep, merge_clusters = [], rounds.run_sweep, MergePhase.merge_clusters

    def measure_sweep(backend, sweep):
        step = Counter(clusters=sweep.clusters.n_clusters, pairs=sweep.count_pairs())
        n_clusters, merge_result = sweep.clusters.n_clusters, sweep.merge_result
        step["entries"] = sweep.lists.offsets[-1] // 2 if sweep.for_lists else n_clusters**2 / 2

        def count_bytes(result):
            step["bytes"] += sum(array.nbytes for array in result.arrays)
            merge_result(result)

        sweep.merge_result, before = count_bytes, get_cpu_seconds(client)
        run_sweep(backend, sweep)
        step.update(get_cpu_seconds(client) - before)
        steps.append(step)

    def measure_merging(*args):
        before, lower_bounds = time.process_time(), merge_clusters(*args)
        steps[-1]["merging"] = time.process_time() - before
        return lower_bounds

    with (
        start_cluster(n_workers) as client,
        patch.object(rounds, "run_sweep", measure_sweep),
        patch.object(MergePhase, "merge_clusters", measure_merging),
    ):
        before = time.process_time()
        tl.linkage(bits, "average", threads=1, executor=client)
        total = time.process_time() - before
    # The heap on the final matrix takes the coordinator's remaining time.
    steps[-1]["merging"] = total - sum(step["coordinator"] + step["merging"] for step in steps)
    return steps


def benchmark_model(bits, args):
    steps = measure_steps(bits, args.threads)
    if len(steps) < 3:
        raise SystemExit("the model needs two neighbor sweeps; use about 200,000 rows")
    print_header("measured", "ns per pair", "bytes returned", "collecting, ns", "merging, ns")
    rates = []
    for name, step in {"first sweep": steps[0], "second": steps[1], "matrix": steps[-1]}.items():
        per_entry = [step[key] / step["entries"] for key in ("bytes", "coordinator", "merging")]
        rates.append([step["workers"] / step["pairs"], *per_entry])
        print_row(name, *np.multiply(rates[-1], [1e9, 1, 1e9, 1e9]).tolist())
    round_fraction = steps[2]["clusters"] / steps[1]["clusters"]
    print(f"\nPer list or matrix entry. A round leaves {round_fraction:.0%} of the clusters.\n")
    print_model(rates, round_fraction, MODEL_ROWS * bits.shape[1] / 8)


def print_model(rates, round_fraction, data_bytes):
    """`rates` has a row each for the first sweep, later sweeps and the final matrix."""
    limits, tuning = WorkLimits(segment_pair_count=1), SweepTuning()
    working_bytes = planner._USEFUL_BYTES + planner._USEFUL_BYTES_PER_ITEM * MODEL_ROWS
    seconds_per_byte = rates[2][2] / rates[2][1]
    send_seconds = data_bytes * (1 + math.log2(MODEL_NODES)) / LINK_BYTES_PER_SECOND
    totals, n_clusters, n_rounds = np.array([send_seconds, 0, 0]), MODEL_ROWS, 0
    print_header("modeled", "clusters", "sweep, s", "merging, s", "traffic, GB")
    while n_clusters > 1:
        is_matrix = rounds.get_matrix_bytes(n_clusters, limits) <= working_bytes
        pair_seconds, entry_bytes, collecting, merging = rates[2 if is_matrix else min(n_rounds, 1)]
        n_entries, bound_bytes = n_clusters**2 / 2, 0
        if not is_matrix:
            max_entries = limits.max_extra_neighbors * n_clusters
            n_entries = min(limits.max_neighbors_per_member * MODEL_ROWS, max_entries)
            # Each task also receives the bounds of its two index ranges, and returns them.
            bound_bytes = 22 * n_clusters * 2 * n_entries / tuning.max_block_entries
        traffic = entry_bytes * n_entries + bound_bytes
        sweep_seconds = max(
            pair_seconds * MODEL_ROWS**2 / 2 / MODEL_CORES,
            collecting * n_entries + seconds_per_byte * bound_bytes,
            traffic / LINK_BYTES_PER_SECOND,
        )
        row = np.array([sweep_seconds, merging * n_entries, traffic / 1e9])
        totals, n_rounds = totals + row, n_rounds + 1
        name = "matrix" if is_matrix else f"round {n_rounds}"
        print_row(name, f"{n_clusters:,.0f}", *row.tolist())
        n_clusters = 1 if is_matrix else n_clusters * round_fraction
    print_row("total", "", *totals.tolist())
    seconds = totals[:2].sum()
    peak_bytes = working_bytes + planner._BYTES_PER_ITEM * MODEL_ROWS + 2 * data_bytes
    print(
        f"\n{seconds / 60:.0f} minutes, {totals[1] / seconds:.0%} of them merging on one core. "
        f"Sending {data_bytes / 1e9:.1f} GB to {MODEL_NODES} workers takes {send_seconds:.0f} s. "
        f"The coordinator holds at most {peak_bytes / 1e9:.0f} GB."
    )


if __name__ == "__main__":
    jobs = {"checkpoint": benchmark_checkpoint, "dask": benchmark_dask, "model": benchmark_model}
    parser = create_parser(__doc__, 200_000)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--methods", nargs="+", default=["average"])
    parser.add_argument("--directory", help="for the checkpoint (default: a temporary directory)")
    args = parser.parse_args()
    print_machine_info(args.threads)
    jobs[args.job](load_bits(args.file, args.rows), args)
