"""Real payloads have headers, padding and text, whose constant or biased bits look frozen.

The words then show only a part of the code. The standard sets that hold all of them are the
candidates for the whole, and a CRC can tell which one it is.
"""

from dataclasses import replace

import numpy as np

from ..blindrx_python import kernels
from . import priors
from .contest import frozen_evidence
from .fit import Fit

_CANDIDATES = 16
_ROUNDS = 3
_CRC_WORDS = 32
_WHOLE_BYTES = 3.0
# The share of the fit's evidence that a standard set must keep.
_KEPT = 0.5


def complete(fit: Fit) -> tuple[Fit, float] | None:
    """A standard code that holds the words, and the chance that it is right: 0 without a CRC."""
    if not fit.pattern.any():
        return None
    catalogue = priors.catalogue(len(fit.pattern))
    plain = replace(fit, values=np.zeros_like(fit.values))
    rows = plain.beliefs(plain.soft)
    covers = [catalogue.nearest(fit.pattern, np.ones_like(fit.pattern))[0]]
    for _ in range(_ROUNDS):
        evidence = frozen_evidence(kernels.trace_pattern(rows, fit.trust, covers[0])).sum(axis=1)
        # A bit that varies must be covered. One that does not counts for little.
        covers = catalogue.favoured(np.clip(evidence + 6, -50, 1), _CANDIDATES)
    if replace(plain, pattern=covers[0]).evidence(fit.soft) < _KEPT * fit.contest.evidence:
        return None
    checked = [each for each in covers if replace(plain, pattern=each).has_crc(_CRC_WORDS)]
    # A CRC is blind to zeros in front, so several sets may pass.
    options = checked or [each for each in covers if (each >= covers[0]).all()]
    chances = np.exp(
        [_WHOLE_BYTES * (each.sum() % 8 == 0) - catalogue.cost(each) for each in options]
    )
    chosen = options[chances.argmax()]
    whole = replace(plain, pattern=chosen, direct_odds=np.where(chosen, -np.inf, np.inf))
    return whole, float(chances.max() / chances.sum()) if checked else 0.0


def hides_payload(part: Fit, whole: Fit) -> bool:
    """Whether `whole` adds bits that no designer would have frozen: good ones, or ones set to 1."""
    _, ranks = priors.catalogue(len(whole.pattern)).nearest(
        whole.pattern, np.ones_like(whole.pattern)
    )
    hidden = whole.pattern & ~part.pattern
    good = hidden & (ranks < 0.7 * whole.pattern.sum())
    return bool(good.sum() > 2 or part.values[hidden].any())
