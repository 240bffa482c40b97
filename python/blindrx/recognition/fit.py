"""The model that best explains aligned words: pattern, frozen values, LLR scale and trust."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.polar import Bits, PolarCode
from . import priors
from .alignment import FULL_TRUST, SEARCH_TRUST, difference
from .contest import Contest, frozen_evidence
from .direct import DECISIVE, Reading, direct_odds
from .framing import transform
from .payload import find_crc
from .priors import Pattern
from .soft import Floats, beliefs

# Each trust, and what it costs: most streams are all codewords.
_TRUSTS = {FULL_TRUST: 0.0, 0.9: 4.0, SEARCH_TRUST: 6.0}
_SCALE_STEP = 1.25
_WORTH_A_STEP = 1.0
_CONSTANT = 12.0
_DIRECT_TRUST = 0.98


@dataclass
class Fit:
    """`soft` is (length, words) in natural order. `values` is u with information bits at 0."""

    soft: Floats
    pattern: Pattern
    values: Bits
    scale: float
    trust: float = FULL_TRUST
    direct_odds: NDArray[np.float64] | None = None

    @cached_property
    def contest(self) -> Contest | Reading:
        if self.direct_odds is not None:
            return Reading(self.beliefs(self.soft), self.trust, self.direct_odds)
        return Contest(self.beliefs(self.soft), self.trust, [self.pattern])

    @property
    def score(self) -> float:
        """Evidence net of what it costs to name the pattern and the frozen values."""
        ones, frozen = int(self.values.sum()), int(np.sum(~self.pattern))
        naming = min(ones * math.log(frozen + 1), frozen * math.log(2)) + 3 if ones else 0
        return self.contest.score - naming - _TRUSTS[self.trust]

    def descrambled(self, soft: Floats) -> Floats:
        """Rows as they would be with all frozen values 0."""
        if not self.values.any():
            return soft
        return soft * (1 - 2 * transform(self.values).astype(np.float32))[:, None]

    def beliefs(self, soft: Floats) -> Floats:
        return beliefs(self.descrambled(soft), self.scale)

    def has_crc(self, words: int | None = None) -> bool:
        positions, values = np.flatnonzero(self.pattern), self.values[~self.pattern]
        code = PolarCode(len(self.pattern), positions, frozen_values=values)
        return find_crc(code, self.soft.T[:words]) is not None

    def evidence(self, soft: Floats) -> float:
        return float(kernels.score_patterns(self.beliefs(soft), self.trust, self.pattern)[0])


def fit_words(soft: Floats, scale: float, differenced: bool) -> Fit:
    """With `differenced`, starts from sums of neighbouring words, in which frozen values cancel."""
    rows = beliefs(soft, scale)
    pattern = first_pattern(difference(rows) if differenced else rows)[0]
    fit = Fit(soft, pattern, np.zeros(len(soft), np.uint8), scale)
    fit = settle(_learn_values(fit) if differenced else fit)
    for _ in range(3):
        mended = _mend_values(fit)
        if mended is None or (mended := settle(mended)).score <= fit.score:
            break
        fit = mended
    return fit


def read_directly(fit: Fit) -> Fit:
    """Replaces the fit of an undesigned set, or one that the direct sums contradict."""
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
    direct = Fit(fit.soft, fit.pattern, (ones & (odds > 0)).astype(np.uint8), scale, trust, odds)
    direct.pattern = direct.contest.best
    direct.values = direct.values * ~direct.pattern
    return direct


def first_pattern(rows: Floats) -> tuple[Pattern, float]:
    """A quick search, and its net evidence."""
    found = []
    for family in priors.ordered, priors.cautious, priors.arbitrary:
        prior = family(len(rows))
        patterns, evidence = kernels.search_patterns(rows, SEARCH_TRUST, prior, 2)
        found.append((patterns[0].view(bool), evidence[0] - prior.cost(patterns[0])))
    return max(found, key=lambda each: each[1])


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
        return each.evidence(fit.soft) - _TRUSTS[each.trust]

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


def _decided_signs(rows: Floats, pattern: Pattern) -> Floats:
    """-1 where the decoded word has a 1, for frozen values of 0."""
    if not pattern.any():
        return np.ones_like(rows)
    code = PolarCode(len(rows), np.flatnonzero(pattern))
    return 1 - 2 * code.encode(code.decode(rows.T)).T.astype(np.float32)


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
            votes = (rows * _decided_signs(rows * -reference[:, None], fit.pattern)).mean(axis=1)
            reference = np.clip(votes / max(np.abs(votes).mean(), 1e-30), -1, 1)
        tried.append(_with_coset(fit, reference > 0))
    return max(tried, key=lambda each: each.evidence(fit.soft))


def _mend_values(fit: Fit) -> Fit | None:
    """Freezes positions that are always 1, and flips coded bits that mostly defy the decoder."""
    leaves = fit.contest.leaves
    ones = fit.pattern & (frozen_evidence(-leaves).sum(axis=1) > _CONSTANT)
    if ones.any():
        return replace(fit, pattern=fit.pattern & ~ones, values=fit.values ^ ones)
    rows = fit.beliefs(fit.soft[:, :256])
    votes = (rows * _decided_signs(rows, fit.pattern)).sum(axis=1)
    defiant = votes > 2 * np.sqrt((rows**2).sum(axis=1)) + 1e-3
    return _with_coset(fit, transform(fit.values) ^ defiant) if defiant.any() else None
