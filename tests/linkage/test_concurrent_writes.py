"""A call returns or raises if its input changes while it runs."""

import threading
import time
from contextlib import suppress

import numpy as np
import pytest

import thetalink as tl

TIMEOUT_SECONDS = 60


@pytest.mark.parametrize("method", ["centroid", "median", "average", "diana"])
def test_terminates_while_another_thread_writes_to_the_input(method):
    rng = np.random.default_rng(0)
    distances = tl.pdist(rng.normal(size=(1500, 5)), metric="euclidean")
    deadline = time.monotonic() + TIMEOUT_SECONDS
    is_finished = threading.Event()

    def overwrite_distances():
        while not is_finished.is_set():
            np.multiply(distances, 1.0001, out=distances)

    def check_deadline(*_):
        assert time.monotonic() < deadline

    writer = threading.Thread(target=overwrite_distances)
    writer.start()
    try:
        Z = tl.linkage(distances, method, progress=check_deadline)
    finally:
        is_finished.set()
        writer.join()
    assert Z[-1, 3] == 1500


@pytest.mark.parametrize("value", [np.nan, -1.0, np.inf, 1e-9, 1e300])
def test_diana_terminates_if_distances_change_after_validation(value):
    distances = tl.pdist(np.random.default_rng(0).normal(size=(3000, 5)), metric="euclidean")
    deadline, finished = time.monotonic() + TIMEOUT_SECONDS, threading.Event()

    def overwrite_distances():
        time.sleep(0.02)
        while not finished.is_set():
            distances.fill(value)

    def check_deadline(*_):
        assert time.monotonic() < deadline

    writer = threading.Thread(target=overwrite_distances)
    writer.start()
    try:
        with suppress(ValueError):
            assert tl.linkage(distances, "diana", progress=check_deadline)[-1, 3] == 3000
    finally:
        finished.set()
        writer.join()
