"""The polar chains of 5G NR: TS 38.212 5.3.1, 5.4.1, 6.3.1, 7.1 and 7.3."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from .constructions import reliability_order
from .polar import PolarCode
from .rate_matching import RateMatching

Indices = NDArray[np.signedinteger[Any]]

# A DCI of under 12 bits is padded to 12, and shorter UCI is not polar coded.
PAYLOAD_BITS = {"bch": range(32, 33), "dci": range(12, 141), "uci": range(12, 1707)}
BCH_SENT_BITS = 864
BCH_BLOCKS = 8
MAX_SEGMENT_BITS = 8192
RNTI_BITS = 16
# Table 5.4.1.1-1: the order in which the 32 sub-blocks of x enter the circular buffer.
SUB_BLOCK_ORDER = np.r_[0:3, 4, 3, 5:8, np.c_[8:16, 16:24].ravel(), 24:27, 28, 27, 29:32]


class NrFormat:
    """A direction and two sizes, and what the standard derives from them.

    `info_bits` (K), `segment_sent_bits` (E) and `length` (N) are those of one segment.
    """

    def __init__(self, uplink: bool, payload_bits: int, sent_bits: int) -> None:
        self.uplink, self.payload_bits, self.sent_bits = uplink, payload_bits, sent_bits
        self.segments = 2 if uplink and payload_bits >= (360 if sent_bits >= 1088 else 1013) else 1
        self.crc_bits = (6 if payload_bits < 20 else 11) if uplink else 24
        self.parity_bits = 3 if self.crc_bits == 6 else 0
        self.info_bits = size = -(-payload_bits // self.segments) + self.crc_bits
        self.segment_sent_bits = sent = sent_bits // self.segments

        # 5.3.1: a few repeated bits are preferred to nearly half a word of missing ones.
        fitting = 1 << (sent - 1).bit_length()
        if 16 * sent <= 9 * fitting and 16 * size < 9 * sent:
            fitting //= 2
        at_lowest_rate = 1 << (8 * size - 1).bit_length()
        self.length = max(32, min(fitting, at_lowest_rate, 1024 if uplink else 512))
        too_short = "puncture" if 16 * size <= 7 * sent else "shorten"
        self.scheme = "repeat" if sent >= self.length else too_short

    @property
    def crc(self) -> str:
        return {6: "crc6", 11: "crc11", 24: "crc24c"}[self.crc_bits]

    @property
    def used_bits(self) -> int:
        """The positions of a segment that are not always zero."""
        return self.info_bits + self.parity_bits

    @property
    def possible(self) -> bool:
        return self.used_bits <= self.segment_sent_bits <= MAX_SEGMENT_BITS

    def segment_matching(self) -> tuple[Indices, Indices]:
        """The coded bit behind each sent bit of a segment, and the shortened ones (5.4.1)."""
        buffer, sent = circular_buffer(self.length), self.segment_sent_bits
        taken = _channel_interleaver(sent) if self.uplink else np.arange(sent)
        first = self.length - sent if self.scheme == "puncture" else 0
        shortened = buffer[sent if self.scheme == "shorten" else self.length :]
        return buffer[(first + taken) & (self.length - 1)], shortened

    def rate_matching(self) -> RateMatching:
        sources, shortened = self.segment_matching()
        length, sent, segments = self.length, self.segment_sent_bits, self.segments
        starts = length * np.arange(segments)[:, None]
        sizes = f"{self.scheme} {length} to {sent}" if sent != length else f"all {length} sent"
        direction = "uplink" if self.uplink else "downlink"
        return RateMatching(
            segments * length,
            np.append(starts + sources, np.full(self.sent_bits % segments, -1)),
            starts + shortened,
            f"{sizes}{' twice' * (segments > 1)} in NR's {direction} order",
        )

    def usable_positions(self) -> Indices:
        """The positions that rate matching leaves, from worst to best (5.4.1.1)."""
        return _usable_positions(self.length, min(self.segment_sent_bits, self.length), self.scheme)

    def positions(self) -> tuple[Indices, Indices]:
        """Those of the information bits, and those of the parity-check bits (5.3.1.2)."""
        chosen = self.usable_positions()[-self.used_bits :]
        parity = list(range(self.parity_bits))
        if self.parity_bits and self.segment_sent_bits - self.info_bits + 3 > 192:
            # The third takes the best of the lightest rows among the K best.
            better = range(len(chosen) - 1, self.parity_bits - 1, -1)
            parity[-1] = min(better, key=lambda rank: int(chosen[rank]).bit_count())
        return np.delete(chosen, parity), chosen[parity]

    def interleaver(self) -> Indices:
        """The bit of payload and CRC that each information position takes (5.3.1.1)."""
        if self.uplink:
            return np.arange(self.info_bits)
        table = _input_interleaver()
        unused = len(table) - self.info_bits
        return table[table >= unused] - unused

    def code(self, crc_mask: int = 0, name: str = "") -> PolarCode:
        """The chain without scrambling, and with the CRC started at zero."""
        info_positions, parity_positions = self.positions()
        return PolarCode(
            self.length,
            info_positions,
            crc=self.crc,
            crc_mask=crc_mask,
            interleaver=None if self.uplink else self.interleaver(),
            parity_positions=parity_positions,
            rate_matching=self.rate_matching(),
            segments=self.segments,
            filler_bits=self.payload_bits % self.segments,
            name=name,
        )


@dataclass(frozen=True)
class NrSeries:
    """The formats of some payload sizes that share a rate matching. Their codes are nested."""

    least: NrFormat
    most: NrFormat

    @cached_property
    def rate_matching(self) -> RateMatching:
        return self.most.rate_matching()

    def formats(self) -> list[NrFormat]:
        sizes = range(self.least.payload_bits, self.most.payload_bits + 1)
        return [NrFormat(self.most.uplink, size, self.most.sent_bits) for size in sizes]


def nr_series(sent_bits: int) -> Iterator[NrSeries]:
    """Every format with so many sent bits."""
    for uplink, sizes in (False, PAYLOAD_BITS["dci"]), (True, PAYLOAD_BITS["uci"]):

        def stage(size: int, uplink: bool = uplink) -> tuple[int, ...]:
            """It never falls as the payload grows."""
            each = NrFormat(uplink, size, sent_bits)
            shortens = each.scheme == "shorten"
            return (
                each.segments,
                each.crc_bits,
                each.length,
                shortens,
                each.used_bits > each.segment_sent_bits,
            )

        sizes = sizes[:sent_bits]
        while sizes:
            count = bisect_right(sizes, stage(sizes[0]), key=stage)
            least, most = (NrFormat(uplink, sizes[at], sent_bits) for at in (0, count - 1))
            if least.possible:
                yield NrSeries(least, most)
            sizes = sizes[count:]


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
            f"sent_bits must be {sizes.used_bits * sizes.segments} to "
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
def _input_interleaver() -> Indices:
    return np.loadtxt(Path(__file__).with_name("polar_5g_interleaver.txt"), int)


@cache
def circular_buffer(length: int) -> Indices:
    return np.arange(length).reshape(len(SUB_BLOCK_ORDER), -1)[SUB_BLOCK_ORDER].ravel()


@lru_cache(maxsize=4)
def _channel_interleaver(size: int) -> Indices:
    """Writes a triangle by rows, and reads it by columns (5.4.1.3)."""
    side = int(np.ceil((np.sqrt(8 * size + 1) - 1) / 2))
    rows = np.arange(side)
    row_starts = rows * side - rows * (rows - 1) // 2
    by_columns = row_starts + rows[:, None]
    return by_columns[(rows + rows[:, None] < side) & (by_columns < size)]


@lru_cache(maxsize=1024)
def _usable_positions(length: int, sent: int, scheme: str) -> Indices:
    buffer, usable = circular_buffer(length), np.ones(length, bool)
    if scheme == "puncture":
        usable[buffer[: length - sent]] = False
        weakened = 12 * length - 8 * sent if 4 * sent >= 3 * length else 9 * length - 4 * sent
        usable[: -(-weakened // 16)] = False
    else:
        usable[buffer[sent:]] = False
    order = reliability_order(length, "5g")
    return order[usable[order]]
