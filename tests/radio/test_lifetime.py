"""GNU Radio crashes if it holds the only reference to a Python block, so ours keep themselves."""

import subprocess
import sys

SCRIPT = """
import gc
from gnuradio import blindrx, blocks, gr

def wire(link):
    top, sender, receiver = gr.top_block(), blindrx.transmitter(link), blindrx.receiver(link)
    timer = blindrx.burst_timer(link, lambda: 0.0)
    top.connect(blindrx.file_packet_source(link, "sent", 1), sender)
    for antenna in range(2):
        top.connect((sender, antenna), (timer, antenna), (receiver, antenna))
    top.connect((receiver, 0), blocks.null_sink(1))
    top.connect((receiver, 1), blindrx.file_packet_sink(link, "received"))
    top.connect((receiver, 1), blindrx.packet_statistics(link, 10), blocks.null_sink(4))
    return top

top = wire(blindrx.Link.load("paper"))
gc.collect()
top.run()
"""


def test_the_flowgraph_may_hold_the_only_reference(tmp_path, rng):
    (tmp_path / "sent").write_bytes(rng.bytes(3000))
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True, timeout=120)
    assert (tmp_path / "received").read_bytes() == (tmp_path / "sent").read_bytes()
