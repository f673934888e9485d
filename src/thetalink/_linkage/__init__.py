"""From a dataset to a linkage matrix. `pipeline.build_linkage` is the entry point."""
