"""Plot contents as arrays and strings. This package does not import Matplotlib."""
