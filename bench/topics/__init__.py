"""Benchmarks. Each topic is a module with `measure(peers)`, which yields the rows of the table."""
