"""Reasons not to believe the best fit.

Evidence shows that the bits are not random. It does not show that a polar code made them: biased
bits, other codes, and pieces of a longer polar code all meet some of a polar code's checks. Each
test here looks for structure that the fitted code cannot explain.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.polar import Bits, PolarCode
from . import priors
from .contest import frozen_evidence
from .fit import Fit, first_pattern, transform
from .framing import Framing
from .payload import find_crc
from .result import NO_CODE, POOR_FIT, TOO_LITTLE
from .soft import Floats, beliefs

Objection = tuple[str, str]

# TS 38.212 table 5.4.1.1-1: the order in which the 32 blocks of a word are sent.
_NR_BLOCKS = np.array(
    [
        [0, 1, 2, 4, 3, 5, 6, 7, 8, 16, 9, 17, 10, 18, 11, 19],
        [12, 20, 13, 21, 14, 22, 15, 23, 24, 25, 26, 28, 27, 29, 30, 31],
    ]
).ravel()
_MOST_STRAYS = 0.1
_CHUNK = 1 << 19
# Words beyond the rank, so that random rows are dependent once in a million times.
_SPARE_WORDS = 20
_WIDEST_CRC = 32


class Scrutiny:
    """Tests of one fit. `words` are all the words as they were sent, and may outnumber the fit's."""

    def __init__(self, fit: Fit, framing: Framing, words: Floats) -> None:
        self.fit, self.framing, self.words = fit, framing, words
        self.length, self.count = fit.soft.shape
        self.dimension = int(fit.pattern.sum())
        self.leaves = fit.contest.leaves
        self.standard = priors.catalogue(self.length).holds(fit.pattern)
        self.name = f"({self.length}, {self.dimension})"

    def objections(self, blind_length: bool) -> Iterator[Objection]:
        """The gravest first. Each test may assume that those before it passed."""
        yield from self._constant_bits()
        yield from self._no_boundaries()
        yield from self._strays()
        yield from self._few_messages()
        yield from self._interleaved()
        if blind_length:
            yield from self._longer_frame()
        yield from self._constant_payload()
        yield from self._loose_checks()
        yield from self._dependent_bits()

    @cached_property
    def fixed(self) -> NDArray[np.bool_]:
        """The bits, in the order sent, that are the same in every word of the code."""
        varies = self.fit.pattern.copy()
        for stage in range(self.length.bit_length() - 1):
            pairs = varies.reshape(1 << stage, 2, -1)
            pairs[:, 0] |= pairs[:, 1]
        return ~varies[self.framing.order]

    @cached_property
    def _messages(self) -> Bits:
        """The information bits of the words that were decoded beyond doubt."""
        leaves = self.leaves[self.fit.pattern]
        sure = (np.abs(leaves[-1]) > 0.98) & (np.abs(leaves).min(axis=0) > 0.9)
        return (leaves[:, sure] > 0).T.astype(np.uint8)

    @cached_property
    def _distinct(self) -> Bits:
        return self._messages[_first_occurrences(self._messages)]

    def _constant_bits(self) -> Iterator[Objection]:
        if not self.dimension:
            yield NO_CODE, "the bits are biased, constant, or one word repeated"
        if self.fixed.sum() >= 0.75 * (self.length - self.dimension):
            yield NO_CODE, f"some bits of every {self.length} are constant, but few are parity bits"
        ones = transform(self.fit.values)[self.framing.order].astype(bool)
        start, size = longest_run(self.fixed)
        if size >= 8 and 0 < np.roll(ones, -start)[:size].sum() < size:
            yield POOR_FIT, f"{size} constant bits look like a marker: give the length and period"

    def _no_boundaries(self) -> Iterator[Objection]:
        """Biased bits and convolutional codes fit as well from the middle of a word."""
        shifted = self.words[: self.count].ravel()[self.length // 2 : -self.length // 2]
        evidence = self.fit.evidence(self.framing.rows(shifted.reshape(-1, self.length)))
        if evidence > 0.6 * self.fit.contest.evidence:
            yield NO_CODE, f"the bits are not random, but their words are not {self.length} long"

    def _strays(self) -> Iterator[Objection]:
        """Among words that are clear enough to tell, few may lie outside the code."""
        step = max(1, _CHUNK // self.length)
        parts = [self.leaves]
        parts_after = (
            self.words[at : at + step] for at in range(self.count, len(self.words), step)
        )
        evidence = [self._word_evidence(leaves) for leaves in parts]
        for words in parts_after:
            rows = self.fit.beliefs(self.framing.rows(words))
            leaves = kernels.trace_pattern(rows, self.fit.trust, self.fit.pattern)
            evidence.append(self._word_evidence(leaves))
        share = _stray_share(np.concatenate(evidence), self.fit.trust)
        if share > _MOST_STRAYS:
            yield (
                POOR_FIT,
                f"about {share:.0%} of the words are not in the {self.name} code: "
                "look for slips, gaps, markers or a change of code",
            )

    def _word_evidence(self, leaves: Floats) -> NDArray[np.float64]:
        return frozen_evidence(leaves[~self.fit.pattern]).sum(axis=0, dtype=float)

    def _few_messages(self) -> Iterator[Objection]:
        """Among few messages, some information bit may be constant by chance."""
        distinct = len(self._distinct)
        needed = min(2.0 ** min(self.dimension - 1, 9), np.log2(self.dimension) + 10)
        if distinct < needed and len(self._messages) >= 3 * distinct > 0:
            yield TOO_LITTLE, f"the same {distinct} words repeat, too few to show what is frozen"

    def _interleaved(self) -> Iterator[Objection]:
        if self.length < len(_NR_BLOCKS):
            return
        blocks = self.words[: self.count].reshape(self.count, len(_NR_BLOCKS), -1)
        restored = blocks[:, np.argsort(_NR_BLOCKS)].reshape(self.count, -1)
        rival = first_pattern(beliefs(restored.T, self.fit.scale))[1]
        if rival > first_pattern(self.fit.beliefs(self.fit.soft))[1] + 3:
            yield POOR_FIT, "the words fit better with 5G NR's sub-block interleaving undone"

    def _longer_frame(self) -> Iterator[Objection]:
        """Pieces of a longer word share parity checks, at the places in a frame where they belong
        together. Periods that are powers of two have been searched, and counters have them too.
        """
        first = self.leaves[self.fit.pattern][:4].copy()
        if self.dimension >= 24:
            repeats = np.ones(self.count, bool)
            repeats[_first_occurrences((self.leaves[self.fit.pattern] > 0).T)] = False
            first[:, repeats] = 0
        if self.count >= 32 and (frequency := _hidden_frequency(first)):
            yield (
                POOR_FIT,
                f"the {self.name} words depend on each other, {frequency:.3f} cycles a word: they "
                "may be pieces of a longer, punctured or shortened code, or have markers between",
            )

    def _constant_payload(self) -> Iterator[Objection]:
        whole = priors.catalogue(self.length).smallest_holding(self.fit.pattern)
        holes = whole & ~self.fit.pattern & ~self.fixed[self.framing.order]
        constant = holes & (np.abs(self.leaves).mean(axis=1) > 0.5)
        ordered = priors.ordered(self.length)
        suspect = constant.any() and ordered.cost(self.fit.pattern) > ordered.cost(whole) + 10
        if suspect and max(holes.sum(), 8) <= np.sum(~whole) and holes.sum() < self.dimension:
            yield (
                POOR_FIT,
                f"{holes.sum()} good positions of a standard ({self.length}, {whole.sum()}) code "
                "never change: constant payload bits cannot be told from frozen ones",
            )

    def _loose_checks(self) -> Iterator[Objection]:
        """A frozen bit agrees with its belief t as often as t says: the mean of t is that of t^2."""
        agreement = -self.leaves[~self.fit.pattern].astype(float)
        shortfall = (agreement**2 - agreement).sum(axis=1)
        spread = np.sqrt((agreement**2 * (1 - agreement**2)).sum(axis=1) + 4)
        expected = (agreement**2).sum(axis=1)
        if np.any(shortfall > 5 * spread + 0.25 * expected):
            yield POOR_FIT, f"some checks of the {self.name} code hold in too few words"

    def _dependent_bits(self) -> Iterator[Objection]:
        """A code that merely contains the true one has information bits that are tied together."""
        checks = self.length - self.dimension
        words = self._distinct[: self.dimension + 4 * _SPARE_WORDS]
        testable = len(words) > self.dimension + _SPARE_WORDS or len(self._messages) > 8 * len(
            words
        )
        if testable:
            tied = self.dimension - _rank(words ^ words[0])
        elif len(words) > 2 * np.log2(self.dimension) + _SPARE_WORDS and not self.standard:
            tied = self.dimension - len(_first_occurrences((words ^ words[0]).T))
        else:
            tied = 0
        if testable and len(words) <= self.dimension + _SPARE_WORDS:
            tied = 0
        few_checks = checks <= max(1, self.length // 32)
        outer_check = self.standard and not few_checks and tied <= min(_WIDEST_CRC, checks)
        if (tied and not outer_check) or (few_checks and not testable):
            if self._has_crc():
                return
            if tied:
                yield (
                    POOR_FIT,
                    f"{tied} information bits of the {self.name} code follow from others",
                )
            yield TOO_LITTLE, f"the {self.name} code has so few checks that other codes meet them"

    def _has_crc(self) -> bool:
        pattern = self.fit.pattern
        code = PolarCode(self.length, np.flatnonzero(pattern), False, self.fit.values[~pattern])
        return find_crc(code, self.fit.soft.T) is not None


def longest_run(flags: NDArray[np.bool_]) -> tuple[int, int]:
    """The start and size of the longest cyclic run of true flags."""
    breaks = np.flatnonzero(~flags)
    if not breaks.size:
        return 0, len(flags)
    sizes = np.diff(breaks, append=breaks[0] + len(flags)) - 1
    return int(breaks[sizes.argmax()] + 1) % len(flags), int(sizes.max())


def _stray_share(evidence: NDArray[np.float64], trust: float) -> float:
    """The likeliest share of random words among codewords, or 0 if the data cannot tell."""
    ratios = np.maximum(np.exp(np.minimum(evidence, 30)) - (1 - trust), 0) / trust
    shares = np.geomspace(0.01, 0.99, 40)
    likelihood = np.array([np.log(share + (1 - share) * ratios).sum() for share in shares])
    tolerable = likelihood[shares <= _MOST_STRAYS].max()
    return float(shares[likelihood.argmax()]) if likelihood.max() > tolerable + 6 else 0.0


def _hidden_frequency(bits: Floats) -> float | None:
    """A line in the spectrum of the parity between words a few apart, in cycles a word."""
    lags = (1, 2, 4, 8)
    pairs = {lag: bits[:, lag:] * bits[:, :-lag] for lag in lags}
    fours = [pairs[a][:, b:] * pairs[a][:, :-b] for a, b in combinations(lags, 2)]
    size = 2 << bits.shape[1].bit_length()
    frequencies = np.fft.rfftfreq(size)
    from_dyadic = np.abs(frequencies * 64 - np.round(frequencies * 64)) / 64
    searched = (from_dyadic * bits.shape[1] > 1.5) | (bits.shape[1] < 256)
    for parity in *pairs.values(), *fours:
        series = parity.sum(axis=0) - parity.sum(axis=0).mean()
        power = np.abs(np.fft.rfft(series, size)) ** 2 / (np.sum(series**2) + 1e-20) * searched
        if power.max() > np.log(size) + 14:
            return float(frequencies[power.argmax()])
    return None


def _first_occurrences(rows: NDArray[np.generic]) -> list[int]:
    first: dict[bytes, int] = {}
    for index, row in enumerate(np.packbits(rows, axis=1)):
        first.setdefault(row.tobytes(), index)
    return list(first.values())


def _rank(rows: Bits) -> int:
    """Over GF(2)."""
    basis: dict[int, int] = {}
    for packed in np.packbits(rows, axis=1):
        row = int.from_bytes(packed.tobytes(), "big")
        while row and row.bit_length() in basis:
            row ^= basis[row.bit_length()]
        if row:
            basis[row.bit_length()] = row
    return len(basis)
