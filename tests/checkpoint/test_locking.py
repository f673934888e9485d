"""A checkpoint is locked for exactly as long as the call that uses it."""

import os

import pytest
from samples import make_sample

import thetalink as tl

requires_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# The child lives until `release_child` is closed in all other processes.
FORKING_JOB = """
import os, sys
import thetalink as tl
from samples import make_sample
bits = tl.Bits(make_sample("clustered", 300, 64))
wait_for_release, release_child = os.pipe()
children = []

def run_job(progress=None):
    return tl.linkage(bits, "average", checkpoint=PATH, max_memory="150kB", progress=progress)

def fork_waiting_child(fraction):
    if not children:
        children.append(os.fork())
        if not children[0]:
            os.close(release_child)
            os.read(wait_for_release, 1)
            os._exit(0)
"""


@pytest.fixture
def run_forking_job(python, path):
    return lambda code: python(code, prelude=f"PATH = {str(path)!r}\n{FORKING_JOB}")


def test_rejects_concurrent_job(path):
    bits, errors = tl.Bits(make_sample("clustered", 300, 64)), []

    def start_second_job(fraction):
        if not errors:
            before = path.read_bytes()
            with pytest.raises(ValueError, match="in use") as error:
                tl.linkage(bits, "average", checkpoint=path)
            errors.append(str(error.value))
            assert path.read_bytes() == before

    tl.linkage(bits, "average", checkpoint=path, max_memory="150kB", progress=start_second_job)
    assert str(path) in errors[0]


@requires_fork
def test_lock_ends_with_call_while_forked_child_lives(run_forking_job):
    output = run_forking_job("print((run_job(fork_waiting_child) == run_job()).all())")
    assert output == "True"


@requires_fork
def test_lock_ends_when_process_dies_while_forked_child_lives(run_forking_job):
    output = run_forking_job("""
        wait_for_start, report_start = os.pipe()

        def fork_and_die(fraction):
            if os.fork() == 0:
                os.close(release_child)
                os.write(report_start, b"1")
                os.read(wait_for_release, 1)
            os._exit(0)

        if os.fork() == 0:
            run_job(fork_and_die)
        os.wait()
        os.read(wait_for_start, 1)
        print(len(run_job()))
    """)
    assert output == "299"


@requires_fork
def test_exiting_child_neither_writes_nor_unlocks(run_forking_job):
    output = run_forking_job("""
        from pathlib import Path

        def fork_exiting_child(fraction):
            if fraction > 0.5 and not children:
                before = Path(PATH).read_bytes()
                children.append(os.fork())
                if not children[0]:
                    sys.exit()  # unwinds through the child's copy of the call
                print(os.wait()[1], Path(PATH).read_bytes() == before)
                try:
                    run_job()
                except ValueError as error:
                    print("in use" in str(error))

        run_job(fork_exiting_child)
    """)
    assert output.split() == ["0", "True", "True"]
