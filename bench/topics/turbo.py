"""The turbo code: six iterations without early stop unless a row says otherwise, in payload Mb/s.

The peers `aff3ct-turbo` (8-bit, in batches) and `flexran-turbo` (8-bit, one block a call) are run
as `PROGRAM K ITERATIONS SOFT BITS`. SOFT is a file of float32 (blocks, 3, K + 4), BPSK of amplitude
1 and positive for 1; BITS holds what was sent, uint8 (blocks, K). They convert to their own
integers before the clock starts, so our rows beside them take int8 too. They print
{"per_second": blocks, "error_rate": FER}, or `null` for a size that they lack. A peer gets the
iterations that it needs for our error rate, interpolated between whole numbers.

gr-fec has no turbo decoder for this code, so the baseline that is always there is gr-trellis's.
"""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks, fec, gr, trellis

from ..harness import Peers, Row, block_rate, seconds

# Block size: Eb/N0 in dB at which a few blocks in a thousand fail.
POINTS = {6144: 0.7, 512: 1.25, 40: 3.0, 408: 1.25, 3136: 0.8}
BATCH_BITS = 64 * 6144
ITERATIONS, MOST_PEER_ITERATIONS = 6, 12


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

    def ask(self, peers: Peers, name: str, error_rate: float) -> dict[str, Any] | None:
        """At the iterations that reach `error_rate`, or at ours if none do."""
        if name not in peers.programs:
            return None
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "soft"), Path(folder, "bits")
            self.soft.tofile(files[0])
            self.bits.tofile(files[1])
            answers = []
            for iterations in range(ITERATIONS, MOST_PEER_ITERATIONS + 1):
                if not (answer := peers.ask(name, self.code.block_size, iterations, *files)):
                    return None
                answers.append(answer | {"iterations": iterations})
                if answer["error_rate"] <= error_rate:
                    return at_error_rate(answers[-2:], error_rate)
            return answers[0]


def at_error_rate(answers: list[dict[str, Any]], error_rate: float) -> dict[str, Any]:
    """Between a peer's answers, in the logarithm of the error rate and in time."""
    errors, iterations, times = np.transpose(
        [(max(a["error_rate"], 1e-5), a["iterations"], 1 / a["per_second"]) for a in answers[::-1]]
    )
    between = partial(np.interp, np.log(error_rate), np.log(errors))
    return {
        "error_rate": float(between(errors) if len(answers) == 1 else error_rate),
        "iterations": float(between(iterations)),
        "per_second": 1 / float(between(times)),
    }


def beside_peers(size: int, peers: Peers) -> Iterator[Row]:
    case = Case(size, POINTS[size], 24_000_000 if size > 3000 else 6_000_000)
    decode = partial(case.code.decode, iterations=ITERATIONS)
    whole = np.rint(12 * case.soft).astype(np.int8)
    error_rate = float((decode(whole) != case.bits).any(1).mean())
    for peer, work, count in ("AFF3CT", "batches", len(case.batch)), ("FlexRAN", "one block", 1):
        note, theirs = f"FER {error_rate:.1e} at {POINTS[size]} dB", None
        if answer := case.ask(peers, f"{peer.lower()}-turbo", error_rate):
            note += (
                f"; theirs {answer['error_rate']:.1e} with {answer['iterations']:.1f} iterations"
            )
            theirs = answer["per_second"] * size / 1e6
        ours = case.rate(decode, whole[:count])
        yield Row(f"K={size}, {work}, NumPy, int8", ours, "Mb/s", peer, theirs, note)
        if size in (6144, 512):
            ours = case.rate(decode, case.soft[:count])
            yield Row(f"K={size}, {work}, NumPy, float", ours, "Mb/s")


def interfaces(size: int) -> Iterator[Row]:
    case = Case(size, POINTS[size], 1000 * size)
    codec, decode = blindrx.kernels.turbo_codec(size), case.code.decode
    kernel = case.rate(lambda soft: codec.decode_float(soft, 6, False), case.batch)
    share = size / (3 * (size + 4))
    rates = {
        "NumPy, 3 blocks": case.rate(decode, case.soft[:3]),
        "NumPy, 1,000 blocks": case.rate(decode, case.soft),
        "block": block_rate(blindrx.turbo_decoder(size), case.batch, share),
        "gr-fec object": block_rate(
            fec.decoder(blindrx.turbo_fec_decoder(size), gr.sizeof_float, 1), case.soft[:1], share
        ),
    }
    for label, rate in rates.items():
        yield Row(f"K={size}, {label}", rate, "Mb/s", "kernel", kernel)

    bits = case.bits[: len(case.batch)]
    encoder = case.rate(case.code.encode, bits)
    yield Row(f"K={size}, encoder, NumPy, batches", encoder, "Mb/s")
    yield Row(f"K={size}, encoder, NumPy, one block", case.rate(case.code.encode, bits[:1]), "Mb/s")
    block = block_rate(blindrx.turbo_encoder(size), bits, 1)
    yield Row(f"K={size}, encoder, block", block, "Mb/s", "NumPy", encoder)


def beside_gr_trellis() -> Row:
    """Its max-log decoder is given branch costs, and leaves the tail bits unused."""
    size, f1, f2 = 512, 31, 64
    case = Case(size, POINTS[size], 100 * size)
    a, b, c, bit = np.indices((2, 2, 2, 2)).reshape(4, 16)
    fed = bit ^ b ^ c
    after, parity = (4 * fed + 2 * a + b).tolist(), fed ^ a ^ c
    code = trellis.fsm(2, 8, 4, after, (2 * bit + parity).tolist())
    order = trellis.interleaver(size, [(f1 * i + f2 * i * i) % size for i in range(size)])
    decoder = trellis.pccc_decoder_b(
        code, 0, -1, code, 0, -1, order, size, 6, trellis.TRELLIS_MIN_SUM
    )
    labels = np.indices((2, 2, 2, 2), np.float32).reshape(4, 16)[[0, 1, 3]]
    costs = -case.soft[..., :size].transpose(0, 2, 1) @ labels
    top, sink = gr.top_block(), blocks.vector_sink_b()
    top.connect(blocks.vector_source_f(costs.ravel()), decoder, sink)
    start = time.process_time()
    top.run()
    theirs = case.bits.size / (time.process_time() - start) / 1e6
    errors = (np.reshape(sink.data(), case.bits.shape) != case.bits).any(1).mean()
    ours = block_rate(blindrx.turbo_decoder(size), case.soft, size / (3 * (size + 4)))
    return Row(f"K={size}, block", ours, "Mb/s", "gr-trellis", theirs, f"their FER {errors:.1e}")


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
    yield beside_gr_trellis()
    yield two_threads()
    for eb_n0_db in 1.5, 12:
        case = Case(6144, eb_n0_db, BATCH_BITS, "crc24b")
        rate = case.rate(case.code.decode, case.batch)
        yield Row(f"K=6144, CRC stop at {eb_n0_db} dB", rate, "Mb/s")
