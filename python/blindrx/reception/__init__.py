"""Receivers for links and cells, over NumPy and as blocks."""
