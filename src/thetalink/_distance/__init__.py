"""Metrics, and the distance sources that the core builds from data and a metric."""
