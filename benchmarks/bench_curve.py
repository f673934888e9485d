"""Plot the time and memory of average linkage against the row count, with SciPy and fastcluster.

Each measurement runs in a new process. A peer's curve ends where its matrices would exceed
physical memory or its next run would exceed --timeout.
"""

import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import fastcluster
import matplotlib.pyplot as plt
import numpy as np
from common import compute_numkong_pdist, create_parser, profile_call
from datasets import load_packed, to_bits
from scipy.cluster.hierarchy import linkage

import thetalink as tl

ROOT = Path(__file__).parents[1]
PEER_BYTES_PER_PAIR = 16  # the condensed matrix and one copy


def profile_implementation(name, n_rows, options):
    """Return one point of a curve: the row count, seconds and peak GB."""
    packed, n_bits = load_packed(options.file, n_rows)
    implementations = {
        "SciPy": lambda: linkage(np.unpackbits(packed, axis=1), "average", "jaccard"),
        "NumKong + SciPy": lambda: linkage(
            compute_numkong_pdist(packed, options.threads), "average"
        ),
        "NumKong + fastcluster": lambda: fastcluster.linkage(
            compute_numkong_pdist(packed, options.threads), "average", preserve_input=False
        ),
        "thetalink": lambda: tl.linkage(
            to_bits(packed, n_bits), "average", threads=options.threads
        ),
    }
    return len(packed), *profile_call(implementations[name])[:2]


def measure_curve(name, options):
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    points = []
    for n in options.rows:
        is_too_large = PEER_BYTES_PER_PAIR * n * n / 2 > 0.85 * physical_bytes
        is_too_slow = points and points[-1][1] * (n / points[-1][0]) ** 2 > options.timeout
        if name != "thetalink" and (is_too_large or is_too_slow):
            break
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            points.append(pool.submit(profile_implementation, name, n, options).result())
        print(name, *points[-1], flush=True)
    return points


def plot_curves(curves, options):
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for panel, column, label in zip(panels, [1, 2], ["seconds", "peak memory, GB"], strict=True):
        for (name, points), marker in zip(curves.items(), "^sDo", strict=True):
            x, y = np.array(points)[:, [0, column]].T
            panel.loglog(x, y, marker=marker, markersize=4, label=name)
        panel.set(xlabel="rows", ylabel=label)
        panel.grid(alpha=0.3)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    panels[0].legend(frameon=False)
    figure.suptitle(f"Average linkage on Jaccard distances, {options.threads} threads")
    figure.savefig(options.image, dpi=110)


if __name__ == "__main__":
    parser = create_parser(__doc__, [1000, 3000, 10_000, 20_000, 40_000, 100_000, 200_000])
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one run of a peer")
    parser.add_argument("--results", type=Path, default=ROOT / "benchmarks/results/curve.json")
    parser.add_argument("--image", type=Path, default=ROOT / "docs/images/curve.png")
    parser.add_argument("--plot-only", action="store_true", help="plot the existing --results")
    arguments = parser.parse_args()
    if not arguments.plot_only:
        names = "SciPy", "NumKong + SciPy", "NumKong + fastcluster", "thetalink"
        results = {name: measure_curve(name, arguments) for name in names}
        arguments.results.write_text(json.dumps(results) + "\n")
    plot_curves(json.loads(arguments.results.read_text()), arguments)
