"""A link: everything that a transmitter and a receiver must agree on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..files import StrPath
from . import link_files
from .frames import describe, polar_code
from .lte import BITS_PER_SYMBOL

# LTE repeats a transport block 8 subframes later.
HARQ_ROUND_TRIP: int = kernels.harq_processes


class Status(IntEnum):
    """A report's `status`. A shed packet was skipped or given up to save time.

    Only a cell's grants can be absent: nobody sent them.
    """

    DELIVERED = 0
    FAILED = 1
    SHED = 2
    ABSENT = 3


class Link(kernels.link):
    """Made from the keys of a link file, which docs/links.md lists. Threads may share one.

    `settings` has those keys with their defaults filled in. `user_bytes` is each user's payload
    size, and `payload_bytes` the largest. The kernel adds `sample_rate`, `fft_size`, `subcarriers`,
    `layers`, `users`, `symbols`, `packet_samples`, `sent_bits` and `transmissions`.
    """

    def __init__(self, settings: Mapping[str, Any], name: str = "custom") -> None:
        self.settings, arguments = describe(settings)
        super().__init__(*arguments)
        self.name = name
        self.frame: str = self.settings["frame"]
        self.user_bytes: tuple[int, ...] = tuple(self._user_bytes)
        self.payload_bytes = max(self.user_bytes)
        users = self.settings.get("user", [self.settings] * self.layers)
        #: Of each layer's constellation.
        self.bits_per_symbol = tuple(BITS_PER_SYMBOL[user["modulation"]] for user in users)
        #: With the preamble and the silence after the packet, if the frame has them.
        self.burst_samples: int = kernels.burst_length(self)

    @staticmethod
    def presets() -> list[str]:
        return link_files.presets()

    @classmethod
    def load(cls, source: StrPath | Link, **changes: Any) -> Link:
        """A preset or a TOML file, with any of its keys changed."""
        if isinstance(source, Link):
            return cls(source.settings | changes, source.name) if changes else source
        return link_files.load(source, lambda keys, name: cls(keys | changes, name))

    @cached_property
    def polar_code(self) -> Any:
        """The `PolarCode` on each layer, or None on a turbo-coded link."""
        return polar_code(self.settings) if self.settings.get("code") == "polar" else None

    @cached_property
    def report_dtype(self) -> np.dtype[Any]:
        """One user's record in a receiver's output item, which holds `users` of them."""
        head = kernels.user_report_dtype
        fields = {**head.fields, "payload": (("u1", (self.payload_bytes,)), head.itemsize)}
        formats, offsets = zip(*fields.values(), strict=True)
        size = self.report_size // self.users
        return np.dtype(
            {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
        )

    def reports(self, items: ArrayLike) -> NDArray[Any]:
        """The bytes of a receiver block's output, as (packets, users) of `report_dtype`."""
        flat = np.ascontiguousarray(items, np.uint8).reshape(-1)
        return flat.view(self.report_dtype).reshape(-1, self.users)

    def random_payloads(self, count: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        """Shaped as `transmit` takes them and as a receiver returns them."""
        shape = (count, self.users, self.payload_bytes)
        payloads = np.frombuffer(rng.bytes(int(np.prod(shape))), np.uint8).reshape(shape).copy()
        for user, size in enumerate(self.user_bytes):
            payloads[:, user, size:] = 0
        return payloads if self.users > 1 else payloads[:, 0]

    def transmit(
        self,
        payloads: ArrayLike | Sequence[ArrayLike],
        first_packet: ArrayLike = 0,
        transmission: int = 0,
    ) -> NDArray[np.complex64]:
        """(packets, payload_bytes) -> (packets, layers, samples), with a total power near 1.

        Two users take (packets, 2, payload_bytes), the shorter payload padded with zeros, or a
        list of one array for each. Packet n of an LTE link is subframe `first_subframe` + n.
        HARQ `transmission` t uses the link's t-th rv, and is sent 8 t packets later.
        """
        return self._encode(payloads, first_packet, transmission, modulate=True)

    def encode(
        self,
        payloads: ArrayLike | Sequence[ArrayLike],
        first_packet: ArrayLike = 0,
        transmission: int = 0,
    ) -> NDArray[np.complex64]:
        """As `transmit`, but only as far as the (packets, layers, symbols) of the constellation."""
        return self._encode(payloads, first_packet, transmission, modulate=False)

    def _encode(self, payloads: Any, first: ArrayLike, transmission: int, modulate: bool) -> Any:
        joined = np.hstack(self._user_payloads(payloads))
        numbers = packet_numbers(first, len(joined), transmission)
        return self._transmit(joined, numbers, transmission, modulate)

    def padded(self, payloads: Any) -> NDArray[np.uint8]:
        """What `transmit` takes, as (packets, users, payload_bytes)."""
        each = self._user_payloads(payloads)
        whole = np.zeros((len(each[0]), self.users, self.payload_bytes), np.uint8)
        for user, own in enumerate(each):
            whole[:, user, : own.shape[1]] = own
        return whole

    def _user_payloads(self, payloads: Any) -> list[NDArray[np.uint8]]:
        if self.users == 1:
            return [_checked(payloads, self.payload_bytes)]
        if isinstance(payloads, list | tuple) and len(payloads) == self.users:
            return [_checked(*pair) for pair in zip(payloads, self.user_bytes, strict=True)]
        padded = _checked(payloads, self.users, self.payload_bytes)
        for user, size in enumerate(self.user_bytes):
            if padded[:, user, size:].any():
                raise ValueError(f"payloads of user {user} have {size} bytes: the rest must be 0")
        return [padded[:, user, :size] for user, size in enumerate(self.user_bytes)]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings, self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return (
            f"<Link {self.name}: {self.layers} layers, {self.subcarriers} subcarriers, "
            f"{' + '.join(map(str, self.user_bytes))} bytes in {self.packet_samples} samples>"
        )


def packet_numbers(first: ArrayLike, count: int, transmission: int = 0) -> NDArray[np.uint64]:
    """`first` is the first packet's number, or lists every packet's."""
    later = HARQ_ROUND_TRIP * transmission
    given = None if type(first) is int else np.asarray(first)
    if given is not None and (given.dtype.kind not in "iu" or given.shape not in ((), (count,))):
        raise ValueError(f"first_packet must be a whole number, or one for each of {count} packets")
    least: Any = first if given is None else int(given.min(initial=0) if given.ndim else given)
    if transmission < 0 or least < 0:
        raise ValueError("first_packet and transmission must not be negative")
    if given is not None and given.ndim:
        return given.astype(np.uint64) + np.uint64(later)
    return np.arange(least + later, least + later + count, 1, np.uint64)


def _checked(payloads: ArrayLike, *shape: int) -> NDArray[np.uint8]:
    given = np.asarray(payloads)
    if given.shape[1:] != shape:
        wanted = ", ".join(map(str, shape))
        raise ValueError(f"payloads must have shape (packets, {wanted}), not {given.shape}")
    as_bytes = given.astype(np.uint8, copy=False)
    if as_bytes is not given and (as_bytes != given).any():
        raise ValueError("payloads must be bytes, from 0 to 255")
    return as_bytes
