"""The `thetalink` command. Results go to stdout and to files, and diagnostics to stderr.

`main` parses the arguments (`parser`, `flags`, `read_flags`) and runs `job`, which applies
`defaults` and `validation`, builds the tree, and hands `results` to `outputs`.
"""

from thetalink._cli.main import main

__all__ = ["main"]
