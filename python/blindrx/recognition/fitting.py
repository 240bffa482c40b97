"""From a candidate framing to a hypothesis, for codes whose information set has to be learnt."""

from dataclasses import dataclass, replace

import numpy as np

from ..phy.rate_matching import RateMatching, bit_reversal
from . import priors, readings
from .alignment import FIT_INLIER_PROB
from .arrays import Indices
from .completion import complete
from .fit import Fit, fit_words, settle
from .hypothesis import Hypothesis, Placement, relocate, with_marker
from .markers import frame_heads, sync_scores
from .payload_model import merge_repeats
from .soft import Floats
from .window import Window

# The most words in a fit, and in the sample that shows the payload's fields and its CRC.
_FIT_WORDS, _PAYLOAD_WORDS = 8192, 96
# The evidence of random bits passes this once in a million, allowing for 20 fits of the noise.
DETECTION = float(np.log(20 / 1e-6))
# Both bit orders hold the same words. The designed one is taken if it keeps this share.
_SAME_SCORE = 0.9
# A word shows the code if it has this share of the evidence that such words usually have.
_SHOWING = 0.25


@dataclass(frozen=True, eq=False)
class PlacedFit:
    """A fit to the different words of a placement, which `firsts` lists. `evidence` is for all."""

    matching: RateMatching
    placement: Placement
    fit: Fit
    firsts: Indices
    evidence: float

    @property
    def score(self) -> float:
        return self.evidence + self.fit.score - self.fit.evidence - self.placement.cost

    @property
    def has_copies(self) -> bool:
        return len(self.firsts) < min(len(self.placement.starts), _FIT_WORDS)

    @property
    def standard(self) -> bool:
        return self.fit.priors.catalogue.holds(self.fit.info_set)


def fit_placement(
    window: Window, matching: RateMatching, placement: Placement, scale: float, differenced: bool
) -> PlacedFit:
    words = placement.words(window, slice(_FIT_WORDS))
    merged, firsts, repeats = merge_repeats(words, scale)
    rows = np.ascontiguousarray(matching.recover(merged, 0).T)
    fit = fit_words(rows, priors.of_matching(matching), scale, differenced and len(merged) > 2)
    if len(others := _orders(window, matching)) > 1:
        order = bit_reversal(matching.length)
        if fit.priors.cost(fit.info_set[order]) < fit.priors.cost(fit.info_set) - 1:
            turned = {name: getattr(fit, name)[order] for name in ("soft", "info_set", "values")}
            if (other := settle(replace(fit, **turned))).score > _SAME_SCORE * fit.score:
                fit, matching = other, others[1]
    if repeats:
        repeats = merge_repeats(words, fit.scale)[2] or repeats
    evidence = (fit.evidence + repeats) * len(placement.starts) / len(words)
    return PlacedFit(matching, placement, fit, firsts, evidence)


def track_and_refit(window: Window, placed: PlacedFit, differenced: bool) -> PlacedFit:
    """Takes turns at finding the words of the code and the code of the words, if any are amiss."""
    for _ in range(0 if window.space.pinned else 2):
        fit, placement = placed.fit, placed.placement
        if not fit.info_set.any() or fit.score < DETECTION or _is_complete(window, placed):
            break
        moved = relocate(window, fit.code(placed.matching), placement)
        if not moved or _same_places(moved, placement):
            break
        refitted = fit_placement(window, placed.matching, moved, fit.scale, differenced)
        if refitted.score <= placed.score:
            break
        placed, window = refitted, window.whole
    return placed


def _same_places(first: Placement, second: Placement) -> bool:
    return np.array_equal(first.starts, second.starts) and (first.readings == second.readings).all()


def _is_complete(window: Window, placed: PlacedFit) -> bool:
    """Whether the words leave no room for another, and each of them fits."""
    fit, framing, starts = placed.fit, placed.placement.framing, placed.placement.starts
    room = (
        np.diff(starts, prepend=-framing.length, append=window.whole.size).max()
        >= 2 * framing.length
    )
    # A word that is no codeword has the log of the chance of that as its evidence, or little more.
    return (
        not room
        and fit.inlier_prob == FIT_INLIER_PROB
        and fit.word_evidence.min() > np.log(1 - FIT_INLIER_PROB) + 1
    )


def _orders(window: Window, matching: RateMatching) -> list[RateMatching]:
    """`matching`, and for a whole word the other bit order if the user allows it."""
    if matching.sent_bits != matching.length or len(window.space.orders) < 2:
        return [matching]
    return [matching, RateMatching.plain(matching.length, bit_reversed=matching.sources[1] == 1)]


def explain(window: Window, placed: PlacedFit, search_cost: float) -> Hypothesis | None:
    """`search_cost` is the log of the number of placements and rate matchings that were tried."""
    placement, fit, base = placed.placement, placed.fit, placed.placement.reading
    chosen = placement.readings[placed.firsts] == base
    # The first words may all lie before a burst. Otherwise a counter needs them without gaps.
    evidence = fit.word_evidence.clip(0)
    showing = evidence * evidence.sum() > _SHOWING * (evidence @ evidence)
    if showing.mean() < 0.5:
        chosen &= showing
    firsts = placed.firsts[chosen][:_PAYLOAD_WORDS]
    if not len(firsts):
        return None

    def words(reading: int) -> Floats:
        return replace(placement, readings=placement.readings * 0 + reading).words(window, firsts)

    costs = readings.costs(window.whole.paired) - _sync_gains(window, placement)
    # Only the design tells the two bit orders apart. Where it does not, the order is natural.
    done = complete(fit, _orders(window, placed.matching), words, costs, base, window.space)
    if not done:
        return None
    each = np.where(placement.readings == base, done.reading, placement.readings)
    placement, marker = with_marker(window, replace(placement, readings=each))
    distinct = len(placed.firsts) * len(placement.starts) / min(len(placement.starts), _FIT_WORDS)
    return Hypothesis(
        done.code,
        placement,
        fit.scale,
        placed.evidence + done.gain * distinct + marker,
        -done.cost - placement.cost - search_cost,
        done.doubt,
        done.ties,
        done.tie,
        done.choices,
        done.standard,
        done.constructions,
        done.position_confidence,
    )


def _sync_gains(window: Window, placement: Placement) -> Floats:
    """The evidence for each reading in a sync word that the user gave."""
    framing, whole = placement.framing, window.whole
    width = framing.lead_in + framing.lead_in % 2
    starts = placement.starts[frame_heads(placement.starts, framing.length)] - width
    gains = np.zeros(len(readings.READINGS), np.float32)
    for reading in readings.READINGS if whole.space.sync and framing.sync else ():
        heard = readings.words_at(whole.soft, starts[starts >= 0], width, reading, whole.paired)
        heard = heard[:, -framing.lead_in :][:, : len(framing.sync)]
        gains[reading] = sync_scores(heard, framing.sync).clip(0).sum()
    # Enough to settle the reading, and too little to overrule a CRC.
    return np.maximum(gains - gains.max(), -DETECTION)
