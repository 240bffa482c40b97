"""From the structure that the words show to the transmitter that made them.

A constant payload bit looks frozen. Both bit orders, both systematic forms and the eight readings
of QPSK often give one codebook. All such explanations fit the soft bits equally well, so they are
ranked by their priors, by a CRC, by a sync word, and by how predictable they make the payload.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import Bits, PolarCode
from ..phy.rate_matching import RateMatching
from . import readings
from .candidate_sets import OTHER_FORM, WORTH_NAMING, CandidateSet, candidate_sets, one_move_away
from .crcs import Match, common_divisor, find_crc
from .fit import Fit, read_directly
from .payload_model import fields_cost, text_bits, text_cost
from .soft import Floats
from .window import SearchSpace

SHIFTED_FIELD = "bits that never change may lie at other positions"
# The payload model is rough, so a form counts as worse only below this share of the best savings.
_SIMILAR_SAVING = 0.7
# A bit whose share of ones is this close to a half is nearer to random than to constant.
_NEAR_HALF = 0.25
# Nats against a CRC's mask being none of the usual ones: about one design in twenty.
_UNUSUAL_MASK = 3


@dataclass(frozen=True, eq=False)
class Completion:
    """`gain` is the nats a word that the CRC and the predictable bits add to the fit's evidence.
    `cost` replaces the fit's own. The other fields are those of a `Hypothesis`."""

    code: PolarCode
    reading: int
    gain: float
    cost: float
    doubt: float
    ties: float
    tie: str
    choices: tuple[str, ...]
    standard: bool
    constructions: tuple[str, ...]
    position_confidence: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class _Explanation:
    set: CandidateSet
    systematic: bool
    reading: int
    crc: Match | None
    # Nats a word that the payload model saves.
    saving: float
    cost: float
    score: float = 0.0

    @property
    def messages(self) -> Bits:
        return self.set.decoded.cleanest(self.reading, self.systematic, self.set.info_set)

    @property
    def payloads(self) -> Bits:
        return self.messages[:, : -self.crc.crc.width if self.crc else None]

    def code(self) -> PolarCode:
        info_set, count = self.set.info_set, int(self.set.info_set.sum())
        return PolarCode(
            len(info_set),
            np.flatnonzero(info_set),
            frozen_values=self.set.values[~info_set],
            systematic=self.systematic,
            rate_matching=self.set.matching,
            **(self.crc.crc.settings(count, self.crc.mask) if self.crc else {}),
        )


def complete(
    fit: Fit,
    matchings: Sequence[RateMatching],
    words: Callable[[int], Floats],
    reading_costs: NDArray[np.float64],
    base: int,
    space: SearchSpace,
) -> Completion | None:
    """`fit` is of words under the reading `base` and the first of `matchings`. A second one is the
    other bit order. `words` gives some consecutive, different ones under any reading."""
    seen = fit if fit.priors.catalogue.holds(fit.info_set) else read_directly(fit)
    words = cache(words)
    sets = [
        each for m in matchings for each in candidate_sets(fit, seen, matchings[0], m, words, base)
    ]
    forms = [each for one in sets for each in _forms(one, base, space)]
    if space.crc != 0:
        # A CRC cannot see leading zeros, so it may hold in a neighbour of its own set as well.
        checked = list(dict.fromkeys(each.set for each in forms if each.crc))
        tried = {each.codebook for each in sets}
        others = one_move_away(checked or sets, tried, fit.priors.catalogue)
        forms += [each for one in others for each in _forms(one, base, space, checked=True)]
    if forms and not any(each.crc for each in forms) and space.crc is None:
        forms += _with_unlisted_crc(forms, space)
    ranked = _ranked(forms, reading_costs, len(words(base)))
    for index, best in enumerate(ranked):
        try:
            return _summary(
                best, best.code(), ranked[index:], fit if best.set.hidden.any() else seen, sets
            )
        except ValueError:  # Not every set has a systematic form.
            continue
    return None


def _forms(
    one: CandidateSet,
    base: int,
    space: SearchSpace,
    polynomial: int | None = None,
    checked: bool = False,
) -> Iterator[_Explanation]:
    """Both forms, with I and Q either way round. If `checked`, only those that have a CRC.

    The signs of I and Q change only a CRC's mask, and are chosen later.
    """
    polynomial = polynomial or space.crc
    for reading in base, base ^ readings.SWAPPED:
        for systematic in (False, True) if reading == base or one.decoded.keeps(reading) else ():
            messages = one.decoded.cleanest(reading, systematic, one.info_set)
            crc = (
                None
                if polynomial == 0
                else find_crc(messages, (polynomial,) if polynomial else None)
            )
            if crc or not checked:
                payload = _payload(one, reading, systematic, crc, space)
                yield _Explanation(one, systematic, reading, crc, *payload)


def _payload(
    one: CandidateSet, reading: int, systematic: bool, crc: Match | None, space: SearchSpace
) -> tuple[float, float]:
    """What the payload model saves in each word, and the whole explanation's cost."""
    savings, hidden = (
        one.decoded.predictability(reading, systematic)[one.info_set],
        one.hidden[one.info_set],
    )
    cost, constant = one.cost + OTHER_FORM * (systematic != space.systematic), int(hidden.sum())
    # The fit has already been paid for the bits that looked frozen. In systematic form each is
    # a sum of payload bits, and needs an explanation of its own unless all those are predictable.
    if systematic:
        predictable, saving = savings > 0, max(0, savings.sum() - constant * math.log(2))
        positions = np.flatnonzero(one.info_set)
        summed = positions[hidden, None] & ~positions[~predictable] == 0
        cost += fields_cost(hidden) if summed.any() else 0
    else:
        # With I and Q swapped, one of them may be the copy of its neighbour, and no constant.
        ones = one.decoded.cleanest(reading, False, one.hidden).mean(axis=0)
        copies = np.flatnonzero(hidden)[abs(ones - 0.5) < _NEAR_HALF]
        predictable = (savings > 0) | hidden
        saving = max(0, savings[~hidden].sum() - len(copies) * math.log(2))
    size = len(hidden) - (crc.crc.width if crc else 0)
    of_fields = fields_cost(predictable[:size])
    if of_fields > text_cost(size) and hidden.any() and not systematic:
        high = text_bits(one.decoded.cleanest(reading, False, one.info_set)[:, :size])
        if high is not None and high[hidden[:size]].all():
            of_fields = text_cost(size)
    cost += of_fields + (fields_cost(hidden[size:]) if hidden[size:].any() else 0)
    return float(saving), cost


def _with_unlisted_crc(forms: list[_Explanation], space: SearchSpace) -> list[_Explanation]:
    base = forms[0].reading
    for each in sorted(forms, key=lambda each: each.cost)[:2]:
        if divisor := common_divisor(each.messages):
            sets = dict.fromkeys(form.set for form in forms)
            return [new for one in sets for new in _forms(one, base, space, divisor, True)]
    return []


def _ranked(
    forms: list[_Explanation], reading_costs: NDArray[np.float64], count: int
) -> list[_Explanation]:
    """The explanations that may win, under each choice of signs, best first."""
    most = max((each.saving for each in forms), default=0)

    def merit(each: _Explanation) -> float:
        shortfall = max(0, (_SIMILAR_SAVING * most - each.saving) * count - WORTH_NAMING)
        return (each.crc.gain if each.crc else -shortfall) - each.cost

    best = max(map(merit, forms), default=0)
    ranked = []
    for each in forms:
        if merit(each) < best - 2 * WORTH_NAMING - (each.crc.crc.width if each.crc else 0):
            continue
        for reading in range(
            each.reading & readings.SWAPPED, (each.reading & readings.SWAPPED) + 4
        ):
            if reading == each.reading or each.set.decoded.keeps(reading):
                signed = _signed(each, reading)
                ranked.append(replace(signed, score=merit(signed) - reading_costs[reading]))
    return sorted(ranked, key=lambda each: -each.score)


def _signed(each: _Explanation, reading: int) -> _Explanation:
    """A usual mask is as good as one more word that passes."""
    signed = replace(each, reading=reading)
    if not each.crc:
        return signed
    crc = each.crc.crc
    match = find_crc(signed.messages, (crc.polynomial,))
    if not match or match.crc != crc:
        return replace(signed, crc=None)
    unusual = crc.width * math.log(2) + _UNUSUAL_MASK
    mask_cost = crc.usual_masks(int(each.set.info_set.sum())).get(match.mask, unusual)
    return replace(signed, crc=replace(match, gain=each.crc.gain + unusual - mask_cost))


def _summary(
    best: _Explanation,
    code: PolarCode,
    ranked: list[_Explanation],
    seen: Fit,
    sets: list[CandidateSet],
) -> Completion:
    odds = np.exp(np.array([each.score for each in ranked]) - best.score)
    same_set = np.array([each.set.codebook == best.set.codebook for each in ranked])
    # Sets that differ only in where a constant field lies give the same payloads, CRC and all.
    own = same_set | [_same_checked_payloads(best, each) for each in ranked]
    shifted = [each for each, flag in zip(ranked, own & ~same_set, strict=True) if flag]
    moved = odds[own & ~same_set].sum() > math.exp(-WORTH_NAMING) * odds[same_set].sum()
    rivals = [each for each, same in zip(ranked, own, strict=True) if not same]
    ties = float(odds[~own].sum() / odds[own].sum())
    tie = _describe_tie(best, rivals[0]) if ties > math.exp(-WORTH_NAMING) else ""
    # The catalogue lacks most designs between its own, so those are rivals without being listed.
    catalogue = seen.priors.catalogue
    moved = moved or catalogue.may_trade(best.set.info_set, best.set.hidden)
    if best.set.frozen_start and ties < 1:
        ties, tie = 1.0, "the first positions of a standard set may be frozen, or carry zeros"

    confidence, by_position = seen.set_search.confidence()
    by_position = np.where(best.set.hidden, 1 / (1 + ties), by_position[best.set.order])
    if best.set.hidden.any():  # The set is a standard one, so only another such can be its rival.
        standard = [
            each.info_set
            for each in sets
            if each.hidden.any() and each.matching == best.set.matching
        ]
        by_position[np.any(standard, axis=0) == np.all(standard, axis=0)] = 1
    if best.crc:  # It would fail if any position after the first were wrong.
        by_position[code.info_positions[0] + 1 :] = 1
    if best.crc or best.set.hidden.any():
        confidence = float(by_position[~best.set.hidden].prod())
    for each in shifted:
        doubtful = each.set.info_set != best.set.info_set
        by_position[doubtful] = np.minimum(
            by_position[doubtful], 1 / (1 + math.exp(each.score - best.score))
        )
    constructions = catalogue.constructions(best.set.info_set)
    checked = best.crc.crc.width * best.crc.share * math.log(2) if best.crc else 0
    # Inverted bits give a short CRC a usual mask by chance. The prior against unusual masks is only
    # a guess, so it ranks the readings but keeps none from being named.
    margin = WORTH_NAMING + _UNUSUAL_MASK * bool(best.crc)
    near = [each for each in ranked if each.score > best.score - margin]
    return Completion(
        code,
        best.reading,
        best.saving + checked,
        best.cost,
        1 / max(confidence, 1e-300) - 1,
        ties,
        tie,
        (
            *_open_choices(best, [each for each in near if each not in rivals], code),
            *[tie] * bool(tie),
            *[f"{SHIFTED_FIELD}, and give the same payloads"] * bool(moved),
        ),
        bool(constructions),
        constructions,
        by_position,
    )


def _same_checked_payloads(best: _Explanation, other: _Explanation) -> bool:
    alike = best.crc and other.crc and best.set.matching == other.set.matching
    return bool(alike) and np.array_equal(best.payloads, other.payloads)


def _describe_tie(best: _Explanation, rival: _Explanation) -> str:
    sizes = [f"({len(each.set.info_set)}, {each.set.info_set.sum()})" for each in (best, rival)]
    differing = int(np.sum(best.set.info_set != rival.set.info_set))
    cause = (
        "a CRC cannot see leading zeros" if best.crc else "no CRC tells payload from frozen bits"
    )
    other = "another" if sizes[0] == sizes[1] else "a"
    bits = f"{differing} bits that never change" if differing > 1 else "a bit that never changes"
    return f"{other} {sizes[1]} code fits as well as {sizes[0]}: they differ in {bits}, and {cause}"


def _open_choices(best: _Explanation, near: list[_Explanation], code: PolarCode) -> Iterator[str]:
    others = [each for each in near if not np.array_equal(each.payloads, best.payloads)]
    same_order = [each for each in others if each.set.matching == best.set.matching]
    same_form = [each for each in same_order if each.systematic == best.systematic]
    if names := [readings.NAMES[each] for each in sorted({each.reading for each in same_form})]:
        every = len(names) == len(readings.READINGS) - 1
        listed = (
            "inverted or, if they are QPSK, under any turn or mirroring"
            if every
            else ", or ".join(names)
        )
        yield f"the soft bits may also be read {listed}"
    if len(same_form) < len(same_order):
        yield f"the encoder may {'not ' * best.systematic}be systematic"
    if len(same_order) < len(others):
        yield "the other bit order gives the same words"
    usual = best.crc and best.crc.mask in best.crc.crc.usual_masks(code.info_bits)
    if code.frozen_values.any() and not usual:
        yield "the frozen values may come from a scrambler, which would mask the payloads"
