import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from samples import FINGERPRINTS

import thetalink as tl

# Some tests send SIGINT, which a shell's background jobs ignore by default.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(params=["avx512", "avx2", "baseline", "neon"])
def kernel(request):
    """Parametrize a test over the kernels, skipping those that this CPU does not support."""
    if request.param not in tl.available_kernels():
        pytest.skip(f"this CPU has no {request.param}")
    with tl.use_kernel(request.param):
        yield request.param


@pytest.fixture(scope="session")
def fingerprints():
    """Return a function that reads the first rows of an external file of real fingerprints."""

    def load_fingerprints(name, n_rows):
        if not FINGERPRINTS.exists():
            pytest.skip("the fingerprint files are absent")
        with np.load(FINGERPRINTS / f"{name}.npz") as file:
            return tl.Bits.from_packed(file["packed"][:n_rows], int(file["n_bits"]), "little")

    return load_fingerprints


@pytest.fixture(scope="session")
def python():
    """Return a function that executes `prelude` and `code` in a subprocess and returns stdout."""

    def run_python(
        code,
        prelude="import numpy as np, thetalink as tl; from samples import make_sample",
        **options,
    ):
        result = subprocess.run(
            [sys.executable, "-c", f"{prelude}\n{textwrap.dedent(code)}"],
            cwd=Path(__file__).parent / "support",
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **options,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run_python
