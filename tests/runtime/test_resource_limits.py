import math
import os
import sys

import numpy as np
import psutil
import pytest
from samples import make_sample

import thetalink as tl
from thetalink._runtime import cgroups, memory, system, threads


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


def test_cgroup_v2_uses_lowest_limit_of_ancestors(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/cpu.max": "250000 100000\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
        "sys/fs/cgroup/job/memory.max": "max\n",
        "sys/fs/cgroup/job/step/memory.max": "1000\n",
    }
    root = write_files(tmp_path, files)
    assert (cgroups.get_cpu_quota(root), cgroups.get_memory_limit(root)) == (2.5, 1000)


def test_cgroup_v1_with_namespaced_mount(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "2000\n",
    }
    root = write_files(tmp_path, files)
    assert (cgroups.get_cpu_quota(root), cgroups.get_memory_limit(root)) == (0.5, 2000)


def test_no_cgroups(tmp_path):
    assert (cgroups.get_cpu_quota(str(tmp_path)), cgroups.get_memory_limit(str(tmp_path))) == (
        None,
        None,
    )


@pytest.mark.parametrize(
    ("quota", "variable", "expected"),
    [(None, "", 8), (2.5, "", 3), (0.1, "", 1), (None, "2,1", 2), (4, "64", 4), (None, "x", 8)],
)
def test_default_thread_count(monkeypatch, quota, variable, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(cgroups, "get_cpu_quota", lambda: quota)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads.get_default_thread_count() == expected


@pytest.mark.parametrize(
    ("max_memory", "expected"),
    [("8GB", 8e9), ("8 gb", 8e9), ("1.5G", 1.5e9), ("512MiB", 2**29), ("100", 100), (2e9, 2e9)],
)
def test_parse_bytes(max_memory, expected):
    assert memory.parse_bytes(max_memory) == expected


def test_memory_matches_psutil():
    assert system.get_memory_limits()[0] == psutil.virtual_memory().total
    assert 0 < memory.get_memory_limit() <= psutil.virtual_memory().total


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize(("limit", "statm_index"), [("RLIMIT_AS", 0), ("RLIMIT_DATA", 5)])
def test_resource_limit_selects_bounded_store(python, limit, statm_index):
    output = python(f"""
        import resource
        bits = tl.Bits(make_sample("clustered", 20_000, 256))
        used = int(open("/proc/self/statm").read().split()[{statm_index}]) * resource.getpagesize()
        resource.setrlimit(resource.{limit}, (used + 400_000_000,) * 2)
        print(tl.linkage(bits, "average")[-1, 3], tl.last_run().store)
    """)
    assert output == "20000.0 neighbours"


def test_cgroup_memory_high_is_a_limit_and_page_cache_is_available(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job\n",
        "sys/fs/cgroup/job/memory.max": "9000\n",
        "sys/fs/cgroup/job/memory.high": "5000\n",
        "sys/fs/cgroup/job/memory.stat": "anon 1000\nfile 3900\nanon_thp 7\n",
    }
    root = write_files(tmp_path, files)
    assert (cgroups.get_memory_limit(root), cgroups.get_available_memory(root)) == (5000, 4000)


def test_python_cpu_count_sets_default_thread_count(python):
    code = "print(tl._runtime.threads.get_default_thread_count())"
    assert python(code, env=os.environ | {"PYTHON_CPU_COUNT": "1", "OMP_NUM_THREADS": "2"}) == "1"


@pytest.mark.parametrize("function", [tl.linkage, tl.pdist])
def test_job_that_needs_98_percent_of_memory_is_rejected(function):
    n_rows = math.isqrt(int(0.98 * psutil.virtual_memory().total) // 4)
    points = np.random.default_rng(0).random((n_rows, 2))
    with pytest.raises(MemoryError, match="distance matrix"):
        function(points, metric="canberra", progress=lambda _: pytest.fail("the job started"))


def test_system_load_rejects_allocations_but_does_not_change_the_plan(monkeypatch):
    bits = tl.Bits(make_sample("clustered", 4000, 256))
    expected = tl.linkage(bits, "average"), tl.last_run(), memory.get_memory_limit()
    monkeypatch.setattr(system, "get_available_memory", lambda: [20_000_000])
    assert np.array_equal(tl.linkage(bits, "average"), expected[0])
    assert (tl.last_run(), memory.get_memory_limit()) == expected[1:]
    with pytest.raises(MemoryError, match=r"64 MB.*19 MB"):
        tl.pdist(bits)
    with pytest.raises(MemoryError, match="19 MB"):
        memory.require_memory(expected[2] * 3 // 4, "a plan", "", expected[2])
