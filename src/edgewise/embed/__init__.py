"""Vectors for nodes, and what is done with them. Nothing here needs torch."""
