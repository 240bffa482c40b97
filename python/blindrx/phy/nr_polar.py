"""The polar chains of 5G NR: TS 38.212 5.3.1, 5.4.1, 6.3.1, 7.1 and 7.3."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, lru_cache
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from .constructions import reliability_order
from .polar import PolarCode
from .rate_matching import RateMatching

Indices = NDArray[np.intp]

# A DCI of under 12 bits is padded to 12, and shorter UCI is not polar coded.
PAYLOAD_BITS = {"bch": range(32, 33), "dci": range(12, 141), "uci": range(12, 1707)}
BCH_SENT_BITS = 864
BCH_BLOCKS = 8
MAX_SEGMENT_BITS = 8192
RNTI_BITS = 16
# Table 5.4.1.1-1: the order in which the 32 sub-blocks of x enter the circular buffer.
SUB_BLOCK_ORDER = np.r_[0:3, 4, 3, 5:8, np.c_[8:16, 16:24].ravel(), 24:27, 28, 27, 29:32]


@dataclass(frozen=True)
class NrFormat:
    """A direction and two sizes, from which the standard derives all else about a code."""

    uplink: bool
    payload_bits: int
    sent_bits: int

    @property
    def segments(self) -> int:
        long = self.payload_bits >= (360 if self.sent_bits >= 1088 else 1013)
        return 2 if self.uplink and long else 1

    @property
    def crc_bits(self) -> int:
        return (6 if self.payload_bits < 20 else 11) if self.uplink else 24

    @property
    def parity_bits(self) -> int:
        return 3 if self.crc_bits == 6 else 0

    @property
    def info_bits(self) -> int:
        """K, of one segment."""
        return -(-self.payload_bits // self.segments) + self.crc_bits

    @property
    def segment_sent_bits(self) -> int:
        """E."""
        return self.sent_bits // self.segments

    @property
    def length(self) -> int:
        """N (5.3.1). A few repeated bits are preferred to half a word of punctured ones."""
        size, sent = self.info_bits, self.segment_sent_bits
        fitting = 1 << (sent - 1).bit_length()
        if 16 * sent <= 9 * fitting and 16 * size < 9 * sent:
            fitting //= 2
        at_lowest_rate = 1 << (8 * size - 1).bit_length()
        return max(32, min(fitting, at_lowest_rate, 1024 if self.uplink else 512))

    @property
    def scheme(self) -> str:
        if self.segment_sent_bits >= self.length:
            return "repeat"
        return "puncture" if 16 * self.info_bits <= 7 * self.segment_sent_bits else "shorten"

    @property
    def possible(self) -> bool:
        sizes = PAYLOAD_BITS["uci" if self.uplink else "dci"]
        least = self.info_bits + self.parity_bits
        return self.payload_bits in sizes and least <= self.segment_sent_bits <= MAX_SEGMENT_BITS

    def rate_matching(self) -> RateMatching:
        return _rate_matching(self.uplink, self.length, self.sent_bits, self.scheme, self.segments)

    def usable_positions(self) -> Indices:
        """The positions that rate matching leaves, from worst to best (5.4.1.1)."""
        return _usable_positions(self.length, min(self.segment_sent_bits, self.length), self.scheme)

    def positions(self) -> tuple[Indices, Indices]:
        """Those of the information bits, and those of the parity-check bits (5.3.1.2)."""
        chosen = self.usable_positions()[-self.info_bits - self.parity_bits :]
        parity = list(range(self.parity_bits))
        if self.parity_bits and self.segment_sent_bits - self.info_bits + 3 > 192:
            # The third takes the best of the lightest rows among the K best.
            better = range(len(chosen) - 1, self.parity_bits - 1, -1)
            parity[-1] = min(better, key=lambda rank: int(chosen[rank]).bit_count())
        return np.delete(chosen, parity), chosen[parity]

    def code(self, crc_mask: int = 0, name: str = "") -> PolarCode:
        """The chain without scrambling, and with the CRC started at zero."""
        info_positions, parity_positions = self.positions()
        return PolarCode(
            self.length,
            info_positions,
            crc={6: "crc6", 11: "crc11", 24: "crc24c"}[self.crc_bits],
            crc_mask=crc_mask,
            interleaver=None if self.uplink else _input_interleaver(self.info_bits),
            parity_positions=parity_positions,
            rate_matching=self.rate_matching(),
            segments=self.segments,
            filler_bits=self.payload_bits % self.segments,
            name=name,
        )


def nr_polar_code(
    channel: str,
    payload_bits: int = 32,
    sent_bits: int = BCH_SENT_BITS,
    rnti: int = 0,
    c_init: int | None = None,
    block_index: int = 0,
) -> PolarCode:
    """The code of NR's "bch", "dci" or "uci", from payload to the bits that are modulated.

    `rnti` masks a DCI's CRC. With `c_init`, each word is scrambled by that Gold sequence, which for
    a BCH starts `block_index` words in. A BCH's payload is the 32 bits after its first scrambling.
    """
    if channel not in PAYLOAD_BITS:
        raise ValueError(f"unknown channel {channel!r}; choose from {', '.join(PAYLOAD_BITS)}")
    most_sent = MAX_SEGMENT_BITS * (2 if channel == "uci" else 1)
    for name, value, allowed in [
        ("payload_bits", payload_bits, PAYLOAD_BITS[channel]),
        ("sent_bits", sent_bits, [BCH_SENT_BITS] if channel == "bch" else range(1, most_sent + 2)),
        ("rnti", rnti, range(2**RNTI_BITS if channel == "dci" else 1)),
        ("c_init", c_init or 0, range(2**31)),
        ("block_index", block_index, range(BCH_BLOCKS if channel == "bch" else 1)),
    ]:
        if not isinstance(value, Integral) or int(value) not in allowed:
            limits = " to ".join(map(str, sorted({allowed[0], allowed[-1]})))
            raise ValueError(f"{name} of a {channel.upper()} must be {limits}, not {value!r}")
    sizes = NrFormat(channel == "uci", int(payload_bits), int(sent_bits))
    if not sizes.possible:
        raise ValueError(
            f"sent_bits must be {(sizes.info_bits + sizes.parity_bits) * sizes.segments} to "
            f"{MAX_SEGMENT_BITS * sizes.segments} for {payload_bits} payload bits, not {sent_bits}"
        )
    name = f"NR {channel.upper()}"
    code = sizes.code(dci_crc_mask(sizes.payload_bits, rnti) if channel == "dci" else 0, name)
    if c_init is None:
        return code
    return code.replace(scrambler=gold_sequence(c_init, sent_bits, block_index * sent_bits))


def dci_crc_mask(payload_bits: int, rnti: int) -> int:
    """What the 24 ones before a DCI and its RNTI add to its CRC (7.3.2)."""
    of_ones: int = kernels.crc.named("crc24c").of_bits(np.arange(24 + payload_bits) < 24)
    return of_ones ^ int(rnti)


def gold_sequence(c_init: int, size: int, start: int = 0) -> NDArray[np.uint8]:
    """c(start) and what follows it, of TS 38.211 5.2.1."""
    return np.array(kernels.gold_sequence(c_init, start + size)[start:], np.uint8)


@cache
def _input_interleaver(size: int) -> Indices:
    table = np.loadtxt(Path(__file__).with_name("polar_5g_interleaver.txt"), int)
    return table[table >= len(table) - size] - (len(table) - size)


def _circular_buffer(length: int) -> Indices:
    return np.arange(length).reshape(len(SUB_BLOCK_ORDER), -1)[SUB_BLOCK_ORDER].ravel()


def _channel_interleaver(size: int) -> Indices:
    """Writes a triangle by rows, and reads it by columns (5.4.1.3)."""
    side = int(np.ceil((np.sqrt(8 * size + 1) - 1) / 2))
    columns = np.concatenate([np.arange(width) for width in range(side, 0, -1)])[:size]
    return np.argsort(columns, kind="stable")


@lru_cache(maxsize=1024)
def _usable_positions(length: int, sent: int, scheme: str) -> Indices:
    buffer, usable = _circular_buffer(length), np.ones(length, bool)
    if scheme == "puncture":
        usable[buffer[: length - sent]] = False
        weakened = 12 * length - 8 * sent if 4 * sent >= 3 * length else 9 * length - 4 * sent
        usable[: -(-weakened // 16)] = False
    else:
        usable[buffer[sent:]] = False
    order = reliability_order(length, "5g").astype(np.intp)
    return order[usable[order]]


@lru_cache(maxsize=1024)
def _rate_matching(
    uplink: bool, length: int, sent_bits: int, scheme: str, segments: int
) -> RateMatching:
    buffer, sent = _circular_buffer(length), sent_bits // segments
    sources = buffer[-sent:] if scheme == "puncture" else np.resize(buffer, sent)
    if uplink:
        sources = sources[_channel_interleaver(sent)]
    starts = length * np.arange(segments)[:, None]
    sizes = f"{scheme} {length} to {sent}" if sent != length else f"all {length} sent"
    return RateMatching(
        segments * length,
        np.append(starts + sources, [-1] * (sent_bits % segments)),
        starts + buffer[sent:] if scheme == "shorten" else (),
        f"NR {'uplink' if uplink else 'downlink'}, {sizes}{', two segments' * (segments > 1)}",
    )
