"""One module per container format. Tabular formats produce a `RowStream` for `tables`."""
