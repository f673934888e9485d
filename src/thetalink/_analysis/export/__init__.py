"""Serialization of a tree, and export to Newick and iTOL."""
