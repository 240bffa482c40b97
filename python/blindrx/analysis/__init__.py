"""Finds an LTE uplink's cell and grants in its samples, and measures its transmissions."""
