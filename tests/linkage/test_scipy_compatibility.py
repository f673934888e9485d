"""Any call to SciPy's linkage: the same bytes, warnings and exception types."""

import importlib
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracles import METHODS
from scipy.cluster import hierarchy
from scipy.spatial import distance

import thetalink as tl

NONZERO_METRICS = {
    "j",
    "ja",
    "jacc",
    "jaccard",
    "sokalsneath",
    "rogerstanimoto",
    "russellrao",
    "yule",
}
METRICS = [
    *sorted(distance._METRIC_ALIAS),
    *["Jaccard", "EUCLIDEAN", "test_cityblock", "test_dice", "test_nonsense", "nonsense", None, 3],
    *[distance.euclidean, distance.dice, lambda u, v: np.abs(u - v).max(), lambda u, v: 1 / 0],
]


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def make_unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


CONVERTERS = [
    *(
        lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("f8", ">f8", "f4", "f2", "g", "O", "U32")
    ),
    lambda X: np.abs(X).astype("u1"),
    lambda X: X.astype(">i4"),
    lambda X: X.astype(complex),
    lambda X: X > 0,
    lambda X: X.tolist(),
    lambda X: tuple(X),
    lambda X: np.repeat(X, 2, axis=0)[::2],
    lambda X: X[::-1],
    lambda X: pd.DataFrame(X) if X.ndim == 2 else pd.Series(X),
    lambda X: pd.DataFrame(X).convert_dtypes(),
    np.asfortranarray,
    np.ma.array,
    make_read_only,
    make_unaligned,
]


def capture_outcome(linkage, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = linkage(*arguments).tobytes()
        except Exception as error:
            return type(error)
    return result, {w.category for w in caught if w.category is not RuntimeWarning}


@pytest.mark.parametrize(
    "metric", METRICS, ids=lambda metric: getattr(metric, "__name__", str(metric))
)
def test_every_method_metric_and_input_type(metric):
    rng = np.random.default_rng(METRICS.index(metric))
    in_family = str(metric).lower() in ("dice", "sokalsneath", "rogerstanimoto") or any(
        str(metric).lower() in distance._METRICS[name].aka for name in ("jaccard", "hamming")
    )
    for convert in CONVERTERS:
        for method in METHODS:
            n_rows, n_features = rng.choice([2, 9, 14]), rng.choice([1, 3, 6])
            kind = rng.integers(4)
            X = [
                rng.integers(0, 2, (n_rows, n_features)),
                rng.integers(0, 4, (n_rows, n_features)),
                rng.normal(size=(n_rows, n_features)),
                rng.integers(0, 4, n_rows * (n_rows - 1) // 2),
            ][kind].astype(float)
            data = convert(X)
            values = np.real(np.array(data, complex))
            # The documented differences are tested below.
            if values.ndim == 2 and in_family:
                is_binary = np.isin(values, (0, 1)).all()
                if method in METHODS[4:] or (metric == "dice" and not is_binary):
                    continue
                if metric in ("dice", "sokalsneath") and (~values.any(axis=1)).sum() > 1:
                    continue
            treats_nonzero_as_present = str(metric).lower() in NONZERO_METRICS
            if (
                values.ndim == 2
                and treats_nonzero_as_present
                and values.all()
                and (values != 1).any()
            ):
                continue
            arguments = data, method, metric, bool(rng.integers(2))
            assert capture_outcome(tl.linkage, *arguments) == capture_outcome(
                hierarchy.linkage, *arguments
            ), arguments
            assert np.array_equal(values, np.real(np.array(data, complex)))


EDGE_CASE_INPUTS = [
    *(
        [],
        [1.0],
        [1.0, 2.0],
        [[1.0, 2.0]],
        5,
        None,
        "abc",
        [[1, 2], [3]],
        [["a"], ["b"]],
        {1, 2, 3},
    ),
    *(np.zeros(shape) for shape in [(0, 3), (3, 0), (0, 0), (1, 1), (2, 2, 2), (3, 3)]),
    *([1, value, 2] for value in (np.nan, np.inf, -np.inf)),
    *([[0, 1], [value, 2], [3, 5]] for value in (np.nan, np.inf, 1e200, 1e-200, 1e150)),
    distance.squareform([1.0, 2.0, 3.0]),
    distance.squareform([1.0, 0.0, 1.0]).astype(bool),
    pd.DataFrame({"a": [True, False, True], "b": [1, 5, 2]}),
    pd.DataFrame({"a": pd.array([1, None, 2]), "b": [1, 5, 2]}),
    [-1.0, -2.0, 3.0, 4.0, -5.0, 6.0],
]


@pytest.mark.parametrize("y", EDGE_CASE_INPUTS, ids=range(len(EDGE_CASE_INPUTS)))
@pytest.mark.parametrize("method", [*METHODS, "Ward", None, []], ids=str)
def test_edge_case_inputs(y, method):
    assert capture_outcome(tl.linkage, y, method) == capture_outcome(hierarchy.linkage, y, method)


@pytest.mark.parametrize("metric", sorted(distance._METRICS.keys() - {"dice", "sokalsneath"}))
def test_no_columns_and_empty_rows(metric):
    for X in (
        np.zeros((3, 0)),
        np.array([[0, 0], [1, 0], [1, 1]]),
        np.array([[0, 0], [0, 0], [1, 1]]),
    ):
        for method in ("single", "complete"):
            assert capture_outcome(tl.linkage, X, method, metric) == capture_outcome(
                hierarchy.linkage, X, method, metric
            )


@pytest.mark.parametrize(
    ("y", "method", "metric", "message"),
    [
        ([[0, 255], [1, 1], [0, 0]], "single", "dice", "row 0, column 1.*255.*threshold=0"),
        ([[0, 1], [1, 1], [np.nan, 0]], "single", "jaccard", "row 2, column 0.*NaN"),
        ([[0, 1], [1, 1], [np.nan, 0]], "single", "hamming", "row 2, column 0.*NaN"),
        (np.ma.masked_equal([1, 2, 3], 2), "single", "euclidean", "entry 1.*masked"),
        ([1, 2, 3, 4, np.nan, 6], "average", "euclidean", "rows 1 and 3.*NaN"),
        ([1e200, 2e200, 3e200], "ward", "euclidean", "overflow"),
        ([1e200, 2e200, 3e200], "centroid", "euclidean", "overflow"),
        ([1.7e308] * 3, "average", "euclidean", "overflow"),
        ([0, 0, -1], "ward", "euclidean", "rows 1 and 2.*-1"),
        ([[0, 2], [1, 1], [0, 0]], "ward", "hamming", "ward.*hamming"),
    ],
)
@pytest.mark.parametrize("algorithm", ["auto", "heap"])
def test_rejects_input_on_which_scipy_is_wrong(y, method, metric, message, algorithm):
    with pytest.raises(ValueError, match=message):
        tl.linkage(y, method, metric, algorithm=algorithm)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"theta": 1}, "theta="),
        ({"algorithm": "fast"}, "algorithm.*fast"),
        ({"algorithm": "chain", "method": "median"}, "algorithm=.chain..*method=.median"),
        ({"max_memory": "lots"}, "max_memory.*lots"),
        ({"max_memory": -1}, "max_memory.*-1"),
        ({"until_k": 4}, "until_k.*4"),
        ({"until_height": np.nan}, "until_height.*nan"),
    ],
)
def test_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        tl.linkage([1.0, 2.0, 3.0], **options)


@pytest.mark.parametrize(
    "convert", [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.lil_matrix, sp.dok_array]
)
@pytest.mark.parametrize("metric", ["jaccard", "euclidean", "cosine"])
def test_sparse_equals_dense(convert, metric):
    X = np.random.default_rng(0).poisson(0.5, (60, 40))
    for data in (X, X > 0):
        assert np.array_equal(
            tl.linkage(convert(data), "average", metric), hierarchy.linkage(data, "average", metric)
        )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_condensed_memmap_is_neither_copied_nor_changed(python, tmp_path, dtype):
    distances = distance.pdist(np.random.default_rng(0).normal(size=(4000, 3))).astype(dtype)
    np.save(tmp_path / "d.npy", distances)
    growth = python(f"""
        from samples import measure_peak_memory
        distances = np.load({str(tmp_path / "d.npy")!r}, mmap_mode="r")
        distances.sum()
        print(measure_peak_memory(lambda: tl.linkage(distances))[0])
    """)
    assert int(growth) < distances.nbytes / 4
    mapped = np.load(tmp_path / "d.npy", mmap_mode="r")
    assert np.array_equal(tl.linkage(mapped, "ward"), hierarchy.linkage(distances, "ward"))


@pytest.mark.parametrize("method", METHODS)
def test_shortcuts(method):
    X = np.random.default_rng(0).normal(size=(20, 3))
    assert np.array_equal(getattr(tl, method)(X), getattr(hierarchy, method)(X))


@pytest.mark.parametrize(
    ("alias", "method"),
    [
        ("upgma", "average"),
        ("UPGMA", "average"),
        ("wpgma", "weighted"),
        ("mcquitty", "weighted"),
        ("ward.D2", "ward"),
        ("upgmc", "centroid"),
        ("wpgmc", "median"),
    ],
)
def test_method_aliases(alias, method):
    X = np.random.default_rng(0).normal(size=(20, 3))
    assert np.array_equal(tl.linkage(X, alias), hierarchy.linkage(X, method))


def test_passes_scipy_test_suite(python):
    module = importlib.util.find_spec("scipy.cluster.hierarchy.tests.test_hierarchy")
    report = python(f"""
        import pytest
        from scipy.cluster import hierarchy

        calls = []
        def linkage(*arguments, **options):
            calls.append(1)
            return tl.linkage(*arguments, **options)

        linkage.__wrapped__ = hierarchy.linkage
        from scipy._lib._array_api import xp_capabilities_table as table
        table[linkage] = table[hierarchy.linkage]  # SciPy's tests look up each function's backends
        linkage.__dict__.update(hierarchy.linkage.__dict__)
        hierarchy.linkage = linkage
        status = pytest.main([{module.origin!r}, "-q", "-c", "/dev/null", "-p", "no:cacheprovider"])
        assert len(calls) > 50, calls
        raise SystemExit(status)
    """)
    assert " passed" in report


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_seaborn_clustermap_accepts_the_linkage():
    import matplotlib
    import seaborn

    matplotlib.use("agg")
    X = np.random.default_rng(0).random((40, 25)) < 0.3
    rows, columns = (tl.linkage(data, "average", "jaccard") for data in (X, X.T))
    grid = seaborn.clustermap(X, row_linkage=rows, col_linkage=columns)
    expected = hierarchy.leaves_list(hierarchy.linkage(X, "average", "jaccard"))
    assert grid.dendrogram_row.reordered_ind == expected.tolist()


def test_memory_mapped_matrix_is_not_read_out_of_bounds(python, tmp_path):
    """A file's mapping begins on a page, and the page before it seldom exists."""
    points = np.random.default_rng(0).normal(size=(40, 3))
    tl.pdist(points).tofile(tmp_path / "distances")
    heights = python(f"""
        distances = np.memmap({str(tmp_path / "distances")!r}, float, "r")
        for method in ("single", "ward", "median", "flexible", "diana"):
            tree = tl.cluster(distances, method)
            tree.cophenetic_correlation(), tree.silhouette(3)
        print(tree.linkage[:, 2].tolist())
    """)
    assert heights == str(tl.linkage(points, "diana")[:, 2].tolist())
