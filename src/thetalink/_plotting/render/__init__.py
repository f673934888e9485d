"""Matplotlib rendering of each plot."""
