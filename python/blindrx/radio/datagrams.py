"""How datagrams of any length are cut into payloads and put together again.

Every user's payload is two bytes, with 3 bits of format version (6) and 13 of packet number, and a
body that is whitened as a file's is. The bodies of all users and packets, in turn, hold fragments:

    1 bit    it starts a datagram
    1 bit    it ends one
    14 bits  the number of bytes that follow

Zeros pad a body. The bytes of a datagram's fragments are:

    1 bit    the content is a serialised PDU, not plain bytes
    15 bits  the datagram's number
    content
    32 bits  the CRC-32 of the above, which exposes a lost fragment or a foreign payload
"""

import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .payload_format import whitening

_VERSION, _PACKET_NUMBERS = 6, 1 << 13
_FIRST, _LAST, _LONGEST_FRAGMENT = 1 << 15, 1 << 14, (1 << 14) - 1
_SERIALISED = _NUMBERS = 1 << 15
# Of a payload, of a fragment and of a datagram alike.
_HEADER_BYTES = 2
_CRC_BYTES = 4


class Datagram(NamedTuple):
    content: bytes
    is_serialised: bool = False


def _body_sizes(user_bytes: Sequence[int]) -> list[int]:
    if min(user_bytes) <= 2 * _HEADER_BYTES:
        raise ValueError(f"a payload of {min(user_bytes)} bytes has no room for a datagram")
    return [size - _HEADER_BYTES for size in user_bytes]


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CRC_BYTES, "big")


class Fragmenter:
    """A queue of datagrams, for a link whose users carry `user_bytes` each."""

    def __init__(self, user_bytes: Sequence[int]) -> None:
        self.waiting_bytes = 0
        self._sizes = _body_sizes(user_bytes)
        self._queue: deque[bytes] = deque()
        # The bytes of the first in the queue that have left.
        self._done = 0
        self._datagrams = self._packets = 0

    def add(self, datagram: Datagram) -> None:
        header = self._datagrams % _NUMBERS + _SERIALISED * datagram.is_serialised
        checked = header.to_bytes(_HEADER_BYTES, "big") + datagram.content
        self._queue.append(checked + _crc(checked))
        self._datagrams += 1
        self.waiting_bytes += len(self._queue[-1])

    def take(self, least: int, most: int) -> np.ndarray:
        """(packets, bytes of all users): as many as the queue fills, or starts to."""
        rows: list[list[bytes]] = []
        while len(rows) < most and (self._queue or len(rows) < least):
            rows.append([self._body(size) for size in self._sizes])
        numbers = (self._packets + np.arange(len(rows))) % _PACKET_NUMBERS
        self._packets += len(rows)
        headers = (_VERSION * _PACKET_NUMBERS + numbers[:, None]).astype(">u2").view(np.uint8)
        parts = []
        for user, size in enumerate(self._sizes):
            bodies = np.frombuffer(b"".join(row[user] for row in rows), np.uint8).reshape(-1, size)
            parts += [headers, bodies ^ whitening(numbers, user, size)]
        return np.hstack(parts)

    def _body(self, size: int) -> bytes:
        body = b""
        while self._queue and (room := size - len(body) - _HEADER_BYTES) > 0:
            fragment = self._queue[0][self._done : self._done + min(room, _LONGEST_FRAGMENT)]
            header = len(fragment) + _FIRST * (self._done == 0)
            self._done += len(fragment)
            self.waiting_bytes -= len(fragment)
            if self._done == len(self._queue[0]):
                self._queue.popleft()
                header, self._done = header + _LAST, 0
            body += header.to_bytes(_HEADER_BYTES, "big") + fragment
        return body.ljust(size, b"\0")


class Reassembler:
    """Gives each datagram whole or not at all. One of more than `max_bytes` is dropped."""

    def __init__(self, user_bytes: Sequence[int], max_bytes: int) -> None:
        #: Datagrams that came in part, and those that a later one's number shows to be missing.
        self.dropped = 0
        self._sizes, self._limit = _body_sizes(user_bytes), max_bytes + _HEADER_BYTES + _CRC_BYTES
        self._partial: bytearray | None = None
        self._next_number: int | None = None
        self._dropped_before = 0

    def add(
        self, payloads: np.ndarray, delivered: np.ndarray
    ) -> Iterator[tuple[int, int, Datagram]]:
        """From (packets, users, bytes), each datagram with the packet and the user that end it."""
        headers = payloads[..., 0].astype(np.int64) << 8 | payloads[..., 1]
        bodies = [
            payloads[:, user, _HEADER_BYTES : _HEADER_BYTES + size]
            ^ whitening(headers[:, user] % _PACKET_NUMBERS, user, size)
            for user, size in enumerate(self._sizes)
        ]
        ours = delivered & (headers // _PACKET_NUMBERS == _VERSION)
        for packet, user in np.argwhere(ours).tolist():
            body, at = bodies[user][packet].tobytes(), _HEADER_BYTES
            while at < len(body) and (header := int.from_bytes(body[at - 2 : at], "big")):
                end = at + (header & _LONGEST_FRAGMENT)
                if datagram := self._add_fragment(header, body[at:end]):
                    yield packet, user, datagram
                at = end + _HEADER_BYTES

    def _add_fragment(self, header: int, fragment: bytes) -> Datagram | None:
        if header & _FIRST:
            self.dropped += self._partial is not None
            self._partial = bytearray()
        if self._partial is not None and len(self._partial) <= self._limit:
            self._partial += fragment
        if not header & _LAST:
            return None
        whole, self._partial = bytes(self._partial or b""), None
        checked = whole[:-_CRC_BYTES]
        if not checked or len(whole) > self._limit or _crc(checked) != whole[-_CRC_BYTES:]:
            self.dropped += 1
            return None
        is_serialised, number = divmod(int.from_bytes(checked[:_HEADER_BYTES], "big"), _NUMBERS)
        # Number 0 may be from a sender that has started anew.
        if number and self._next_number is not None:
            missing = (number - self._next_number) % _NUMBERS
            self.dropped = max(self.dropped, self._dropped_before + missing)
        self._next_number, self._dropped_before = number + 1, self.dropped
        return Datagram(checked[_HEADER_BYTES:], bool(is_serialised))
