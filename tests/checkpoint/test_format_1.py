"""Checkpoints that release 0.1.0 wrote."""

import hashlib
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from bounded_jobs import interrupt_job, run_bounded
from oracles import assert_closest_pairs
from scipy.spatial.distance import pdist

import thetalink as tl
from thetalink._checkpoint.journal import Journal
from thetalink._sweep.backends.cpu import CpuBackend

X = (np.arange(1, 241)[:, None] * np.arange(3, 43)) ** 2 % 1009 < 300
BITS = tl.Bits(X)
SPARSE = sp.kron(sp.csr_array(X[:60]), sp.eye_array(1, 1000)).tocsr()


def read_entries(path):
    with closing(Journal(path)) as journal:
        return list(journal.iter_entries())


def copy_fixture(name, path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / name, path)
    return read_entries(path)


def hash_linkage(Z):
    return hashlib.sha256(Z.tobytes()).hexdigest()[:16]


@pytest.fixture
def partitioned_counts(monkeypatch):
    """The cluster count of each sweep that starts without saved blocks."""
    counts, partition = [], CpuBackend.partition

    def record_count(self, sweep):
        counts.append(sweep.clusters.n_clusters)
        return partition(self, sweep)

    monkeypatch.setattr(CpuBackend, "partition", record_count)
    return counts


def test_resumes_within_second_sweep(path, partitioned_counts):
    heights = copy_fixture("format1.ckpt", path)[0].arrays[0][2::3]
    Z = tl.linkage(BITS, "average", checkpoint=path)
    assert_closest_pairs(Z, pdist(X, "jaccard"), "average")
    assert tl.last_run().store == "neighbours"
    assert len(heights) == 240 - 112
    assert np.isin(heights, Z[:, 2]).all()
    assert max(partitioned_counts) < 112
    assert hash_linkage(Z) == "e38b6f045fa41419"  # the result of 0.1.0


def test_resumes_within_merge_phase(path, partitioned_counts):
    entries = copy_fixture("format1_pause.ckpt", path)
    heights = next(entry for entry in entries if "merging" in entry.metadata).arrays[0][2::3]
    Z = tl.linkage(BITS, "average", checkpoint=path)
    assert_closest_pairs(Z, pdist(X, "jaccard"), "average")
    assert len(heights) > 20
    assert np.isin(heights, Z[:, 2]).all()
    assert max(partitioned_counts) <= 240 - len(heights)
    assert hash_linkage(Z) == "ff2641ca03cb443e"  # the result of 0.1.0


def test_file_without_limits_implies_those_of_release_0_1_0(path):
    assert "limits" not in copy_fixture("format1.ckpt", path)[0].metadata["plan"]
    tl.linkage(BITS, "average", checkpoint=path)
    assert read_entries(path)[0].metadata["plan"]["limits"] == {
        "members_per_squared_length": 320,
        "min_neighbors_per_member": 12,
        "max_neighbors_per_member": 64,
        "list_length_factor": 1,
        "base_list_length": 2,
        "max_extra_neighbors": 1024,
        "low_yield_fraction": 0.92,
        "chain_target_fraction": 0.7,
        "segment_pair_count": 63605776696.51638,
        "max_rows_per_merge": 8,
        "large_rows_per_segment": 40,
        "max_cached_rows": 4,
        "row_cache_bytes_per_square": 2.2,
    }


def test_restores_finished_row_cache_job(path):
    assert copy_fixture("format1_rows_finished.ckpt", path)[0].metadata["plan"]["store"] == "rows"
    before = path.read_bytes()
    result = run_bounded(BITS, checkpoint=path)
    assert hash_linkage(result.linkage) == "5a0953dfa38983ad"  # the result of 0.1.0
    assert (result.bounded_steps, result.run_info.store) == ((), "rows")
    assert path.read_bytes() == before


def test_migrates_unfinished_row_cache_job(path):
    entries = copy_fixture("format1_rows_unfinished.ckpt", path)
    assert (entries[0].metadata["plan"]["store"], len(entries)) == ("rows", 5)
    with pytest.raises(ValueError, match="max_memory"):
        tl.linkage(SPARSE, "average", "jaccard", checkpoint=path, max_memory="60MB")

    interrupt_job(path, SPARSE, metric="jaccard")
    plan = read_entries(path)[0].metadata["plan"]
    assert (plan["store"], plan["max_memory"]) == ("neighbours", 50_000_000)
    Z = tl.linkage(SPARSE, "average", "jaccard", checkpoint=path)
    assert_closest_pairs(Z, pdist(X[:60], "jaccard"), "average")
    assert np.array_equal(Z, run_bounded(SPARSE, metric="jaccard", max_memory="50MB").linkage)
