"""Input: files and DataFrames become `Bits`, coordinates or distances.

`read` is the entry point, and `format_detection` selects a module of `formats`. A tabular format
only produces a `RowStream`, which `tables` interprets. Every reader returns a `ParsedData`.
"""
