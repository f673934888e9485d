"""Smoke-test the installed package and its command against SciPy.

Only the required dependencies are imported. The optional argument is the name of the kernel set
that thetalink is expected to select on this CPU.
"""

import gzip
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import thetalink as tl

EXAMPLE_PATH = Path(__file__).resolve().parents[1] / "examples" / "nci.fps.gz"


def main(expected_kernel=None):
    assert tl.__version__ == metadata.version("thetalink")
    assert expected_kernel in (None, tl.active_kernel()), tl.available_kernels()

    with gzip.open(EXAMPLE_PATH, "rt") as lines:
        rows = [list(bytes.fromhex(line.split()[0])) for line in lines if line[0] != "#"]
    X = np.unpackbits(np.array(rows, np.uint8), axis=1).astype(bool)

    with tempfile.TemporaryDirectory() as output_directory:
        command = [sys.executable, "-m", "thetalink", EXAMPLE_PATH, "--output", "tree.npy"]
        subprocess.run(command, cwd=output_directory, check=True, stdout=subprocess.DEVNULL)
        Z = np.load(Path(output_directory, "tree.npy"))
    assert hierarchy.is_valid_linkage(Z)
    assert np.array_equal(Z, tl.linkage(X, "average", metric="jaccard", threads=2))

    # Only these methods are free of arithmetic that SciPy rounds differently on some platforms.
    subset = X[:200]
    distances = pdist(subset, "jaccard")
    for method in ("single", "complete"):
        actual = tl.linkage(subset, method, metric="jaccard")
        assert np.array_equal(actual, hierarchy.linkage(distances, method)), method

    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "scipy"))
    print(f"passed on Python {sys.version.split()[0]}, {versions}, {tl.active_kernel()} kernels")


if __name__ == "__main__":
    main(*sys.argv[1:])
