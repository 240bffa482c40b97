"""What has arrived of one file or stream."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from ..io.streams import Output
from .payload_format import END_MARK, Kind, Manifest, PayloadFormat

_CHUNK_BYTES = 1 << 20


def runs(numbers: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each stretch in which `numbers` goes up by one."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=-2) != 1).tolist()
    return list(zip(firsts, [first - 1 for first in [*firsts[1:], len(numbers)]], strict=False))


class Transfer(ExitStack):
    """It waits on disk, in one sparse file for each user.

    Until it has a `manifest`, its `length` is that of the furthest byte that has come.
    """

    def __init__(self, payload_format: PayloadFormat, is_stream: bool = False) -> None:
        super().__init__()
        self.manifest: Manifest | None = None
        self.length, self.whole, self.is_stream = 0, False, is_stream
        #: The bytes that `forward` has written.
        self.forwarded = 0
        self._format, self._step = payload_format, 1 + _CHUNK_BYTES // payload_format.packet_bytes
        self._spools = [
            self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            for _ in payload_format.bodies
        ]
        # Which bodies are here in full, and for each user the end of the last that came in part.
        self._have = np.zeros((len(payload_format.bodies), 0), bool)
        self._unfilled_ends = [0] * len(payload_format.bodies)
        self._count = 0

    @property
    def packets(self) -> int:
        return self._format.data_packets(self.length)

    @property
    def lacking(self) -> int:
        """The bodies, of all users, that have not come."""
        return len(self._spools) * self.packets - self._count - self._short_bodies().sum()

    def announce(self, manifest: Manifest) -> None:
        self.manifest, self.length = manifest, manifest.length
        self._make_room()
        self._count = np.count_nonzero(self._have[:, : self.packets]) if self._count else 0
        self._verify()

    def add(self, user: int, rows: np.ndarray) -> None:
        """The first copy of a packet counts. If the hash then fails, later copies replace it."""
        if self.manifest:
            rows = rows[rows["sequence"] < self.packets]
        if self.whole or not len(rows):
            return
        unfilled = rows[rows["kind"] == Kind.UNFILLED]
        for row in unfilled:
            self._add_unfilled(user, int(row["sequence"]), bytes(row["body"]))
        rows, size = rows[rows["kind"] == Kind.DATA], self._format.bodies[user]
        rows = rows[np.unique(rows["sequence"], return_index=True)[1]]
        if len(rows):
            self._reach(self._place(user, int(rows["sequence"][-1])) + size)
        is_new = ~self._have[user, rows["sequence"]]
        if self.manifest and not self.lacking:
            rows = rows[
                [self._read(user, row["sequence"], 1) != bytes(row["body"]) for row in rows]
            ]
        else:
            rows = rows[is_new]
        self._count += np.count_nonzero(~self._have[user, rows["sequence"]])
        self._have[user, rows["sequence"]] = True
        for first, last in runs(rows["sequence"]):
            self._spools[user].seek(rows["sequence"][first] * size)
            self._spools[user].write(rows["body"][first : last + 1].tobytes())
        if len(rows) or len(unfilled):
            self._verify()

    def missing(self) -> list[tuple[int, int]]:
        """The first and last sequence number of each stretch of packets that is not all here."""
        here = np.ones(self.packets + 2, bool)
        self._have[:, : self.packets].all(axis=0, out=here[1:-1])
        if self.packets:
            here[-2] = (self._have[:, self.packets - 1] | self._short_bodies()).all()
        edges = np.flatnonzero(here[1:] != here[:-1]).reshape(-1, 2)
        return [(first, end - 1) for first, end in edges.tolist()]

    def contents(self, start: int = 0) -> Iterator[bytes]:
        """The file in chunks from byte `start` on, with zeros for what is missing."""
        packet, skipped = divmod(start, self._format.packet_bytes)
        for first in range(packet, self.packets, self._step):
            yield self._chunk(first)[skipped * (first == packet) :]

    def forward(self, output: Output) -> None:
        """Writes what has come since the last call."""
        output.file.writelines(self.contents(self.forwarded))
        output.file.flush()
        self.forwarded = self.length

    def write(self, output: Output) -> None:
        """In a file, long gaps become holes, so a length in a header costs no time or space."""
        output.whole = self.whole
        if not output.is_file:
            self.forward(output)
            return
        for first in range(0, self.packets, self._step):
            if first + self._step >= self.packets or self._have[:, first:][:, : self._step].any():
                output.file.seek(first * self._format.packet_bytes)
                output.file.write(self._chunk(first))
        output.file.truncate(self.length)

    def verdict(self) -> str:
        if self.whole:
            return f"whole, {self._found}"
        faults = [] if self.manifest else ["its length and hash never arrived"]
        if ranges := self.missing():
            count = sum(last - first + 1 for first, last in ranges)
            names = (f"{first}-{last}" if last > first else str(first) for first, last in ranges)
            faults.append(f"{count:,} of {self.packets:,} packets are missing: {', '.join(names)}")
        return f"not whole: {'; '.join(faults) or 'its hash does not match'}"

    def _place(self, user: int, sequence: int) -> int:
        return sequence * self._format.packet_bytes + self._format.offsets[user]

    def _short_bodies(self) -> np.ndarray:
        """For each user, whether the last packet needs no more of it than has come in part."""
        last = self.packets - 1
        return np.array(
            [
                last >= 0
                and not self._have[user, last]
                and max(end, self._place(user, last)) >= self.length
                for user, end in enumerate(self._unfilled_ends)
            ]
        )

    def _add_unfilled(self, user: int, sequence: int, body: bytes) -> None:
        data = body.rpartition(END_MARK)[0]
        end = self._place(user, sequence) + len(data)
        if data and end > self._unfilled_ends[user]:
            self._unfilled_ends[user] = end
            self._reach(end)
            self._spools[user].seek(sequence * len(body))
            self._spools[user].write(data)

    def _reach(self, end: int) -> None:
        if not self.manifest:
            self.length = max(self.length, end)
            self._make_room()

    def _make_room(self) -> None:
        if self.packets > (old := self._have.shape[1]):
            larger = np.zeros((len(self._have), max(self.packets, 2 * old)), bool)
            larger[:, :old] = self._have
            self._have = larger

    def _chunk(self, first: int) -> bytes:
        count = min(self._step, self.packets - first)
        parts = [
            np.frombuffer(self._read(user, first, count), np.uint8).reshape(count, -1)
            for user in range(len(self._spools))
        ]
        return np.hstack(parts).tobytes()[: self.length - first * self._format.packet_bytes]

    def _read(self, user: int, first: int, count: int) -> bytes:
        size = self._format.bodies[user]
        self._spools[user].seek(first * size)
        return self._spools[user].read(count * size).ljust(count * size, b"\0")

    def _verify(self) -> None:
        if self.manifest and not self.lacking:
            digest = hashlib.sha256()
            for chunk in self.contents():
                digest.update(chunk)
            self._found = Manifest(self.length, digest.digest())
            # A stream's manifest has its tag in place of the first two bytes.
            self.whole = self._found.sha256[2:] == self.manifest.sha256[2:]
