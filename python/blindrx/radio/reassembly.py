"""Sorts delivered payloads into the files that they belong to."""

from collections import deque

import numpy as np

from ..io.streams import Output
from .payload_format import OPEN_ENDED, Kind, Manifest, PayloadFormat
from .transfer import Transfer

#: Collected at a time. One more displaces the one of which least has come.
MAX_FILES = 8
# For payloads that arrive before their file's manifest.
_WAITING_BYTES, _WAITING_BATCHES = 64 << 20, 100_000


class FileCollector:
    """Takes payloads in any order and with repeats. Close it to free the disk."""

    def __init__(self, payload_format: PayloadFormat) -> None:
        self.transfers: dict[int, Transfer] = {}
        #: Payloads, and files.
        self.delivered = self.heard = 0
        self._format = payload_format
        self._pieces: dict[tuple[int, int], dict[int, bytes]] = {}
        self._waiting: deque[tuple[int, np.ndarray]] = deque()
        self._waiting_bytes = 0
        self._forwarded: Transfer | None = None

    def __enter__(self) -> "FileCollector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for transfer in self.transfers.values():
            transfer.close()

    def add(self, payloads: np.ndarray, delivered: np.ndarray) -> None:
        """`payloads` is (packets, users, bytes) and `delivered` (packets, users)."""
        users = [
            self._format.unpack(payloads[delivered[:, user], user], user)
            for user in range(payloads.shape[1])
        ]
        # Data first, so that no file is displaced while its data are in this batch.
        for user, rows in enumerate(users):
            self.delivered += len(rows)
            self._add_data(user, rows[np.isin(rows["kind"], (Kind.DATA, Kind.UNFILLED))])
        for user, rows in enumerate(users):
            for row in rows[rows["kind"] == Kind.MANIFEST]:
                self._add_piece(user, int(row["tag"]), int(row["sequence"]), bytes(row["body"]))

    def forward(self, output: Output) -> None:
        """To a pipe, the first stream that is heard is written as it comes."""
        if not self._forwarded and not output.is_file and not self.done:
            streams = (each for each in self.transfers.values() if each.is_stream and each.length)
            self._forwarded = next(streams, None)
        if self._forwarded:
            self._forwarded.forward(output)

    @property
    def done(self) -> bool:
        if self._forwarded:
            return self._forwarded.manifest is not None
        return any(transfer.whole for transfer in self.transfers.values())

    def best(self) -> Transfer | None:
        """The first whole file, or else the one with the fewest holes, or None."""
        if not self.transfers:
            self._adopt_unannounced()
        return min(self.transfers.values(), key=self._rank, default=None)

    def _rank(self, transfer: Transfer) -> tuple[bool, bool, float]:
        holes = transfer.lacking / transfer.packets if transfer.packets else np.inf
        return transfer is not self._forwarded, not transfer.whole, 0 if transfer.whole else holes

    def _add_piece(self, user: int, tag: int, piece: int, body: bytes) -> None:
        if piece == OPEN_ENDED and not any(body) and tag not in self.transfers:
            self._begin(tag, is_stream=True)
        if piece >= (count := self._format.manifest_pieces(user)):
            return
        pieces = self._pieces.setdefault((tag, user), {})
        pieces[piece] = body
        if len(pieces) == count:
            manifest = Manifest.from_bytes(b"".join(pieces[n] for n in range(count)))
            if manifest.tag == tag and manifest.length <= self._format.max_length:
                transfer = self.transfers.get(tag) or self._begin(tag)
                if not transfer.manifest:
                    transfer.announce(manifest)

    def _begin(self, tag: int, is_stream: bool = False) -> Transfer:
        if len(self.transfers) == MAX_FILES:
            worst = max(reversed(self.transfers), key=lambda old: self._rank(self.transfers[old]))
            self.transfers.pop(worst).close()
        self.transfers[tag] = Transfer(self._format, is_stream)
        self.heard += 1
        waiting, self._waiting, self._waiting_bytes = self._waiting, deque(), 0
        for user, rows in waiting:
            self._add_data(user, rows)
        return self.transfers[tag]

    def _add_data(self, user: int, rows: np.ndarray) -> None:
        for tag, transfer in self.transfers.items():
            ours = rows["tag"] == tag
            transfer.add(user, rows[ours])
            rows = rows[~ours]
        if len(rows):
            self._waiting.append((user, rows))
            self._waiting_bytes += rows.nbytes
        while self._waiting_bytes > _WAITING_BYTES or len(self._waiting) > _WAITING_BATCHES:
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
        is_most = 2 * np.count_nonzero(tags == tag) > self.delivered
        if is_most and len(np.unique(sequences[tags == tag])) > 1:
            self._begin(tag)
