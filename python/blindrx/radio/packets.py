"""Received packets: their totals, and the forms in which they are written."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..io.annotations import Mark
from ..phy.link import Link, Status

STATUSES = tuple(status.name.lower() for status in Status if status != Status.ABSENT)


@dataclass
class Packets:
    """A batch. `reports` is (packets, users), and `starts` counts samples of the source."""

    reports: np.ndarray
    numbers: np.ndarray
    starts: np.ndarray
    freq_offsets: np.ndarray

    @property
    def delivered(self) -> np.ndarray:
        """Where a payload arrives for the first time."""
        return (self.reports["status"] == Status.DELIVERED) & ~self.reports["repeat"]

    @property
    def payloads(self) -> np.ndarray:
        return self.reports["payload"]


class Tally:
    """Totals over a run. Statuses count each user's packet."""

    def __init__(self) -> None:
        self.packets = self.absent = self.passes = 0
        self.statuses = np.zeros(len(STATUSES), np.int64)
        self.freq_offset = 0.0
        self._snr_sum = self._snr_count = 0.0
        self._first: int | None = None

    def add(self, packets: Packets) -> None:
        if self._first is None:
            self._first = int(packets.numbers[0])
        self.packets += len(packets.numbers)
        self.absent = int(packets.numbers[-1]) + 1 - self._first - self.packets
        self.passes += int(packets.reports["passes"][:, 0].sum())
        self.statuses += np.bincount(packets.reports["status"].ravel(), minlength=len(STATUSES))
        self.freq_offset += (packets.freq_offsets - self.freq_offset).sum() / self.packets
        snr = packets.reports["snr_db"]
        self._snr_sum += snr[np.isfinite(snr)].sum()
        self._snr_count += np.isfinite(snr).sum()

    @property
    def delivered(self) -> int:
        return int(self.statuses[Status.DELIVERED])

    @property
    def snr_db(self) -> float:
        return self._snr_sum / self._snr_count if self._snr_count else math.nan

    def __str__(self) -> str:
        if not self.packets:
            return "no packets"
        counts = [*zip(self.statuses, STATUSES, strict=True), (self.absent, "absent")]
        listed = ", ".join(f"{n:,} {name}" for n, name in counts if n or name in STATUSES[:2])
        return (
            f"{self.packets:,} packets: {listed}; SNR {self.snr_db:.1f} dB, "
            f"offset {self.freq_offset:+.0f} Hz, {self.passes / self.packets:.2f} passes"
        )


def json_lines(link: Link, packets: Packets) -> str:
    """One object for each packet and user. By hand, since `json` would take as long as decoding."""
    return "".join(
        f'{{"packet": {number}, "user": {user}, "crc_ok": {"true" if payload else "false"}, '
        f'"status": "{STATUSES[status]}", "payload": {payload or "null"}, "passes": {passes}, '
        f'"snr_db": {_number(snr, ".2f")}, "evm": {_number(evm, ".4f")}, "sample": {start}, '
        f'"freq_offset": {offset:.1f}{extra}}}\n'
        for number, start, offset, extra, user, status, passes, snr, evm, payload in _rows(
            link, packets
        )
    )


def marks(link: Link, packets: Packets) -> Iterator[Mark]:
    """One for each packet and user."""
    for number, _, offset, _, user, status, passes, snr, _, _ in _rows(link, packets):
        fields = {"packet": number, "user": user, "status": STATUSES[status], "passes": passes}
        fields |= {"freq_offset": round(offset, 1)}
        fields |= {"snr_db": round(snr, 2)} if math.isfinite(snr) else {}
        yield f"{number} {STATUSES[status]}", fields


def _rows(link: Link, packets: Packets) -> Iterator[tuple]:
    sizes, first = link.user_bytes, link.settings.get("first_subframe")
    hexes, room = packets.payloads.tobytes().hex(), 2 * packets.payloads.shape[-1]
    fields = (
        packets.reports[name].ravel().tolist() for name in ("status", "passes", "snr_db", "evm")
    )
    arrival_fields = (
        np.repeat(each, len(sizes)).tolist()
        for each in (packets.numbers, packets.starts, packets.freq_offsets)
    )
    harq = packets.reports[["rv", "repeat"]].ravel().tolist() if link.transmissions > 1 else ()
    for row, (number, start, offset, status, *rest) in enumerate(
        zip(*arrival_fields, *fields, strict=True)
    ):
        user = row % len(sizes)
        payload = "" if status else f'"{hexes[row * room : row * room + 2 * sizes[user]]}"'
        extra = "" if first is None else f', "subframe": {(first + number) % 10}'
        if harq:
            extra += f', "rv": {harq[row][0]}, "repeat": {str(harq[row][1]).lower()}'
        yield number, start, offset, extra, user, status, *rest, payload


def _number(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else "null"
