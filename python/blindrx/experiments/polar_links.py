"""Captures as users bring them: each kind of payload, CRC, frame and demodulator."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..phy.nr_polar import nr_polar_code
from ..phy.polar import Bits, PolarCode
from ..phy.rate_matching import SCHEMES
from ..recognition import readings
from ..recognition.crcs import COMMON, layouts
from ..recognition.markers import sync_text
from .polar_streams import random_bits

_TEXT = np.frombuffer(
    b"Wind 240 at 12 knots, gusting 18. Visibility 10 km, few clouds at 3200 feet. Battery 7.4 V, "
    b"panel current 310 mA. The quick brown fox jumps over the lazy dog, and all is well. ",
    np.uint8,
)


@dataclass(frozen=True, eq=False)
class Capture:
    """`code` and `payloads` are what was sent, if that is a polar code. `options` are for
    `recognize_polar`."""

    soft: NDArray[Any]
    code: PolarCode | None = None
    payloads: Bits | None = None
    options: dict[str, Any] = field(default_factory=dict)


def _counter(bits: Bits, rng: Generator) -> Bits:
    width = int(rng.choice([8, 16] if bits.shape[1] > 32 else [8]))
    counts = rng.integers(2**width) * rng.integers(2) + np.arange(len(bits))
    at = 8 * int(rng.integers(2)) * (bits.shape[1] > 32)
    bits[:, at : at + width] = counts[:, None] >> np.arange(width)[::-1] & 1
    return bits


def _constant_field(bits: Bits, rng: Generator) -> Bits:
    size = 8 * int(rng.integers(1, max(2, bits.shape[1] // 24 + 1)))
    at = 8 * int(rng.integers((bits.shape[1] - size) // 8 + 1))
    bits[:, at : at + size] = random_bits(rng, size) * rng.integers(2)
    return bits


def _text(bits: Bits, rng: Generator) -> Bits:
    words = _TEXT.tobytes().split()
    text = b" ".join(words[each] for each in rng.integers(len(words), size=bits.size // 16 + 8))
    return np.unpackbits(np.frombuffer(text, np.uint8))[: bits.size].reshape(bits.shape)


def _idle(bits: Bits, rng: Generator) -> Bits:
    filler = np.resize([[0], [0], [0, 1], [1]][rng.integers(4)], bits.shape[1])
    bits[rng.random(len(bits)) < rng.uniform(0.3, 0.8)] = filler
    return bits


# Each changes (words, bits) of random payload.
PAYLOADS: dict[str, Callable[[Bits, Generator], Bits]] = {
    "random": lambda bits, _: bits,
    "counter": _counter,
    "constant field": _constant_field,
    "text": _text,
    "idle": _idle,
    "repeated": lambda bits, rng: bits.repeat(rng.integers(2, 5), axis=0)[: len(bits)],
}


def draw_code(rng: Generator, scheme: str | None = None, with_crc: bool | None = None) -> PolarCode:
    """Of 64 to 512 bits and a rate of 0.25 to 0.7, mostly with a CRC and whole bytes."""
    length = int(rng.choice([64, 128, 128, 256, 512]))
    if scheme:
        length -= int(rng.integers(2, 3 * length // 8))
    info_bits = max(24, int(length * rng.uniform(0.25, 0.7)))
    options: dict[str, Any] = {}
    if rng.random() < 0.7 if with_crc is None else with_crc:
        crcs = [crc for polynomial in COMMON for crc in layouts(polynomial)]
        crcs = [crc for crc in crcs if crc.width % 8 == 0 and crc.width <= info_bits - 16]
        crc = crcs[rng.integers(len(crcs))]
        info_bits -= info_bits % 8 if crc.reflected or rng.random() < 0.7 else 0
        masks = [0, *crc.usual_masks(info_bits), int(rng.integers(2**crc.width))]
        options = crc.settings(info_bits, masks[rng.integers(len(masks))])
    elif rng.random() < 0.7:
        info_bits -= info_bits % 8
    construction = str(rng.choice(["5g", "ga", "pw", "bec"]))
    code = PolarCode.design(
        length, info_bits, construction, bit_reversed=rng.random() < 0.25, matching=scheme
    )
    return code.replace(systematic=rng.random() < 0.2 and not scheme, **options)


def draw_rate_matched(rng: Generator, kind: str = "") -> PolarCode:
    return draw_code(rng, str(rng.choice([each for each in SCHEMES[:4] if each.startswith(kind)])))


def draw_nr(rng: Generator) -> PolarCode:
    """A BCH, a DCI, or UCI of a usual size or of any. Half have a Gold scrambler."""
    channel = str(rng.choice(["bch", "dci", "uci"], p=[0.1, 0.4, 0.5]))
    c_init = int(rng.integers(2**31)) if rng.random() < 0.5 else None
    if channel == "bch":
        return nr_polar_code(channel, c_init=c_init, block_index=int(rng.integers(8)))
    if channel == "dci":
        sent, rnti = 108 << int(rng.integers(4)), int(rng.integers(2**16))
        return nr_polar_code(
            channel, int(rng.integers(20, min(140, sent // 2))), sent, rnti, c_init
        )
    sent = int(rng.integers(6, 50)) * 12 + int(rng.integers(12)) * (rng.random() < 0.3)
    return nr_polar_code(channel, int(rng.integers(16, 3 * sent // 5)), sent, c_init=c_init)


def noisy(signal: NDArray[Any], es_n0_db: float, rng: Generator) -> NDArray[np.float32]:
    noise = rng.standard_normal(signal.shape) * np.sqrt(0.5) * 10 ** (-es_n0_db / 20)
    return (signal + noise).astype(np.float32)


# Each of the following turns (words, bits) of -1 and 1 into a capture, at an Es/N0.


def _stream(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    return Capture(noisy(words.ravel()[rng.integers(words.shape[1]) :], snr_db, rng))


def _hard(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    return Capture(_stream(words, snr_db + 2, rng).soft > 0)


def _bpsk(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    symbols = noisy(words.ravel(), snr_db, rng) + 1j * noisy(0 * words.ravel(), snr_db, rng)
    return Capture(symbols * np.exp(2j * np.pi * rng.random()))


def _qpsk(words: NDArray[Any], snr_db: float, rng: Generator, slips: int = 0) -> Capture:
    soft = noisy(words.ravel()[: words.size & ~1], snr_db, rng)
    symbols = readings.read(soft, int(rng.integers(8))).view(np.complex64)
    for at in rng.integers(len(symbols), size=slips):
        symbols[at:] *= 1j ** int(rng.integers(1, 4))
    return Capture(symbols[rng.integers(words.shape[1] // 2) :])


def _sign_slips(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    soft = _stream(words, snr_db, rng).soft
    for at in rng.integers(len(soft), size=rng.integers(1, 4)):
        soft[at:] *= -1
    return Capture(soft)


def _symbol_slips(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    soft = _stream(words, snr_db, rng).soft
    places = rng.integers(len(soft), size=rng.integers(1, 4))
    return Capture(np.delete(soft, places) if rng.random() < 0.7 else np.insert(soft, places, 0.1))


def _fades(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    """Three dips to nothing, each over 3% of the capture. Gain control may lift the noise."""
    time = np.linspace(0, 1, words.size)[:, None]
    gain = 1 - np.exp(-(((time - rng.random(3)) / 0.015) ** 2)).max(axis=1)
    level = np.sqrt(gain**2 + 0.5 * 10 ** (-snr_db / 10)) if rng.random() < 0.5 else 1
    return Capture(noisy(words.ravel() * gain, snr_db, rng) / level)


def _burst(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    """Among silence or among uncoded bits."""
    level, sizes = rng.random() < 0.3, (2 ** rng.uniform(11, 17.5, 2)).astype(int)
    before, after = (level * (2.0 * random_bits(rng, size) - 1) for size in sizes)
    return Capture(noisy(np.r_[before, words.ravel(), after], snr_db, rng))


def _frames(words: NDArray[Any], snr_db: float, rng: Generator) -> Capture:
    count, sync = int(rng.integers(1, 7)), random_bits(rng, int(rng.choice([16, 24, 32, 64])))
    bodies = words[: len(words) // count * count].reshape(-1, count * words.shape[1])
    return _stream(np.hstack([np.tile(2.0 * sync - 1, (len(bodies), 1)), bodies]), snr_db, rng)


def _packets(words: NDArray[Any], snr_db: float, rng: Generator, told: bool = False) -> Capture:
    sync, level = random_bits(rng, int(rng.choice([24, 32, 64]))), rng.random() < 0.3
    gaps = (
        level * (2.0 * random_bits(rng, size) - 1) for size in rng.integers(400, size=len(words))
    )
    parts = [np.r_[gap, 2.0 * sync - 1, word] for gap, word in zip(gaps, words, strict=True)]
    soft = noisy(np.concatenate(parts), snr_db, rng) * rng.choice([-1, 1])
    return Capture(soft, options={"sync": sync_text(tuple(sync))} if told else {})


LINKS: dict[str, Callable[[NDArray[Any], float, Generator], Capture]] = {
    "stream": _stream,
    "hard bits": _hard,
    "BPSK symbols": _bpsk,
    "QPSK turned": _qpsk,
    "QPSK slips": lambda words, snr_db, rng: _qpsk(words, snr_db, rng, int(rng.integers(1, 4))),
    "sign slips": _sign_slips,
    "symbol slips": _symbol_slips,
    "fades": _fades,
    "burst": _burst,
    "frames": _frames,
    "packets": _packets,
    "packets, sync given": lambda words, snr_db, rng: _packets(words, snr_db, rng, told=True),
}


def send(
    rng: Generator,
    payload: str = "random",
    link: str = "stream",
    code: PolarCode | None = None,
    snr_db: float | None = None,
) -> Capture:
    """60 to 300 words, from an Eb/N0 of 4.5 dB, where few are lost, to 9 dB."""
    code = code or draw_code(rng)
    bits = PAYLOADS[payload](random_bits(rng, int(rng.integers(60, 300)), code.payload_bits), rng)
    if snr_db is None:
        snr_db = rng.uniform(4.5, 9) + 10 * np.log10(code.info_bits / code.sent_bits)
    capture = LINKS[link](2.0 * code.encode(bits) - 1, snr_db, rng)
    return replace(capture, code=code, payloads=bits)


def send_anyhow(rng: Generator, code: PolarCode) -> Capture:
    return send(rng, str(rng.choice(list(PAYLOADS))), str(rng.choice(list(LINKS))), code)
