"""The cophenetic correlation, from the sums of distances across each merge."""

import numpy as np

from thetalink._analysis.statistics.cache import StatisticsCache

# A relative variation up to this is rounding error, so the values count as constant.
_CONSTANT_TOLERANCE = 1e-13


def compute_cophenetic_correlation(cache: StatisticsCache) -> float:
    tree = cache.tree
    if tree.min_clusters > 1:
        raise ValueError(
            "cophenetic_correlation needs a height for every pair, but the tree ends at "
            f"{tree.min_clusters:,} clusters"
        )
    stats, pair_counts = cache.merge_stats, tree.leaf_order.count_merged_pairs()
    n_pairs = float(pair_counts.sum())
    mean_distance, square_sum = stats.sums.sum() / n_pairs, stats.square_sums.sum()
    distance_variation = square_sum - n_pairs * mean_distance * mean_distance
    heights = tree.heights / (np.abs(tree.heights).max() or 1)  # scaled to prevent overflow
    is_distance_constant = distance_variation <= _CONSTANT_TOLERANCE * square_sum
    if is_distance_constant or np.ptp(heights) <= _CONSTANT_TOLERANCE:
        return np.nan
    centered_heights = heights - pair_counts @ heights / n_pairs
    covariation = centered_heights @ (stats.sums[:-1] - pair_counts * mean_distance)
    height_variation = pair_counts @ centered_heights**2
    correlation = covariation / np.sqrt(distance_variation) / np.sqrt(height_variation)
    return float(np.clip(correlation, -1, 1))
