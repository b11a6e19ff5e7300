"""Timings and replays. Run each as `python -m benchmarks.NAME --help`."""

import os

# Set before NumPy loads, as the command line does.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
