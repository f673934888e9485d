"""`Tree.optimize_leaf_order`, against brute force, a direct dynamic program and SciPy."""

import pickle
import re

import numpy as np
import pytest
from figures import get_axis_labels
from matplotlib.figure import Figure
from samples import make_sample
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

import thetalink as tl
from thetalink._cli.main import main
from thetalink._plotting.layout.geometry import build_geometry
from thetalink._plotting.layout.scales import build_scale

POINTS = np.random.default_rng(0).normal(size=(150, 3))
NAMES = [f"r{row}" for row in range(len(POINTS))]
TREE_OPTIONS = [{}, {"until_k": 9}, {"trim": 0.2, "n_neighbors": 3}, {"ties": "canonical"}]


def get_path_length(D, leaves):
    return D[leaves[:-1], leaves[1:]].sum()


def enumerate_orders(node):
    if node.is_leaf():
        return [[node.id]]
    lefts, rights = enumerate_orders(node.left), enumerate_orders(node.right)
    return [order for a in lefts for b in rights for order in (a + b, b + a)]


def compute_min_length(D, node):
    """Return the leaves of `node`, and the shortest path for each pair of end leaves."""
    if node.is_leaf():
        return [node.id], np.zeros((1, 1))
    (left, A), (right, B) = compute_min_length(D, node.left), compute_min_length(D, node.right)
    lengths = np.full((len(left) + len(right),) * 2, np.inf)
    T = np.array([(row[:, None] + D[np.ix_(left, right)]).min(axis=0) for row in A])
    lengths[: len(left), len(left) :] = [(row[:, None] + B).min(axis=0) for row in T]
    return left + right, np.minimum(lengths, lengths.T)


def test_matches_brute_force_with_ties(kernel):
    rng = np.random.default_rng(0)
    for method in ["single", "complete", "average", "ward", "centroid"] * 12:
        n_rows = rng.integers(2, 11)
        distances = rng.integers(0, 4, n_rows * (n_rows - 1) // 2).astype(float)
        tree, D = tl.cluster(distances, method), squareform(distances)
        orders = enumerate_orders(hierarchy.to_tree(tree.linkage))
        leaves = tree.optimize_leaf_order().leaves.tolist()
        assert leaves in orders
        assert get_path_length(D, leaves) == min(get_path_length(D, order) for order in orders)


@pytest.mark.parametrize("method", ["single", "average", "ward"])
@pytest.mark.parametrize("layout", ["packed", "sparse", "points", "float32", "scipy"])
def test_matches_dynamic_program_and_never_exceeds_scipy(layout, method):
    X = make_sample("clustered", 290, 100_000 if layout == "sparse" else 96, 12)
    metric = {"points": "cosine", "scipy": "canberra"}.get(layout, "jaccard")
    if layout in ("points", "scipy"):
        X = X + np.random.default_rng(0).random(X.shape).round(1)
        method = method.replace("ward", "complete")
    X = csr_array(X) if layout == "sparse" else X
    distances = tl.pdist(X, metric, dtype=np.float32 if layout == "float32" else None)
    tree = tl.cluster(distances, method) if layout == "float32" else tl.cluster(X, method, metric)
    D = squareform(distances.astype(float))
    length = get_path_length(D, tree.optimize_leaf_order().leaves)
    expected = compute_min_length(D, hierarchy.to_tree(tree.linkage))[1].min()
    assert length == pytest.approx(expected, rel=1e-12)
    scipy_leaves = hierarchy.leaves_list(hierarchy.optimal_leaf_ordering(tree.linkage, distances))
    assert length <= get_path_length(D, scipy_leaves) * (1 + 1e-12)


@pytest.mark.parametrize("convert", [tl.Categorical, lambda X: tl.Bits(X, missing="pairwise")])
def test_supports_missing_cells(convert):
    rng = np.random.default_rng(0)
    rows = convert(np.where(rng.random((90, 70)) < 0.1, np.nan, rng.random((90, 70)) < 0.5))
    tree, D = tl.cluster(rows), squareform(tl.pdist(rows))
    expected = compute_min_length(D, hierarchy.to_tree(tree.linkage))[1].min()
    assert get_path_length(D, tree.optimize_leaf_order().leaves) == pytest.approx(expected)


def test_order_is_independent_of_threads_and_kernel():
    tree, orders = tl.cluster(make_sample("clustered", 1400, 64), "ward"), set()
    for name in tl.available_kernels():
        for tree.threads in (1, 3):
            with tl.use_kernel(name):
                orders.add(tree.optimize_leaf_order().leaves.tobytes())
    assert len(orders) == 1


@pytest.mark.parametrize("method", ["single", "ward"])
def test_points_on_a_line_are_sorted(method):
    """The growing gaps make the tree of single linkage 800 merges deep."""
    values = np.random.default_rng(0).permutation(np.arange(-800, 801) ** 3 + 0.0)
    tree = tl.cluster(values[:, None], method, "euclidean")
    signs = np.sign(np.diff(values[tree.optimize_leaf_order().leaves]))
    assert abs(signs.sum()) == len(signs)


@pytest.mark.parametrize("options", TREE_OPTIONS)
def test_each_tree_of_a_forest_is_optimal(options):
    tree = tl.cluster(POINTS, metric="euclidean", **options)
    leaves, D = tree.optimize_leaf_order().leaves, squareform(tl.pdist(POINTS))
    assert sorted(leaves) == sorted(tree.leaves)
    nodes = hierarchy.to_tree(tree.linkage, rd=True)[1][len(tree) :][: tree.n_merges]
    for node in nodes:
        if node.id not in tree.linkage[: tree.n_merges, :2]:
            rows, lengths = compute_min_length(D, node)
            positions = np.flatnonzero(np.isin(leaves, rows))
            assert np.ptp(positions) == len(rows) - 1
            assert get_path_length(D, leaves[positions]) == pytest.approx(lengths.min())


def test_tree_without_merges_keeps_its_order():
    tree = tl.cluster(POINTS[:4], metric="euclidean", until_k=4).optimize_leaf_order()
    assert tree.leaves.tolist() == hierarchy.leaves_list(tree.linkage).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("options", TREE_OPTIONS)
def test_outputs_follow_the_order_and_statistics_do_not(options, tmp_path):
    original = tl.cluster(POINTS, metric="euclidean", names=NAMES, **options)
    original_leaves, tree = original.leaves, original.optimize_leaf_order()
    leaves = tree.leaves.tolist()
    assert original.leaves.tolist() == original_leaves.tolist() != leaves

    Z = tree.linkage
    assert hierarchy.is_valid_linkage(Z)
    assert hierarchy.dendrogram(Z, no_plot=True)["leaves"][: len(leaves)] == leaves
    assert Z[:, 3].tolist() == [node.count for node in hierarchy.to_tree(Z, True)[1][len(tree) :]]
    np.testing.assert_array_equal(hierarchy.cophenet(Z), hierarchy.cophenet(original.linkage))
    names = [NAMES[row] for row in leaves]
    assert re.findall(r"r\d+", tree.to_newick()) == names
    ax = Figure(figsize=(40, 4)).add_subplot()
    tree.plot(ax=ax)
    assert get_axis_labels(ax.xaxis) == names

    np.testing.assert_array_equal(tree.cut(12), original.cut(12))
    assert tree.history().to_csv() == original.history().to_csv()
    assert tree.silhouette(12) == original.silhouette(12)
    tree.save(tmp_path / "a.tree", data=False)
    for copy in [tl.load(tmp_path / "a.tree"), pickle.loads(pickle.dumps(tree))]:
        np.testing.assert_array_equal(copy.linkage, Z)
    assert tree.optimize_leaf_order().leaves.tolist() == leaves


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize("options", TREE_OPTIONS[:2])
@pytest.mark.parametrize("max_leaves", [2, 5, 12, 40])
def test_truncated_dendrogram_draws_each_displayed_leaf_once(max_leaves, options, method):
    tree = tl.cluster(POINTS, method, "euclidean", **options).optimize_leaf_order()
    scale = build_scale(tree._cache, "height", None)
    geometry = build_geometry(tree._data.display_order, scale, None, max_leaves)
    assert geometry.rows.tolist() == tree.leaves.tolist()
    assert len(geometry.leaf_sizes) <= max_leaves
    # A wedge or a band stands on its first and last points, and a row on the end of a line.
    polygons = [shape.points for shape in geometry.wedges + geometry.bands]
    assert all(int(points[0][0]) == int(points[-1][0]) for points in polygons)
    lines = [shape.points for shape in geometry.lines + geometry.root_stems]
    shapes = polygons + [points for points in lines if points[0][1] == 0]
    indices = sorted(int(points[0][0]) for points in shapes)
    assert indices == list(range(len(geometry.leaf_sizes)))


def test_rejects_tree_that_exceeds_max_memory():
    X = np.random.default_rng(0).random((3000, 2))
    tree = tl.cluster(X, metric="euclidean", max_memory="10MB")
    tree.progress = lambda _: pytest.fail("the job started")
    with pytest.raises(MemoryError, match="max_memory"):
        tree.optimize_leaf_order()
    forest = tl.cluster(X, metric="euclidean", max_memory="10MB", until_k=10)
    assert len(forest.optimize_leaf_order().leaves) == len(X)


def test_rejects_tree_without_data(tmp_path):
    tl.cluster(POINTS, metric="euclidean").save(tmp_path / "a.tree", data=False)
    with pytest.raises(ValueError, match="data=False"):
        tl.load(tmp_path / "a.tree").optimize_leaf_order()


def test_progress_callback_interrupts():
    def interrupt(fraction):
        raise KeyboardInterrupt(fraction)

    tree = tl.cluster(np.random.default_rng(0).random((6000, 2)), "ward", "euclidean", threads=1)
    tree.progress = interrupt
    with pytest.raises(KeyboardInterrupt) as error:
        tree.optimize_leaf_order()
    assert error.value.args[0] < 1


def test_at_theta_returns_the_default_order():
    tree = tl.cluster(make_sample("clustered", 40, 64), "complete")
    expected = tree.at_theta(2).linkage
    np.testing.assert_array_equal(tree.optimize_leaf_order().at_theta(2).linkage, expected)


def test_flag_orders_new_and_saved_trees(tmp_path):
    tree = tl.cluster(POINTS, metric="euclidean")
    np.save(tmp_path / "points.npy", POINTS)
    tree.save(tmp_path / "a.tree")
    for name, flags in [("points.npy", ["--metric", "euclidean"]), ("a.tree", [])]:
        output = tmp_path / f"{name}.npy"
        main([str(tmp_path / name), *flags, "--optimize-leaf-order", "--linkage", str(output)])
        np.testing.assert_array_equal(np.load(output), tree.optimize_leaf_order().linkage)


def test_flag_is_rejected_before_clustering(tmp_path, capsys):
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((3000, 2)))
    flags = ["--metric", "euclidean", "--max-memory", "10MB", "--optimize-leaf-order"]
    flags += ["--checkpoint", str(tmp_path / "job"), "--linkage", str(tmp_path / "Z.npy")]
    assert main([str(tmp_path / "points.npy"), *flags]) != 0
    assert "3,000 leaves" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["points.npy"]
