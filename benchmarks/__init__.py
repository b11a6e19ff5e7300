"""Timings and replays. Run each as `python -m benchmarks.NAME --help`."""
