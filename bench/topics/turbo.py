"""The turbo code, with up to six iterations, in payload Mb/s.

The peers `aff3ct-turbo` (8-bit, in batches) and `flexran-turbo` (8-bit, one block a call) are run
as `PROGRAM K ITERATIONS SOFT BITS STOP`. SOFT is a file of float32 (blocks, 3, K + 4), BPSK of
amplitude 1 and positive for 1; BITS holds what was sent, uint8 (blocks, K), and each block ends in
its CRC24A. If STOP is 1 they stop early by it. They convert to their own integers before the clock
starts, so our rows beside them take int8 too. They print {"per_second": blocks, "error_rate": FER,
"stopped": STOP}, or `null` for a size that they lack. A peer gets the iterations that it needs for
our error rate, interpolated between whole numbers. Either both sides stop early or neither does.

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
POINTS = {6144: 0.7, 512: 1.25}
# No block converges here, so each gets all its iterations.
UNDECODABLE_DB = -2
BATCH_BITS = 64 * 6144
ITERATIONS, PEER_ITERATIONS = 6, (6, 7, 8, 10, 12, 16)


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


def ask(peers: Peers, name: str, size: int, files: list[Path], error_rate: float) -> Any:
    """A peer's iterations and error rate, and its blocks a second without and with early stop.

    It gets the iterations that reach `error_rate`, or ours if none do.
    """

    def run(iterations: int, stop: int) -> Any:
        answer = peers.ask(name, size, iterations, *files, stop)
        if answer and answer.get("stopped") != stop:
            raise ValueError(f"{name} does not take the argument STOP")
        return answer

    answers = {}
    for iterations in PEER_ITERATIONS:
        if not (answer := run(iterations, 0)):
            return None
        answers[iterations] = answer
        if answer["error_rate"] <= error_rate:
            break
    reached = answer["error_rate"] <= error_rate
    nearest = list(answers)[:-3:-1] if reached else [ITERATIONS]
    errors = np.log([max(answers[each]["error_rate"], 1e-5) for each in nearest])
    between = partial(np.interp, np.log(error_rate), errors)
    times = [[1 / answers[each]["per_second"] for each in nearest]]
    times.append([1 / run(each, 1)["per_second"] for each in nearest])
    return between(nearest), np.exp(between(errors)), [1 / between(each) for each in times]


def beside_peers(size: int, peers: Peers) -> Iterator[Row]:
    case = Case(size, POINTS[size], 24_000_000, "crc24a")
    plain, checked = blindrx.kernels.turbo_codec(size), blindrx.kernels.turbo_codec(size, "crc24a")
    sent = case.code.encode(case.bits)[:, 0, :size]
    whole = np.rint(12 * case.soft).astype(np.int8)
    error_rate = float((plain.decode_int8(whole, ITERATIONS, False) != sent).any(1).mean())
    undecodable = np.rint(12 * Case(size, UNDECODABLE_DB, BATCH_BITS).soft).astype(np.int8)
    timed = whole[: 4 * len(case.batch)]

    def rate(codec: Any, soft: Any, singly: bool) -> float:
        call = partial(codec.decode_singly, soft, ITERATIONS)
        if not singly:
            call = partial(codec.decode_int8, soft, ITERATIONS, False)
        return len(soft) * size / seconds(call) / 1e6

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "soft"), Path(folder, "bits")]
        case.soft.tofile(files[0])
        sent.tofile(files[1])
        for peer, work, singly in ("AFF3CT", "batches", False), ("FlexRAN", "one block", True):
            name = f"K={size}, {work}{' in C++' * singly}, int8"
            note, theirs = f"FER {error_rate:.1e} at {POINTS[size]} dB", [None, None]
            if answer := ask(peers, f"{peer.lower()}-turbo", size, files, error_rate):
                note += f"; theirs {answer[1]:.1e} with {answer[0]:.1f} iterations"
                theirs = [blocks * size / 1e6 for blocks in answer[2]]
            ours = rate(plain, undecodable, singly)
            yield Row(f"{name}, no early stop", ours, "Mb/s", peer, theirs[0], note)
            yield Row(f"{name}, CRC stop", rate(checked, timed, singly), "Mb/s", peer, theirs[1])
            yield Row(f"{name}, stop at convergence", rate(plain, timed, singly), "Mb/s")


def interfaces(size: int) -> Iterator[Row]:
    """On noise, since a replayed buffer cuts blocks apart and every row must do the same work."""
    case = Case(size, UNDECODABLE_DB, 1000 * size)
    codec, decode = blindrx.kernels.turbo_codec(size), case.code.decode
    kernel = case.rate(lambda soft: codec.decode_float(soft, 6, False), case.batch)
    share = size / (3 * (size + 4))
    rates = {
        "NumPy, 3 blocks": case.rate(decode, case.soft[:3]),
        "NumPy, 1,000 blocks": case.rate(decode, case.soft),
        "block": block_rate(blindrx.turbo_decoder(size), case.batch, share),
    }
    for label, rate in rates.items():
        yield Row(f"K={size}, {label}", rate, "Mb/s", "kernel", kernel)

    def one_by_one(call: Any) -> Any:
        return case.rate(lambda soft: [call(block) for block in soft], case.batch)

    whole = np.rint(12 * case.batch).astype(np.int8)
    singly = case.rate(partial(codec.decode_singly, iterations=ITERATIONS), whole)
    yield Row(
        f"K={size}, NumPy, one block", one_by_one(decode), "Mb/s", "kernel, one block", singly
    )
    for label, items in ("", 0), (", large buffers", 1 << 20):
        block = fec.decoder(blindrx.turbo_fec_decoder(size), gr.sizeof_float, 1)
        ours = block_rate(block, case.batch, share, items)
        yield Row(f"K={size}, gr-fec object{label}", ours, "Mb/s", "kernel, one block", singly)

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
    for size in POINTS:
        yield from interfaces(size)
    yield beside_gr_trellis()
    yield two_threads()
    for eb_n0_db in 1.5, 12:
        case = Case(6144, eb_n0_db, BATCH_BITS, "crc24b")
        rate = case.rate(case.code.decode, case.batch)
        yield Row(f"K=6144, CRC stop at {eb_n0_db} dB", rate, "Mb/s")
        case = Case(6144, eb_n0_db, BATCH_BITS)
        rate = case.rate(case.code.decode, case.batch)
        yield Row(f"K=6144, stop at convergence at {eb_n0_db} dB", rate, "Mb/s")
