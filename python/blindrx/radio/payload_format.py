"""How a file or a test pattern is cut into payloads.

Every user's payload is a header of six bytes and a body. The header, most significant bit first:

    3 bits   format version, 5
    2 bits   kind: 0 file data, 1 manifest, 2 test pattern, 3 unfilled data
    27 bits  sequence number
    16 bits  file tag: the first two bytes of the file's SHA-256

Data packet n holds the file from byte n * (all users' body bytes) on, first user first. The
manifest is the file's length in six bytes and its SHA-256. Each user carries all of it, in as many
pieces as it takes. Bodies are whitened, so that a file of zeros has the spectrum of any other, and
the test pattern is the whitening alone.

A stream is a file that is sent before its length and hash are known. Its tag is random, and takes
the place of the hash's first two bytes in the manifest, which comes last. Until then a manifest of
zeros with the highest sequence number announces it. When its source pauses, the packet that is not
yet full is sent as unfilled data, in which a byte 0x80 and zeros follow what there is. That packet
is sent again once it has grown.
"""

import hashlib
import os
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
#: The sequence number of the manifest that announces a stream.
OPEN_ENDED = MAX_PACKETS - 1
END_MARK = b"\x80"


class Kind(IntEnum):
    DATA = 0
    MANIFEST = 1
    PATTERN = 2
    UNFILLED = 3
    FOREIGN = 4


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


def whitening(sequence: np.ndarray, user: int, size: int) -> np.ndarray:
    """`size` bytes for each sequence number: the SplitMix64 hash of where they stand."""
    words = np.arange(1, 1 + -(-size // 8), dtype=np.uint64) + np.uint64(user << 20)
    mixed = ((sequence.astype(np.uint64)[:, None] << np.uint64(24)) + words) * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed.astype("<u8").view(np.uint8)[:, :size]


class PayloadFormat:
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
        #: Where each user's body starts among the bytes of a packet.
        self.offsets = [sum(self.bodies[:user]) for user in range(len(self.bodies))]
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
        rows["body"] = body ^ whitening(rows["sequence"], user, size)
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
            yield np.concatenate([self._data(manifest.tag, first, data), announcement])
        yield announcement

    def stream_payloads(self, chunks: Iterator[bytes]) -> Iterator[np.ndarray]:
        """Payloads for each chunk as it comes. An empty chunk is a pause, and gives an empty batch
        after whatever was waiting for its packet to fill.
        """
        name = os.urandom(2)
        tag, digest = int.from_bytes(name, "big"), hashlib.sha256()
        zeros = [np.zeros((1, size), np.uint8) for size in self.bodies]
        opening = self._pack(Kind.MANIFEST, tag, [np.array([OPEN_ENDED])] * len(zeros), zeros)
        rest, sequence, is_flushed = b"", 0, True
        for chunk in chunks:
            if chunk and is_flushed:
                yield np.concatenate([opening] * (1 if rest or sequence else 2))
            if not chunk:
                if rest and not is_flushed:
                    yield self._unfilled(tag, sequence, rest)
                yield opening[:0]
            is_flushed = not chunk
            digest.update(chunk)
            rest += chunk
            if sequence * self.packet_bytes + len(rest) >= self.max_length:
                raise ValueError(f"a stream on this link ends at {self.max_length:,} bytes")
            while count := min(
                len(rest) // self.packet_bytes, _MANIFEST_EVERY - sequence % _MANIFEST_EVERY
            ):
                size = count * self.packet_bytes
                yield self._data(tag, sequence, np.frombuffer(rest, np.uint8, size))
                rest, sequence = rest[size:], sequence + count
                if sequence % _MANIFEST_EVERY == 0:
                    yield opening
        yield np.concatenate([opening, self._unfilled(tag, sequence, rest)])
        manifest = Manifest(sequence * self.packet_bytes + len(rest), name + digest.digest()[2:])
        yield np.concatenate([self._announcement(manifest)] * 3)

    def pattern_payloads(self, count: int) -> Iterator[np.ndarray]:
        for start in range(0, count, _PATTERN_BATCH):
            sequence = np.arange(start, min(start + _PATTERN_BATCH, count)) % MAX_PACKETS
            zeros = [np.zeros((len(sequence), size), np.uint8) for size in self.bodies]
            yield self._pack(Kind.PATTERN, 0, [sequence] * len(zeros), zeros)

    def _data(self, tag: int, first: int, data: np.ndarray) -> np.ndarray:
        rows = data.reshape(-1, self.packet_bytes)
        bodies = np.split(rows, self.offsets[1:], axis=1)
        return self._pack(Kind.DATA, tag, [first + np.arange(len(rows))] * len(bodies), bodies)

    def _unfilled(self, tag: int, sequence: int, data: bytes) -> np.ndarray:
        """A user whose body is full sends it as plain data."""
        kinds, bodies = [], []
        for offset, size in zip(self.offsets, self.bodies, strict=True):
            own = data[offset : offset + size]
            kinds.append(Kind.DATA if len(own) == size else Kind.UNFILLED)
            bodies.append(np.frombuffer((own + END_MARK).ljust(size, b"\0"), np.uint8, size)[None])
        packets = [self._pack(k, tag, [np.array([sequence])] * len(bodies), bodies) for k in kinds]
        return np.stack([packet[:, user] for user, packet in enumerate(packets)], axis=1)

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
            whitened = body ^ whitening(sequence, user, body.shape[1])
            payload = np.hstack([header.view(np.uint8), whitened])
            payloads[:, user, : payload.shape[1]] = payload
        return payloads
