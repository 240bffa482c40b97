"""Links and codes over NumPy arrays."""
