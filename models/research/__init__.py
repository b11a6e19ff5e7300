"""Training, labels, evaluation and the papers' experiments. Nothing that serves a room imports it."""
