"""Scores the models against labels, beside the papers' baselines."""
