"""Rate matching of polar codes as one value: the coded bit behind each sent bit."""

from __future__ import annotations

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int32]
SCHEMES = ("puncture", "shorten", "puncture-reversed", "shorten-reversed", "repeat")


class RateMatching:
    """How `length` coded bits, x = u F^(kron n) in natural order, become a word as sent.

    `sources` has the coded bit behind each sent bit, or -1 for a zero that carries nothing.
    `shortened` lists the coded bits that are not sent because they never change. Any others that
    are not sent are punctured. `name` is for people, and takes no part in comparisons.
    """

    def __init__(
        self, length: int, sources: ArrayLike, shortened: ArrayLike = (), name: str = ""
    ) -> None:
        self.length = int(length)
        self.sources = indices(sources, "sources", self.length, least=-1)
        self.shortened = indices(np.unique(shortened), "shortened", self.length)
        self.sent_bits = len(self.sources)
        if not self.copies.any():
            raise ValueError("sources must name at least one coded bit")
        if self.copies[self.shortened].any():
            raise ValueError("a coded bit cannot be both sent and shortened")
        self.name = name or self._description()

    @classmethod
    def plain(
        cls,
        length: int,
        sent_bits: int | None = None,
        scheme: str = "shorten",
        bit_reversed: bool = False,
    ) -> RateMatching:
        """One of the usual schemes. Without `sent_bits`, every coded bit is sent once.

        "puncture" leaves out the first bits of x and "shorten" the last. Their "-reversed" forms
        leave out the bit reversals of those indices, which spreads the gaps evenly. The other bits
        go in natural order, or in `bit_reversed` order. "repeat" then starts again from the first.
        """
        if scheme not in SCHEMES:
            raise ValueError(f"unknown scheme {scheme!r}; choose from {', '.join(SCHEMES)}")
        if not isinstance(length, Integral) or length < 1 or length & (length - 1):
            raise ValueError(f"length must be a power of two, not {length!r}")
        sent = length if sent_bits is None else sent_bits
        possible = sent >= length if scheme == "repeat" else 1 <= sent <= length
        if not isinstance(sent, Integral) or not possible:
            raise ValueError(f"{scheme!r} cannot make {sent!r} bits of {length}")
        order = bit_reversal(length) if bit_reversed else np.arange(length)
        shortens = scheme.startswith("shorten")
        unsent = np.arange(sent, length) if shortens else np.arange(length - sent)
        if scheme.endswith("reversed"):
            unsent = bit_reversal(length)[unsent]
        words = [] if sent == length else [f"{scheme} {length} to {sent}"]
        name = ", ".join(words + ["bit-reversed"] * bool(bit_reversed)) or "none"
        sources = np.resize(order[~np.isin(order, unsent)], sent)
        return cls(length, sources, unsent if shortens else (), name)

    @cached_property
    def copies(self) -> NDArray[np.intp]:
        """How often each coded bit is sent."""
        return np.bincount(self.sources + 1, minlength=self.length + 1)[1:]

    @cached_property
    def punctured(self) -> Indices:
        return np.setdiff1d(np.flatnonzero(self.copies == 0), self.shortened).astype(np.int32)

    @cached_property
    def unusable(self) -> Indices:
        """The positions of u that must be frozen: those that reach a shortened bit, and those of
        which puncturing leaves successive cancellation no evidence."""
        erased, fixed = np.zeros((2, self.length), bool)
        erased[self.punctured], fixed[self.shortened] = True, True
        for stage in range(self.length.bit_length() - 1):
            a, b = erased.reshape(2**stage, 2, -1).swapaxes(0, 1)
            a[:], b[:] = a | b, a & b
            a, b = fixed.reshape(2**stage, 2, -1).swapaxes(0, 1)
            b |= a
        return np.flatnonzero(erased | fixed).astype(np.int32)

    def match(self, coded: ArrayLike) -> NDArray[Any]:
        """(..., length) -> (..., sent_bits)."""
        return np.asarray(coded)[..., self.sources] * (self.sources >= 0)

    def recover(self, soft: ArrayLike, known: float = np.inf) -> NDArray[np.float32]:
        """(..., sent_bits) soft bits -> (..., length).

        Repeated bits add up, punctured ones are 0, and shortened ones are `-known`.
        """
        words = np.asarray(soft, np.float32)
        if words.shape[-1:] != (self.sent_bits,):
            raise ValueError(f"soft must have shape (..., {self.sent_bits}), not {words.shape}")
        # The zero behind the last sent bit stands for each copy that a coded bit lacks.
        padded = np.concatenate([words, np.zeros((*words.shape[:-1], 1), np.float32)], axis=-1)
        coded = padded.take(self._copy_indices, axis=-1).sum(axis=-2)
        coded[..., self.shortened] = -known
        return coded

    @cached_property
    def _copy_indices(self) -> NDArray[np.intp]:
        """[c, i]: the sent bit that is copy c of coded bit i, or `sent_bits` if there is none."""
        sent = np.argsort(self.sources, kind="stable")[self.sent_bits - self.copies.sum() :]
        coded = self.sources[sent]
        table = np.full((self.copies.max(), self.length), self.sent_bits)
        table[np.arange(len(sent)) - np.searchsorted(coded, coded), coded] = sent
        return table

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, as plain values for a file."""
        lists = {"sources": self.sources.tolist(), "shortened": self.shortened.tolist()}
        return {"length": self.length, **lists, "name": self.name}

    def _description(self) -> str:
        counts = {
            "punctured": (self.copies == 0).sum() - len(self.shortened),
            "shortened": len(self.shortened),
            "repeated": np.maximum(self.copies - 1, 0).sum(),
            "unused": (self.sources < 0).sum(),
        }
        in_order = (np.diff(self.sources) > 0).all()
        told = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        return told or ("none" if in_order else "interleaved")

    def _key(self) -> tuple[int, bytes, bytes]:
        return self.length, self.sources.tobytes(), self.shortened.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RateMatching) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<RateMatching: {self.name}>"


def bit_reversal(length: int) -> Indices:
    stages = int(length).bit_length() - 1
    return np.arange(length, dtype=np.int32).reshape([2] * stages).T.ravel()


def indices(values: ArrayLike, name: str, end: int, least: int = 0) -> Indices:
    """A checked, read-only copy of a list of integers from `least` to `end - 1`."""
    given = np.asarray(list(values) if isinstance(values, set) else values)
    if given.dtype == bool:
        raise ValueError(f"{name} must be integers, not a mask: use numpy.flatnonzero")
    if given.ndim != 1 or given.dtype.kind not in "iuf" or (given != np.round(given)).any():
        raise ValueError(f"{name} must be a flat list of integers")
    outside = given[(given < least) | (given >= end)]
    if outside.size:
        raise ValueError(
            f"{name} holds {outside[0]}, which is out of range: positions are 0 to {end - 1}"
        )
    checked = given.astype(np.int32)
    checked.flags.writeable = False
    return checked
