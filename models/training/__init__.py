"""Fits the weights that ship. The only package that imports torch for the models."""
