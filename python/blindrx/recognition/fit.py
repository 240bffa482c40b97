"""The model that best explains aligned words: pattern, frozen values, LLR scale and trust."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import Bits, PolarCode
from ..phy.rate_matching import RateMatching
from .alignment import FULL_TRUST, SEARCH_TRUST, difference
from .contest import Contest, frozen_evidence
from .direct import DECISIVE, DirectContest, direct_odds
from .framing import transform
from .priors import Pattern, Priors
from .soft import Floats, antipodal, beliefs

# Each trust, and what it costs: most streams are all codewords.
_TRUSTS = {FULL_TRUST: 0.0, 0.9: 4.0, SEARCH_TRUST: 6.0}
# The scale moves in steps of 1 dB of Es/N0, while each gains a nat.
_SCALE_STEP, _WORTH_A_STEP = 1.25, 1.0
# Caps what one word can say against a direct sum at four nats.
_DIRECT_TRUST = 0.98


@dataclass
class Fit:
    """`soft` is (length, words) in natural order. `values` is u with information bits at 0."""

    soft: Floats
    priors: Priors
    pattern: Pattern
    values: Bits
    scale: float
    trust: float = FULL_TRUST
    direct_odds: NDArray[np.float64] | None = None

    @cached_property
    def contest(self) -> Contest | DirectContest:
        if self.direct_odds is not None:
            return DirectContest(self.beliefs(self.soft), self.trust, self.priors, self.direct_odds)
        return Contest(self.beliefs(self.soft), self.trust, self.priors, [self.pattern])

    @property
    def evidence(self) -> float:
        return self.contest.evidence - _TRUSTS[self.trust]

    @property
    def score(self) -> float:
        """Evidence net of what it costs to name the pattern and the frozen values."""
        return self.contest.score - values_cost(self.values[~self.pattern]) - _TRUSTS[self.trust]

    def descrambled(self, soft: Floats) -> Floats:
        """Rows as they would be with all frozen values 0."""
        if not self.values.any():
            return soft
        return soft * _coset_signs(self.values.tobytes())

    def beliefs(self, soft: Floats) -> Floats:
        return beliefs(self.descrambled(soft), self.scale)

    def code(self, matching: RateMatching) -> PolarCode:
        positions, values = np.flatnonzero(self.pattern), self.values[~self.pattern]
        return PolarCode(len(self.pattern), positions, False, values, rate_matching=matching)

    def evidence_as_is(self) -> float:
        """For this pattern, without a contest."""
        return float(self.priors.evidence(self.beliefs(self.soft), self.trust, self.pattern)[0])


@lru_cache(maxsize=8)
def _coset_signs(values: bytes) -> Floats:
    return -antipodal(transform(np.frombuffer(values, np.uint8)))[:, None]


def values_cost(values: Bits) -> float:
    """Frozen values are all 0 in nineteen codes of twenty. Others have a few ones, or any."""
    ones = int(values.sum())
    return min(ones * math.log(len(values) + 1), len(values) * math.log(2)) + 3 if ones else 0


def fit_words(soft: Floats, priors: Priors, scale: float, differenced: bool) -> Fit:
    """With `differenced`, starts from sums of neighbouring words, in which frozen values cancel."""
    rows = beliefs(soft, scale)
    pattern = first_pattern(difference(rows) if differenced else rows, priors)
    fit = Fit(soft, priors, pattern, np.zeros(len(soft), np.uint8), scale)
    fit = settle(_learn_values(fit) if differenced else fit)
    for _ in range(3):
        mended = _mend_values(fit)
        if mended is None or (mended := settle(mended)).score <= fit.score:
            break
        fit = mended
    return fit


def read_directly(fit: Fit) -> Fit:
    """Replaces the fit of an undesigned set, or one that the direct sums contradict."""
    if not fit.priors.usable.all():  # A direct sum needs every coded bit.
        return fit
    odds, _ = direct_odds(fit.beliefs(fit.soft), fit.trust * _DIRECT_TRUST)
    contradicted = (np.where(fit.pattern, odds, -odds) > DECISIVE).any()
    if not (contradicted or (isinstance(fit.contest, Contest) and fit.contest.undesigned)):
        return fit

    def merit(scale: float, trust: float) -> float:
        odds, _ = direct_odds(beliefs(fit.soft[:, :256], scale), trust * _DIRECT_TRUST)
        return float(np.maximum(odds, 0).sum())

    scale = max(fit.scale * _SCALE_STEP ** np.arange(-1, 5), key=lambda each: merit(each, 1))
    trust = max(_TRUSTS, key=lambda each: merit(scale, each) - _TRUSTS[each])
    # A long sum is very sensitive to the scale, and one set too high makes it look random.
    (odds, ones), (cautious, _) = (
        direct_odds(beliefs(fit.soft, each), trust * _DIRECT_TRUST)
        for each in (scale, scale / _SCALE_STEP)
    )
    odds = np.logaddexp(odds, cautious) - math.log(2)
    direct = Fit(
        fit.soft, fit.priors, fit.pattern, (ones & (odds > 0)).astype(np.uint8), scale, trust, odds
    )
    direct.pattern = direct.contest.best
    direct.values = direct.values * ~direct.pattern
    return direct


def first_pattern(rows: Floats, priors: Priors) -> Pattern:
    """A quick search."""
    found = []
    for prior in priors.ordered, priors.cautious, priors.arbitrary:
        patterns, evidence = priors.search(rows, SEARCH_TRUST, prior, 2)
        found.append((patterns[0].view(bool), evidence[0] - prior.cost(patterns[0])))
    return max(found, key=lambda each: each[1])[0]


def settle(fit: Fit) -> Fit:
    """Takes turns at the pattern and at scale and trust, until neither changes."""
    tuned = _tune(fit)
    for _ in range(3):
        fit = tuned
        if np.array_equal(fit.contest.best, fit.pattern):
            break
        fit.pattern = fit.contest.best
        if (tuned := _tune(fit)) is fit:
            break
    return fit


def _tune(fit: Fit) -> Fit:
    """The evidence is the likelihood of the signs given the magnitudes, so it picks the scale."""

    def merit(each: Fit) -> float:
        return each.evidence_as_is() - _TRUSTS[each.trust]

    # Where LLRs are huge, as for hard bits, small steps change nothing.
    size = float(np.abs(fit.soft[:, :64]).mean()) * fit.scale
    lower = [replace(fit, scale=fit.scale * llr / size) for llr in (6, 4, 2.5) if size > 8]
    fit = max([fit, *lower], key=lambda each: merit(each) - 2 * _WORTH_A_STEP * (each is not fit))
    best = merit(fit)
    for _ in range(24):
        steps = [replace(fit, trust=trust) for trust in _TRUSTS if trust != fit.trust]
        steps += [replace(fit, scale=fit.scale * _SCALE_STEP**power) for power in (-3, -1, 1)]
        evidence = [merit(step) for step in steps]
        if max(evidence) < best + _WORTH_A_STEP:
            break
        fit, best = steps[np.argmax(evidence)], max(evidence)
    return fit


def _decided_signs(rows: Floats, fit: Fit) -> Floats:
    """-1 where the decoded word has a 1, for frozen values of 0."""
    if not fit.pattern.any():
        return np.ones_like(rows)
    code = PolarCode(len(rows), np.flatnonzero(fit.pattern))
    return 1 - 2 * code.encode(code.decode(rows.T - fit.priors.shortened)).T.astype(np.float32)


def _with_coset(fit: Fit, word: NDArray[Any]) -> Fit:
    """The frozen values under which `word` is a codeword."""
    return replace(fit, values=transform(word) * ~fit.pattern)


def _learn_values(fit: Fit) -> Fit:
    """Decodes each word's sum with a reference word. All words then vote on the reference."""
    rows = beliefs(fit.soft[:, :256], fit.scale)
    tried = [fit]
    for start in np.argsort(-np.abs(rows).sum(axis=0))[:3]:
        reference = rows[:, start]
        for _ in range(6):
            votes = (rows * _decided_signs(rows * -reference[:, None], fit)).mean(axis=1)
            reference = np.clip(votes / max(np.abs(votes).mean(), 1e-30), -1, 1)
        tried.append(_with_coset(fit, reference > 0))
    return max(tried, key=lambda each: each.evidence_as_is())


def _mend_values(fit: Fit) -> Fit | None:
    """Freezes positions that are always 1, and flips coded bits that mostly defy the decoder."""
    leaves = fit.contest.leaves
    ones = fit.pattern & (frozen_evidence(-leaves).sum(axis=1) > DECISIVE)
    if ones.any():
        return replace(fit, pattern=fit.pattern & ~ones, values=fit.values ^ ones)
    rows = fit.beliefs(fit.soft[:, :256])
    votes = (rows * _decided_signs(rows, fit)).sum(axis=1)
    defiant = votes > 2 * np.sqrt((rows**2).sum(axis=1)) + 1e-3
    return _with_coset(fit, transform(fit.values) ^ defiant) if defiant.any() else None
