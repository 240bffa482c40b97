"""The default recogniser: gather hypotheses, rank them, and test the winner's fit.

Families of hypotheses are asked in the order of their cost, and the search ends as soon as the
best so far is found. A hypothesis that was refuted stays in the ranking: a weaker one explains
less of the same signal, and so cannot be the truth.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np

from . import plain
from .alignment import FEWEST_SCREENED_WORDS, STRONG_EVIDENCE
from .fitting import DETECTION
from .goodness import Misfit, goodness_of_fit
from .hypothesis import Family, Hypothesis
from .markers import SHORTEST_SYNC, has_packets
from .nr import nr_codes, nr_codes_of_other_sizes
from .rate_matched import punctured_or_shortened
from .result import FOUND, NO_CODE, TOO_LITTLE
from .signal_traits import describe, many_levels
from .tracker import Source
from .window import SearchSpace, Window, search_windows, window_at

# "Found" needs this confidence. Noise seldom leaves it between here and 1, but a tie between codes
# that fit equally well would in every capture, so ties must be far less likely.
CONFIDENT, _MOST_TIES = 0.9, 0.01
RATE_MATCHED_FAMILIES: list[Family] = [nr_codes, punctured_or_shortened, nr_codes_of_other_sizes]

# So many windows of a long input are searched, and so many of those for rate-matched codes too.
_WINDOWS, _THOROUGH_WINDOWS = 32, 2
# More samples are read, up to this many, where that may raise the confidence.
WIDEST_WINDOW, _BEYOND_DOUBT = 1 << 20, 0.9999
# Slips and short bursts leave only parts of a window in step.
_PARTS, _SHORTEST_PART = (3, 12), 1024
_FEW_WORDS = 12
# Every piece of a rate-matched word may meet fewer checks than these.
_FEW_CHECKS = 8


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


def search(source: Source, space: SearchSpace, first: int = 0, thorough: bool = True) -> Outcome:
    """Searches `source` from sample `first` on. Unless `thorough`, for plain codes alone."""
    best, count, searched = None, 0, 0
    for count, window in enumerate(islice(search_windows(source, space, first), _WINDOWS), 1):
        outcome = _search_window(
            window, thorough and count <= _THOROUGH_WINDOWS and window.stands_out
        )
        if outcome.winner and 0 < outcome.confidence < _BEYOND_DOUBT:
            outcome = _widened(source, outcome, first)
        if outcome.verdict == FOUND:
            return outcome
        searched += window.size
        if best is None or outcome.score > best.score:
            best = outcome
        # A signal that fills two windows with some other structure will fill the rest with it too.
        if count >= _THOROUGH_WINDOWS and outcome.score > STRONG_EVIDENCE * window.size:
            break
    assert best
    return best if best.reason else _nothing(best.window, searched, source.size - first)


def _search_window(window: Window, thorough: bool) -> Outcome:
    pool: list[Hypothesis] = []
    outcome, test = Outcome(NO_CODE, "", window), cache(partial(goodness_of_fit, window))
    levels = many_levels(window.burst() or window)
    for family, part in _steps(window, thorough and not levels, pool):
        if new := [each for each in family(part) if each.score > plain.WEAK_DETECTION]:
            pool[:] = sorted(pool + new, key=lambda each: -each.score)
            outcome = _verdict(window, pool, test(pool[0]))
            if _is_settled(outcome) and (pool[0].code.crc or not levels):
                return outcome
    return Outcome(NO_CODE, levels, window) if levels else outcome


def _is_settled(outcome: Outcome) -> bool:
    """Whether no other framing could do better. The winner may still be in doubt at a position."""
    window, winner = outcome.window, outcome.winner
    if not (winner and outcome.confidence):
        return False
    code, placement, framing = winner.code, winner.placement, winner.placement.framing
    # Naming a set near a standard one takes a small part of the ln 2 that any position may cost.
    near = winner.standard or -winner.log_prior < code.length / 8
    designed = near and code.info_bits < 0.8 * code.sent_bits
    if outcome.verdict != FOUND and not (
        winner.score > STRONG_EVIDENCE * window.size and (code.crc or designed)
    ):
        return False
    # Samples between the words, other than a sync word, may be the rest of rate-matched ones.
    room = framing.period - framing.words * framing.length - len(framing.sync)
    if room >= SHORTEST_SYNC or not (framing.period or framing.sync):
        return bool(code.crc and window.space.period)
    # Without a CRC, words that were followed through slips or gaps may be cut at the wrong place.
    spans = np.ptp(placement.starts) + framing.step > 0.7 * (window.burst() or window).size
    checks = code.sent_bits - code.info_bits
    behind_sync = designed and framing.sync and not framing.sync_gap
    return bool(code.crc or behind_sync or (spans and not placement.cost and checks >= _FEW_CHECKS))


def _steps(
    window: Window, thorough: bool, pool: list[Hypothesis]
) -> Iterator[tuple[Family, Window]]:
    """Each family, and the part of the window that it is to search. `pool` grows meanwhile."""
    space = window.space
    burst = None if space.pinned else window.burst()
    whole_words = space.sent_bits in (None, *space.lengths)
    in_packets = bool(space.sync) or (not space.period and has_packets(window.head))
    matched = RATE_MATCHED_FAMILIES if thorough or space.sent_bits else []
    if whole_words:
        if in_packets:
            yield plain.after_syncs, window
        for part in [burst, window] if burst else [window]:
            yield plain.between_markers, part
            yield plain.in_stream, part
    # NR's usual sizes take less time than the pieces of its words would cost the steps below.
    yield from ((family, burst or window) for family in matched[:1])
    if whole_words:
        yield plain.among_repeats, burst or window
        if not (in_packets or space.period):
            yield plain.after_syncs, window
        # A long stretch that looks alike throughout is searched in parts only near its start.
        closely = not space.pinned and (
            pool or window.stands_out or window.origin < 3 * window.size
        )
        for count in _PARTS[not (thorough or pool) :] if closely else ():
            parts, shortest = (burst or window).parts(count), _SHORTEST_PART
            # Where the signal is plain throughout, a few parts stand for all, and only such as
            # hold several of its words.
            if pool and pool[0].score > STRONG_EVIDENCE * window.size:
                parts, shortest = parts[:: count // 3], max(shortest, 8 * pool[0].code.sent_bits)
            yield from ((plain.in_stream, part) for part in parts if part.size >= shortest)
    for family in matched[1:]:
        yield family, window if space.sync else burst or window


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
    confidence = 1 / (1 + winner.doubt + winner.ties + rivals + math.exp(fault.log_odds))
    reason = ""
    if winner.ties > _MOST_TIES:
        reason = winner.tie
    elif math.exp(fault.log_odds) > _MOST_TIES:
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
    if source.size - first < 1.5 * window.size:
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
