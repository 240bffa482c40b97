"""A fit together with its words, and what the tests of that fit want to know about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.polar import Bits
from . import priors
from .contest import frozen_evidence
from .fit import Fit
from .framing import Framing, butterflies
from .soft import Floats

Flags = NDArray[np.bool_]

_CHUNK = 1 << 17


@dataclass
class Sample:
    """`words` are all the words as sent, and may outnumber the fit's. `blind`: searched for."""

    fit: Fit
    framing: Framing
    stream: Floats
    words: Floats
    blind: bool
    told_of_erasures: bool

    def __post_init__(self) -> None:
        self.length, self.count = self.fit.soft.shape
        self.pattern = self.fit.pattern
        self.dimension = int(self.pattern.sum())
        self.checks = self.length - self.dimension
        self.evidence = self.fit.contest.evidence
        self.leaves = self.fit.contest.leaves
        self.catalogue = priors.catalogue(self.length)
        self.standard = self.catalogue.holds(self.pattern)
        self.name = f"({self.length}, {self.dimension})"

    @cached_property
    def constant(self) -> Flags:
        """The bits, in the order sent, that are the same in every word of the code."""
        varies = butterflies(self.pattern, lambda first, second: (first | second, second))
        return ~varies[self.framing.order]

    @cached_property
    def erased(self) -> Flags:
        """The bits, in the order sent, that are erased in every word."""
        return ~self.fit.soft.any(axis=1)[self.framing.order]

    @cached_property
    def unseen(self) -> Flags:
        """The positions of which those erasures leave no trace."""
        erased = self.erased[self.framing.order]
        return butterflies(erased, lambda first, second: (first | second, first & second))

    @cached_property
    def word_ratios(self) -> NDArray[np.float64]:
        """Each word's likelihood as a codeword over that as noise, for the whole input."""
        fit, step = self.fit, max(16, _CHUNK // self.length)
        parts = [frozen_evidence(self.leaves[~fit.pattern]).sum(axis=0, dtype=float)]
        for at in range(self.count, len(self.words), step):
            rows = fit.beliefs(self.framing.rows(self.words[at : at + step]))
            leaves = kernels.trace_pattern(rows, fit.trust, fit.pattern)
            parts.append(frozen_evidence(leaves[~fit.pattern]).sum(axis=0, dtype=float))
        trusted = np.exp(np.minimum(np.concatenate(parts), 30))
        return np.maximum(trusted - (1 - fit.trust), 0) / fit.trust

    @property
    def best_run(self) -> tuple[int, int]:
        """The first word of the run that fits best, and the one after its last."""
        evidence = np.clip(np.log(self.word_ratios + 1e-9), -3, 3)
        sums = np.r_[0, np.cumsum(evidence - np.maximum(evidence, 0).mean() / 4)]
        last = max(1, int(np.argmax(sums - np.minimum.accumulate(sums))))
        return int(sums[:last].argmin()), last

    @cached_property
    def messages(self) -> Bits:
        """The information bits of the words that were decoded beyond doubt."""
        leaves = self.leaves[self.pattern]
        sure = (np.abs(leaves[-1]) > 0.98) & (np.abs(leaves).min(axis=0) > 0.9)
        return (leaves[:, sure] > 0).T.astype(np.uint8)

    @cached_property
    def distinct_messages(self) -> Bits:
        return self.messages[first_occurrences(self.messages)]

    @property
    def spans_code(self) -> bool:
        """Whether so many random messages are all but sure to have full rank."""
        drawn = self.messages if self.dimension <= 12 else self.distinct_messages
        return len(drawn) > self.dimension + 20

    @cached_property
    def nearest(self) -> tuple[Flags, NDArray[np.int32]]:
        """The closest standard set, and each position's rank in its construction."""
        return self.catalogue.nearest(self.pattern, ~self.unseen)

    @cached_property
    def has_crc(self) -> bool:
        return self.dimension > 0 and self.fit.has_crc()


def longest_run(flags: Flags) -> tuple[int, int]:
    """The start and size of the longest cyclic run of true flags."""
    breaks = np.flatnonzero(~flags)
    if not breaks.size:
        return 0, len(flags)
    sizes = np.diff(breaks, append=breaks[0] + len(flags)) - 1
    return int(breaks[sizes.argmax()] + 1) % len(flags), int(sizes.max())


def first_occurrences(rows: NDArray[Any]) -> list[int]:
    first: dict[bytes, int] = {}
    for index, row in enumerate(np.packbits(rows, axis=1)):
        first.setdefault(row.tobytes(), index)
    return list(first.values())
