"""The default recogniser: gather hypotheses, rank them, and test the winner's fit.

Families of hypotheses are asked in the order of their cost, and the search ends as soon as the
best so far is found. A hypothesis that was refuted stays in the ranking: a weaker one explains
less of the same signal, and so cannot be the truth.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np

from . import plain
from .alignment import FEWEST_SCREENED_WORDS, STRONG_EVIDENCE
from .fitting import DETECTION
from .goodness import goodness_of_fit
from .hypothesis import Family, Hypothesis
from .lookalikes import FEW_CHECKS
from .markers import SHORTEST_SYNC, packet_sync
from .nr import nr_codes, nr_codes_of_other_sizes
from .payload_model import ASSUMED_ODDS, without_repeats
from .rate_matched import punctured_or_shortened
from .residuals import Misfit
from .result import FOUND, NO_CODE, TOO_LITTLE
from .signal_traits import describe, many_levels, one_word_repeats
from .soft import likely_scales, strength
from .tracker import Source
from .window import SearchSpace, Window, search_windows, window_at

# "Found" needs this confidence. Noise seldom leaves it between here and 1, but a tie between codes
# that fit equally well would in every capture, so ties must be far less likely.
CONFIDENT, _MOST_TIES = 0.9, 0.01

# So many windows of a long input are searched, and so many of those for rate-matched codes too.
_WINDOWS, THOROUGH_WINDOWS = 32, 2
# From this mean squared soft bit (-6 dB) on, a code can begin without any rise in level.
_VISIBLE_BITS = 0.35
# More samples are read, up to this many, where that may raise the confidence.
WIDEST_WINDOW, _BEYOND_DOUBT = 1 << 20, 0.999
_PARTS, _SHORTEST_PART = (3, 12), 1024
# With fewer words than these, seeing no code says nothing.
_FEW_WORDS = 12
# Words that span this share of the signal leave too little of it for a better hypothesis.
_FILLS = 0.7
# A code looks designed if its set costs under a fifth of the ln 2 a position that any set may cost,
# and its rate is below that of the last pieces of longer words.
_NEAR_COST, _HIGHEST_RATE = 1 / 8, 0.8
# A window is widened only if the input has so many times its samples.
_WORTH_WIDENING = 1.5


@dataclass(frozen=True, eq=False)
class Outcome:
    verdict: str
    reason: str
    window: Window
    winner: Hypothesis | None = None
    confidence: float = 0.0

    @property
    def score(self) -> float:
        return self.winner.score if self.winner else -math.inf

    @property
    def strong(self) -> bool:
        """Whether the window plainly has some structure throughout."""
        return self.score > STRONG_EVIDENCE * self.window.size

    def stands_for(self, other: Window) -> bool:
        """Whether most of `other` is the same signal's samples over again."""
        return self.strong and 2 * abs(other.origin - self.window.origin) < other.size


def search(
    source: Source, space: SearchSpace, first: int = 0, thorough_windows: int = THOROUGH_WINDOWS
) -> Outcome:
    """Searches `source` from sample `first` on. Beyond the first `thorough_windows`, rate-matched
    codes are sought only where a signal begins."""
    best, count, searched = None, 0, 0
    for count, window in enumerate(_in_order(source, space, first), 1):
        closely = count <= THOROUGH_WINDOWS and (window.stands_out or _holds_bits(window))
        begins = window.burst or (window.stands_out and window.origin > first)
        is_new = count <= thorough_windows and not (best and best.stands_for(window))
        outcome = _search_window(window, closely and bool(is_new or begins))
        if outcome.winner and 0 < outcome.confidence < _BEYOND_DOUBT:
            outcome = _widened(source, outcome, first)
        if outcome.verdict == FOUND:
            return outcome
        searched += window.size
        if best is None or outcome.score > best.score:
            best = outcome
        # A signal that fills two windows with some other structure will fill the rest with it too.
        if count >= THOROUGH_WINDOWS and outcome.strong:
            break
    assert best
    return best if best.reason else _nothing(best.window, searched, source.size - first)


def _in_order(source: Source, space: SearchSpace, first: int) -> Iterator[Window]:
    """The start of the input comes first, unless it looks like noise and a later part does not."""
    windows = islice(search_windows(source, space, first), _WINDOWS)
    leading = [start := next(windows)]
    if start.size < source.size - first and not (_holds_bits(start) or start.burst):
        leading += islice(windows, 1)
    yield from leading[::-1] if leading[-1].stands_out else leading
    yield from windows


def _holds_bits(window: Window) -> bool:
    return strength(window.head, next(likely_scales(window.head), 0)) > _VISIBLE_BITS


class _Ranking:
    """The hypotheses of one window so far, best first, and the verdict on the best."""

    def __init__(self, window: Window) -> None:
        self.pool: list[Hypothesis] = []
        self.outcome = Outcome(NO_CODE, "", window)
        self._window, self._test = window, cache(partial(goodness_of_fit, window))

    def add(self, hypotheses: Iterable[Hypothesis]) -> None:
        if new := [each for each in hypotheses if each.score > plain.WEAK_DETECTION]:
            self.pool = sorted(self.pool + new, key=lambda each: -each.score)
            self.outcome = _verdict(self._window, self.pool, self._test(self.pool[0]))

    @property
    def explained_without_a_code(self) -> bool:
        """As by biased bits or spreading, and not merely by idle words."""
        refuted = self.outcome.strong and self.outcome.verdict == NO_CODE
        return refuted and without_repeats(self._window.head) is None

    @property
    def settled(self) -> bool:
        """Whether no other framing could do better. A position may still be in doubt."""
        window, winner = self._window, self.outcome.winner
        if not (winner and self.outcome.confidence):
            return False
        code, placement, framing = winner.code, winner.placement, winner.placement.framing
        near = winner.standard or -winner.log_prior < _NEAR_COST * code.length
        designed = near and code.info_bits < _HIGHEST_RATE * code.sent_bits
        if self.outcome.verdict != FOUND and not (self.outcome.strong and (code.crc or designed)):
            return False
        # Samples between the words, other than a sync word, may be the rest of rate-matched ones.
        room = framing.period - framing.words * framing.length - len(framing.sync)
        if room >= SHORTEST_SYNC or not (framing.period or framing.sync):
            return bool(code.crc and window.space.period)
        if code.crc:
            return True
        if framing.sync and designed and not placement.has_unexplained_neighbours(window):
            return True
        # Words that were followed through slips or gaps may be cut at the wrong place.
        span = (np.ptp(placement.starts) + framing.step) / _FILLS
        fills = span > window.size or span > (window.burst or window.coded_part or window).size
        return bool(fills and not placement.cost and code.sent_bits - code.info_bits >= FEW_CHECKS)


def _search_window(window: Window, thorough: bool) -> Outcome:
    ranking, levels = _Ranking(window), many_levels(window.burst or window)
    for family, part in _steps(window, thorough and not levels, ranking, not levels):
        ranking.add(family(part))
        if ranking.settled and (ranking.pool[0].code.crc or not levels):
            return ranking.outcome
    return Outcome(NO_CODE, levels, window) if levels else ranking.outcome


def _steps(
    window: Window, thorough: bool, ranking: _Ranking, binary: bool
) -> Iterator[tuple[Family, Window]]:
    """Each family, and the part of the window that it is to search. `ranking` grows meanwhile."""
    space, signal = window.space, window.burst or window
    whole_words = space.sent_bits in (None, *space.lengths)
    in_packets = bool(space.sync or (not space.period and packet_sync(window.head)))

    def rate_matched(family: Family) -> Iterator[tuple[Family, Window]]:
        # A code that is found but not settled may be a piece of a rate-matched one.
        if thorough or space.sent_bits or (binary and ranking.outcome.verdict == FOUND):
            parts = [window] if in_packets else [window.coded_part, signal]
            winner = ranking.outcome.winner
            step = winner.size_step(window) if winner and ranking.outcome.strong else 1
            yield from ((family, part.with_size_step(step)) for part in parts if part)

    def plain_codes(part: Window | None) -> Iterator[tuple[Family, Window]]:
        yield from ((family, part) for family in (plain.between_markers, plain.in_stream) if part)

    if whole_words:
        if in_packets:
            yield plain.after_syncs, window
        yield from plain_codes(window.burst)
        yield from plain_codes(window)
        yield from plain_codes(window.coded_part)
    if one_word_repeats(window):
        return
    # NR's usual sizes take less time than the pieces of its words would cost the steps below.
    yield from rate_matched(nr_codes)
    uncoded = ranking.explained_without_a_code
    if whole_words and not uncoded:
        yield plain.among_repeats, signal
        if not (in_packets or space.period):
            yield plain.after_syncs, window
        if not space.pinned and (ranking.pool or window.stands_out):
            yield from ((plain.in_stream, part) for part in _parts(signal, ranking, thorough))
    yield from rate_matched(punctured_or_shortened)
    if not uncoded and (window.stands_out or ranking.pool):
        yield from rate_matched(nr_codes_of_other_sizes)


def _parts(window: Window, ranking: _Ranking, thorough: bool) -> Iterator[Window]:
    """Ever smaller parts, since slips and short bursts leave only some of a window in step."""
    for count in _PARTS if thorough or ranking.pool else _PARTS[1:]:
        parts, shortest = window.parts(count), _SHORTEST_PART
        if ranking.outcome.strong:  # Three parts then stand for all, if they hold several words.
            parts = parts[:: count // 3]
            shortest = max(shortest, _FEW_WORDS * ranking.pool[0].code.sent_bits)
        yield from (part for part in parts if part.size >= shortest)


def _verdict(window: Window, pool: list[Hypothesis], fault: Misfit) -> Outcome:
    winner = pool[0]
    if fault.log_odds > 0:
        return Outcome(fault.verdict, fault.reason, window, winner)
    if winner.score < DETECTION:
        reason = f"there are signs of a {winner.name} code, but chance could explain them"
        return Outcome(TOO_LITTLE, reason, window, winner, 1e-9)
    close = [each for each in pool[1:] if each.score > winner.score - DETECTION]
    rivals = sum(
        math.exp(each.score - winner.score) for each in close if not winner.same_words(each)
    )
    ties, misfit = ASSUMED_ODDS * winner.ties, math.exp(fault.log_odds)
    if longer := next(filter(winner.may_be_part_of, pool), None):
        sizes = f"{winner.code.sent_bits} or {longer.code.sent_bits}"
        reason = f"the {winner.name} words may have {sizes} bits; give their size as sent"
        return Outcome(TOO_LITTLE, reason, window, winner, 1 / 2)
    confidence = 1 / (1 + winner.doubt + ties + rivals + misfit)
    reason = ""
    if ties > _MOST_TIES:
        reason = winner.tie
    elif misfit > _MOST_TIES:
        reason = fault.reason
    elif confidence < CONFIDENT:
        reason = (
            f"a code near {winner.name} is there, but the chance of having it exactly is "
            f"{confidence:.2f}; more words or less noise would settle it"
        )
    return Outcome(TOO_LITTLE if reason else FOUND, reason, window, winner, confidence)


def _widened(source: Source, outcome: Outcome, first: int) -> Outcome:
    """Searches again for words of the winner's size, in more of the input."""
    window, winner = outcome.window, outcome.winner
    assert winner
    if source.size - first < _WORTH_WIDENING * window.size:
        return outcome
    space = replace(window.space, lengths=[winner.code.length], sent_bits=winner.code.sent_bits)
    wide = window_at(source, space, window.origin, max(WIDEST_WINDOW, 2 * window.size), first)
    again = _search_window(replace(wide, by_length=window.by_length), thorough=False)
    return again if again.score > outcome.score else outcome


def _nothing(window: Window, searched: int, size: int) -> Outcome:
    space = window.space
    if not window.soft.any():
        return Outcome(TOO_LITTLE, "every value is zero", window)
    if size < max(256, _FEW_WORDS * (space.period or space.sent_bits or space.lengths[0])):
        return Outcome(TOO_LITTLE, f"{size} samples hold too few words to tell", window)
    longest = max(
        n for n in space.lengths if n <= max(size // FEWEST_SCREENED_WORDS, space.lengths[0])
    )
    lengths = " to ".join(
        map(str, sorted({space.sent_bits or n for n in (space.lengths[0], longest)}))
    )
    reason = f"no polar code's parity checks show at length {lengths}"
    if searched < size - window.size:
        reason += f", in {searched} of the {size} samples"
    trait = describe(window)
    return Outcome(NO_CODE, f"{reason}, though {trait}" if trait else reason, window)
