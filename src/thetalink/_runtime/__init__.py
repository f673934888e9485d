"""Process-level services: kernel selection, threads, memory limits, progress and file writes."""
