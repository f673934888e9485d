"""Interpretation of a `RowStream`, whatever format produced it.

`dispatch` selects the layout: `wide`, `long`, `baskets`, `distance_matrix` or `distance_pairs`.
A wide table is read in four steps. `inference` builds a `TableSchema` from the first rows and the
known `dialects`, `content_checks` rejects data of another kind, `wide` applies the schema to all
rows, and `validators` and `totals` check the statistics of the result.
"""
