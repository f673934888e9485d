"""Cluster validity statistics and the choice of the number of clusters."""
