"""Names what is added to every word of a known code: a scrambler, and a mask on the CRC.

Both make the words a coset of the code, so one word is all that they show in. That word is linear
in its payload, in the mask and in the seed of a shift register. Each kind of scrambler and mask is
solved for on the surest bits, and then pays for the other bits that it gets wrong.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import xor

import numpy as np

from ..phy.nr_polar import gold_sequence
from ..phy.polar import Bits, PolarCode
from .soft import Floats
from .word_score import without_crc

_BIT = math.log(2)
# Naming a scrambler or an odd mask takes so many bits to spare: chance does it once in 1000.
NAMING_COST = 10 * _BIT
GOLD_BITS = 31
# Each bit is the sum of those so many places before it.
_SHIFT_REGISTERS = {"CCSDS": (1, 3, 5, 8), "802.11": (4, 7), "DVB": (14, 15)}
# Beside its sent bits, a row has a word that records the bits of seed and mask summed into it.
_RECORD_BITS = 64


@dataclass(frozen=True, eq=False)
class Scrambler:
    """`fixed`, plus the rows of `basis` at the ones of a seed. `name` has a field for the seed."""

    name: str
    fixed: Bits
    basis: Bits
    cost: float = NAMING_COST

    def bits(self, seed: int) -> Bits:
        return self.fixed ^ np.bitwise_xor.reduce(self.basis[_ones(seed, len(self.basis))])


@dataclass(frozen=True)
class Mask:
    """`fixed`, plus any value in the last `free_bits`. `name` has a field for that value."""

    name: str
    fixed: int = 0
    free_bits: int = 0
    cost: float = 0.0


@dataclass(frozen=True, eq=False)
class Coset:
    """One explanation, and what it costs in nats. The payloads are `masked` by a constant if the
    data do not settle it."""

    cost: float
    reading: int
    name: str
    crc_mask: int
    scrambler: Bits | None
    masked: bool

    def of(self, code: PolarCode) -> PolarCode:
        return code.replace(crc_mask=self.crc_mask, scrambler=self.scrambler, name=self.name)


@lru_cache(maxsize=32)
def gold(size: int, block_index: int = 0) -> Scrambler:
    """NR's and LTE's sequence, from `block_index` words in."""
    seeds = [0, *(1 << bit for bit in range(GOLD_BITS))]
    rows = np.array([gold_sequence(seed, size, block_index * size) for seed in seeds])
    name = "Gold sequence with c_init {}" + f" and block index {block_index}" * (block_index > 0)
    return Scrambler(name, rows[0], rows[1:] ^ rows[0])


@lru_cache(maxsize=4)
def common_scramblers(size: int) -> list[Scrambler]:
    """None, and those that start anew in each word. A register's seed is its first bits."""
    zeros = np.zeros(size, np.uint8)
    found = [Scrambler("", zeros, np.zeros((0, size), np.uint8), 0), gold(size)]
    for name, delays in _SHIFT_REGISTERS.items():
        sums = [1 << bit for bit in reversed(range(delays[-1]))]
        while len(sums) < size:
            sums.append(reduce(xor, (sums[-delay] for delay in delays)))
        basis = (np.array(sums[:size]) >> np.arange(delays[-1])[:, None] & 1).astype(np.uint8)
        found.append(Scrambler(f"{name} scrambler that starts with {{:#x}}", zeros, basis))
    return found


def explain(
    code: PolarCode,
    word: Mapping[int, Floats],
    masks: Sequence[Mask],
    scramblers: Sequence[Scrambler],
) -> Iterator[Coset]:
    """Every explanation of one word, given as LLRs under some readings that differ only in signs.

    `code` has neither mask nor scrambler. The last explanation is a scrambler without a name.
    """
    sureness = np.abs(next(iter(word.values())))
    order = np.argsort(-sureness, kind="stable")
    heard = np.array([llrs > 0 for llrs in word.values()], np.uint8)
    parts = [code.encode(np.eye(code.payload_bits, dtype=np.uint8)), heard, _mask_words(code)]
    parts += [np.vstack([each.fixed, each.basis]) for each in scramblers]
    rows = np.pad(np.packbits(np.vstack(parts)[:, order], axis=1), ((0, 0), (0, _RECORD_BITS // 8)))
    _eliminate(rows, code.payload_bits)
    _, targets, mask_rows, *sequences = np.split(rows, np.cumsum([len(p) for p in parts[:-1]]))

    for mask in masks:
        fixed = np.bitwise_xor.reduce(mask_rows[_ones(mask.fixed, len(mask_rows))])
        for scrambler, sequence in zip(scramblers, sequences, strict=True):
            unknowns = np.vstack([mask_rows[: mask.free_bits], sequence[1:]])
            rank, values, misfits = _solve(unknowns, targets ^ fixed ^ sequence[0])
            costs = np.unpackbits(misfits, axis=1, count=len(order)) @ sureness[order]
            for reading, value, cost in zip(word, values, costs, strict=True):
                seed, free = divmod(value, 1 << mask.free_bits)
                yield Coset(
                    cost + rank * _BIT + mask.cost + scrambler.cost,
                    reading,
                    ", ".join(filter(None, [mask.name.format(free), scrambler.name.format(seed)])),
                    mask.fixed ^ free,
                    scrambler.bits(seed) if scrambler.name else None,
                    rank < len(unknowns),
                )
    name = f"{code.name}, unknown scrambler"
    yield Coset((len(order) - code.payload_bits) * _BIT, next(iter(word)), name, 0, heard[0], True)


def _ones(value: int, size: int) -> list[int]:
    return [bit for bit in range(size) if value >> bit & 1]


def _mask_words(code: PolarCode) -> Bits:
    """What each bit of the CRC's mask adds to a word, from the lowest bit on."""
    inner = without_crc(code)
    width = (inner.payload_bits - code.payload_bits - code.filler_bits) // code.segments
    message = np.eye(code.info_bits, dtype=np.uint8)[::-1][:width]
    placed = message[:, code.interleaver] if len(code.interleaver) else message
    return inner.encode(np.tile(placed, code.segments))


def _eliminate(rows: Bits, count: int) -> int:
    """Clears the first bit of each of the first `count` packed rows from all rows below it.
    Returns their rank."""
    rank = 0
    for index, row in enumerate(rows[:count]):
        byte = int((row != 0).argmax())
        if row[byte] and byte < len(row) - _RECORD_BITS // 8:
            below = rows[index + 1 :]
            below[np.flatnonzero(below[:, byte] >> int(row[byte]).bit_length() - 1 & 1)] ^= row
            rank += 1
    return rank


def _solve(unknowns: Bits, targets: Bits) -> tuple[int, list[int], Bits]:
    """The rank of `unknowns`; and for each target, which of them sum to it, and what is left."""
    rows = np.vstack([unknowns, targets])
    count, record = len(unknowns), -_RECORD_BITS // 8
    identity = np.eye(count, _RECORD_BITS, dtype=np.uint8)
    rows[:count, record:] = np.packbits(identity, axis=1, bitorder="little")
    rank = _eliminate(rows, count)
    return rank, [int.from_bytes(row[record:], "little") for row in rows[count:]], rows[count:]
