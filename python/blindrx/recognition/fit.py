"""The model that best explains aligned words: information set, frozen values, LLR scale, and
the inlier probability, which is the prior chance that a word is a codeword."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import Bits, PolarCode
from ..phy.rate_matching import RateMatching
from .alignment import FIT_INLIER_PROB, SEARCH_INLIER_PROB, difference
from .arrays import InfoSet, transform
from .direct_sums import DECISIVE, DirectSearch, direct_odds
from .priors import Priors
from .set_search import SetSearch
from .soft import Floats, antipodal, frozen_evidence, soft_bits

# Each inlier probability, and what it costs in nats: most streams are all codewords.
_INLIER_PROBS = {FIT_INLIER_PROB: 0.0, 0.9: 4.0, SEARCH_INLIER_PROB: 6.0}
# The scale moves in steps of 1 dB of Es/N0, while each gains a nat.
_SCALE_STEP, _WORTH_A_STEP = 1.25, 1.0
# Caps what one word can say against a direct sum at four nats.
_DIRECT_INLIER_PROB = 0.98
# Steps that take turns settle in three rounds, and the scale within 24 steps of any start.
_ROUNDS, _MOST_STEPS = 3, 24
# Words enough to estimate a scale or to vote on a coded bit.
_SAMPLED_WORDS = 256
# Above this mean LLR the evidence hardly changes with the scale, so these are tried outright.
_SATURATED_LLR, _LOWER_LLRS = 8, (6, 4, 2.5)
# Each vote on the reference word lets more words decode, for up to so many rounds.
_VOTES = 6


@dataclass
class Fit:
    """`soft` is (length, words) in natural order. `values` is u with information bits at 0."""

    soft: Floats
    priors: Priors
    info_set: InfoSet
    values: Bits
    scale: float
    inlier_prob: float = FIT_INLIER_PROB
    direct_odds: NDArray[np.float64] | None = None

    @cached_property
    def set_search(self) -> SetSearch | DirectSearch:
        if self.direct_odds is not None:
            return DirectSearch(
                self.soft_bits(self.soft), self.inlier_prob, self.priors, self.direct_odds
            )
        return SetSearch(self.soft_bits(self.soft), self.inlier_prob, self.priors, [self.info_set])

    @property
    def evidence(self) -> float:
        return self.set_search.evidence - _INLIER_PROBS[self.inlier_prob]

    @property
    def score(self) -> float:
        """Evidence net of what it costs to name the set and the frozen values."""
        return (
            self.set_search.score
            - values_cost(self.values[~self.info_set])
            - _INLIER_PROBS[self.inlier_prob]
        )

    @property
    def word_evidence(self) -> Floats:
        return frozen_evidence(self.set_search.bit_channels[~self.info_set]).sum(axis=0)

    def descrambled(self, soft: Floats) -> Floats:
        """Rows as they would be with all frozen values 0."""
        if not self.values.any():
            return soft
        return soft * _coset_signs(self.values.tobytes())

    def soft_bits(self, soft: Floats) -> Floats:
        return soft_bits(self.descrambled(soft), self.scale)

    def code(self, matching: RateMatching) -> PolarCode:
        positions, values = np.flatnonzero(self.info_set), self.values[~self.info_set]
        return PolarCode(len(self.info_set), positions, False, values, rate_matching=matching)

    def evidence_as_is(self) -> float:
        """For this set, without searching for a better one."""
        return float(
            self.priors.evidence(self.soft_bits(self.soft), self.inlier_prob, self.info_set)[0]
        )


@lru_cache(maxsize=8)
def _coset_signs(values: bytes) -> Floats:
    return -antipodal(transform(np.frombuffer(values, np.uint8)))[:, None]


def values_cost(values: Bits) -> float:
    """Frozen values are all 0 in nineteen codes of twenty. Others have a few ones, or any."""
    ones = int(values.sum())
    return min(ones * math.log(len(values) + 1), len(values) * math.log(2)) + 3 if ones else 0


def fit_words(soft: Floats, priors: Priors, scale: float, differenced: bool) -> Fit:
    """With `differenced`, starts from sums of neighbouring words, in which frozen values cancel."""
    rows = soft_bits(soft, scale)
    info_set = first_info_set(difference(rows) if differenced else rows, priors)
    fit = Fit(soft, priors, info_set, np.zeros(len(soft), np.uint8), scale)
    fit = settle(_learn_values(fit) if differenced else fit)
    for _ in range(_ROUNDS):
        mended = _mend_values(fit)
        if mended is None or (mended := settle(mended)).score <= fit.score:
            break
        fit = mended
    return fit


def read_directly(fit: Fit) -> Fit:
    """Replaces the fit of an undesigned set, or one that the direct sums contradict."""
    if not fit.priors.usable.all():  # A direct sum needs every coded bit.
        return fit
    odds, _ = direct_odds(fit.soft_bits(fit.soft), fit.inlier_prob * _DIRECT_INLIER_PROB)
    contradicted = (np.where(fit.info_set, odds, -odds) > DECISIVE).any()
    if not (contradicted or (isinstance(fit.set_search, SetSearch) and fit.set_search.undesigned)):
        return fit

    def merit(scale: float, inlier_prob: float) -> float:
        odds, _ = direct_odds(
            soft_bits(fit.soft[:, :_SAMPLED_WORDS], scale), inlier_prob * _DIRECT_INLIER_PROB
        )
        return float(np.maximum(odds, 0).sum())

    scale = max(fit.scale * _SCALE_STEP ** np.arange(-1, 5), key=lambda each: merit(each, 1))
    inlier_prob = max(_INLIER_PROBS, key=lambda each: merit(scale, each) - _INLIER_PROBS[each])
    # A long sum is very sensitive to the scale, and one set too high makes it look random.
    (odds, ones), (cautious, _) = (
        direct_odds(soft_bits(fit.soft, each), inlier_prob * _DIRECT_INLIER_PROB)
        for each in (scale, scale / _SCALE_STEP)
    )
    odds = np.logaddexp(odds, cautious) - math.log(2)
    direct = Fit(
        fit.soft,
        fit.priors,
        fit.info_set,
        (ones & (odds > 0)).astype(np.uint8),
        scale,
        inlier_prob,
        odds,
    )
    direct.info_set = direct.set_search.best
    direct.values = direct.values * ~direct.info_set
    return direct


def first_info_set(rows: Floats, priors: Priors) -> InfoSet:
    """A quick search."""
    found = []
    for prior in priors.ordered, priors.cautious, priors.arbitrary:
        info_sets, evidence = priors.search(rows, SEARCH_INLIER_PROB, prior, 2)
        found.append((info_sets[0].view(bool), evidence[0] - prior.cost(info_sets[0])))
    return max(found, key=lambda each: each[1])[0]


def settle(fit: Fit) -> Fit:
    """Takes turns at the set and at scale and inlier probability, until neither changes."""
    tuned = _tune(fit)
    for _ in range(_ROUNDS):
        fit = tuned
        if np.array_equal(fit.set_search.best, fit.info_set):
            break
        fit.info_set = fit.set_search.best
        if (tuned := _tune(fit)) is fit:
            break
    return fit


def _tune(fit: Fit) -> Fit:
    """The evidence is the likelihood of the signs given the magnitudes, so it picks the scale."""

    def merit(each: Fit) -> float:
        return each.evidence_as_is() - _INLIER_PROBS[each.inlier_prob]

    size = float(np.abs(fit.soft[:, :64]).mean()) * fit.scale
    lower = [
        replace(fit, scale=fit.scale * llr / size) for llr in _LOWER_LLRS if size > _SATURATED_LLR
    ]
    fit = max([fit, *lower], key=lambda each: merit(each) - 2 * _WORTH_A_STEP * (each is not fit))
    best = merit(fit)
    for _ in range(_MOST_STEPS):
        steps = [
            replace(fit, inlier_prob=inlier_prob)
            for inlier_prob in _INLIER_PROBS
            if inlier_prob != fit.inlier_prob
        ]
        steps += [replace(fit, scale=fit.scale * _SCALE_STEP**power) for power in (-3, -1, 1)]
        evidence = [merit(step) for step in steps]
        if max(evidence) < best + _WORTH_A_STEP:
            break
        fit, best = steps[np.argmax(evidence)], max(evidence)
    return fit


def _decided_signs(rows: Floats, fit: Fit) -> Floats:
    """-1 where the decoded word has a 1, for frozen values of 0."""
    if not fit.info_set.any():
        return np.ones_like(rows)
    code = PolarCode(len(rows), np.flatnonzero(fit.info_set))
    return 1 - 2 * code.encode(code.decode(rows.T - fit.priors.shortened)).T.astype(np.float32)


def _with_coset(fit: Fit, word: NDArray[Any]) -> Fit:
    """The frozen values under which `word` is a codeword."""
    return replace(fit, values=transform(word) * ~fit.info_set)


def _learn_values(fit: Fit) -> Fit:
    """Decodes each word's sum with a reference word. All words then vote on the reference."""
    rows = soft_bits(fit.soft[:, :_SAMPLED_WORDS], fit.scale)
    tried = [fit]
    for start in np.argsort(-np.abs(rows).sum(axis=0))[:3]:
        reference = rows[:, start]
        for _ in range(_VOTES):
            votes = (rows * _decided_signs(rows * -reference[:, None], fit)).mean(axis=1)
            reference = np.clip(votes / max(np.abs(votes).mean(), 1e-30), -1, 1)
        tried.append(_with_coset(fit, reference > 0))
    return max(tried, key=lambda each: each.evidence_as_is())


def _mend_values(fit: Fit) -> Fit | None:
    """Freezes positions that are always 1, and flips coded bits that mostly defy the decoder."""
    bit_channels = fit.set_search.bit_channels
    ones = fit.info_set & (frozen_evidence(-bit_channels).sum(axis=1) > DECISIVE)
    if ones.any():
        return replace(fit, info_set=fit.info_set & ~ones, values=fit.values ^ ones)
    rows = fit.soft_bits(fit.soft[:, :_SAMPLED_WORDS])
    votes = (rows * _decided_signs(rows, fit)).sum(axis=1)
    defiant = votes > 2 * np.sqrt((rows**2).sum(axis=1)) + 1e-3
    return _with_coset(fit, transform(fit.values) ^ defiant) if defiant.any() else None
