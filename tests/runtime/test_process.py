"""Interaction with the host process: signals, progress, forks and imports."""

import os
import sys

import numpy as np
import pytest
from samples import make_sample

import thetalink as tl

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

LONG_CALLS = [
    "tl.linkage(bits, 'single')",
    "tl.linkage(bits, 'average', max_memory='600MB')",
    "tl.linkage(subset, 'ward')",
    "tl.linkage(subset, 'average', algorithm='heap')",
    "tl.linkage(subset, 'median')",
    "tl.linkage(points, 'complete')",
    "tl.linkage(points, 'single', 'canberra')",
    "tl.pdist(points)",
    "tl.Bits(np.broadcast_to(1.0, (4_000_000, 1000)))",
]


@requires_linux
@pytest.mark.parametrize("call", LONG_CALLS)
def test_sigint_stops_call_and_frees_memory(python, call):
    """The signal comes from a Python thread, which can run only if the call releases the GIL."""
    output = python(
        f"""
        import os, signal, threading, time
        import scipy.spatial.distance
        packed = np.random.default_rng(0).integers(0, 2**63, (200_000, 32), np.uint64)
        bits, subset = (tl.Bits.from_packed(rows, 2048) for rows in (packed, packed[:30_000]))
        points = np.random.default_rng(0).random((9000, 1500))

        def get_resident_bytes():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        def interrupt():
            signal_times.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        signal_times, before = [], get_resident_bytes()
        timer = threading.Timer(0.3, interrupt)
        timer.start()
        try:
            {call}
        except KeyboardInterrupt:
            cpu_seconds = time.process_time() - signal_times[0]
        print(cpu_seconds, get_resident_bytes() - before)
    """,
        env={**os.environ, "OMP_NUM_THREADS": "2"},
    )
    cpu_seconds, retained_bytes = map(float, output.split())
    assert cpu_seconds < 1  # processor time on two threads, so that a busy machine passes
    assert retained_bytes < 40e6


@pytest.mark.parametrize("options", [{}, {"max_memory": "60MB"}, {"algorithm": "heap"}])
def test_progress_is_monotonic_and_ends_at_one(options):
    fractions = []
    bits = tl.Bits(make_sample("uniform", 14_000, 2048, 1000))
    tl.linkage(bits, "average", progress=fractions.append, threads=1, **options)
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < fractions[-2] <= fractions[-1] == 1


def test_callback_exception_stops_call():
    def raise_error(fraction):
        raise LookupError(fraction)

    with pytest.raises(LookupError) as caught:
        tl.linkage(
            tl.Bits(make_sample("uniform", 30_000, 2048, 1000)), threads=2, progress=raise_error
        )
    assert caught.value.args[0] < 1


def test_progress_bar_writes_to_stderr(capsys):
    tl.pdist(np.eye(3), progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


@requires_linux
def test_threads_end_with_call_and_work_after_fork(python):
    output = python("""
        import os
        bits = tl.Bits(make_sample("clustered", 5000, 256))
        before = len(os.listdir("/proc/self/task"))
        Z = tl.linkage(bits, "average", threads=4)
        assert len(os.listdir("/proc/self/task")) <= before + 1  # the last may still be exiting
        if not os.fork():
            os._exit(7 if np.array_equal(Z, tl.linkage(bits, "average", threads=4)) else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert output == "7"


def test_native_call_does_not_import_large_dependencies(python):
    output = python("""
        import sys
        tl.linkage([[0, 1], [1, 1], [1, 0]], "average", "jaccard")
        print(sorted({"scipy", "tqdm", "pandas"} & sys.modules.keys()), end=" ")
        print(tl.hierarchy.fcluster.__name__)
    """)
    assert output == "[] fcluster"


def test_environment_variable_selects_kernel(python):
    last = tl.available_kernels()[-1]
    assert python("print(tl.active_kernel())", env={**os.environ, "THETALINK_KERNEL": last}) == last
    with pytest.raises(ValueError, match=r"kernel.*'mmx'"), tl.use_kernel("mmx"):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="tests POSIX start methods")
def test_progress_bar_leaves_multiprocessing_untouched(python):
    output = python("""
        import multiprocessing, psutil, threading
        tl.pdist(np.eye(3), progress=True)
        start_method = multiprocessing.get_start_method(allow_none=True)
        print(start_method, psutil.Process().children(), threading.active_count())
    """)
    assert output == "None [] 1"


def test_import_changes_no_import_hook_or_environment_variable(python):
    code = """
        os.environ.pop("KMP_DUPLICATE_LIB_OK", None)
        before = [*sys.meta_path], [*sys.path_hooks], {**os.environ}
        import thetalink
        thetalink.linkage([[0], [1]])
        print(before == (sys.meta_path, sys.path_hooks, {**os.environ}))
    """
    assert python(code, prelude="import os, sys, numpy") == "True"
