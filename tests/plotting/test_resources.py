"""Memory use and cancellation of the plots on wide data."""

import signal
import sys
import threading

import numpy as np
import pytest

import thetalink as tl
from thetalink._plotting.layout import binning


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_plots_and_report_stay_within_max_memory(python):
    output = python("""
        import tempfile
        from samples import measure_peak_memory

        tl.cluster(np.eye(9, dtype=bool)).report()  # Load Matplotlib and its fonts.
        packed = np.random.default_rng(0).integers(0, 256, (900, 12_500), np.uint8)
        tree = tl.cluster(tl.Bits.from_packed(packed, 100_000, "little"), max_memory="150MB")
        with tempfile.TemporaryDirectory() as directory:
            for method in tree.plot, tree.plot_heatmap:
                print(measure_peak_memory(lambda: method(f"{directory}/a.png", k=9))[0])
        print(measure_peak_memory(lambda: tree.report(k=9))[0])
    """)
    assert max(map(int, output.split())) < 150e6


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
def test_keyboard_interrupt_cancels_feature_clustering(monkeypatch):
    completed, main_thread = [], threading.get_ident()

    def interrupt_linkage(*args, progress, **kwargs):
        def report_progress(fraction):
            if not interrupted.is_set():
                interrupted.set()
                threading.Event().wait(0.1)  # The main thread starts to wait for the result.
                signal.pthread_kill(main_thread, signal.SIGINT)
                threading.Event().wait(0.5)  # The main thread handles the signal meanwhile.
            progress(fraction)

        interrupted = threading.Event()
        completed.append(tl.linkage(*args, progress=report_progress, **kwargs))

    monkeypatch.setattr(binning, "linkage", interrupt_linkage)
    tree = tl.cluster(np.random.default_rng(0).random((128, 3000)) < 0.5)
    with pytest.raises(KeyboardInterrupt):
        tree.plot_heatmap()
    assert not completed
