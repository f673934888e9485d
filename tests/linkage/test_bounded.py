"""The bounded engine, selected by small memory budgets."""

import re
from copy import replace

import numpy as np
import pytest
import scipy.sparse as sp
from bounded_jobs import REDUCIBLE_METHODS, run_bounded
from oracles import METHODS, assert_closest_pairs, compute_scipy_pdist
from samples import KINDS, make_sample
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage, linkage
from scipy.spatial.distance import pdist

import thetalink as tl
from thetalink._linkage.bounded.chain_segments import SegmentedChain
from thetalink._linkage.bounded.limits import WorkLimits
from thetalink._runtime import memory


def link_within_budget(data, method, max_memory, **options):
    algorithm = "heap" if method == "single" else "auto"
    Z = tl.linkage(data, method, algorithm=algorithm, max_memory=max_memory, **options)
    assert tl.last_run()[:3] == ("heap", "neighbours", False)
    assert is_valid_linkage(Z)
    assert is_monotonic(Z)
    return Z


@pytest.mark.parametrize(("n", "width", "budget"), [(200, 20, 50_000), (900, 150, 500_000)])
@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
@pytest.mark.parametrize("kind", KINDS)
def test_merges_closest_pairs(kind, method, n, width, budget):
    X = make_sample(kind, n, width)
    assert_closest_pairs(
        link_within_budget(X, method, budget, metric="jaccard"),
        compute_scipy_pdist(X, "jaccard"),
        method,
    )


METRIC_OPTIONS = [
    *({"metric": name} for name in ("dice", "sokalsneath", "hamming", "euclidean")),
    *({"metric": name} for name in ("russellrao", "yule", "cityblock", "chebyshev")),
    {"theta": 0.3},
    {"theta": 1e6},
    {"metric": "s_theta", "theta": 7},
    {"metric": "jaccard", "sqrt": True},
]


@pytest.mark.parametrize("seed", range(120))
def test_each_metric(seed):
    rng = np.random.default_rng(seed)
    options, method = METRIC_OPTIONS[seed % 12], REDUCIBLE_METHODS[seed // 12 % 5]
    if method == "ward" and options in METRIC_OPTIONS[4:8]:
        options = {"metric": "rogerstanimoto"}
    n = int(rng.integers(120, 600))
    X = make_sample(rng.choice(list(KINDS)), n, rng.integers(8, 100), seed=seed)
    Z = link_within_budget(X, method, n * int(rng.integers(220, 500)), **options)
    assert_closest_pairs(Z, tl.pdist(X, **options), method)


@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_clusters_larger_than_batch_with_sampled_bounds(method):
    X = np.vstack([make_sample("giant", 2300, 300, 30), make_sample("clustered", 700, 300, 30)])
    assert_closest_pairs(
        link_within_budget(X, method, "3MB", metric="jaccard"), tl.pdist(X, "jaccard"), method
    )


@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_points_and_matrices_match_scipy_without_ties(method):
    X = np.random.default_rng(0).normal(size=(800, 5)) + 100
    expected = linkage(X, method)
    np.testing.assert_allclose(link_within_budget(X, method, "400kB"), expected, rtol=1e-9)
    np.testing.assert_allclose(link_within_budget(pdist(X), method, "400kB"), expected, rtol=1e-9)
    assert_closest_pairs(link_within_budget(X.round(), method, "400kB"), pdist(X.round()), method)


@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_wide_sparse_rows(method):
    X = (
        make_sample("duplicates", 1500, 500, 6)
        | make_sample("baskets", 1500, 500) & (np.arange(1500) % 2 == 0)[:, None]
    )
    rows, columns = np.nonzero(X)
    wide = sp.csr_array((np.ones(len(rows)), (rows, columns * 1999)), shape=(len(X), 10**6))
    assert_closest_pairs(
        link_within_budget(wide, method, "2MB", metric="dice"), tl.pdist(X, "dice"), method
    )


@pytest.mark.parametrize("kind", ["clustered", "giant", "baskets"])
@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_result_is_independent_of_kernel_and_threads(kind, method):
    bits = tl.Bits(make_sample(kind, 7000, 400, 20))
    trees = set()
    for kernel, threads in zip(tl.available_kernels() * 3, [3, 1, 2], strict=False):
        with tl.use_kernel(kernel):
            trees.add(link_within_budget(bits, method, "70MB", threads=threads).tobytes())
        assert tl.last_run().threads == threads
    assert len(trees) == 1


@pytest.mark.parametrize("max_memory", [None, 300_000])
@pytest.mark.parametrize("stop", [{"until_height": 0.45}, {"until_height": 0}, {"until_k": 150}])
@pytest.mark.parametrize("kind", ["clustered", "giant", "baskets", "duplicates"])
@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_early_stop(method, kind, stop, max_memory):
    X = make_sample(kind, 600, 60)
    algorithm = "auto" if max_memory is None else "heap"
    Z = tl.linkage(X, method, "jaccard", algorithm=algorithm, max_memory=max_memory, **stop)
    n_merges = tl.last_run().n_merges
    min_remaining_distance = assert_closest_pairs(Z, pdist(X, "jaccard"), method, n_merges)
    if "until_k" in stop:
        assert n_merges == 600 - 150
    else:
        assert (
            Z[:n_merges, 2].max(initial=0)
            <= stop["until_height"] * (1 + 1e-12)
            < min_remaining_distance
        )
    assert is_valid_linkage(Z)
    assert Z[-1, 3] == 600
    assert (Z[n_merges:, 2] > Z[:n_merges, 2].max(initial=0)).all()


@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
@pytest.mark.parametrize("step", ["round", "chain_segment", "final_matrix"])
def test_plan_selects_step(method, step):
    X = make_sample("clustered", 600, 100)
    round_step = "boruvka" if method == "single" else "neighbor_lists"
    limits = WorkLimits(segment_pair_count=1e9, max_neighbors_per_member=0)
    if step != "final_matrix":  # no matrix fits
        limits = replace(limits, row_cache_bytes_per_square=1e9)
    if step == "round":
        limits, expected = replace(limits, low_yield_fraction=2), {round_step}
    elif step == "chain_segment":  # the first step of such a job is always a round
        limits = replace(limits, low_yield_fraction=0.001, chain_target_fraction=0)
        expected = {round_step, step}
    else:
        expected = {step}
    result = run_bounded(X, method, "hamming", max_memory="10MB", limits=limits)
    assert set(result.bounded_steps) == expected
    assert result.run_info.store == ("rows" if step == "final_matrix" else "neighbours")
    assert_closest_pairs(result.linkage, pdist(X, "hamming"), method)


@pytest.mark.parametrize(
    ("kind", "method", "expected"),
    [
        ("clustered", "average", ["neighbor_lists", "final_matrix"]),
        ("clustered", "single", ["boruvka", "final_matrix"]),
        ("giant", "average", ["neighbor_lists", "chain_segment"]),
    ],
)
def test_default_limits_select_steps_by_data(kind, method, expected):
    result = run_bounded(make_sample(kind, 900, 150), method, "jaccard", max_memory=500_000)
    assert list(dict.fromkeys(result.bounded_steps)) == expected


@pytest.mark.parametrize("stop", [{}, {"until_height": 0.7}])
@pytest.mark.parametrize("kind", ["giants", "baskets", "nested"])
@pytest.mark.parametrize("method", REDUCIBLE_METHODS)
def test_short_chain_segments(monkeypatch, method, kind, stop):
    limits = WorkLimits(segment_pair_count=9e4, low_yield_fraction=0, large_rows_per_segment=100)
    run_segment, cached_row_counts = SegmentedChain.run_segment, []

    def record_cached_row_count(self, clusters, row_buffer):
        cached_row_counts.append(len(self.cached_rows) // clusters.n_clusters)
        return run_segment(self, clusters, row_buffer)

    monkeypatch.setattr(SegmentedChain, "run_segment", record_cached_row_count)
    if kind == "giants":
        X = np.vstack([make_sample("giant", 200, 300, 30, seed) for seed in range(6)])
    else:
        X = make_sample(kind, *((900, 60) if kind == "baskets" else (700, 700)))
    first, second = (
        run_bounded(X, method, "jaccard", max_memory=250 * len(X), limits=limits, threads=n, **stop)
        for n in (1, 3)
    )
    assert np.array_equal(first.linkage, second.linkage)
    assert_closest_pairs(first.linkage, compute_scipy_pdist(X, "jaccard"), method, first.n_merges)
    if kind == "giants" and method != "single":
        assert "chain_segment" in first.bounded_steps
        assert max(cached_row_counts) > 1


@pytest.mark.parametrize("metric", ["jaccard", "hamming"])
@pytest.mark.parametrize("kind", KINDS)
def test_single_linkage_matches_prim(kind, metric):
    bits = tl.Bits(make_sample(kind, 9000, 300, 20))
    Z, expected = (
        link_within_budget(bits, "single", "8MB", metric=metric),
        tl.linkage(bits, "single", metric),
    )
    assert np.array_equal(Z[:, 2], expected[:, 2])
    for height in np.unique(Z[::500, 2]):
        labels, expected_labels = (fcluster(tree, height, "distance") for tree in (Z, expected))
        assert (
            len(set(zip(labels, expected_labels, strict=True)))
            == labels.max()
            == expected_labels.max()
        )


def test_until_height_is_inclusive():
    tl.linkage(
        [[1, 1, 1, 1, 1], [1, 1, 1, 1, 0], [1, 0, 0, 0, 0]],
        "complete",
        "jaccard",
        until_height=1 - 0.8,
    )
    assert tl.last_run().n_merges == 1


@pytest.mark.parametrize(
    "options",
    [
        {"method": "single"},
        {"method": "average"},
        {"method": "average", "algorithm": "chain"},
        {"method": "centroid"},
    ],
)
def test_size_in_memory_error_is_sufficient(options):
    bits = tl.Bits(make_sample("uniform", 3000, 64))
    with pytest.raises(MemoryError, match="1 kB") as error:
        tl.linkage(bits, max_memory=1000, **options)
    required = re.search(r"needs ([\d.]+ \w+)", str(error.value))[1]
    assert is_valid_linkage(tl.linkage(bits, max_memory=required, **options))


def test_rejects_job_larger_than_machine():
    bits = tl.Bits(np.zeros((3_000_000, 1), bool))
    with pytest.raises(MemoryError, match=r"median linkage of 3,000,000 rows needs [\d.]+ TB"):
        tl.linkage(bits, "median")


@pytest.mark.parametrize(
    ("kind", "method", "budget"),
    [
        ("clustered", "average", 40e6),
        ("uniform", "ward", 150e6),
        ("giant", "complete", 40e6),
        ("baskets", "single", 30e6),
    ],
)
def test_peak_memory_is_within_budget(python, kind, method, budget):
    growth = python(f"""
        from samples import measure_peak_memory
        bits = tl.Bits(make_sample({kind!r}, 30_000, 1024, 30))
        print(measure_peak_memory(lambda: tl.linkage(bits, {method!r}, max_memory={budget}))[0])
    """)
    assert 1e6 < float(growth) <= budget + 32 * 30_000


@pytest.mark.parametrize(("kind", "method"), [("clustered", "single"), ("uniform", "ward")])
def test_peak_memory_with_checkpoint_is_within_budget(python, tmp_path, kind, method):
    growth = python(f"""
        from samples import measure_peak_memory
        from bounded_jobs import SweepTuning, run_bounded
        tuning = SweepTuning(save_interval_seconds=0.05)
        bits = tl.Bits(make_sample({kind!r}, 20_000, 1024, 30))
        options = dict(max_memory=30e6, tuning=tuning, checkpoint={str(tmp_path / "job")!r})
        print(measure_peak_memory(lambda: run_bounded(bits, {method!r}, **options))[0])
    """)
    assert 1e6 < float(growth) <= 30e6 + 32 * 20_000


@pytest.mark.parametrize("algorithm", ["auto", "heap"])
@pytest.mark.parametrize("method", METHODS)
def test_until_height_on_enough_rows_to_change_plan(method, algorithm):
    X = np.random.default_rng(0).random((5000, 2))
    complete_tree = tl.linkage(X, method)
    Z = tl.linkage(X, method, algorithm=algorithm, until_height=0.02)
    n_merges = tl.last_run().n_merges
    assert n_merges == np.argmax(complete_tree[:, 2] > 0.02)
    np.testing.assert_allclose(Z[:n_merges], complete_tree[:n_merges], rtol=1e-9)


@pytest.mark.parametrize(
    ("shift", "scale", "message"), [(-0.02, 1, "0 or more"), (0, 1e200, "overflows")]
)
def test_ward_rejects_negative_and_overflowing_distances(shift, scale, message):
    distances = np.random.default_rng(3).random(499_500) * scale + shift
    with pytest.raises(ValueError, match=message):
        tl.linkage(distances, "ward", max_memory="1MB")


def test_result_is_independent_of_buffer_address():
    X = np.random.default_rng(0).random((1000, 24)) < 0.4
    allocations, trees = [], set()
    for i in range(8):  # at this budget, eight bytes more make the lists longer
        allocations.append(np.empty(20_004 + 2 * i))
        trees.add(link_within_budget(X, "average", 307_166, metric="jaccard").tobytes())
    assert len(trees) == 1


@pytest.mark.parametrize(("method", "bytes_per_square"), [("average", 8.5), ("single", 4.5)])
def test_matches_scipy_where_scipy_just_fits(monkeypatch, method, bytes_per_square):
    X = np.random.default_rng(0).normal(size=(2000, 3)).round(1)
    monkeypatch.setattr(memory, "get_memory_limit", lambda: int(bytes_per_square * 2000**2))
    assert np.array_equal(tl.linkage(X, method, "chebyshev"), linkage(X, method, "chebyshev"))


def test_memory_error_precedes_distance_computation():
    with pytest.raises(MemoryError, match="needs"):
        tl.linkage(np.ones((2000, 3)), "complete", lambda u, v: 1 / 0, max_memory="10MB")
