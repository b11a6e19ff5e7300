"""Fits the weights that ship. The only package that imports torch."""

from pathlib import Path

LABELS = Path(__file__).parent / "labels"
"""The project's own labels: pointers into the data folder, all of them model-labelled."""
