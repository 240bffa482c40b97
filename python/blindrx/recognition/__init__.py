"""Blind recognition of polar codes."""
