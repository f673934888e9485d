"""Time the statistics, exports and plots of a large tree, each on a newly loaded tree.

The Ctrl-C column is the longest interval in which Python ran no signal handler. Unix only.
"""

import signal
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import create_parser, print_header, print_machine_info, print_row, time_call
from datasets import load_packed

import thetalink as tl


def create_jobs(tree, tree_path):
    """Return functions of a tree, by name. Output files are written next to `tree_path`."""
    labels, fine_labels = tree.cut(20), tree.cut(similarity=0.5)
    png_path = tree_path.with_suffix(".png")
    jobs = {
        "load": lambda _: tl.load(tree_path),
        "save": lambda tree: tree.save(tree_path),
        "cut": lambda tree: tree.cut(similarity=0.5),
        "to_newick": tl.Tree.to_newick,
        "indicators": lambda tree: tree.indicators(labels),
        "history": tl.Tree.history,
        "cophenetic_correlation": tl.Tree.cophenetic_correlation,
        "silhouette, k = 2 to 20": lambda tree: tree.silhouette(range(2, 21)),
        "silhouette_widths, similarity 0.5": lambda tree: tree.silhouette_widths(fine_labels),
        "medoids, k = 20": lambda tree: tree.medoids(labels),
        "describe, k = 20": lambda tree: tree.describe(labels),
        "suggest_k": tl.Tree.suggest_k,
        "notebook preview": tl.Tree._repr_html_,
        "plot, similarity 0.6": lambda tree: tree.plot(png_path, similarity=0.6),
        "plot, R² axis": lambda tree: tree.plot(png_path, axis="r2"),
        "plot_criteria": lambda tree: tree.plot_criteria(png_path),
        "report": lambda tree: tree.report(tree_path.with_suffix(".html")),
    }
    for path in map(tree_path.with_suffix, (".png", ".svg", ".pdf")):
        jobs[f"plot, {path.suffix}"] = lambda tree, path=path: tree.plot(path, k=30)
        jobs[f"plot_heatmap, {path.suffix}"] = lambda tree, path=path: tree.plot_heatmap(path, k=30)
    return jobs


def time_with_signals(function):
    """Return the elapsed seconds of one call, and the longest delay of a periodic signal."""
    times = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    seconds = time_call(function)[0]
    signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds, float(np.diff([*times, time.perf_counter()]).max())


def main(options, output_directory):
    if n_bits := options.random_bits:
        packed = np.random.default_rng(0).integers(0, 256, (options.rows, n_bits // 8), np.uint8)
    else:
        packed, n_bits = load_packed(options.file, options.rows)
    names = [f"ZINC{i:08}" for i in range(len(packed))]
    bits = tl.Bits.from_packed(packed, n_bits, "little", names)
    cluster_seconds, tree = time_call(partial(tl.cluster, bits, threads=options.threads))
    tree_path = output_directory / "large.tree"
    tree.save(tree_path)
    tl.cluster([[0, 1], [1, 1]]).plot(output_directory / "warm_up.png")  # imports Matplotlib

    print_machine_info(options.threads)
    print_header(f"{len(tree):,} rows", "seconds", "Ctrl-C, s")
    print_row("cluster", cluster_seconds, "")
    for name, job in create_jobs(tree, tree_path).items():
        if not options.filter or any(text in name for text in options.filter):
            loaded_tree = tl.load(tree_path)
            loaded_tree.threads = options.threads
            print_row(name, *time_with_signals(partial(job, loaded_tree)))


if __name__ == "__main__":
    parser = create_parser(__doc__, 200_000)
    parser.add_argument(
        "--filter", nargs="+", help="run only jobs whose name contains one of these"
    )
    parser.add_argument("--random-bits", type=int, help="use random rows; a multiple of 8")
    warnings.simplefilter("ignore", tl.TiedCutWarning)
    with tempfile.TemporaryDirectory() as directory:
        main(parser.parse_args(), Path(directory))
