"""The planner is a pure function, so these tests plan jobs of any size without running them."""

import numpy as np
import pytest
from plans import run_linkage

import thetalink as tl
from thetalink import _core
from thetalink._linkage.methods import METHOD_SPECS, Algorithm
from thetalink._linkage.options import ExecutionOptions
from thetalink._linkage.plan import Store
from thetalink._linkage.planner import SourceInfo, create_plan

MEMORY_LIMIT = 16 * 10**9


def plan_job(method, n_items, has_expensive_pairs=False, **options):
    source = SourceInfo(n_items, 256 * n_items, 0, 256, has_expensive_pairs)
    return create_plan(source, METHOD_SPECS[method], ExecutionOptions(**options), MEMORY_LIMIT)


@pytest.mark.parametrize(
    ("method", "n_items", "options", "algorithm", "store"),
    [
        ("single", 100, {}, Algorithm.PRIM, Store.DENSE_PRIM),
        ("single", 10**6, {}, Algorithm.PRIM, Store.FRONTIER),
        ("single", 100, {"algorithm": "heap"}, Algorithm.BOUNDED, Store.NEIGHBOR_LISTS),
        ("average", 40_000, {}, Algorithm.NN_CHAIN, Store.ROW_CACHE),
        ("average", 10**6, {}, Algorithm.BOUNDED, Store.NEIGHBOR_LISTS),
        ("average", 40_000, {"max_memory": 10**8}, Algorithm.BOUNDED, Store.NEIGHBOR_LISTS),
        ("average", 40_000, {"until_height": 0.3}, Algorithm.BOUNDED, Store.NEIGHBOR_LISTS),
        ("average", 100, {"until_height": 0.3}, Algorithm.NN_CHAIN, Store.ROW_CACHE),
        ("ward", 100, {"algorithm": "heap"}, Algorithm.BOUNDED, Store.NEIGHBOR_LISTS),
        ("median", 100, {"algorithm": "heap"}, Algorithm.SCIPY_GENERIC, Store.ROW_CACHE),
        ("flexible", 100, {}, Algorithm.HEAP, Store.ROW_CACHE),
        ("eml", 100, {}, Algorithm.EML, Store.ROW_CACHE),
        ("twostage", 100, {}, Algorithm.KRUSKAL, Store.LINKS),
        ("diana", 100, {}, Algorithm.DIANA, Store.SUMS),
    ],
)
def test_selects_path(method, n_items, options, algorithm, store):
    plan = plan_job(method, n_items, **options)
    assert (plan.algorithm, plan.store) == (algorithm, store)
    assert plan.working_bytes < plan.budget == options.get("max_memory", MEMORY_LIMIT // 2)


def test_precomputes_the_matrix_for_expensive_pairs_if_it_fits():
    assert plan_job("average", 10_000, True).precompute_matrix
    assert not plan_job("average", 10_000, False).precompute_matrix
    assert not plan_job("average", 10_000, True, max_memory=5 * 10**8).precompute_matrix
    assert not plan_job("single", 10_000, True).precompute_matrix


@pytest.mark.parametrize(
    ("method", "options", "hint"),
    [
        ("centroid", {}, "method='average'"),
        ("average", {"algorithm": "chain"}, "algorithm='auto'"),
        ("single", {"max_memory": 10**6}, "max_memory"),
    ],
)
def test_rejects_a_job_that_cannot_fit(method, options, hint):
    with pytest.raises(MemoryError, match=hint):
        plan_job(method, 10**6, **options)


@pytest.mark.parametrize(
    ("method", "expected"),
    [("single", ("prim", "frontier")), ("ward", ("chain", "rows")), ("median", ("heap", "rows"))],
)
def test_result_has_the_run_record(method, expected):
    run_info = run_linkage([1.0, 2.0, 3.0], method).run_info
    assert run_info[:4] == (*expected, True, 2)
    assert run_info == tl.last_run()


def test_binding_rejects_buffers_of_the_wrong_length_or_dtype():
    def create_source(distances):
        side = distances, None, 4
        return _core.Source("condensed", side, side, 0, "mismatches", 1, 0)

    context = _core.CoreContext(0, 1)
    with pytest.raises(ValueError, match="distances has length 5"):
        create_source(np.ones(5))
    with pytest.raises(ValueError, match="dtype"):
        create_source(np.ones(6, np.float32))
    with pytest.raises(ValueError, match="merges has length 2"):
        context.run_linkage(create_source(np.ones(6)), "nn-chain", "average", np.empty((2, 4)))


def test_defers_pairs_only_in_a_large_chain_on_cheap_rows():
    assert plan_job("ward", 20_000).defer_pairs
    assert not plan_job("ward", 5000).defer_pairs
    assert not plan_job("ward", 20_000, True).defer_pairs
    assert not plan_job("ward", 20_000, max_memory=10**8).defer_pairs
    assert not plan_job("centroid", 20_000).defer_pairs
    precomputed = SourceInfo(20_000)
    plan = create_plan(precomputed, METHOD_SPECS["ward"], ExecutionOptions(), MEMORY_LIMIT)
    assert not plan.defer_pairs


def test_cluster_runs_large_jobs_in_bounded_memory():
    tree = tl.cluster(np.random.default_rng(0).random((30_001, 8)) < 0.5)
    assert tree.settings["store"] == "neighbours"


@pytest.mark.parametrize(
    ("n_items", "options", "store"),
    [
        (30_001, {}, Store.ROW_CACHE),
        (30_000, {"prefers_scipy_ties": False}, Store.ROW_CACHE),
        (30_001, {"prefers_scipy_ties": False}, Store.NEIGHBOR_LISTS),
        (30_001, {"prefers_scipy_ties": False, "algorithm": "chain"}, Store.ROW_CACHE),
    ],
)
def test_store_of_large_jobs_depends_on_tie_preference(n_items, options, store):
    assert plan_job("average", n_items, **options).store is store


def test_precomputed_distances_stay_on_the_row_cache():
    options = ExecutionOptions(prefers_scipy_ties=False)
    plan = create_plan(SourceInfo(30_001), METHOD_SPECS["average"], options, MEMORY_LIMIT)
    assert plan.store is Store.ROW_CACHE
