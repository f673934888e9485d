"""The bounded engine: linkage within a memory budget, from neighbor lists. See `rounds`."""
