"""Recordings, USRPs, and the ready-made transmitter and receiver."""
