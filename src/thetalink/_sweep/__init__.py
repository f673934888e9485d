"""Sweeps over all pairs of clusters, split into blocks that a backend computes.

A sweep (`NeighborSweep`, `DistanceSweep`) names the pairs and owns the output arrays. A
`SweepBackend` partitions the pairs and computes each block, on local threads or on Dask workers.
The output depends neither on the partition nor on the order in which blocks complete.
"""
