"""Signals that meet some of a polar code's checks, and must not be taken for one."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.random import Generator

from ..phy.polar import Bits
from ..recognition.crcs import COMMON
from .polar_links import PAYLOADS, Capture, draw_code, noisy
from .polar_streams import OTHER_SOURCES, codewords, random_bits

# Minimal polynomials of the powers 1, 3, 5 and so on of a primitive element. The first t of them
# multiply to the generator of the BCH code that corrects t errors.
_BCH_FACTORS = {
    31: (0o45, 0o75, 0o67),
    63: (0o103, 0o127, 0o147, 0o111, 0o15),
    127: (0o211, 0o217, 0o235, 0o367, 0o277),
    255: (0o435, 0o567, 0o763, 0o551),
}


def _taps(polynomial: int) -> Bits:
    return np.array([int(digit) for digit in f"{polynomial:b}"], np.uint8)


def _multiples(generator: Bits, length: int, count: int, rng: Generator) -> Bits:
    messages = random_bits(rng, count, length - len(generator) + 1)
    return np.array([np.convolve(each, generator) % 2 for each in messages], np.uint8)


def _bch(count: int, rng: Generator) -> Bits:
    length = int(rng.choice(list(_BCH_FACTORS)))
    factors = _BCH_FACTORS[length][: rng.integers(1, len(_BCH_FACTORS[length]) + 1)]
    generator = reduce(lambda a, b: np.convolve(a, b) % 2, map(_taps, factors))
    words = _multiples(generator, length, count, rng)
    return np.c_[words, words.sum(axis=1) % 2] if rng.random() < 0.8 else words


def _crc_only(count: int, rng: Generator) -> Bits:
    length = int(rng.choice([64, 80, 128, 256]))
    return _multiples(_taps(int(rng.choice(COMMON))), length, count, rng)


def _linear(count: int, rng: Generator) -> Bits:
    """Systematic, with dense parity bits or with the sparse, accumulated ones of an LDPC code."""
    length = int(rng.choice([24, 32, 64, 96, 128, 256]))
    messages, sparse = random_bits(rng, count, length // 2), rng.random() < 0.5
    parity = messages @ (rng.random((length // 2,) * 2) < (6 / length if sparse else 0.5)) % 2
    return np.c_[messages, np.cumsum(parity, axis=1) % 2 if sparse else parity]


def _product(count: int, rng: Generator) -> Bits:
    """A parity bit on each row of a block, and a row of them below."""
    rows = random_bits(rng, count, int(rng.choice([4, 6, 9])), int(rng.choice([5, 7, 8])))
    rows = np.concatenate([rows, rows.sum(axis=2, keepdims=True) % 2], axis=2)
    return np.concatenate([rows, rows.sum(axis=1, keepdims=True) % 2], axis=1)


def _spread(count: int, rng: Generator) -> Bits:
    """Each bit times a code of chips, or Manchester's, or one of a set of orthogonal words."""
    chips = random_bits(rng, int(rng.choice([2, 4, 8, 11, 16, 31, 32, 64, 128])))
    if rng.random() < 0.3:
        size = int(rng.choice([16, 32, 64]))
        pairs = rng.integers(size, size=(2 * count, 1)) & np.arange(size)
        return np.unpackbits(pairs.astype(np.uint8)[..., None], axis=-1).sum(axis=-1) % 2
    return random_bits(rng, max(count, 8192 // len(chips)), 1) ^ chips


def _uncoded_frames(count: int, rng: Generator) -> Bits:
    kind = str(rng.choice(list(PAYLOADS)[1:]))
    return PAYLOADS[kind](random_bits(rng, count, int(rng.choice([64, 96, 128, 256]))), rng)


def _interleaved(count: int, rng: Generator) -> Bits:
    depth = int(rng.choice([2, 3, 4, 5, 8]))
    words = codewords(draw_code(rng), count // depth * depth, rng)
    return words.reshape(-1, depth, words.shape[1]).swapaxes(1, 2)


def _permuted(count: int, rng: Generator) -> Bits:
    """Each word is written into rows and read by columns, or shuffled."""
    words = codewords(draw_code(rng), count, rng)
    order, columns = np.arange(words.shape[1]), int(rng.choice([3, 5, 6, 12]))
    return words[
        :,
        np.argsort(order % columns, kind="stable")
        if rng.random() < 0.7
        else rng.permutation(order),
    ]


def _other(count: int, rng: Generator) -> Bits:
    return OTHER_SOURCES[str(rng.choice(list(OTHER_SOURCES)))](128 * count, rng)


_BITS: dict[str, Callable[[int, Generator], Bits]] = {
    "BCH": _bch,
    "CRC only": _crc_only,
    "linear and LDPC": _linear,
    "product": _product,
    "spreading": _spread,
    "uncoded frames": _uncoded_frames,
    "interleaved words": _interleaved,
    "permuted words": _permuted,
    "turbo, convolutional, noise": _other,
}
IMPOSTORS = (*_BITS, "16QAM")


def impostor(name: str, rng: Generator) -> Capture:
    count = int(rng.integers(40, 300))
    if name == "16QAM":
        signs, outer = (
            (2.0 * codewords(draw_code(rng), count, rng) - 1).reshape(-1, 2, 2).swapaxes(0, 1)
        )
        return Capture(
            noisy(signs * (2 + outer), rng.uniform(2, 12), rng).ravel().view(np.complex64)
        )
    bits = _BITS[name](count, rng).ravel()
    soft = noisy(2.0 * bits[rng.integers(64) :] - 1, rng.uniform(0, 10), rng)
    return Capture(soft > 0 if rng.random() < 0.15 else soft)
