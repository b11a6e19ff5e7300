"""Finds earlier questions by their words (BM25) and by their meaning (sentence vectors)."""
