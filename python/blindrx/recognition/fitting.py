"""From a lead to a hypothesis, for codes whose information set has to be learnt from the words."""

from dataclasses import dataclass, replace

import numpy as np

from ..phy.rate_matching import RateMatching, bit_reversal
from . import priors, readings
from .alignment import FULL_TRUST
from .completion import complete
from .contest import frozen_evidence
from .fit import Fit, fit_words, settle
from .framing import Indices
from .hypothesis import Hypothesis, Placement, relocate, with_marker
from .markers import frame_heads, sync_scores
from .payload_model import merge_repeats
from .scene import Scene
from .soft import Floats

# The most words in a fit, and in the sample that shows the payload's fields and its CRC.
_FIT_WORDS, _PAYLOAD_WORDS = 8192, 96
# The evidence of random bits passes this once in a million, allowing for 20 scales and trusts.
DETECTION = float(np.log(20 / 1e-6))


@dataclass(frozen=True, eq=False)
class Candidate:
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
    def standard(self) -> bool:
        return self.fit.priors.catalogue.holds(self.fit.pattern)


def fit_placement(
    scene: Scene, matching: RateMatching, placement: Placement, scale: float, differenced: bool
) -> Candidate:
    words = placement.words(scene, slice(_FIT_WORDS))
    merged, firsts, repeats = merge_repeats(words, scale)
    rows = np.ascontiguousarray(matching.recover(merged, 0).T)
    fit = fit_words(rows, priors.of_matching(matching), scale, differenced and len(merged) > 2)
    if len(others := _orders(scene, matching)) > 1:
        order = bit_reversal(matching.length)
        if fit.priors.cost(fit.pattern[order]) < fit.priors.cost(fit.pattern) - 1:
            turned = {name: getattr(fit, name)[order] for name in ("soft", "pattern", "values")}
            if (other := settle(replace(fit, **turned))).score > 0.9 * fit.score:
                fit, matching = other, others[1]
    if repeats:
        repeats = merge_repeats(words, fit.scale)[2] or repeats
    evidence = (fit.evidence + repeats) * len(placement.starts) / len(words)
    return Candidate(matching, placement, fit, firsts, evidence)


def follow(scene: Scene, candidate: Candidate, differenced: bool) -> Candidate:
    """Takes turns at finding the words of the code and the code of the words, if any are amiss."""
    for _ in range(0 if scene.space.pinned else 2):
        fit, placement = candidate.fit, candidate.placement
        if not fit.pattern.any() or fit.score < DETECTION or _is_complete(scene, candidate):
            break
        moved = relocate(scene, fit.code(candidate.matching), placement)
        if not moved or _same_places(moved, placement):
            break
        refitted = fit_placement(scene, candidate.matching, moved, fit.scale, differenced)
        if refitted.score <= candidate.score:
            break
        candidate, scene = refitted, scene.whole
    return candidate


def _same_places(first: Placement, second: Placement) -> bool:
    return np.array_equal(first.starts, second.starts) and (first.readings == second.readings).all()


def _is_complete(scene: Scene, candidate: Candidate) -> bool:
    """Whether the words leave no room for another, and each of them fits."""
    fit, framing, starts = candidate.fit, candidate.placement.framing, candidate.placement.starts
    room = (
        np.diff(starts, prepend=-framing.length, append=scene.whole.size).max()
        >= 2 * framing.length
    )
    each = frozen_evidence(fit.contest.leaves[~fit.pattern]).sum(axis=0)
    # A word that is no codeword has the log of the chance of that as its evidence, or little more.
    return not room and fit.trust == FULL_TRUST and each.min() > np.log(1 - FULL_TRUST) + 1


def _orders(scene: Scene, matching: RateMatching) -> list[RateMatching]:
    """`matching`, and for a whole word the other bit order if the user allows it."""
    if matching.sent_bits != matching.length or len(scene.space.orders) < 2:
        return [matching]
    return [matching, RateMatching.plain(matching.length, bit_reversed=matching.sources[1] == 1)]


def explain(scene: Scene, candidate: Candidate, search_cost: float) -> Hypothesis | None:
    """`search_cost` is the log of the number of placements and rate matchings that were tried."""
    placement, fit, base = candidate.placement, candidate.fit, candidate.placement.reading
    firsts = candidate.firsts[placement.readings[candidate.firsts] == base][:_PAYLOAD_WORDS]
    if not len(firsts):
        return None

    def words(reading: int) -> Floats:
        return replace(placement, readings=placement.readings * 0 + reading).words(scene, firsts)

    costs = readings.costs(scene.whole.paired) - _sync_gains(scene, placement)
    # Only the design tells the two bit orders apart. Where it does not, the order is natural.
    done = complete(fit, _orders(scene, candidate.matching), words, costs, base, scene.space)
    if not done:
        return None
    each = np.where(placement.readings == base, done.reading, placement.readings)
    placement, marker = with_marker(scene, replace(placement, readings=each))
    distinct = (
        len(candidate.firsts) * len(placement.starts) / min(len(placement.starts), _FIT_WORDS)
    )
    return Hypothesis(
        done.code,
        placement,
        fit.scale,
        candidate.evidence + done.gain * distinct + marker,
        -done.cost - placement.cost - search_cost,
        done.doubt,
        done.ties,
        done.tie,
        done.choices,
        done.standard,
        done.constructions,
        done.position_confidence,
    )


def _sync_gains(scene: Scene, placement: Placement) -> Floats:
    """The evidence for each reading in a sync word that the user gave."""
    framing, whole = placement.framing, scene.whole
    width = framing.lead_in + framing.lead_in % 2
    starts = placement.starts[frame_heads(placement.starts, framing.length)] - width
    gains = np.zeros(len(readings.READINGS), np.float32)
    for reading in readings.READINGS if whole.space.sync and framing.sync else ():
        heard = readings.words_at(whole.soft, starts[starts >= 0], width, reading, whole.paired)
        heard = heard[:, -framing.lead_in :][:, : len(framing.sync)]
        gains[reading] = sync_scores(heard, framing.sync).clip(0).sum()
    # Enough to settle the reading, and too little to overrule a CRC.
    return np.maximum(gains - gains.max(), -DETECTION)
