"""Puts delivered payloads back together: as a file, or as the score of a test pattern."""

import hashlib
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from ..io.streams import Output
from .framing import Framing, Kind, Manifest

MAX_FILES = 8
# For payloads that arrive before their file's manifest.
_WAITING_BYTES = 64 << 20


def runs(numbers: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each stretch in which `numbers` goes up by one."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=-2) != 1).tolist()
    return list(zip(firsts, [first - 1 for first in [*firsts[1:], len(numbers)]], strict=False))


class Transfer:
    """What has arrived of one file. It waits on disk, in one sparse file for each user."""

    def __init__(self, framing: Framing, manifest: Manifest, cleanup: ExitStack) -> None:
        self.manifest = manifest
        self.packets = framing.data_packets(manifest.length)
        self.whole = False
        self._framing, self._step = framing, 1 + (1 << 20) // framing.packet_bytes
        self._spools = [
            cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            for _ in framing.bodies
        ]
        self._have = np.zeros((len(framing.bodies), self.packets), bool)
        if self.packets:
            in_last = manifest.length - (self.packets - 1) * framing.packet_bytes
            self._have[:, -1] = np.cumsum([0, *framing.bodies[:-1]]) >= in_last
        self.lacking = self._have.size - np.count_nonzero(self._have[:, -1:])
        self._verify()

    def add(self, user: int, rows: np.ndarray) -> None:
        """The first copy of a packet counts. If the hash then fails, later copies replace it."""
        rows = rows[rows["sequence"] < self.packets]
        if self.whole or not len(rows):
            return
        rows = rows[np.unique(rows["sequence"], return_index=True)[1]]
        if self.lacking:
            rows = rows[~self._have[user, rows["sequence"]]]
            self.lacking -= len(rows)
        else:
            rows = rows[
                [self._read(user, row["sequence"], 1) != bytes(row["body"]) for row in rows]
            ]
        self._have[user, rows["sequence"]] = True
        for first, last in runs(rows["sequence"]):
            self._spools[user].seek(rows["sequence"][first] * self._framing.bodies[user])
            self._spools[user].write(rows["body"][first : last + 1].tobytes())
        if len(rows):
            self._verify()

    def missing(self) -> list[tuple[int, int]]:
        """The first and last sequence number of each stretch of packets that is not all here."""
        here = np.ones(self.packets + 2, bool)
        self._have.all(axis=0, out=here[1:-1])
        edges = np.flatnonzero(here[1:] != here[:-1]).reshape(-1, 2)
        return [(first, end - 1) for first, end in edges.tolist()]

    def contents(self) -> Iterator[bytes]:
        """The file in chunks, with zeros for what is missing."""
        return map(self._chunk, range(0, self.packets, self._step))

    def write(self, output: Output) -> None:
        """In a file, long gaps become holes, so a length in a header costs no time or space."""
        output.whole = self.whole
        if not output.is_file:
            output.file.writelines(self.contents())
            return
        for first in range(0, self.packets, self._step):
            if self._have[:, first : first + self._step].any():
                output.file.seek(first * self._framing.packet_bytes)
                output.file.write(self._chunk(first))
        output.file.truncate(self.manifest.length)

    def verdict(self) -> str:
        if self.whole:
            return f"whole, {self.manifest}"
        faults = [] if self.manifest.sha256 else ["its length and hash never arrived"]
        if ranges := self.missing():
            count = sum(last - first + 1 for first, last in ranges)
            names = (f"{first}-{last}" if last > first else str(first) for first, last in ranges)
            faults.append(f"{count:,} of {self.packets:,} packets are missing: {', '.join(names)}")
        return f"not whole: {'; '.join(faults) or 'its hash does not match'}"

    def _chunk(self, first: int) -> bytes:
        count = min(self._step, self.packets - first)
        parts = [
            np.frombuffer(self._read(user, first, count), np.uint8).reshape(count, -1)
            for user in range(len(self._spools))
        ]
        left = self.manifest.length - first * self._framing.packet_bytes
        return np.hstack(parts).tobytes()[:left]

    def _read(self, user: int, first: int, count: int) -> bytes:
        size = self._framing.bodies[user]
        self._spools[user].seek(first * size)
        return self._spools[user].read(count * size).ljust(count * size, b"\0")

    def _verify(self) -> None:
        if not self.lacking:
            digest = hashlib.sha256()
            for chunk in self.contents():
                digest.update(chunk)
            self.whole = digest.digest() == self.manifest.sha256


class FileCollector(ExitStack):
    """Sorts payloads, in any order and with repeats, into the files that they belong to."""

    def __init__(self, framing: Framing) -> None:
        super().__init__()
        self.transfers: dict[int, Transfer] = {}
        self.delivered = 0
        self._framing = framing
        self._pieces: dict[tuple[int, int], dict[int, bytes]] = {}
        self._waiting: deque[tuple[int, np.ndarray]] = deque()
        self._waiting_bytes = 0

    def add(self, payloads: np.ndarray, delivered: np.ndarray) -> None:
        """`payloads` is (packets, users, bytes) and `delivered` (packets, users)."""
        for user in range(payloads.shape[1]):
            rows = self._framing.unpack(payloads[delivered[:, user], user], user)
            self.delivered += len(rows)
            for row in rows[rows["kind"] == Kind.MANIFEST]:
                self._add_piece(user, int(row["tag"]), int(row["sequence"]), bytes(row["body"]))
            self._add_data(user, rows[rows["kind"] == Kind.DATA])

    @property
    def done(self) -> bool:
        return any(transfer.whole for transfer in self.transfers.values())

    def best(self) -> Transfer | None:
        """The first whole file, or else the one with the fewest holes, or None."""
        if not self.transfers:
            self._adopt_unannounced()
        return min(
            self.transfers.values(),
            key=lambda each: (not each.whole, each.lacking / max(1, each.packets)),
            default=None,
        )

    def _add_piece(self, user: int, tag: int, piece: int, body: bytes) -> None:
        count = self._framing.manifest_pieces(user)
        if tag in self.transfers or piece >= count or len(self.transfers) == MAX_FILES:
            return
        pieces = self._pieces.setdefault((tag, user), {})
        pieces[piece] = body
        if len(pieces) == count:
            manifest = Manifest.from_bytes(b"".join(pieces[n] for n in range(count)))
            if manifest.tag == tag and manifest.length <= self._framing.max_length:
                self._begin(tag, manifest)

    def _begin(self, tag: int, manifest: Manifest) -> None:
        self.transfers[tag] = Transfer(self._framing, manifest, self)
        waiting, self._waiting, self._waiting_bytes = self._waiting, deque(), 0
        for user, rows in waiting:
            self._add_data(user, rows)

    def _add_data(self, user: int, rows: np.ndarray) -> None:
        for tag, transfer in self.transfers.items():
            ours = rows["tag"] == tag
            transfer.add(user, rows[ours])
            rows = rows[~ours]
        if len(rows):
            self._waiting.append((user, rows))
            self._waiting_bytes += rows.nbytes
        while self._waiting_bytes > _WAITING_BYTES or len(self._waiting) > 100_000:
            self._waiting_bytes -= self._waiting.popleft()[1].nbytes

    def _adopt_unannounced(self) -> None:
        """With no manifest, a tag that most payloads share still marks a file, of unknown hash."""
        if not self._waiting:
            return
        tags, sequences = (
            np.concatenate([rows[field] for _, rows in self._waiting])
            for field in ("tag", "sequence")
        )
        tag = int(np.bincount(tags).argmax())
        seen = np.unique(sequences[tags == tag])
        if len(seen) > 1 and 2 * np.count_nonzero(tags == tag) > self.delivered:
            self._begin(tag, Manifest((int(seen[-1]) + 1) * self._framing.packet_bytes, b""))


class PatternScore:
    """Counts a test pattern. Bursts missed before the first or after the last delivered one are
    not seen, since the receiver may have started late or stopped early.
    """

    def __init__(self, framing: Framing) -> None:
        self.detected = 0
        self.missed = 0
        self.correct = 0
        self.wrong = 0
        self._framing = framing
        # Sequence number less the count of detected packets: it rises by one for each one missed.
        self._lead = np.empty(0, np.int64)

    def add(self, payloads: np.ndarray, delivered: np.ndarray) -> None:
        sequence = np.full(len(payloads), -1)
        for user in range(payloads.shape[1]):
            rows = self._framing.unpack(payloads[:, user], user)
            intact = (rows["kind"] == Kind.PATTERN) & (rows["tag"] == 0) & ~rows["body"].any(axis=1)
            good = delivered[:, user] & intact
            self.correct += np.count_nonzero(good)
            self.wrong += np.count_nonzero(delivered[:, user] & ~intact)
            sequence[good] = rows["sequence"][good]
        known = np.flatnonzero(sequence >= 0)
        leads = np.concatenate([self._lead, sequence[known] - known - self.detected])
        self.missed += int(np.diff(leads).clip(min=0).sum())
        self._lead = leads[-1:]
        self.detected += len(payloads)

    @property
    def sent(self) -> int:
        return self.detected + self.missed

    @property
    def per(self) -> float:
        """Payloads that were missed, failed or wrong, over those sent."""
        return 1 - self.correct / max(1, self.sent * len(self._framing.bodies))
