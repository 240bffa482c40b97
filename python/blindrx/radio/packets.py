"""Received packets: their totals, and the forms in which they are written."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..io.annotations import Mark
from ..phy.link import Link, Status

STATUSES = tuple(status.name.lower() for status in Status if status != Status.ABSENT)
_ANNOTATED = ("packet", "user", "status", "passes", "freq_offset")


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


def records(link: Link, packets: Packets) -> Iterator[dict[str, Any]]:
    """One for each packet and user, with the keys of `rx --json`."""
    reports, users = packets.reports.ravel(), link.users
    numbers, is_delivered = packets.numbers.repeat(users), reports["status"] == Status.DELIVERED
    hexes, room = packets.payloads.tobytes().hex(), 2 * link.payload_bytes
    columns = {
        "packet": numbers,
        "user": np.arange(len(reports)) % users,
        "crc_ok": is_delivered,
        "status": np.array(STATUSES, object)[reports["status"]],
        "payload": np.array(
            [
                hexes[row * room : row * room + 2 * link.user_bytes[row % users]] if ok else None
                for row, ok in enumerate(is_delivered.tolist())
            ],
            object,
        ),
        "passes": reports["passes"],
        "snr_db": reports["snr_db"].astype(float).round(2),
        "evm": reports["evm"].astype(float).round(4),
        "sample": packets.starts.repeat(users),
        "freq_offset": packets.freq_offsets.repeat(users).astype(float).round(1),
    }
    if link.frame == "lte":
        columns["subframe"] = (link.settings["first_subframe"] + numbers.astype(np.int64)) % 10
    if link.transmissions > 1:
        columns |= {"rv": reports["rv"], "repeat": reports["repeat"]}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)


def marks(link: Link, packets: Packets) -> Iterator[Mark]:
    """One for each packet and user."""
    for record in records(link, packets):
        fields = {name: record[name] for name in _ANNOTATED}
        fields |= {"snr_db": record["snr_db"]} if math.isfinite(record["snr_db"]) else {}
        yield f"{record['packet']} {record['status']}", fields
