"""Sweeps, data sets, training, and the papers' figures."""
