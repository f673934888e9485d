"""Plots and HTML output.

`layout` computes what a plot shows, `render` draws it with Matplotlib, and `html` builds the
report and the notebook preview.
"""
