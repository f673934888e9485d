"""The entry point of `python -m thetalink`."""

import sys

from thetalink._cli import main

sys.exit(main())
