"""Blind recognition through NumPy, the sink and the command. No other public tool does this."""

import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.experiments.polar_links import send
from gnuradio.blindrx.experiments.polar_streams import codewords, over_awgn, random_bits
from gnuradio.blindrx.recognition.framed_code import FramedCode
from gnuradio.blindrx.recognition.framing import Framing

from ..harness import Peers, Row, seconds


def received(length: int, words: int, es_n0_db: float) -> Any:
    rng, code = np.random.default_rng(length), blindrx.PolarCode.design(length, length // 2)
    return over_awgn(codewords(code, words, rng), es_n0_db, rng)


def uncoded(size: int) -> Any:
    rng = np.random.default_rng(size)
    return over_awgn(random_bits(rng, size), 3, rng)


def search(work: str, soft: Any, **options: Any) -> Row:
    call = partial(blindrx.recognize_polar, soft, **options)
    return Row(work, 1e3 * seconds(call), "ms", note=call().verdict)


def numpy_rows() -> Iterator[Row]:
    for length, es_n0_db in (64, 0), (1024, -1), (1024, 6):
        words, name = received(length, 100, es_n0_db), f"100 words of {length} at {es_n0_db} dB"
        yield search(f"{name}, nothing known", words.ravel()[37:])
        yield search(f"{name}, aligned", words)
    yield search(f"{name}, the paper's rule", words, method="threshold")
    yield search("102,400 uncoded bits, nothing known", uncoded(102_400))


def link_rows() -> Iterator[Row]:
    code = blindrx.PolarCode.design(128, 64, "5g", "crc16")
    for link in "symbol slips", "frames", "packets":
        capture = send(np.random.default_rng(1), link=link, code=code, snr_db=4)
        yield search(f"{len(capture.soft):,} samples of (128, 64) with {link}", capture.soft)
    short = blindrx.PolarCode.design(104, 64, "5g", "crc16")
    soft = over_awgn(codewords(short, 100, np.random.default_rng(1)), 4, np.random.default_rng(2))
    yield search("100 words shortened to 104, nothing known", soft.ravel()[37:])
    saved = FramedCode(code, Framing(128, 0, 128))
    rng = np.random.default_rng(3)
    for name, soft in (
        ("words", over_awgn(codewords(code, 1 << 14, rng), 4, rng)),
        ("uncoded bits", uncoded(1 << 21)),
    ):
        rate = soft.size / seconds(partial(saved.decode, soft.ravel())) / 1e6
        yield Row(f"Decoding with a saved (128, 64) code, in {name}", rate, "MS/s")


def growth_rows() -> Iterator[Row]:
    for words in 1000, 10_000:
        soft = received(1024, words, 2).ravel()[37:]
        tracemalloc.start()
        blindrx.recognize_polar(soft)
        note = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB of arrays beside the input"
        tracemalloc.stop()
        start = time.process_time()
        found = blindrx.recognize_polar(soft)
        spent = 1e3 * (time.process_time() - start)
        work = f"{words:,} words of 1024, nothing known"
        yield Row(work, spent, "ms", note=f"{found.verdict}; {note}")


def sink_rate(soft: Any, size: int, **options: Any) -> float:
    """Millions of samples a CPU second for the whole flowgraph, its searches included."""
    top = gr.top_block()
    source = blocks.vector_source_f(soft.ravel(), repeat=True)
    top.connect(source, blocks.head(gr.sizeof_float, size), blindrx.polar_recognizer(**options))
    start = time.process_time()
    top.run()
    return size / (time.process_time() - start) / 1e6


def sink_rows() -> Iterator[Row]:
    for length in 64, 1024:
        rate = sink_rate(received(length, (1 << 20) // length, 2), 1 << 26)
        yield Row(f"Sink, finding and following a code of {length}", rate, "MS/s")
    soft = uncoded(1 << 20)
    yield Row("Sink, searching uncoded bits", sink_rate(soft, soft.size), "MS/s")
    yield Row("Sink, the same at length 256", sink_rate(soft, soft.size, length=256), "MS/s")


def command_rows() -> Iterator[Row]:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as folder:
        for length, name in (64, "a.f32"), (1024, "b.f32"), (1024, "c.txt"):
            path, soft = Path(folder, name), received(length, 100, 0).ravel()[37:]
            soft.tofile(path, sep="\n" if path.suffix == ".txt" else "")
            command = [sys.executable, "-m", "gnuradio.blindrx", "recognize", str(path)]
            spent = seconds(
                partial(subprocess.run, command, check=True, capture_output=True), children
            )
            yield Row(f"Command, 100 words of {length}, {path.suffix}", 1e3 * spent, "ms")


def measure(peers: Peers) -> Iterator[Row]:
    for rows in numpy_rows, link_rows, growth_rows, sink_rows, command_rows:
        yield from rows()
