"""The default recogniser: find leads, fit the best of them, and try to refute the winner."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from . import priors
from .alignment import Lead, Space, find_leads
from .contest import design_cost, frozen_evidence
from .fit import Fit, fit_words
from .framing import Framing, bit_reversal
from .objections import Scrutiny, longest_run
from .result import FOUND, NO_CODE, TOO_LITTLE, Recognition
from .soft import Floats, beliefs, likely_scales, snr_db

FALSE_ALARM = 1e-6
CONFIDENT = 0.9

# Net evidence that random bits reach with at most that chance, allowing for 20 tries at the scale
# and the trust.
_DETECTION = math.log(20 / FALSE_ALARM)
_FINALISTS = 4
_LEAD_SAMPLES, _LEAD_WORDS = 1 << 17, 32
_FIT_SAMPLES, _FIT_WORDS = 1 << 20, 8192
_FEW_WORDS = 12


@dataclass(frozen=True)
class _Candidate:
    framing: Framing
    fit: Fit
    score: float

    def codebook(self) -> tuple[object, ...]:
        """Reversing the bit order and the bits of every position gives the same words."""
        order, framing = self.framing.order, self.framing
        return framing.length, framing.offset, self.fit.pattern[order].tobytes()


class Search:
    def __init__(self, stream: Floats, space: Space, erased: NDArray[np.int64]) -> None:
        self.stream, self.space, self.erased = stream, space, erased
        self.by_length = dict.fromkeys(space.lengths, 0.0)

    def run(self) -> Recognition:
        longest = self.space.period or self.space.lengths[-1]
        head = self.stream[: max(_LEAD_SAMPLES, _LEAD_WORDS * longest)]
        if self.space.aligned:
            head = head[: _FIT_WORDS * longest]
        best, best_score = self._nothing(), _DETECTION
        for scale in likely_scales(self.stream[:_FIT_SAMPLES]):
            leads = find_leads(beliefs(head, scale), self.space)
            for lead in leads:
                length = lead.framing.length
                self.by_length[length] = max(self.by_length[length], lead.score)
            candidates = self._contend(leads, scale)
            if candidates and candidates[0].score > best_score:
                best, best_score = self._judge(candidates), candidates[0].score + 5
                if best.detected:
                    break
        return replace(best, length_evidence=self.by_length)

    def _nothing(self) -> Recognition:
        if not self.stream.any():
            return Recognition(TOO_LITTLE, "every value is zero")
        words = self.stream.size // (self.space.period or self.space.lengths[0])
        if words < _FEW_WORDS or self.stream.size < 256:
            return Recognition(TOO_LITTLE, f"{self.stream.size} samples hold too few words to tell")
        lengths = sorted({self.space.lengths[0], self.space.lengths[-1]})
        reason = f"the bits look random at length {' to '.join(map(str, lengths))}"
        return Recognition(NO_CODE, reason)

    def _words(self, framing: Framing) -> Floats:
        words = framing.words(self.stream)
        if self.erased.size:
            words = words * ~np.isin(np.arange(framing.length), self.erased)
        return words

    def _contend(self, leads: list[Lead], scale: float) -> list[_Candidate]:
        """Fits the leads that might win, best first."""
        best = leads[0].score if leads else 0
        close = [lead for lead in leads if lead.score > max(0.8 * best - 15, -3)]
        fitted: dict[Framing, _Candidate] = {}
        for lead in close:
            if len(fitted) < _FINALISTS and lead.framing not in fitted:
                if len(self._words(lead.framing)) > 1:
                    fitted[lead.framing] = self._fit(lead.framing, scale, lead.differenced)
        return sorted(fitted.values(), key=lambda candidate: -candidate.score)

    def _fit(self, framing: Framing, scale: float, differenced: bool) -> _Candidate:
        """Fits on a few words if those leave no doubt, and scores all candidates on alike."""
        words = self._words(framing)
        most = max(_LEAD_WORDS, _FIT_SAMPLES // framing.length)
        fit = fit_words(framing.rows(words[: min(most, _FIT_WORDS)]), scale, differenced)
        used = fit.soft.shape[1]
        extra = fit.contest.evidence * (min(len(words), _FIT_SAMPLES / framing.period) / used - 1)
        return _Candidate(framing, fit, fit.score + max(extra, 0) - self.space.cost(framing.length))

    def _judge(self, candidates: list[_Candidate]) -> Recognition:
        winner = candidates[0]
        words = self._words(winner.framing)
        scrutiny = Scrutiny(winner.fit, winner.framing, words)
        if shorter := self._without_filler(scrutiny):
            return shorter
        found = self._describe(winner)
        rivals = [each for each in candidates if each.codebook() != winner.codebook()]
        doubt = sum(math.exp(rival.score - winner.score) for rival in rivals)
        found = replace(found, confidence=found.confidence / (1 + doubt))
        blind_length = len(self.space.lengths) > 1 and self.space.period is None
        for verdict, reason in scrutiny.objections(blind_length):
            if verdict == NO_CODE:
                return Recognition(verdict, reason)
            return replace(found, verdict=verdict, reason=reason, confidence=0.0)
        if found.confidence < CONFIDENT:
            reason = (
                f"a code near {scrutiny.name} is there, but the chance of having it exactly is "
                f"{found.confidence:.2f}; more words or less noise would settle it"
            )
            return replace(found, verdict=TOO_LITTLE, reason=reason)
        return found

    def _without_filler(self, scrutiny: Scrutiny) -> Recognition | None:
        """A word and a marker or gap as long as itself make a valid word of twice the length."""
        framing = scrutiny.framing
        idle = scrutiny.fixed | ~scrutiny.fit.soft.any(axis=1)[framing.order]
        shorter = [length for length in self.space.lengths if length < framing.length]
        if not (shorter and scrutiny.dimension and longest_run(idle)[1] >= framing.length // 2):
            return None
        space = replace(self.space, lengths=shorter, period=framing.period)
        return Search(self.stream, space, self.erased).run()

    def _describe(self, candidate: _Candidate) -> Recognition:
        framing, fit = candidate.framing, candidate.fit
        confidence, by_position = fit.contest.confidence()
        evidence = frozen_evidence(fit.contest.leaves).sum(axis=1, dtype=float)
        order = np.arange(framing.length)
        if len(self.space.orders) > 1 and _reads_better_reversed(fit, framing):
            order = bit_reversal(framing.length)
            framing = replace(framing, bit_reversed=not framing.bit_reversed)
        pattern = fit.pattern[order]
        return Recognition(
            FOUND,
            length=framing.length,
            offset=framing.offset,
            period=framing.period,
            bit_reversed=framing.bit_reversed,
            info_positions=np.flatnonzero(pattern),
            frozen_values=fit.values[order][~pattern],
            constructions=priors.catalogue(framing.length).constructions(pattern),
            confidence=confidence,
            snr_db=snr_db(fit.soft.T[: _LEAD_SAMPLES // framing.length].ravel(), fit.scale),
            words=fit.soft.shape[1],
            evidence=fit.contest.evidence,
            position_confidence=by_position[order],
            position_evidence=evidence[order],
        )


def _reads_better_reversed(fit: Fit, framing: Framing) -> bool:
    """Only the design tells the two bit orders apart. Where it does not, the order is natural."""
    other = design_cost(fit.pattern[bit_reversal(framing.length)])
    return other < design_cost(fit.pattern) + (1 if framing.bit_reversed else -1)
