"""The families of plain codes, whose words have 2^n bits: in a stream, in frames and in packets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ..phy.rate_matching import RateMatching
from . import readings
from .alignment import PLAIN, Grid, Lead, find_leads
from .fitting import DETECTION, Candidate, explain, fit_placement, follow
from .framing import Framing, Indices, longest_run, windows
from .hypothesis import Hypothesis, Placement
from .markers import (
    LONGEST_PERIOD,
    SHORTEST_SYNC,
    clear_syncs,
    constant_columns,
    folded,
    marker_period,
    recurring_patterns,
)
from .payload_model import without_repeats
from .scene import SCENE_SAMPLES, Scene, Space
from .soft import Floats, antipodal, beliefs, likely_scales

# Evidence that random bits reach once in a thousand searches.
HINT = DETECTION - float(np.log(1000))
_FINALISTS = 4
# Under a CRC with the factor x + 1 the first bit is constant. A systematic header makes more so.
_CONSTANT_START = 16
# A standard code with this many nats is not a part of another at the same offset.
_BEYOND_RIVALS = 300.0

Place = Callable[[Grid], Placement]


def in_stream(scene: Scene) -> Iterator[Hypothesis]:
    """Words that follow one another, or the period that the user gave."""
    head, period = scene.head, scene.space.period or 0
    if period > scene.space.lengths[-1] and not scene.space.aligned:
        head = _without_marker(head, period)
    # The parts of a scene are many, and the whole has been tried at every scale.
    scales = 1 if scene.parent and 2 * scene.size < scene.whole.size else None
    return _search(scene, head, scene.space, _in_place(scene), scales)


def between_markers(scene: Scene) -> Iterator[Hypothesis]:
    """Frames of one size, with a fixed pattern or a gap of zeros in each."""
    period = None if scene.space.period else marker_period(scene.head)
    if period:
        constant = constant_columns(folded(scene.head, period))
        marker = min(longest_run(np.tile(constant, 2))[1], period)
        # Constant payload bits show at a word's own period, but seldom in a long run.
        if marker and (period not in scene.space.lengths or marker >= 0.4 * period):
            lengths = [n for n in scene.space.lengths if n <= period - marker // 2]
            space = replace(scene.space, lengths=lengths, period=period, aligned=False)
            if lengths:
                yield from _search(
                    scene, _without_marker(scene.head, period), space, _in_place(scene)
                )


def among_repeats(scene: Scene) -> Iterator[Hypothesis]:
    """Idle and repeated words fit a code with no information bits, and would draw the search."""
    if (rest := without_repeats(scene.head)) is not None:
        yield from _search(scene, rest, scene.space, _in_place(scene))


def after_syncs(scene: Scene) -> Iterator[Hypothesis]:
    """Packets with gaps of any length. What follows each sync word is stacked, and searched."""
    given = scene.space.sync
    for sync in [given] if given else recurring_patterns(scene.head):
        # A word may begin with constant bits, which a sync word that was found unaided takes in.
        early = 0 if given else min(_CONSTANT_START, len(sync) - SHORTEST_SYNC)
        ends, packets = stacked_packets(scene, sync, early)
        lengths = [n for n in scene.space.lengths if n <= packets.shape[1]]
        for aligned in ([True, False] if given else [False]) if lengths else ():
            space = replace(scene.space, lengths=lengths, period=packets.shape[1], aligned=aligned)
            place = partial(_behind, scene, ends, sync, early)
            found = list(_search(scene, packets.ravel(), space, place))
            yield from found
            if any(each.code.crc for each in found):
                return


def _behind(
    scene: Scene, ends: Indices, sync: tuple[int, ...], early: int, grid: Grid
) -> Placement:
    overlap = max(0, early - grid.offset)
    framing = Framing(
        grid.length, sync=sync[: len(sync) - overlap], sync_gap=max(0, grid.offset - early)
    )
    return after(scene, ends - overlap, framing)


def stacked_packets(scene: Scene, sync: tuple[int, ...], early: int = 0) -> tuple[Indices, Floats]:
    """Where each sync word ends, and a row of samples from `early` before that to the next."""
    ends = clear_syncs(scene.soft, sync, scene.paired) + len(sync)
    if len(ends) < 2:
        return ends, np.empty((0, 0), np.float32)
    width = int(
        np.clip(
            np.median(np.diff(ends)) - len(sync), 1, min(2 * scene.space.longest, LONGEST_PERIOD)
        )
    )
    rows = windows(np.pad(scene.soft, (early, width)), width + early)
    return ends, rows[ends[: max(32, SCENE_SAMPLES // width)]]


def after(scene: Scene, ends: Indices, framing: Framing) -> Placement:
    """One word behind each sync word, under the reading that the sync word has there."""
    ends = ends[ends + framing.sync_gap + framing.length <= scene.size]
    signs, tried = antipodal(framing.sync), (readings.AS_IS, readings.INVERTED)
    heard = [
        windows(readings.read(scene.soft, each), len(signs))[ends - len(signs)] @ signs
        for each in (readings.READINGS if scene.paired else tried)
    ]
    chosen = np.argmax(heard, axis=0) * (1 if scene.paired else readings.INVERTED)
    return Placement(framing, ends + framing.sync_gap + scene.shift, chosen)


def _without_marker(soft: Floats, period: int) -> Floats:
    """A marker is itself a word of a code with no information bits, and would draw the search."""
    constant = constant_columns(folded(soft, period))
    return soft if constant.all() else soft * ~np.resize(constant, soft.size)


def _in_place(scene: Scene) -> Place:
    return lambda grid: Placement.regular(scene, Framing(grid.length, grid.offset, grid.period))


def _search(
    scene: Scene, soft: Floats, space: Space, place: Place, scales: int | None = None
) -> Iterator[Hypothesis]:
    """Finds leads in `soft`, which is cut from `scene`, at each scale until one is clear."""
    to_beat = HINT
    for scale in islice(likely_scales(soft), scales):
        found = _contend(scene, soft, space, place, scale)
        # At a scale far from the true one, a search may have seen only part of the code.
        if found and abs(np.log(found[0].fit.scale / scale)) > (
            0.47 if found[0].standard else 0.14
        ):
            found = _ranked(found + _contend(scene, soft, space, place, found[0].fit.scale))
        if not found or found[0].score - space.cost(found[0].matching.length) < to_beat:
            continue
        best, to_beat = found[0], found[0].score
        rivals = [each for each in found if each.score > 0.85 * best.score - DETECTION]
        for each in _shorter(scene, best, space)[::-1] + rivals:
            if hypothesis := explain(scene, each, space.cost(each.matching.length)):
                yield hypothesis
                # A CRC is worth far more than rivals differ by. And a shorter word whose payload
                # explains all the checks of a longer, odd one leaves that nothing to explain.
                checked = hypothesis.code.crc and each.score > 0.8 * best.score
                odd = best.fit.evidence - best.fit.score > best.matching.length / 4
                shorter = odd and each.matching.length < best.matching.length
                if hypothesis.standard and (checked or (shorter and hypothesis.score > best.score)):
                    return
        if best.fit.score > PLAIN * best.fit.soft.size or (
            best.standard and best.score > 4 * DETECTION
        ):
            return


def _contend(
    scene: Scene, soft: Floats, space: Space, place: Place, scale: float
) -> list[Candidate]:
    """Fits the leads that might win, best first."""
    leads = [lead for lead in find_leads(beliefs(soft, scale), space) if lead.score > -3]
    for lead in leads:
        seen = scene.by_length.get(lead.grid.length, 0)
        scene.by_length[lead.grid.length] = max(seen, lead.score)
    leads = [lead for lead in leads if len(place(lead.grid).starts) > 1]

    followed: dict[tuple[RateMatching, bytes, bytes], float] = {}

    def fitted(lead: Lead) -> Candidate:
        matching = RateMatching.plain(lead.grid.length, bit_reversed=lead.grid.bit_reversed)
        first = fit_placement(scene, matching, place(lead.grid), scale, lead.differenced)
        if (count := _words_in_one(first, space)) > 1:
            first = _split(scene, first, count)
        # Following is slow, and finds the same words for the same code wherever it starts.
        key = first.matching, first.fit.pattern.tobytes(), first.fit.values.tobytes()
        if key in followed or first.score < 0.6 * max(followed.values(), default=0):
            return first
        followed[key] = first.score
        return follow(scene, first, lead.differenced)

    if not leads:
        return []
    close = [lead for lead in leads[:_FINALISTS] if lead.score > 0.85 * leads[0].score - 15]
    found = [fitted(close[0])]
    found += [fitted(lead) for lead in close[1:] if not _covers(found[0], place(lead.grid))]
    # Differences are noisier, so their leads understate a code with frozen values.
    if not _ranked(found)[0].standard:
        others = [lead for lead in leads if lead.differenced and lead.score > HINT][:2]
        found += [fitted(lead) for lead in others if lead not in close]
    return _ranked(found)


def _covers(candidate: Candidate, other: Placement) -> bool:
    """Whether a weaker lead only cuts the same words again, or several of them at once."""
    own = candidate.placement
    in_step = (
        other.framing.length >= own.framing.length
        and np.isin(other.starts, own.starts).mean() > 0.5
    )
    return in_step and candidate.standard and candidate.score > _BEYOND_RIVALS


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    """The best candidate of each placement and bit order, best first."""
    by_score = sorted(candidates, key=lambda each: each.score)
    best = {(each.matching, each.placement.starts.tobytes()): each for each in by_score}
    return sorted(best.values(), key=lambda each: -each.score)


def _can_halve(length: int, space: Space) -> bool:
    return length // 2 >= space.lengths[0] and not space.pinned


def _words_in_one(candidate: Candidate, space: Space) -> int:
    """Two words of one code are also a word of twice the length, and so on."""
    fit, order = candidate.fit, candidate.matching.sources
    pattern, values = fit.pattern[order], fit.values[order]
    while _can_halve(len(pattern), space) and np.array_equal(*pattern.reshape(2, -1)):
        if values[: len(values) // 2].any():
            break
        pattern, values = pattern[len(pattern) // 2 :], values[len(values) // 2 :]
    return len(order) // len(pattern)


def _split(scene: Scene, candidate: Candidate, count: int) -> Candidate:
    old, length = candidate.placement, candidate.matching.length // count
    framing = replace(old.framing, length=length, words=count * old.framing.words)
    starts = (old.starts[:, None] + length * np.arange(count)).ravel()
    placement = Placement(framing, starts, old.readings.repeat(count))
    if old.framing.period == count * length:
        framing = Framing(length, old.framing.offset % length, length)
        placement = replace(placement, framing=framing)
        if not old.cost and len(starts) * length > scene.whole.size / 2:
            placement = Placement.regular(scene.whole, framing, old.reading)
    matching = RateMatching.plain(length, bit_reversed=candidate.matching.sources[1] != 1)
    return fit_placement(
        scene, matching, placement, candidate.fit.scale, bool(candidate.fit.values.any())
    )


def _shorter(scene: Scene, candidate: Candidate, space: Space) -> list[Candidate]:
    """A counter or a slow field ties each word to the next, so that several look like one long word
    with more frozen bits. The pieces of an odd word are therefore its rivals."""
    found, best = [], candidate.score
    while (
        candidate.fit.pattern.any()
        and not candidate.standard
        and _can_halve(candidate.matching.length, space)
        and best > _BEYOND_RIVALS
    ):
        candidate = follow(scene.whole, _split(scene, candidate, 2), False)
        if candidate.score < 0.5 * best:
            break
        found.append(candidate)
    return found
