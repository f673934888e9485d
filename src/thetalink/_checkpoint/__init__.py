"""Checkpoints: the journal file, the records in it, and the backend that saves sweeps."""
