"""The best cut by mean silhouette, and reasons not to rely on that cut."""

from typing import NamedTuple

import numpy as np

from thetalink._analysis.clusters.outliers import is_outlier_cut
from thetalink._analysis.cut import describe_tie
from thetalink._analysis.tree_data import TreeData
from thetalink._data.arrays import Array

# Kaufman and Rousseeuw's limits for "no substantial structure" and "weak structure".
_NO_STRUCTURE_WIDTH, _WEAK_WIDTH = 0.25, 0.5
# A distinct peak has no rival at half or twice its k with over this fraction of its width.
_MAX_RIVAL_FRACTION = 0.8
# A finer cut is no rival if its k largest clusters keep this fraction of the rows.
_MIN_KEPT_FRACTION = 0.9
# A peak of the pseudo-F is preferred within these multiples of the best k and of its width. On
# Gaussian mixtures in 4 dimensions, that raised exact recovery from 54% to 81%.
_MAX_PEAK_K_RATIO, _MIN_PEAK_WIDTH_RATIO = 1.25, 0.95
# A cut only groups duplicates if k is this fraction of the distinct rows or more. Up to
# `_MAX_PROTOTYPES` distinct rows count as clusters.
_MIN_DISTINCT_FRACTION, _MAX_PROTOTYPES = 0.9, 20


class SilhouetteCurve(NamedTuple):
    tree: TreeData
    k_values: Array  # ascending
    widths: Array  # the mean silhouette width at each k

    def select_cut(self, pseudo_f_peaks: dict[int, float]) -> tuple[int, str]:
        """Return the index of the best k, and the reason. The peaks map k to its pseudo-F."""
        index, qualifier = self._find_widest_cut()
        k, width = self.k_values[index], self.widths[index]
        is_close = (self.k_values >= k) & (self.k_values <= np.ceil(_MAX_PEAK_K_RATIO * k))
        is_close &= self.widths >= _MIN_PEAK_WIDTH_RATIO * width
        peaks = np.flatnonzero(is_close & np.isin(self.k_values, list(pseudo_f_peaks))).tolist()
        peak = max(peaks, key=lambda i: pseudo_f_peaks[int(self.k_values[i])], default=index)
        if peak == index:
            return index, f"with the widest mean silhouette ({width:.2f}){qualifier}"
        return peak, (
            f"a peak of the pseudo-F with nearly the widest mean silhouette "
            f"({self.widths[peak]:.2f}){qualifier}"
        )

    def list_doubts(self, index: int) -> tuple[str, ...]:
        k, width, doubts = int(self.k_values[index]), self.widths[index], []
        if width <= _NO_STRUCTURE_WIDTH:
            doubts.append(
                f"No substantial cluster structure was found: the mean silhouette is {width:.2f}."
            )
        elif self._removes_only_outliers(index):
            doubts.append("No cluster structure was found: that cut only removes outliers.")
        elif self._groups_only_duplicates(index):
            doubts.append("No cluster structure was found: that cut only groups identical rows.")
        elif (rival := self._find_rival(index)) is not None:
            doubts.append(
                f"No number of clusters stands out: k = {self.k_values[rival]} has a mean "
                f"silhouette of {self.widths[rival]:.2f}. The data has clusters at several "
                "scales, or none."
            )
        if describe_tie(self.tree, self.tree.n_items - k):
            doubts.append(
                "That cut falls between tied merges, so the order of the rows decides it."
            )
        return tuple(doubts)

    def _find_widest_cut(self) -> tuple[int, str]:
        """Return an index, and a phrase on the cuts that were passed over.

        Distant rows or duplicates give any data a wide silhouette, which can hide its clusters.
        """
        widest = int(self.widths.argmax())
        if self._removes_only_outliers(widest):
            for index in self._rank_cuts(_WEAK_WIDTH):
                if not self._removes_only_outliers(index):
                    return index, " of the cuts that do more than remove outliers"
        elif self._groups_only_duplicates(widest):
            for index in self._rank_cuts(_NO_STRUCTURE_WIDTH):
                end = np.searchsorted(self.k_values, 2 * self.k_values[index], "right")
                if end <= widest and self.widths[index:end].argmax() == 0:
                    return index, " of the peaks that do more than group identical rows"
        return widest, ""

    def _find_rival(self, index: int) -> int | None:
        """Return the index of a distant k whose silhouette is nearly as wide, but not wider."""
        k, width = self.k_values[index], self.widths[index]
        for rival in self._rank_cuts(_MAX_RIVAL_FRACTION * width):
            if k / 2 < self.k_values[rival] < 2 * k or self.widths[rival] > width:
                continue
            sizes = self._get_ascending_sizes(rival)
            is_same_cut = len(sizes) > k and sum(sizes[-k:]) >= _MIN_KEPT_FRACTION * sum(sizes)
            if not is_same_cut and not is_outlier_cut(self.tree, sizes):
                return rival
        return None

    def _rank_cuts(self, min_width: float) -> list[int]:
        """Return the indices of the widths above `min_width`, from the widest."""
        ranking = np.argsort(-self.widths, kind="stable")
        return list(ranking[self.widths[ranking] > min_width].tolist())

    def _get_ascending_sizes(self, index: int) -> list[int]:
        labels = self.tree.leaf_order.get_position_labels(self.tree.n_items - self.k_values[index])
        return sorted(np.bincount(labels).tolist())

    def _removes_only_outliers(self, index: int) -> bool:
        return is_outlier_cut(self.tree, self._get_ascending_sizes(index))

    def _groups_only_duplicates(self, index: int) -> bool:
        n_duplicates = np.count_nonzero(self.tree.heights == 0)
        min_k = _MIN_DISTINCT_FRACTION * (self.tree.n_items - n_duplicates)
        k = self.k_values[index]
        return bool(n_duplicates and k > _MAX_PROTOTYPES and k >= min_k)
