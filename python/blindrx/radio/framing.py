"""How a file or a test pattern is cut into payloads.

Every user's payload is a header of six bytes and a body. The header, most significant bit first:

    3 bits   format version, 5
    2 bits   kind: 0 file data, 1 manifest, 2 test pattern
    27 bits  sequence number
    16 bits  file tag: the first two bytes of the file's SHA-256

Data packet n holds the file from byte n * (all users' body bytes) on, first user first. The
manifest is the file's length in six bytes and its SHA-256. Each user carries all of it, in as many
pieces as it takes. Bodies are whitened, so that a file of zeros has the spectrum of any other, and
the test pattern is the whitening alone.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO

import numpy as np

VERSION = 5
HEADER = np.dtype([("word", ">u4"), ("tag", ">u2")])
MAX_PACKETS = 1 << 27
MANIFEST_BYTES = 6 + 32
# Data packets between manifests, for each piece that a manifest has.
_MANIFEST_EVERY = 64
_PATTERN_BATCH = 256


class Kind(IntEnum):
    DATA = 0
    MANIFEST = 1
    PATTERN = 2
    FOREIGN = 3


@dataclass(frozen=True)
class Manifest:
    length: int
    sha256: bytes

    @classmethod
    def of_file(cls, file: BinaryIO) -> "Manifest":
        digest = hashlib.sha256()
        file.seek(0)
        while chunk := file.read(1 << 20):
            digest.update(chunk)
        return cls(file.tell(), digest.digest())

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Manifest":
        return cls(int.from_bytes(packed[:6], "big"), packed[6:MANIFEST_BYTES])

    def __bytes__(self) -> bytes:
        return self.length.to_bytes(6, "big") + self.sha256

    def __str__(self) -> str:
        return f"{self.length:,} bytes, SHA-256 {self.sha256.hex()[:16]}"

    @property
    def tag(self) -> int:
        return int.from_bytes(self.sha256[:2], "big")


def _whitening(sequence: np.ndarray, user: int, size: int) -> np.ndarray:
    """`size` bytes for each sequence number: the SplitMix64 hash of where they stand."""
    words = np.arange(1, 1 + -(-size // 8), dtype=np.uint64) + np.uint64(user << 20)
    mixed = ((sequence.astype(np.uint64)[:, None] << np.uint64(24)) + words) * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed.astype("<u8").view(np.uint8)[:, :size]


class Framing:
    """The payloads of a link whose users carry `user_bytes` each.

    Batches of payloads are shaped (packets, users, bytes of the largest).
    """

    def __init__(self, user_bytes: Sequence[int]) -> None:
        if min(user_bytes) <= HEADER.itemsize:
            raise ValueError(
                f"a payload of {min(user_bytes)} bytes has no room beside the header of "
                f"{HEADER.itemsize}: give the link more resource blocks or a higher mcs"
            )
        self.bodies = [size - HEADER.itemsize for size in user_bytes]
        self.packet_bytes = sum(self.bodies)
        self.max_length = MAX_PACKETS * self.packet_bytes

    def data_packets(self, length: int) -> int:
        return -(-length // self.packet_bytes)

    def manifest_pieces(self, user: int) -> int:
        return -(-MANIFEST_BYTES // self.bodies[user])

    def unpack(self, payloads: np.ndarray, user: int) -> np.ndarray:
        """One user's payloads (packets, bytes) as records of kind, sequence, tag and body."""
        size = self.bodies[user]
        header = np.ascontiguousarray(payloads[:, : HEADER.itemsize]).view(HEADER)[:, 0]
        word = header["word"]
        rows = np.empty(
            len(payloads),
            [("kind", "u1"), ("sequence", "i8"), ("tag", "u2"), ("body", "u1", (size,))],
        )
        rows["kind"] = np.where(word >> 29 == VERSION, word >> 27 & 3, Kind.FOREIGN)
        rows["sequence"], rows["tag"] = word % MAX_PACKETS, header["tag"]
        body = payloads[:, HEADER.itemsize : HEADER.itemsize + size]
        rows["body"] = body ^ _whitening(rows["sequence"], user, size)
        return rows

    def file_payloads(self, file: BinaryIO, manifest: Manifest) -> Iterator[np.ndarray]:
        """One sending of the file. The manifest comes twice at each end, and now and then."""
        announcement = self._announcement(manifest)
        step = _MANIFEST_EVERY * len(announcement)
        file.seek(0)
        yield np.concatenate([announcement] * 2)
        for first in range(0, self.data_packets(manifest.length), step):
            chunk = np.frombuffer(file.read(step * self.packet_bytes), np.uint8)
            if len(chunk) != min(
                step * self.packet_bytes, manifest.length - first * self.packet_bytes
            ):
                raise OSError("the file changed its length while it was being sent")
            data = np.pad(chunk, (0, -len(chunk) % self.packet_bytes))
            data = data.reshape(-1, self.packet_bytes)
            bodies = np.split(data, np.cumsum(self.bodies[:-1], dtype=int), axis=1)
            sequences = [first + np.arange(len(data))] * len(bodies)
            yield np.concatenate(
                [self._pack(Kind.DATA, manifest.tag, sequences, bodies), announcement]
            )
        yield announcement

    def file_packets(self, length: int) -> int:
        """How many packets `file_payloads` makes."""
        data, pieces = self.data_packets(length), self._announcement_packets()
        return data + pieces * (3 + -(-data // (_MANIFEST_EVERY * pieces)))

    def pattern_payloads(self, count: int) -> Iterator[np.ndarray]:
        for start in range(0, count, _PATTERN_BATCH):
            sequence = np.arange(start, min(start + _PATTERN_BATCH, count)) % MAX_PACKETS
            zeros = [np.zeros((len(sequence), size), np.uint8) for size in self.bodies]
            yield self._pack(Kind.PATTERN, 0, [sequence] * len(zeros), zeros)

    def _announcement_packets(self) -> int:
        return max(self.manifest_pieces(user) for user in range(len(self.bodies)))

    def _announcement(self, manifest: Manifest) -> np.ndarray:
        sequences, bodies = [], []
        for user, size in enumerate(self.bodies):
            pieces = self.manifest_pieces(user)
            padded = np.frombuffer(bytes(manifest).ljust(pieces * size, b"\0"), np.uint8)
            sequences.append(np.arange(self._announcement_packets()) % pieces)
            bodies.append(padded.reshape(pieces, size)[sequences[-1]])
        return self._pack(Kind.MANIFEST, manifest.tag, sequences, bodies)

    def _pack(
        self, kind: Kind, tag: int, sequences: Sequence[np.ndarray], bodies: Sequence[np.ndarray]
    ) -> np.ndarray:
        shape = len(bodies[0]), len(bodies), HEADER.itemsize + max(self.bodies)
        payloads = np.zeros(shape, np.uint8)
        header = np.empty((len(payloads), 1), HEADER)
        for user, (sequence, body) in enumerate(zip(sequences, bodies, strict=True)):
            header["word"] = (VERSION << 29 | kind << 27) + sequence[:, None].astype(np.int64)
            header["tag"] = tag
            whitened = body ^ _whitening(sequence, user, body.shape[1])
            payload = np.hstack([header.view(np.uint8), whitened])
            payloads[:, user, : payload.shape[1]] = payload
        return payloads
