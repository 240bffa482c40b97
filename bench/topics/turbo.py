"""The turbo code: six iterations without early stop unless a row says otherwise, in payload Mb/s.

The peers `aff3ct-turbo` (8-bit, 64 blocks a call) and `srsran-turbo` (16-bit, one block a call) are
run as `PROGRAM K ITERATIONS SOFT BITS`. SOFT is a file of float32 (blocks, 3, K + 4), BPSK of
amplitude 1 and positive for 1; BITS holds what was sent, uint8 (blocks, K). They convert to their
own integers before the clock starts, and print {"per_second": blocks, "error_rate": FER}.

The peer `srsran-pusch`, for whole subframes, is run as `PROGRAM N_PRB MCS SNR_DB` and prints the
same two keys.
"""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks, fec, gr

from ..harness import Peers, Row, seconds

# Block size: Eb/N0 in dB at which about 1% of the blocks fail.
POINTS = {6144: 0.7, 512: 1.25, 40: 3.0, 408: 1.25, 1056: 1.0, 3136: 0.8}
BATCH_BITS = 64 * 6144


class Case:
    """Noisy blocks of one size."""

    def __init__(self, size: int, eb_n0_db: float, total_bits: int, crc: str = "") -> None:
        rng = np.random.default_rng(size)
        self.code = blindrx.TurboCode(size, crc)
        self.bits = rng.integers(0, 2, (total_bits // size, self.code.payload_size), np.uint8)
        self.soft = 2 * self.code.encode(self.bits).astype(np.float32) - 1
        sigma = float(np.sqrt(1.5 * (size + 4) / size / 10 ** (eb_n0_db / 10)))
        self.soft += sigma * rng.standard_normal(self.soft.shape, np.float32)
        self.batch = self.soft[: BATCH_BITS // size]

    def rate(self, call: Any, items: Any, **timing: Any) -> float:
        return len(items) * self.code.payload_size / seconds(partial(call, items), **timing) / 1e6

    def ask(self, peers: Peers, name: str) -> dict[str, Any] | None:
        if name not in peers.programs:
            return None
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "soft"), Path(folder, "bits")
            self.soft.tofile(files[0])
            self.bits.tofile(files[1])
            return peers.ask(name, self.code.block_size, 6, *files)


def beside_peers(size: int, peers: Peers) -> Iterator[Row]:
    headline = size in (6144, 512)
    case = Case(size, POINTS[size], 12_000_000 if headline else 3_000_000)
    errors = (case.code.decode(case.soft) != case.bits).any(1).mean()
    inputs = [
        ("batches, float", case.batch, "aff3ct"),
        ("one block, float", case.soft[:1], "srsran"),
    ]
    if headline:
        inputs.insert(1, ("batches, int8", np.rint(12 * case.batch).astype(np.int8), "aff3ct"))
    answers = {name: case.ask(peers, f"{name}-turbo") for name in ("aff3ct", "srsran")}
    for label, soft, name in inputs:
        row = Row(f"K={size}, NumPy, {label}", case.rate(case.code.decode, soft), "Mb/s")
        row.note = f"FER {errors:.1e} at {POINTS[size]} dB"
        if answer := answers[name]:
            row.other = {"aff3ct": "AFF3CT", "srsran": "srsRAN"}[name]
            row.other_value = answer["per_second"] * size / 1e6
            row.note += f", theirs {answer['error_rate']:.1e}"
        yield row


def flowgraph_rate(block: Any, items: Any, outputs_per_bit: float = 1) -> float:
    """By the wall clock, since the source runs in a thread of its own."""
    bits, top = 50_000_000, gr.top_block()
    source = blocks.vector_source_f if items.dtype == np.float32 else blocks.vector_source_b
    head = blocks.head(1, int(bits * outputs_per_bit))
    top.connect(source(items.ravel(), True), block, head, blocks.null_sink(1))
    rounds = []
    for _ in range(3):
        head.reset()
        start = time.perf_counter()
        top.run()
        rounds.append(time.perf_counter() - start)
    return bits / min(rounds) / 1e6


def interfaces(size: int) -> Iterator[Row]:
    case = Case(size, POINTS[size], 1000 * size)
    codec, decode = blindrx.kernels.turbo_codec(size), case.code.decode
    kernel = case.rate(lambda soft: codec.decode_float(soft, 6, False), case.batch)
    rates = {
        "NumPy, 3 blocks": case.rate(decode, case.soft[:3]),
        "NumPy, 1,000 blocks": case.rate(decode, case.soft),
        "block": flowgraph_rate(blindrx.turbo_decoder(size), case.batch),
        "gr-fec object": flowgraph_rate(
            fec.extended_decoder(blindrx.turbo_fec_decoder(size), None), case.batch
        ),
    }
    for label, rate in rates.items():
        yield Row(f"K={size}, {label}", rate, "Mb/s", "kernel", kernel)

    bits = case.bits[: len(case.batch)]
    encoder = case.rate(case.code.encode, bits)
    yield Row(f"K={size}, encoder, NumPy, batches", encoder, "Mb/s")
    yield Row(f"K={size}, encoder, NumPy, one block", case.rate(case.code.encode, bits[:1]), "Mb/s")
    block = flowgraph_rate(blindrx.turbo_encoder(size), bits, 3 * (size + 4) / size)
    yield Row(f"K={size}, encoder, block", block, "Mb/s", "NumPy", encoder)


def two_threads() -> Row:
    case = Case(6144, POINTS[6144], 8 * BATCH_BITS)
    one = case.rate(case.code.decode, case.soft)
    with ThreadPoolExecutor(2) as pool:
        two = case.rate(
            lambda soft: list(pool.map(case.code.decode, np.split(soft, 2))),
            case.soft,
            clock=time.perf_counter,
        )
    return Row("K=6144, two threads", two, "Mb/s", "one thread", one)


def measure(peers: Peers) -> Iterator[Row]:
    for size in POINTS:
        yield from beside_peers(size, peers)
    for size in 6144, 512:
        yield from interfaces(size)
    yield two_threads()
    for eb_n0_db in 1.5, 12:
        case = Case(6144, eb_n0_db, BATCH_BITS, "crc24b")
        rate = case.rate(case.code.decode, case.batch)
        yield Row(f"K=6144, CRC stop at {eb_n0_db} dB", rate, "Mb/s")
