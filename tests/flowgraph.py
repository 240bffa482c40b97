"""Helpers for tests of blocks."""

import threading


def run_to_end(top, max_items=100_000_000):
    """Runs a flowgraph that must end by itself. The time limit only turns a hang into a failure."""
    top.start(max_items)
    waiter = threading.Thread(target=top.wait, daemon=True)
    waiter.start()
    waiter.join(120)
    hung = waiter.is_alive()
    top.stop()
    assert not hung, "the flowgraph did not end"
