"""Implementations of the sweep backend."""
