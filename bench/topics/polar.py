"""Polar codes on the 5G set, in payload bits a second, beside AFF3CT and gr-fec.

The peer `aff3ct-polar` is called as `PROGRAM MODE TYPE FOLDER`:

MODE    "batch" or "packed" (SC across words, without or with packed bits), "one" (SC, one word a
        call), "list" or "adaptive" (a list of 8, with CRC16 in the last information bits)
TYPE    "int8" or "float", what the decoder works in, with no conversion timed; or "converted",
        where floats are turned into int8 on the clock, as our decoder does with them
FOLDER  holds three raw files: `frozen`, a byte for each position, 1 where it is frozen; `soft`,
        float32 LLRs of systematic words in natural order, positive for 1; and `payloads`, the
        bits that were sent, one a byte

It prints a JSON object with `seconds`, the CPU time to decode all words once, and `frame_errors`.
It may print `null` for a variant that it lacks. Each row shows the best variant that fits it.
Give it as `./run bench polar --peer aff3ct-polar=PROGRAM`.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx, fec

from ..harness import Peers, Row, block_rate, seconds

WORDS = 1024
VARIANTS = {
    "batch": [("batch", "int8"), ("packed", "int8")],
    "float": [("batch", "float"), ("batch", "converted"), ("packed", "converted")],
    **{mode: [(mode, "int8"), (mode, "float")] for mode in ("one", "list", "adaptive")},
}


class Case:
    """Noisy words of one code."""

    def __init__(
        self, length: int, size: int, eb_n0_db: float, words: int = WORDS, **options: Any
    ) -> None:
        construction = "5g" if length <= 1024 else "ga"
        self.code = blindrx.PolarCode.design(length, size, construction, **options)
        self.name = f"({length},{size})"
        self.eb_n0_db = eb_n0_db
        rng = np.random.default_rng(length)
        self.bits = rng.integers(0, 2, (words, self.code.payload_bits), dtype=np.uint8)
        mean = 4 * 10 ** (eb_n0_db / 10) * self.code.payload_bits / length
        sent = 2.0 * self.code.encode(self.bits) - 1
        self.soft = rng.normal(mean * sent, np.sqrt(2 * mean)).astype(np.float32)
        self.soft8 = np.clip(np.round(4 * self.soft), -127, 127).astype(np.int8)

    def rate(self, call: Callable[[Any], Any], data: Any) -> float:
        return len(data) * self.code.payload_bits / seconds(partial(call, data)) / 1e6

    def kernel(self, list_size: int = 1, adaptive: bool = True) -> Any:
        return blindrx.kernels.polar_decoder(self.code.kernel, list_size, adaptive)

    def ask(self, peers: Peers, kind: str, figure: str) -> float | None:
        """The least `figure` among the peer's variants."""
        with tempfile.TemporaryDirectory() as folder:
            frozen = np.isin(np.arange(self.code.length), self.code.frozen_positions)
            for name, values in {
                "frozen": frozen,
                "soft": self.soft,
                "payloads": self.bits,
            }.items():
                values.tofile(Path(folder, name))
            answers = [peers.ask("aff3ct-polar", *variant, folder) for variant in VARIANTS[kind]]
        return min((answer[figure] for answer in answers if answer), default=None)


def beside_aff3ct(peers: Peers, case: Case, work: str, kind: str, call: Callable[..., Any]) -> Row:
    soft = case.soft if kind == "float" else case.soft8
    theirs = case.ask(peers, kind, "seconds")
    rate = theirs and case.bits.size / theirs / 1e6
    note = f"Eb/N0 {case.eb_n0_db} dB"
    return Row(f"{case.name} {work}", case.rate(call, soft), "Mb/s", "AFF3CT", rate, note)


def frame_errors(peers: Peers) -> Iterator[Row]:
    for work, kind, eb_n0_db, crc, list_size in (
        ("SC", "batch", 2.5, None, 1),
        ("list of 8 with CRC", "adaptive", 2, "crc16", 8),
    ):
        case = Case(1024, 512, eb_n0_db, 16 * WORDS, crc=crc, systematic=True)
        ours = (case.code.decode(case.soft8, list_size) != case.bits).any(axis=1).sum()
        theirs = case.ask(peers, kind, "frame_errors")
        note = f"of the same {len(case.bits):,} words at {eb_n0_db} dB; lower is better"
        yield Row(f"{case.name} {work}, int8", ours, "words wrong", "AFF3CT", theirs, note)


def headline(peers: Peers, length: int, eb_n0_db: float) -> Iterator[Row]:
    case = Case(length, length // 2, eb_n0_db, systematic=True)
    yield beside_aff3ct(peers, case, "SC, batch, int8", "batch", case.code.decode)
    yield beside_aff3ct(peers, case, "SC, batch, float", "float", case.code.decode)
    yield beside_aff3ct(peers, case, "SC, one word in C++", "one", case.kernel().decode_singly)
    if length == 1024:
        case = Case(length, length // 2, 2, crc="crc16", systematic=True)
        for kind, adaptive in ("list", False), ("adaptive", True):
            work = f"list of 8 with CRC, {'adaptive' if adaptive else 'full'}"
            singly = case.kernel(8, adaptive).decode_singly
            yield beside_aff3ct(peers, case, f"{work}, one word in C++", kind, singly)
            # The peer has no list decoder that works across words.
            call = partial(case.code.decode, list_size=8, adaptive=adaptive)
            yield Row(f"{case.name} {work}, batch", case.rate(call, case.soft8), "Mb/s")


def interfaces() -> Iterator[Row]:
    case = Case(1024, 512, 2.5)
    code, name = case.code, case.name
    for kind, soft in ("int8", case.soft8), ("float", case.soft):
        kernel = case.rate(getattr(case.kernel(), f"decode_{kind}"), soft)
        yield Row(
            f"{name} SC, NumPy, {kind}", case.rate(code.decode, soft), "Mb/s", "kernel", kernel
        )
        ours = block_rate(blindrx.polar_decoder(code, soft_type=kind), soft, 0.5)
        yield Row(f"{name} SC, block, {kind}", ours, "Mb/s", "kernel", kernel)
    singly = case.rate(case.kernel().decode_singly, case.soft8)
    for label, items in ("", 0), (", large buffers", 1 << 20):
        ours = block_rate(fec.decoder(blindrx.polar_fec_decoder(code), 4, 1), case.soft, 0.5, items)
        yield Row(f"{name} SC, gr-fec object{label}", ours, "Mb/s", "kernel, one word", singly)
    for count in 1, 3:
        ours = case.rate(code.decode, case.soft[:count])
        yield Row(f"{name} SC, NumPy, float, batch of {count}", ours, "Mb/s")
    kernel = case.rate(code.kernel.encode, case.bits)
    yield Row(f"{name} encoder, NumPy", case.rate(code.encode, case.bits), "Mb/s", "kernel", kernel)
    ours = block_rate(blindrx.polar_encoder(code), case.bits, 1)
    yield Row(f"{name} encoder, block", ours, "Mb/s", "kernel", kernel)

    case = Case(1024, 512, 2.5, crc="crc16")
    kernel = case.rate(case.kernel().decode_float, case.soft)
    ours = block_rate(blindrx.polar_decoder(case.code), case.soft, 496 / 1024)
    yield Row(f"{name} SC with CRC, block, float", ours, "Mb/s", "kernel", kernel, "a tag a word")


def beside_gr_fec() -> Iterator[Row]:
    case = Case(1024, 512, 2.5, 256, bit_reversed=True)
    code = case.code
    args = 1024, 512, code.frozen_positions.tolist(), code.frozen_values.tolist()
    pairs = {
        "SC": (blindrx.polar_fec_decoder(code), fec.polar_decoder_sc.make(*args)),
        "list of 8": (blindrx.polar_fec_decoder(code, 8), fec.polar_decoder_sc_list.make(8, *args)),
    }
    for work, objects in pairs.items():
        ours, theirs = (block_rate(fec.decoder(each, 4, 1), case.soft, 0.5) for each in objects)
        yield Row(f"{case.name} {work}, object in gr-fec's block", ours, "Mb/s", "gr-fec", theirs)


def other_sizes() -> Iterator[Row]:
    for length, size, list_size in (32, 16, 1), (512, 437, 1), (32768, 27568, 1), (2048, 700, 32):
        case = Case(length, size, 4, 1000 if length < 2048 else 64)
        ours = case.rate(partial(case.code.decode, list_size=list_size), case.soft)
        work = "SC" if list_size == 1 else f"list of {list_size}"
        yield Row(f"{case.name} {work}, NumPy, float, batch of {len(case.soft)}", ours, "Mb/s")


def measure(peers: Peers) -> Iterator[Row]:
    yield from headline(peers, 1024, 2.5)
    yield from headline(peers, 256, 3)
    yield from frame_errors(peers)
    yield from interfaces()
    yield from beside_gr_fec()
    yield from other_sizes()
