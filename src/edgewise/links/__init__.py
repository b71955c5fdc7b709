"""Edges as things to predict: reading, splitting, scoring and ranking them, without torch."""
