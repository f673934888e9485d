"""Statistics over all pairs of the items of a tree, and `StatisticsCache`, which stores them."""
