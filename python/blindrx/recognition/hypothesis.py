"""One explanation of a window, scored so that any two can be compared.

A family of codes is a function from a `Window` to hypotheses. It gives each code and its framing to
`weigh`, with the log of its prior probability.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import PolarCode
from . import readings
from .arrays import Indices
from .framing import Framing
from .markers import FEWEST_FRAMES, SHORTEST_SYNC, frame_heads, framing_of, sync_scores, with_sync
from .payload_model import merge_repeats
from .soft import Floats, antipodal, likely_scales, matched_scale, without
from .tracker import JUMP, Tracker, Words
from .window import Window
from .word_score import WordScorer

# A word on the grid is another signal's once in so many, which bounds what one misfit can cost.
_STRAY = 0.05
_WEIGHED_WORDS = 256
# So many samples beside a frame are silent if they have this share of its mean magnitude. Noise
# alone has 0.73 of it at -4 dB, and less at higher SNRs.
_BESIDE, _SILENT = 8, 0.8
# A grid that the true words drift past fits a few of them well. One that they keep to fits most.
_MOST_WORDS_FIT = 0.7
# The evidence of so many words scatters by a tenth, so a shift that costs nothing keeps this share.
_SHIFTED_WORDS, _KEPT_EVIDENCE = 64, 0.6


@dataclass(frozen=True, eq=False)
class Placement:
    """The words of a window: their framing, and each one's start and reading."""

    framing: Framing
    starts: Indices
    readings: Indices

    @classmethod
    def regular(cls, window: Window, framing: Framing, reading: int = 0) -> "Placement":
        """Every word that `framing` expects in `window`, by the indices of the whole window."""
        starts = framing.starts(framing.offset * window.space.aligned, window.size) + window.shift
        moved = replace(framing, offset=(framing.offset + window.shift) % framing.step)
        return cls(moved, starts, np.full(len(starts), reading))

    @cached_property
    def cost(self) -> float:
        """Of naming the starts that the framing does not predict, in nats."""
        steps = np.diff(self.starts)
        jumps = steps[~self.framing.expects(steps)]
        return float(np.sum(np.log(jumps.clip(1)) + JUMP * bool(self.framing.period)))

    @property
    def reading(self) -> int:
        return int(np.bincount(self.readings).argmax())

    @property
    def places(self) -> Indices:
        """Each word's number within its frame, or within its run if there are no frames."""
        heads, words = frame_heads(self.starts, self.framing.length), np.arange(len(self.starts))
        return words - np.r_[0, heads][np.searchsorted(heads, words, "right")]

    def joined(self) -> Iterator["Placement"]:
        """Each way in which nearly all these words are the halves of words of twice the length."""
        old, places = self.framing, self.places
        in_frames = old.period != old.length
        if in_frames and old.words % 2:
            return
        for parity in range(1 if in_frames else 2):
            firsts = np.flatnonzero(
                (np.diff(self.starts) == old.length) & (places[:-1] % 2 == parity)
            )
            if 2 * len(firsts) > max(_MOST_WORDS_FIT * len(places), 2):
                starts, length = self.starts[firsts], 2 * old.length
                framed = replace(old, length=length, words=old.words // 2)
                framing = framed if in_frames else Framing(length, int(starts[0]) % length, length)
                yield Placement(framing, starts, self.readings[firsts])

    def extended(self, bits: int) -> "Placement":
        """With so many of the samples before each word as part of it."""
        framing = Framing(self.framing.length + bits)
        return Placement(framing, self.starts - bits, self.readings)

    def has_unexplained_neighbours(self, window: Window) -> bool:
        """Whether bits other than a sync word lie beside the frames, rather than noise alone."""
        framing, soft, starts = self.framing, window.whole.soft, self.starts
        heads = frame_heads(starts, framing.length)
        heads = heads[np.diff(starts)[heads - 1] - framing.length - len(framing.sync) >= _BESIDE]
        if len(heads) < FEWEST_FRAMES:
            return False
        after = starts[heads - 1, None] + framing.length + np.arange(_BESIDE)
        # A sync word parts a frame from the bits before it, but not from any in between.
        before = starts[heads, None] - 1 - np.arange(_BESIDE)
        sides = [after] if framing.sync and framing.sync_gap < _BESIDE else [after, before]
        level = np.abs(self.words(window, slice(_WEIGHED_WORDS))).mean()
        return any(np.abs(soft[side]).mean() > _SILENT * level for side in sides)

    def words(self, window: Window, chosen: slice | Indices = slice(None)) -> Floats:
        """(words, sent bits), as a decoder takes them."""
        starts, each, whole = self.starts[chosen], self.readings[chosen], window.whole
        words = readings.words_at(whole.soft, starts, self.framing.length, each, whole.paired)
        return without(words, tuple(bit for bit in whole.space.erased if bit < words.shape[1]))


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`evidence` is the log-likelihood ratio of the whole window against random bits, and `scale`
    turns it into LLRs.

    `doubt` is the odds of the rivals that only noise keeps alive, and `ties` those of the rivals
    that fit just as well, which `tie` describes. `choices` say what stays open about the payloads.
    A code is `standard` if it comes from a catalogue, not from a search of all sets.
    """

    code: PolarCode
    placement: Placement
    scale: float
    evidence: float
    log_prior: float
    doubt: float = 0.0
    ties: float = 0.0
    tie: str = ""
    choices: tuple[str, ...] = ()
    standard: bool = True
    constructions: tuple[str, ...] = ()
    position_confidence: NDArray[np.float64] | None = None

    @property
    def score(self) -> float:
        return self.evidence + self.log_prior

    @property
    def name(self) -> str:
        return f"({self.code.length}, {self.code.info_bits})"

    def size_step(self, window: Window) -> int:
        """A power of two that divides the size of the true words, whatever their code.

        A shift by the true size leaves any hypothesis as good as it was. On a regular grid, so does
        one by the greatest common divisor of that size and the grid's period.
        """
        placement, length = self.placement, self.code.sent_bits
        regular = placement.framing.period == length and not placement.cost
        if not regular or (placement.readings != placement.reading).any():
            return 1
        if len(placement.starts) * length < _MOST_WORDS_FIT * window.size:
            return 1
        chosen = np.arange(
            0, len(placement.starts) - 1, len(placement.starts) // _SHIFTED_WORDS + 1
        )
        scorer = WordScorer(self.code)

        def evidence(shift: int) -> Floats:
            shifted = replace(placement, starts=placement.starts + shift)
            return scorer.of_words(shifted.words(window, chosen)).clip(0)

        own, step = evidence(0), 1
        if len(own) < _SHIFTED_WORDS / 2 or np.mean(own > own.max() / 4) < _MOST_WORDS_FIT:
            return 1
        while length % (2 * step) == 0 and evidence(step).sum() < _KEPT_EVIDENCE * own.sum():
            step *= 2
        return step

    def may_be_part_of(self, other: "Hypothesis") -> bool:
        """Whether `other` is this code with more bits sent, and behind by less than one word, which
        the tracker may find or miss by chance."""
        alike = other.name == self.name and other.code.crc == self.code.crc
        close = self.score - other.score < self.evidence / max(len(self.placement.starts), 1)
        return alike and close and 0 < other.code.sent_bits - self.code.sent_bits < SHORTEST_SYNC

    def same_words(self, other: "Hypothesis") -> bool:
        """Whether both find the same codebook in the same places."""
        own, theirs = self.code, other.code
        shared = np.isin(other.placement.starts, self.placement.starts).mean() > 0.5
        if (own.sent_bits, own.info_bits) != (theirs.sent_bits, theirs.info_bits) or not shared:
            return False
        rng, scores = np.random.default_rng(0), []
        for each in self, other:
            sent = antipodal(each.code.encode(rng.integers(0, 2, (16, each.code.payload_bits))))
            heard = readings.read(sent, readings.undoing(each.placement.reading))
            scores.append(
                WordScorer(own).of_words(readings.read(heard, self.placement.reading)).min()
            )
        return bool(scores[1] > scores[0] - 0.5)


Family = Callable[[Window], Iterable[Hypothesis]]


def tracker_for(window: Window, code: PolarCode, placement: Placement) -> Tracker:
    """One that expects the words where `placement` has them."""
    erased = tuple(bit for bit in window.space.erased if bit < code.sent_bits)
    scores = WordScorer(code, erased).of_words(placement.words(window, slice(_WEIGHED_WORDS)))
    typical = float(scores[scores > 0].mean()) if (scores > 0).any() else 0.0
    framing = placement.framing
    return Tracker(code, framing, window.whole, placement.reading, erased, typical=typical)


def relocate(window: Window, code: PolarCode, placement: Placement) -> Placement | None:
    """Where the words of this code lie in the whole window. None if too few are found."""
    framing = placement.framing
    if framing.period >= (framing.words + 1) * framing.length:  # More words may lie in each gap.
        placement = replace(placement, framing=replace(framing, period=0))
    for _ in range(2):
        tracker = tracker_for(window, code, placement)
        words = Words.join(*tracker.advance())
        if np.count_nonzero(words.scores > 0) < 2:
            return None
        before, framing = placement.framing, framing_of(words.starts, placement.framing)
        placement = Placement(framing, words.starts, words.readings)
        if (framing.period, framing.words) == (before.period, before.words):
            break
    return placement


def with_marker(window: Window, placement: Placement) -> tuple[Placement, float]:
    """Names the sync word before each frame, and returns its evidence net of that."""
    whole, given = window.whole, window.space.sync
    framing, heard = with_sync(
        placement.framing, whole.soft, placement.starts, placement.readings, whole.paired
    )
    gain = float(sync_scores(heard, framing.sync).clip(0).sum()) if len(heard) else 0.0
    gain = max(0, gain - len(framing.sync) * math.log(2))
    return placement if given else replace(placement, framing=framing), gain


def weigh(
    window: Window,
    code: PolarCode,
    placement: Placement,
    log_prior: float,
    choices: Sequence[str] = (),
) -> Hypothesis:
    """The hypothesis that `window` holds words of a code that is known whole, CRC included."""
    if placement.framing.sync:  # The tracker needs it under the code's own reading.
        placement = with_marker(window, placement)[0]
    if not window.space.pinned and len(placement.starts):
        placement = relocate(window, code, placement) or placement
    placement, marker = with_marker(window, placement)
    words = placement.words(window, slice(_WEIGHED_WORDS))
    agreement = words * _decided(code, words)
    scales = matched_scale(agreement), *likely_scales(words.ravel())
    evidence, scale = max((_evidence(code, each * agreement), each) for each in scales)
    merged, _, repeats = merge_repeats(words, scale)
    if repeats:
        llrs = scale * merged * _decided(code, merged)
        evidence = max(evidence, repeats + _evidence(code, llrs))
    evidence = evidence * len(placement.starts) / max(len(words), 1) + marker
    return Hypothesis(
        code, placement, scale, evidence, log_prior - placement.cost, choices=tuple(choices)
    )


def _decided(code: PolarCode, words: Floats) -> Floats:
    return antipodal(code.encode(code.decode(words, 8)))


def _evidence(code: PolarCode, llrs: Floats) -> float:
    """Against random bits, from LLRs that are positive where they agree with the decoded word."""
    ratios = (math.log(2) - np.logaddexp(0, -llrs)).sum(axis=1, dtype=float)
    ratios -= code.payload_bits * math.log(2)
    return float(np.logaddexp(math.log(1 - _STRAY) + ratios, math.log(_STRAY)).sum())
