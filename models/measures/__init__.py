"""How well threads agree with the true ones, and the simple rules that a model must beat."""
