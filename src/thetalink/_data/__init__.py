"""In-memory data: validation, conversion to packed bits, and row and feature names."""
