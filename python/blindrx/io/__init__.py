"""Recordings, sample formats, pipes and outputs."""
