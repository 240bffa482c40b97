"""Soft bits to try recognition on: polar codes, polar codes in disguise, and other things."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..phy.polar import Bits, PolarCode
from ..phy.turbo import TurboCode
from ..recognition.framing import NR_BLOCKS
from ..recognition.soft import Floats

_CONVOLUTIONAL = ((0o5, 0o7), (0o23, 0o35), (0o133, 0o171), (0o133, 0o171, 0o165), (0o561, 0o753))


def random_bits(rng: Generator, *shape: int) -> Bits:
    return rng.integers(0, 2, shape, dtype=np.uint8)


def codewords(code: PolarCode, count: int, rng: Generator) -> Bits:
    return code.encode(random_bits(rng, count, code.payload_bits))


def over_awgn(bits: NDArray[Any], es_n0_db: float, rng: Generator) -> Floats:
    """True LLRs of BPSK."""
    mean = 4 * 10 ** (es_n0_db / 10)
    llrs = rng.standard_normal(bits.shape, dtype=np.float32)
    llrs *= np.float32(np.sqrt(2 * mean))
    llrs += np.float32(2 * mean) * bits - np.float32(mean)
    return llrs


def _biased(size: int, rng: Generator) -> Bits:
    return (rng.random(size) < rng.uniform(0.02, 0.98)).astype(np.uint8)


def _turbo(size: int, rng: Generator) -> Bits:
    block_size = int(rng.choice([40, 64, 104, 128, 256, 504, 512, 1024, 2048, 6144]))
    words = TurboCode(block_size).encode(random_bits(rng, size // block_size // 3 + 1, block_size))
    return (words.swapaxes(1, 2) if rng.random() < 0.5 else words).ravel()[:size]


def _convolutional(size: int, rng: Generator) -> Bits:
    message = random_bits(rng, size // 2 + 1)
    generators = _CONVOLUTIONAL[rng.integers(len(_CONVOLUTIONAL))]
    outputs = [np.convolve(message, [int(tap) for tap in f"{each:b}"]) % 2 for each in generators]
    return np.stack(outputs, axis=1).ravel()[:size].astype(np.uint8)


# Each makes so many bits that are no polar code. Half-way bits leave only the noise.
OTHER_SOURCES: dict[str, Callable[[int, Generator], NDArray[Any]]] = {
    "noise": lambda size, _: np.full(size, 0.5, np.float32),
    "uncoded": lambda size, rng: random_bits(rng, size),
    "biased": _biased,
    "turbo": _turbo,
    "convolutional": _convolutional,
}


def _marked(words: Bits, rng: Generator) -> Bits:
    marker = random_bits(rng, int(rng.choice([8, 16, 24, 32, 64, words.shape[1]])))
    return np.hstack([np.tile(marker, (len(words), 1)), words])


def _slipped(words: Bits, rng: Generator) -> Bits:
    slips = rng.integers(words.size, size=rng.integers(1, 4))
    return np.delete(words.ravel(), slips[:, None] - np.arange(rng.integers(1, 9)))


def _unsent(words: Bits, rng: Generator) -> int:
    return int(rng.integers(1, 3 * words.shape[1] // 8))


def _interleaved(words: Bits, _: Generator) -> Bits:
    return words.reshape(len(words), len(NR_BLOCKS), -1)[:, NR_BLOCKS].reshape(words.shape)


# Each changes (words, length) bits as a transmitter or a demodulator might.
DISGUISES: dict[str, Callable[[Bits, Generator], Bits]] = {
    "markers": _marked,
    "slips": _slipped,
    "puncturing": lambda words, rng: words[:, _unsent(words, rng) :],
    "shortening": lambda words, _: words[:, : np.flatnonzero(words.any(axis=0))[-1] + 1],
    "NR interleaving": _interleaved,
}


def shortened(code: PolarCode, order: NDArray[Any], rng: Generator) -> PolarCode:
    """A code of the same rate whose last bits are always 0, from positions ranked worst first."""
    sent = code.length - int(rng.integers(1, 3 * code.length // 8))
    return PolarCode(code.length, order[order < sent][-(code.info_bits * sent // code.length) :])
