"""Soft bits to try recognition on: polar codes, and other things."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..phy.polar import Bits, PolarCode
from ..phy.turbo import TurboCode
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
