"""A scikit-learn estimator for agglomerative clustering."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform
lazy from sklearn.base import BaseEstimator, ClusterMixin
lazy from sklearn.cluster import AgglomerativeClustering as SklearnClustering
lazy from sklearn.metrics import pairwise_distances_argmin
lazy from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

from thetalink import _core
from thetalink._analysis.cut import compute_labels, unassign_small_clusters
from thetalink._analysis.cut_labels import CutLabels
from thetalink._cluster import cluster
from thetalink._data.arrays import Array
from thetalink._data.bits import Bits
from thetalink._data.encoded_rows import EncodedRows
from thetalink._data.frames import is_data_frame
from thetalink._data.rows import to_labeled_rows, unpack_rows
from thetalink._linkage.methods import MethodOptions
from thetalink._runtime.optional_dependencies import require_module
from thetalink._runtime.threads import get_default_thread_count
from thetalink._runtime.validation import validate_integer, validate_real
from thetalink._tree import Tree

require_module("sklearn", "thetalink.sklearn")

__all__ = ["AgglomerativeClustering"]

_METRIC_ALIASES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}
_CLUSTER_OPTIONS = (
    *("theta", "sqrt", "threshold", "min_known", "max_memory"),
    *MethodOptions.__annotations__,
)
_FITTED_ATTRIBUTES = (
    *("labels_", "n_clusters_", "children_", "distances_"),
    *("n_leaves_", "n_connected_components_"),
)


class AgglomerativeClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A drop-in replacement for scikit-learn's estimator, with sparse input and `predict`.

    Parameters
    ----------
    n_clusters, memory, compute_full_tree, distance_threshold, compute_distances
        As in scikit-learn: no merge at or above `distance_threshold` is made. The full tree and
        its distances are always computed.
    metric : str or callable
        A metric name of `thetalink.linkage`, or "l1", "l2" or "manhattan". With `theta`, it must
        be "t_theta" or "s_theta". As in scikit-learn, a callable is called as ``metric(X)`` and
        returns the square distance matrix; with `connectivity`, it is called on two rows.
    linkage : str
        Any method of `thetalink.linkage`.
    connectivity : array-like, sparse matrix or callable, optional
        If given, scikit-learn does the clustering, and the parameters below do not apply.
    similarity_threshold : float, optional
        Make the merges down to this similarity, inclusive. It requires ``n_clusters=None``.
    min_cluster_size : int
        Rows of smaller clusters get the label -1.
    threshold : float, optional
        Binarize the data first: values above `threshold` are present.
    min_known : float, optional
        As in `thetalink.cluster`: a row with a lower fraction of known features gets the label -1.
    n_jobs : int, optional
        The maximum number of threads. None and -1 mean all available cores.
    theta, sqrt, max_memory, beta, penalty, squared, n_neighbors, radius, hybrid, mode, dim, trim, \
standardize, ties
        As in `thetalink.linkage`.

    Attributes
    ----------
    labels_, n_clusters_, children_, distances_, n_leaves_, n_connected_components_, \
n_features_in_, feature_names_in_
        As in scikit-learn, but clusters are numbered in the order of their first rows.
    tree_ : Tree or None
        The fitted tree, or None if `connectivity` is given.

    Examples
    --------
    >>> from thetalink.sklearn import AgglomerativeClustering
    >>> model = AgglomerativeClustering(2, metric="jaccard", linkage="average")
    >>> model.fit_predict([[1, 1, 0], [1, 1, 1], [0, 0, 1]]).tolist()
    [0, 0, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        similarity_threshold: float | None = None,
        min_cluster_size: int = 1,
        threshold: float | None = None,
        min_known: float | None = None,
        theta: float | None = None,
        sqrt: bool = False,
        beta: float | None = None,
        penalty: float | None = None,
        squared: bool = False,
        n_neighbors: int | None = None,
        radius: float | None = None,
        hybrid: int | None = None,
        mode: int | None = None,
        dim: float | None = None,
        trim: float | None = None,
        standardize: bool = False,
        ties: str = "input",
        max_memory: float | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        parameters = dict(locals())
        for name in self._get_param_names():
            setattr(self, name, parameters[name])

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like, scipy.sparse matrix, Bits or Categorical of shape (n_samples, n_features)
            The rows, or their square distance matrix if `metric` is "precomputed".
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from thetalink.sklearn import AgglomerativeClustering
        >>> AgglomerativeClustering(2).fit([[0.0], [1.0], [5.0]]).labels_.tolist()
        [0, 0, 1]
        """
        if self.connectivity is not None:
            return self._fit_with_connectivity(X)
        validated = self._validate_input(X, reset=True)
        self._validate_cut(validated.shape[0])
        if not (is_data_frame(X) and hasattr(self, "feature_names_in_")):
            X = validated  # A DataFrame is kept, so that the tree gets its names.

        metric, options = self.metric, {name: getattr(self, name) for name in _CLUSTER_OPTIONS}
        if callable(metric):
            self._training_rows = self._prepare_metric_input(validated).copy()
            options |= {"names": to_labeled_rows(X, None).names, "threshold": None}
            X = squareform(self._call_metric(self._training_rows), checks=False)
            metric = "precomputed"
        build_tree = check_memory(self.memory).cache(cluster, ignore=["threads"])
        metric = _METRIC_ALIASES.get(metric, metric)
        tree = self.tree_ = build_tree(
            X, self.linkage, metric, threads=self._get_thread_count(), **options
        )

        merges = tree.linkage[: tree.n_merges]
        self._cut_labels = self._cut_tree(tree)  # These also record the height, for `predict`.
        self.labels_ = np.array(self._cut_labels)
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.children_, self.distances_ = merges[:, :2].astype(np.intp), merges[:, 2].copy()
        self.n_leaves_, self.n_connected_components_ = len(tree), tree._data.min_clusters
        return self

    def predict(self, X: Any) -> Array:
        """Assign each row of `X` to the cluster of its nearest assigned training row.

        With `distance_threshold` or `similarity_threshold`, only the clusters that the row would
        join within the threshold are considered, as in `Tree.assign`.

        Parameters
        ----------
        X : array-like, scipy.sparse matrix, Bits or Categorical of shape (n_samples, n_features)
            New rows, or their distances to the training rows if `metric` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples,)
            Cluster labels, with -1 for a row that fits no cluster.

        Examples
        --------
        >>> from thetalink.sklearn import AgglomerativeClustering
        >>> AgglomerativeClustering(2).fit([[0.0], [1.0], [5.0]]).predict([[4.0], [0.2]]).tolist()
        [1, 0]
        """
        check_is_fitted(self)
        X = self._validate_input(X, reset=False)
        if self.tree_ is None:
            if self.metric == "precomputed":
                return np.asarray(self.labels_[X.argmin(axis=1)])
            nearest = pairwise_distances_argmin(X, self._training_rows, metric=self.metric)
            return np.asarray(self.labels_[nearest])
        if not callable(self.metric):
            return np.asarray(self.tree_.assign(X, self._cut_labels, threshold=self.threshold))
        # The metric takes one array, so each batch is stacked under the training rows.
        X, n_train, labels = self._prepare_metric_input(X), self.n_leaves_, []
        stack: Any = sparse.vstack if sparse.issparse(self._training_rows) else np.vstack
        for start in range(0, X.shape[0], n_train):
            distances = self._call_metric(stack([self._training_rows, X[start : start + n_train]]))
            labels.append(self.tree_.assign(distances[:n_train, n_train:].T, self._cut_labels))
        return np.concatenate(labels)

    def _validate_input(self, X: Any, *, reset: bool) -> Any:
        if isinstance(X, EncodedRows):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        min_samples = 2 if reset else 1
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", ensure_min_samples=min_samples
        )

    def _validate_cut(self, n_samples: int) -> None:
        k, distance, similarity = (
            self.n_clusters,
            self.distance_threshold,
            self.similarity_threshold,
        )
        if (k, distance, similarity).count(None) != 2:
            raise ValueError(
                f"Exactly one of n_clusters={k}, distance_threshold={distance} and "
                f"similarity_threshold={similarity} must be set, and the others must be None."
            )
        if k is not None:
            validate_integer("n_clusters", k, 1, n_samples, "the number of samples")
        if distance is not None:
            validate_real("distance_threshold", distance, "0 or more", lambda x: x >= 0)
        validate_integer("min_cluster_size", self.min_cluster_size, 1)

    def _cut_tree(self, tree: Tree) -> Array:
        min_size = self.min_cluster_size
        if self.distance_threshold is None:
            return tree.cut(
                self.n_clusters, similarity=self.similarity_threshold, min_size=min_size
            )
        # Unlike `height` in `Tree.cut`, `distance_threshold` is exclusive.
        n_merges = int(np.append(tree._data.heights >= self.distance_threshold, True).argmax())
        max_height = self.distance_threshold * (1 - 2 * _core.TIE_TOLERANCE)
        labels = CutLabels.from_array(compute_labels(tree._data, n_merges), max_height)
        return unassign_small_clusters(labels, min_size)

    def _prepare_metric_input(self, X: Any) -> Any:
        """Return validated `X` as an array or sparse matrix, binarized if `threshold` is set."""
        if self.threshold is not None and not isinstance(X, EncodedRows):
            X = Bits(X, self.threshold)
        return unpack_rows(X, "a callable metric") if isinstance(X, EncodedRows) else X

    def _call_metric(self, X: Any) -> Array:
        distances, expected_shape = np.asarray(self.metric(X)), (X.shape[0], X.shape[0])
        if distances.shape != expected_shape:
            raise ValueError(
                f"metric(X) must return a distance matrix of shape {expected_shape}, "
                f"not {distances.shape}"
            )
        return distances

    def _fit_with_connectivity(self, X: Any) -> Self:
        parameters, defaults = self.get_params(deep=False), type(self)().get_params(deep=False)
        shared = {name: parameters[name] for name in SklearnClustering().get_params()}
        for name in sorted(parameters.keys() - {*shared, "n_jobs"}):
            if parameters[name] != defaults[name]:
                raise ValueError(f"{name}={parameters[name]!r} cannot be used with connectivity")
        self._training_rows = validate_data(self, X, ensure_min_samples=2, copy=True)
        fitted = SklearnClustering(**shared | {"compute_distances": True}).fit(self._training_rows)
        for name in _FITTED_ATTRIBUTES:
            setattr(self, name, getattr(fitted, name))
        self.tree_ = None
        return self

    def _get_thread_count(self) -> int | None:
        if self.n_jobs is None or self.n_jobs >= 0:
            return self.n_jobs  # type: ignore[no-any-return]
        return max(get_default_thread_count() + 1 + int(self.n_jobs), 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise and self.connectivity is None
        return tags
