import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TEST_DIRECTORY = Path(__file__).parent
pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc and /proc")


def run_with_faults(*arguments, **environment):
    command = [sys.executable, TEST_DIRECTORY / "fault_injection.py", *arguments]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=600)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_allocation_failures_raise_and_leak_nothing(tmp_path):
    library = str(tmp_path / "faults.so")
    subprocess.run(
        ["cc", "-shared", "-fPIC", TEST_DIRECTORY / "fault_injection.c", "-o", library], check=True
    )
    assert int(run_with_faults("allocations", library, LD_PRELOAD=library)) > 1000


def test_interrupts_at_random_times():
    assert int(run_with_faults("interrupts", "0", "2").split()[0]) > 5
