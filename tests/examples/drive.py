"""Runs a compiled QT flowgraph until a block has given so many items, and closes its window.

Usage: drive.py SCRIPT BLOCK ITEMS [OPTIONS]. Items that are floats go to items.json.
"""

import json
import runpy
import sys
from pathlib import Path

from gnuradio import blocks
from PyQt5.QtCore import QTimer

_, script, name, items, *sys.argv[1:] = sys.argv
flowgraph = runpy.run_path(script)
sink = blocks.vector_sink_f()


class Watched(flowgraph[script.rsplit("/")[-1].removesuffix(".py")]):
    def __init__(self, **options):
        super().__init__(**options)
        self.watched = getattr(self, name)
        self.count = self.watched.nitems_written
        if self.watched.output_signature().sizeof_stream_item(0) == 4:
            self.connect(self.watched, sink)
            # Closing the window drops what the sink has yet to read.
            self.count = sink.nitems_read
        self.poll = QTimer(interval=20, timeout=self.check)
        self.poll.start()

    def check(self):
        if self.count(0) >= int(items):
            self.poll.stop()
            self.close()


flowgraph["main"](Watched)
Path("items.json").write_text(json.dumps(sink.data()[: int(items)]))
