"""Imports all that a run needs, for a server that runs are forked from."""

import hdsa.training.course  # noqa: F401
from hdsa.backend import load_tensorflow

load_tensorflow()
