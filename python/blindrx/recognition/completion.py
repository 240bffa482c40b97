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
from .crcs import Match, common_divisor, find_crc
from .fit import Fit, read_directly, values_cost
from .framing import transform
from .payload_model import fields_cost, predictability
from .priors import InfoSet
from .set_search import frozen_evidence
from .soft import Floats
from .window import SearchSpace
from .word_score import WordScorer

_COVERS = 12
# The cleanest words that are tried for a CRC. Two dozen show one of 6 bits in a third of them.
_CRC_WORDS = 24
# Rivals with lower odds than exp(-7), one in a thousand, go unmentioned.
_WORTH_NAMING = 7.0
# More nats than any prior here can make up for.
_HOPELESS = 50.0
# The form that the user does not expect, or the bit-reversed order.
_OTHER_FORM = 1.0
# A whole word from a set that was made for puncturing: 200 times rarer than a first byte of zeros.
_FROZEN_START = 10.0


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


class _Decoded:
    """The words under each reading, decoded with a set that holds several candidates."""

    def __init__(self, code: PolarCode, words: Callable[[int], Floats], base: int) -> None:
        self.code, self._words, self._scorer = code, words, WordScorer(code)
        scores = self._scorer.of_words(words(base))
        self._fit, self._ranked = scores.clip(0).sum(), np.argsort(-scores, kind="stable")
        self.bits, self.keeps = cache(self._bits), cache(self._keeps)
        self.predictability = cache(self._predictability)

    def _keeps(self, reading: int) -> bool:
        """Whether this reading gives words of the code as well."""
        return bool(self._scorer.of_words(self._words(reading)).clip(0).sum() >= 0.9 * self._fit)

    def _bits(self, reading: int, systematic: bool) -> Bits:
        """All of u, or of x if `systematic`: (words, length)."""
        if systematic:
            return transform(self.bits(reading, False).T).T
        decoded = self.code.decode(self._words(reading), 4)
        bits = np.empty((len(decoded), self.code.length), np.uint8)
        bits[:, self.code.frozen_positions] = self.code.frozen_values
        bits[:, self.code.info_positions] = decoded
        return bits

    def _predictability(self, reading: int, systematic: bool) -> NDArray[np.float64]:
        """At each position. A counter's carry comes from the next information position."""
        savings, positions = np.zeros(self.code.length), self.code.info_positions
        savings[positions] = predictability(self.bits(reading, systematic)[:, positions])
        return savings

    def cleanest(self, reading: int, systematic: bool, info_set: InfoSet) -> Bits:
        return self.bits(reading, systematic)[self._ranked[:_CRC_WORDS]][:, info_set]


@dataclass(frozen=True, eq=False)
class _Set:
    """An information set, the positions in it that looked frozen, and its cost in nats."""

    matching: RateMatching
    info_set: InfoSet
    values: Bits
    hidden: InfoSet
    cost: float
    decoded: _Decoded
    # Which of the fit's positions each one is, in this bit order.
    order: NDArray[np.int32]

    @property
    def codebook(self) -> bytes:
        return self.info_set[self.order].tobytes()


@dataclass(frozen=True, eq=False)
class _Explanation:
    set: _Set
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
    sets = [each for m in matchings for each in _sets(fit, seen, matchings[0], m, words, base)]
    forms = [each for one in sets for each in _forms(one, base, space)]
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


def _sets(
    fit: Fit,
    seen: Fit,
    fitted: RateMatching,
    matching: RateMatching,
    words: Callable[[int], Floats],
    base: int,
) -> Iterator[_Set]:
    """The set as it was seen, and the standard sets that hold the words too."""
    priors, length = fit.priors, len(fit.info_set)
    order = np.arange(length, dtype=np.int32)
    if matching != fitted:
        order[matching.sources] = fitted.sources
    info_set, values = seen.info_set[order], seen.values[order]

    def decoded(information: InfoSet, frozen: Bits) -> _Decoded:
        positions, kept = np.flatnonzero(information), frozen[~information]
        return _Decoded(
            PolarCode(length, positions, False, kept, rate_matching=matching), words, base
        )

    # Only the design tells the two bit orders apart. Where it does not, the order is natural.
    worse = priors.cost(info_set) - priors.cost(seen.info_set) if matching != fitted else 0
    if worse > 4 * _WORTH_NAMING:
        return
    of_order = _OTHER_FORM * (matching.sources[0] == 0 and matching.sources[1] == length // 2)
    covers = _covers(fit, order)
    if info_set.any():
        cost = (
            fit.set_search.evidence - fit.set_search.score + values_cost(values[~info_set]) + worse
        )
        # A designer who punctures a code freezes its first positions, whatever their rank.
        behind = np.arange(length) >= info_set.argmax()
        shaped = [
            cost + _FROZEN_START for each, cost in covers if (each & behind == info_set).all()
        ]
        cost = min([cost, *shaped]) + of_order
        yield _Set(
            matching, info_set, values, info_set & False, cost, decoded(info_set, values), order
        )
    info_set, values = fit.info_set[order], fit.values[order]
    if covers and info_set.any():
        shared = decoded(covers[0][0] | info_set, values)
        for each, cost in covers:
            yield _Set(matching, each, values, each & ~info_set, cost + of_order, shared, order)


def _covers(fit: Fit, order: NDArray[np.int32]) -> list[tuple[InfoSet, float]]:
    """Standard sets that hold the positions which vary and some which do not, and their costs."""
    info_set, values, catalogue = fit.info_set[order], fit.values[order], fit.priors.catalogue
    # What freezing a position that varies would lose, and a nat for each that does not vary.
    losses = (
        np.maximum(-frozen_evidence(fit.set_search.bit_channels).sum(axis=1)[order], 0) * info_set
    )
    odds = np.where(info_set, -np.minimum(losses, _HOPELESS), 1 - 2.0 * values)
    covers = []
    for each in catalogue.favoured(odds, _COVERS):
        hidden, lost = each & ~info_set, losses[~each].sum()
        # A set that explains only a fifth of what looked frozen explains nothing.
        if hidden.any() and lost < _HOPELESS and 5 * np.sum(~each) > np.sum(~info_set):
            cost = catalogue.cost(each) + lost + values_cost(values[~each])
            cost += min(values_cost(values[hidden]), hidden.sum() * math.log(2))
            covers.append((each, cost, cost + fields_cost(hidden[each])))
    # Only a CRC could bring a costly set to the front, and the bits must look odd for that.
    margin = 2 * _WORTH_NAMING if catalogue.holds(info_set) else _HOPELESS
    least = min((total for *_, total in covers), default=0)
    return [(each, cost) for each, cost, total in covers if total < least + margin]


def _forms(
    one: _Set, base: int, space: SearchSpace, polynomial: int | None = None
) -> Iterator[_Explanation]:
    """Both forms, with I and Q either way round. Signs change only a CRC's mask, and wait."""
    polynomial = polynomial or space.crc
    for reading in base, base ^ readings.SWAPPED:
        for systematic in (False, True) if reading == base or one.decoded.keeps(reading) else ():
            messages = one.decoded.cleanest(reading, systematic, one.info_set)
            crc = (
                None
                if polynomial == 0
                else find_crc(messages, (polynomial,) if polynomial else None)
            )
            yield _Explanation(
                one, systematic, reading, crc, *_payload(one, reading, systematic, crc, space)
            )


def _payload(
    one: _Set, reading: int, systematic: bool, crc: Match | None, space: SearchSpace
) -> tuple[float, float]:
    """What the payload model saves in each word, and the whole explanation's cost."""
    savings, hidden = (
        one.decoded.predictability(reading, systematic)[one.info_set],
        one.hidden[one.info_set],
    )
    cost, constant = one.cost + _OTHER_FORM * (systematic != space.systematic), int(hidden.sum())
    # The fit has already been paid for the bits that looked frozen. In systematic form they are
    # other bits of the payload, and if none is constant they need an explanation of their own.
    if systematic:
        predictable, saving = savings > 0, max(0, savings.sum() - constant * math.log(2))
        cost += fields_cost(hidden) if constant > predictable.sum() else 0
    else:
        predictable, saving = (savings > 0) | hidden, savings[~hidden].sum()
    size = len(hidden) - (crc.crc.width if crc else 0)
    cost += fields_cost(predictable[:size]) + (
        fields_cost(hidden[size:]) if hidden[size:].any() else 0
    )
    return float(saving), cost


def _with_unlisted_crc(forms: list[_Explanation], space: SearchSpace) -> list[_Explanation]:
    base = forms[0].reading
    for each in sorted(forms, key=lambda each: each.cost)[:2]:
        if divisor := common_divisor(each.messages):
            sets = dict.fromkeys(form.set for form in forms)
            return [new for one in sets for new in _forms(one, base, space, divisor) if new.crc]
    return []


def _ranked(
    forms: list[_Explanation], reading_costs: NDArray[np.float64], count: int
) -> list[_Explanation]:
    """The explanations that may win, under each choice of signs, best first."""
    most = max((each.saving for each in forms), default=0)

    def merit(each: _Explanation) -> float:
        # The payload model is rough, so only a clear difference in its savings counts.
        shortfall = max(0, (0.7 * most - each.saving) * count - _WORTH_NAMING)
        return (each.crc.gain if each.crc else -shortfall) - each.cost

    best = max(map(merit, forms), default=0)
    ranked = []
    for each in forms:
        if merit(each) < best - 2 * _WORTH_NAMING - (each.crc.crc.width if each.crc else 0):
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
    unusual = crc.width * math.log(2) + 3
    mask_cost = crc.usual_masks(int(each.set.info_set.sum())).get(match.mask, unusual)
    return replace(signed, crc=replace(match, gain=each.crc.gain + unusual - mask_cost))


def _summary(
    best: _Explanation, code: PolarCode, ranked: list[_Explanation], seen: Fit, sets: list[_Set]
) -> Completion:
    odds = np.exp(np.array([each.score for each in ranked]) - best.score)
    own = np.array([each.set.codebook == best.set.codebook for each in ranked])
    rivals = [each for each, same in zip(ranked, own, strict=True) if not same]
    ties = float(odds[~own].sum() / odds[own].sum())
    tie = _describe_tie(best, rivals[0]) if ties > math.exp(-_WORTH_NAMING) else ""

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
    catalogue = seen.priors.catalogue
    constructions = catalogue.constructions(best.set.info_set)
    checked = best.crc.crc.width * best.crc.share * math.log(2) if best.crc else 0
    near = [each for each in ranked if each.score > best.score - _WORTH_NAMING]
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
        ),
        bool(constructions),
        constructions,
        by_position,
    )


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
