"""The default recogniser: find leads, fit the best of them, and try to refute the winner."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from . import priors
from .alignment import FEWEST_SCREENED_WORDS, PLAIN, Lead, Space, find_leads
from .completion import complete, hides_payload
from .contest import design_cost, frozen_evidence
from .fit import Fit, fit_words, read_directly, settle
from .framing import Framing, bit_reversal, constant_columns, marker_period
from .objections import is_well_framed, objections
from .result import FOUND, NO_CODE, POOR_FIT, TOO_LITTLE, Recognition
from .sample import Sample, longest_run
from .soft import Floats, beliefs, likely_scales, snr_db, without

FALSE_ALARM = 1e-6
CONFIDENT = 0.9

# Net evidence that random bits reach with at most that chance, allowing for 20 tries at the scale
# and the trust.
_DETECTION = math.log(20 / FALSE_ALARM)
_HINT = math.log(20 / 1e-3)
_STRAY = 2e-4
_FINALISTS = 4
_BEYOND_RIVALS = 300.0
_LEAD_SAMPLES, _LEAD_WORDS = 1 << 17, 32
_FIT_SAMPLES, _FIT_WORDS = 1 << 20, 8192
_FEW_WORDS = 12
_LATER_STRETCHES = 3


@dataclass(frozen=True)
class _Candidate:
    framing: Framing
    fit: Fit
    score: float

    @property
    def standard(self) -> bool:
        return priors.catalogue(self.framing.length).holds(self.fit.pattern)

    def may_be_partial(self, searched_scale: float) -> bool:
        """At a scale far from the true one, a search may have seen only part of the code."""
        tolerance = 1.6 if self.standard else 1.15
        return not 1 / tolerance < self.fit.scale / searched_scale < tolerance

    def covers(self, lead: Lead) -> bool:
        """Whether a weaker lead only cuts the same words again, or several of them at once."""
        own, other = self.framing, lead.framing
        in_step = other.offset % own.period == own.offset and other.length >= own.length
        return self.standard and in_step and self.score > _BEYOND_RIVALS

    def codebook(self) -> tuple[object, ...]:
        """Reversing the bit order and the bits of every position gives the same words."""
        order, framing = self.framing.order, self.framing
        return framing.length, framing.offset, self.fit.pattern[order].tobytes()


class Search:
    def __init__(
        self, stream: Floats, space: Space, erased: NDArray[np.int64], origin: int = 0
    ) -> None:
        """`origin` is the number of the first sample in the user's input."""
        self.stream, self.space, self.erased, self.origin = stream, space, erased, origin
        self.by_length = dict.fromkeys(space.lengths, 0.0)
        self._winner: _Candidate | None = None

    def run(self) -> Recognition:
        longest = self.space.period or self.space.lengths[-1]
        words = max(_LEAD_SAMPLES // longest, _LEAD_WORDS)
        head = self.stream[: longest * (min(words, _FIT_WORDS) if self.space.aligned else words)]
        if marked := self._between_markers(head):
            return marked
        found = self._at_each_scale(head)
        if found:
            return found if found.detected else self._in_part(skipped=0) or found
        return self._further_on(head.size, longest) or self._nothing(head.size)

    def _at_each_scale(self, head: Floats, most: int | None = None) -> Recognition | None:
        best: list[_Candidate] = []
        result = None
        scales = likely_scales(head)
        # A marker is itself a word of a code with no information bits, and would draw the search.
        period = self.space.period or 0
        if period > self.space.lengths[-1] and not self.space.aligned:
            constant = constant_columns(head, period)
            head = head if constant.all() else head * ~np.resize(constant, head.size)
        for scale in islice(scales, most):
            candidates = self._contend(head, scale)
            if candidates and candidates[0].may_be_partial(scale):
                candidates = _ranked(candidates + self._contend(head, candidates[0].fit.scale))
            if candidates and candidates[0].score > (best[0].score + 5 if best else _HINT):
                best, result = candidates, self._judge(candidates)
                self._winner = best[0]
                if result.detected or best[0].fit.score > PLAIN * best[0].fit.soft.size:
                    break
        return result and replace(result, length_evidence=self.by_length)

    def _further_on(self, size: int, period: int) -> Recognition | None:
        """Tries a few later stretches, in case the input starts with noise or silence."""
        count = min(_LATER_STRETCHES, round(self.stream.size / size + 0.4) - 1)
        for share in np.arange(1, count + 1) / max(count, 1):
            start = int(share * (self.stream.size - size)) // period * period
            part = Search(self.stream[start : start + size], self.space, self.erased, self.origin)
            if part._at_each_scale(part.stream, 1) and (found := part._in_part(start)):
                return found
        return None

    def _in_part(self, skipped: int) -> Recognition | None:
        """Searches the run of words that fit best. The stream starts at sample `skipped`."""
        assert self._winner
        framing = self._winner.framing
        first, last = self._sample(self._winner).best_run
        start, stop = (framing.offset + word * framing.period for word in (first, last))
        if last - first < _FEW_WORDS or (not skipped and stop - start > 0.9 * self.stream.size):
            return None
        part = Search(self.stream[start:stop], self.space, self.erased)
        found = part._at_each_scale(part.stream[:_LEAD_SAMPLES], 1)
        if not found or not found.detected:
            return None
        offset = (skipped + start + found.framing.offset) % found.framing.period
        start, stop = (self.origin + skipped + min(at, self.stream.size) for at in (start, stop))
        return replace(
            found,
            verdict=POOR_FIT,
            reason=(
                f"a ({found.length}, {found.info_positions.size}) code holds from about sample "
                f"{start} to {stop}, but not throughout: look for slips, gaps or a change of code"
            ),
            offset=offset,
            confidence=0.0,
            stretch=(start, stop),
            stray_words=found.stray_words[:0],
        )

    def _between_markers(self, head: Floats) -> Recognition | None:
        period = None if self.space.period else marker_period(head)
        if period is None:
            return None
        marker = longest_run(constant_columns(head, period))[1]
        lengths = [n for n in self.space.lengths if period / 3 < n < period]
        if not lengths or (period in self.space.lengths and marker < 0.4 * period):
            return None
        space = replace(self.space, lengths=lengths, period=period)
        found = Search(self.stream, space, self.erased).run()
        return found if found.detected else None

    def _nothing(self, stretch: int) -> Recognition:
        if not self.stream.any():
            return Recognition(TOO_LITTLE, "every value is zero")
        words = self.stream.size // (self.space.period or self.space.lengths[0])
        if words < _FEW_WORDS or self.stream.size < 256:
            return Recognition(TOO_LITTLE, f"{self.stream.size} samples hold too few words to tell")
        most = self.stream.size // FEWEST_SCREENED_WORDS
        lengths = sorted({self.space.lengths[0], max(n for n in self.space.lengths if n <= most)})
        reason = f"the bits look random at length {' to '.join(map(str, lengths))}"
        if self.stream.size > (_LATER_STRETCHES + 1) * stretch:
            reason += f", in {_LATER_STRETCHES + 1} stretches of {stretch} samples"
        return Recognition(NO_CODE, reason, length_evidence=self.by_length)

    def _words(self, framing: Framing) -> Floats:
        return without(framing.words(self.stream), self.erased)

    def _contend(self, head: Floats, scale: float) -> list[_Candidate]:
        """Fits the leads that might win, best first."""
        leads = find_leads(beliefs(head, scale), self.space)
        leads = [lead for lead in leads if lead.score > -3 and len(self._words(lead.framing)) > 1]
        for lead in leads:
            length = lead.framing.length
            self.by_length[length] = max(self.by_length[length], lead.score)
        if not leads:
            return []
        close = [lead for lead in leads[:_FINALISTS] if lead.score > 0.85 * leads[0].score - 15]
        candidates = [self._fit(close[0], scale)]
        candidates += [
            self._fit(lead, scale) for lead in close[1:] if not candidates[0].covers(lead)
        ]
        candidates = _ranked(candidates)
        # Differences are noisier, so their leads understate a code with frozen values.
        if not candidates[0].standard:
            others = [lead for lead in leads if lead.differenced and lead.score > _HINT][:2]
            candidates += [self._fit(lead, scale) for lead in others if lead not in close]
        return _ranked(candidates)

    def _fit(self, lead: Lead, scale: float) -> _Candidate:
        framing = lead.framing
        words = self._words(framing)
        used = words[: np.clip(_FIT_SAMPLES // framing.length, _LEAD_WORDS, _FIT_WORDS)]
        fit = fit_words(framing.rows(used), scale, lead.differenced)
        if len(self.space.orders) > 1 and _cost_of_reversal(fit) < -1:
            order = bit_reversal(framing.length)
            other = settle(
                replace(
                    fit, soft=fit.soft[order], pattern=fit.pattern[order], values=fit.values[order]
                )
            )
            if other.score > 0.9 * fit.score:
                fit, framing = other, replace(framing, bit_reversed=not framing.bit_reversed)
        if self._is_two_words(fit, framing):
            half = framing.length // 2
            shorter = Framing(half, framing.offset % half, half, framing.bit_reversed)
            return self._fit(replace(lead, framing=shorter), fit.scale)
        # Candidates of all lengths compete over the same stretch of the stream.
        stretch = min(len(words), max(len(used), _FIT_SAMPLES / framing.period)) / len(used)
        score = fit.score + fit.contest.evidence * (stretch - 1)
        return _Candidate(framing, fit, score - self.space.cost(framing.length))

    def _is_two_words(self, fit: Fit, framing: Framing) -> bool:
        """Two words of one code are also a word of twice the length."""
        patterns, values = (
            each[framing.order].reshape(2, -1) for each in (fit.pattern, fit.values)
        )
        allowed = self.space.period is None and framing.length // 2 in self.space.lengths
        return allowed and np.array_equal(*patterns) and not values[0].any()

    def _sample(self, candidate: _Candidate) -> Sample:
        return Sample(
            candidate.fit,
            candidate.framing,
            self.stream,
            self._words(candidate.framing),
            blind=len(self.space.lengths) > 1 or not self.space.aligned,
            told_of_erasures=self.erased.size > 0,
        )

    def _judge(self, candidates: list[_Candidate]) -> Recognition:
        first = candidates[0]
        if first.standard:
            return self._try(first, candidates)
        found = self._try(replace(first, fit=read_directly(first.fit)), candidates)
        if found.length not in (None, first.framing.length) or not (cover := complete(first.fit)):
            return found
        whole, chance = replace(first, fit=cover[0]), cover[1]
        if chance and (checked := self._try(whole, candidates[:1])).detected:
            if chance >= CONFIDENT:
                return replace(checked, confidence=chance)
            reason = "a CRC holds in several sets, which differ by leading bits that are always 0"
            return replace(checked, verdict=TOO_LITTLE, reason=reason, confidence=chance)
        hidden = np.sum(whole.fit.pattern & ~first.fit.pattern)
        doubted = hides_payload(first.fit, whole.fit) if found.detected else hidden > 2
        if doubted and is_well_framed(self._sample(whole)):
            reason = (
                f"the words fit a standard ({first.framing.length}, {whole.fit.pattern.sum()}) "
                f"code, but {hidden} of its bits hardly change, and no CRC tells whether they are "
                "payload or frozen"
            )
            return replace(self._describe(whole), verdict=POOR_FIT, reason=reason, confidence=0.0)
        return found

    def _try(self, winner: _Candidate, candidates: list[_Candidate]) -> Recognition:
        sample = self._sample(winner)
        if shorter := self._without_filler(sample):
            return shorter
        strays = np.flatnonzero(sample.word_ratios < _STRAY)
        found = replace(self._describe(winner), stray_words=strays)
        for verdict, reason in objections(sample):
            if verdict == NO_CODE:
                return Recognition(verdict, reason)
            return replace(found, verdict=verdict, reason=reason, confidence=0.0)
        if winner.fit.score - self.space.cost(sample.length) < _DETECTION:
            reason = f"there are signs of a {sample.name} code, but chance could explain them"
            return replace(found, verdict=TOO_LITTLE, reason=reason, confidence=0.0)
        rivals = [each for each in candidates if each.framing != winner.framing]
        rivals = [each for each in rivals if each.codebook() != candidates[0].codebook()]
        if winner.fit is not candidates[0].fit:  # A direct reading is the same in both bit orders.
            rivals = [each for each in rivals if each.codebook()[:2] != winner.codebook()[:2]]
        doubt = sum(math.exp(rival.score - winner.score) for rival in rivals)
        found = replace(found, confidence=found.confidence / (1 + doubt))
        if found.confidence < CONFIDENT:
            reason = (
                f"a code near {sample.name} is there, but the chance of having it exactly is "
                f"{found.confidence:.2f}; more words or less noise would settle it"
            )
            return replace(found, verdict=TOO_LITTLE, reason=reason)
        return found

    def _without_filler(self, sample: Sample) -> Recognition | None:
        """A word and a marker or gap as long as itself make a valid word of twice the length."""
        shorter = [length for length in self.space.lengths if length < sample.length]
        filler = longest_run(sample.constant | sample.erased)[1]
        if not (shorter and sample.dimension and filler >= sample.length // 2):
            return None
        space = replace(self.space, lengths=shorter, period=sample.framing.period, aligned=False)
        return Search(self.stream, space, self.erased).run()

    def _describe(self, candidate: _Candidate) -> Recognition:
        framing, fit = candidate.framing, candidate.fit
        confidence, by_position = fit.contest.confidence()
        evidence = frozen_evidence(fit.contest.leaves).sum(axis=1, dtype=float)
        order = np.arange(framing.length)
        # Only the design tells the two bit orders apart. Where it does not, the order is natural.
        if len(self.space.orders) > 1 and framing.bit_reversed and _cost_of_reversal(fit) < 1:
            order = bit_reversal(framing.length)
            framing = replace(framing, bit_reversed=False)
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
            llr_scale=fit.scale,
            words=fit.soft.shape[1],
            evidence=fit.contest.evidence,
            position_confidence=by_position[order],
            position_evidence=evidence[order],
        )


def _ranked(candidates: list[_Candidate]) -> list[_Candidate]:
    """The best candidate of each framing, best first."""
    best = {each.framing: each for each in sorted(candidates, key=lambda each: each.score)}
    return sorted(best.values(), key=lambda each: -each.score)


def _cost_of_reversal(fit: Fit) -> float:
    return design_cost(fit.pattern[bit_reversal(len(fit.pattern))]) - design_cost(fit.pattern)
