"""Analysis of a finished tree.

The modules in this directory use only the merges. Each subpackage imports only those before it:
`statistics` (sweeps over all pairs), `clusters` (the clusters of one cut), `evaluation` (validity
criteria and the choice of k) and `export` (tree files, Newick and iTOL).
"""
