"""The commands on the simulated USRP with its clock in real time, and datagrams."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from runpy import run_path

import numpy as np
import pmt
from gnuradio import blindrx, blocks, gr

from ..harness import Peers, Row

COMMAND = [sys.executable, "-m", "gnuradio.blindrx"]
SIMULATED = run_path(str(Path(__file__).parents[2] / "tests/simulated_usrp/__init__.py"))
RADIO = "--usrp", SIMULATED["device"](air="air", patient=0), "--freq", "2.45e9", "--gain", "20"
STALL_SECONDS = 0.3


def crossing(folder: Path, name: str, seconds: float) -> Iterator[Row]:
    """A file is sent, and then received while `--record`'s pipe stalls."""
    link, env = blindrx.Link.load(name), SIMULATED["environment"]()
    rate = sum(link.user_bytes) * link.sample_rate / link.burst_samples
    (folder / "sent").write_bytes(content := os.urandom(int(seconds * rate)))
    line = [*COMMAND, "tx", "sent", "--link", name, *RADIO]
    said = subprocess.run(line, cwd=folder, env=env, capture_output=True, text=True).stderr
    faults = re.findall(r"s of signal(.*)", said)[-1].removeprefix(", ")
    # The first antenna, in stretches that are longer than the silence that ends a burst.
    air = np.memmap(folder / "air", np.complex64, "r")[::2]
    filled = air[: len(air) // 128 * 128].reshape(-1, 128).any(axis=1).mean()
    note = faults or "no late burst or underflow"
    yield Row(f"Air time that `tx` fills, `{name}`", 100 * filled, "%", note=note)

    line = [*COMMAND, "rx", "--link", name, *RADIO, "-o", "got", "--record", "-"]
    pipe = subprocess.PIPE
    line += ["--duration", str(len(air) / link.sample_rate + 0.5)]
    with subprocess.Popen(line, cwd=folder, env=env, stdout=pipe, stderr=pipe, bufsize=0) as run:
        assert run.stdout
        for _ in range(100):
            run.stdout.read(1 << 16)
        time.sleep(STALL_SECONDS)
        said = run.communicate()[1].decode()
    lost = re.findall(r"overflows lost ([\d,]+)", said) or ["0"]
    is_whole = run.returncode == 0 and (folder / "got").read_bytes() == content
    yield Row(
        f"Lost by `rx` in a stall of {STALL_SECONDS} s, `{name}`",
        int(lost[-1].replace(",", "")),
        "samples",
        note=f"the file is {'whole' if is_whole else 'not whole'}",
    )


def datagrams(name: str, size: int, count: int) -> Iterator[Row]:
    """Through framer, transmitter, receiver and deframer."""
    link, top = blindrx.Link.load(name), gr.top_block()
    framer, deframer = blindrx.datagram_framer(link, 1 << 30), blindrx.datagram_deframer(link)
    transmitter, receiver = blindrx.transmitter(link), blindrx.receiver(link, link.layers)
    top.connect(framer, transmitter)
    for layer in range(link.layers):
        top.connect((transmitter, layer), (receiver, layer))
    top.connect((receiver, 1), deframer)
    top.connect((receiver, 0), blocks.null_sink(1))
    pdu = pmt.cons(pmt.PMT_NIL, pmt.init_u8vector(size, list(os.urandom(size))))

    def seconds_for(pdus: int) -> float:
        start, awaited = time.perf_counter(), deframer.delivered + pdus
        for _ in range(pdus):
            framer.to_basic_block()._post(pmt.intern("pdus"), pdu)
        while deframer.delivered + deframer.dropped < awaited:
            time.sleep(1e-4)
        return time.perf_counter() - start

    top.start()
    latency, spent = np.median([seconds_for(1) for _ in range(100)]), seconds_for(count)
    top.stop()
    top.wait()
    note = f"a lone one takes {1e3 * latency:.1f} ms; {deframer.dropped} dropped"
    yield Row(f"Datagrams of {size} bytes, both ends, `{name}`", count / spent, "PDUs/s", note=note)


def measure(_peers: Peers) -> Iterator[Row]:
    for name in "paper", "lte-1.4mhz", "lte-5mhz":
        with tempfile.TemporaryDirectory() as folder:
            yield from crossing(Path(folder), name, 3)
    yield from datagrams("paper", 40, 20_000)
    yield from datagrams("paper", 1400, 1000)
    yield from datagrams("lte-10mhz", 100, 20_000)
    yield from datagrams("lte-10mhz", 1400, 3000)
