"""Helpers for tests of blocks."""

import threading
import time

from gnuradio.blindrx import python_block


class Sink(python_block.Sink):
    """GNU Radio's own sinks miss what waits for them when the flowgraph is unlocked."""

    def __init__(self, item_size=1, pause=0):
        super().__init__("sink", item_size)
        self.received, self.pause = b"", pause

    def take_items(self, ports):
        self.received += ports[0].tobytes()
        time.sleep(self.pause)


def run_to_end(top, max_items=100_000_000):
    """Runs a flowgraph that must end by itself. The time limit only turns a hang into a failure."""
    top.start(max_items)
    waiter = threading.Thread(target=top.wait, daemon=True)
    waiter.start()
    waiter.join(120)
    hung = waiter.is_alive()
    top.stop()
    assert not hung, "the flowgraph did not end"
