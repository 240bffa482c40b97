"""The information sets that may have made some words, given that a constant bit looks frozen.

A cover is a standard set that holds all the positions which were seen to vary.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import Bits, PolarCode
from ..phy.rate_matching import RateMatching
from .arrays import InfoSet, transform
from .fit import Fit, values_cost
from .payload_model import fields_cost, predictability, text_bits
from .priors import Catalogue, of_length
from .soft import Floats, frozen_evidence
from .word_score import WordScorer

# The standard sets that are tried around the one that was seen, those with the fewest constant bits
# first. Text has so many that more sets are tried for it.
_COVERS, _TEXT_COVERS = 12, 48
# Neighbouring designs of the catalogue differ in up to so many positions at 1024 bits. Each is as
# likely as a move at the boundary of a set that is near a standard one.
_TRIMMED, _TRIM_COST = 3, 5.0
# The cleanest words that are tried for a CRC. Two dozen show one of 6 bits in a third of them.
_CRC_WORDS = 24
# Rivals with lower odds than exp(-7), one in a thousand, go unmentioned.
WORTH_NAMING = 7.0
# More nats than any prior here can make up for.
_HOPELESS = 50.0
# The form that the user does not expect, or the bit-reversed order.
OTHER_FORM = 1.0
# A whole word from a set that was made for puncturing: 200 times rarer than a first byte of zeros.
_FROZEN_START = 10.0
# A reading that gives codewords too loses only noise, and keeps this share of the words' scores.
_SAME_FIT = 0.9
# A cover that leaves under one in so many of the constant positions frozen explains nothing.
_LEAST_FROZEN = 5
# The share of words in which a constant bit may be decoded wrongly.
_WRONG_BITS = 0.05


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
        return bool(
            self._scorer.of_words(self._words(reading)).clip(0).sum() >= _SAME_FIT * self._fit
        )

    def _bits(self, reading: int, systematic: bool) -> Bits:
        """All of u, or of x if `systematic`: (words, length)."""
        if systematic:
            return transform(self.bits(reading, False))
        decoded = self.code.decode(self._words(reading), 4)
        bits = np.empty((len(decoded), self.code.length), np.uint8)
        bits[:, self.code.frozen_positions] = self.code.frozen_values
        bits[:, self.code.info_positions] = decoded
        return bits

    def _predictability(self, reading: int, systematic: bool) -> NDArray[np.float64]:
        """At each position. A counter's carry comes from the next one that changes, since those
        between may be frozen in the set that is asked about."""
        bits, savings = self.bits(reading, systematic), np.zeros(self.code.length)
        positions = self.code.info_positions
        steady = np.abs(bits[:, positions].mean(axis=0) - 0.5) > 0.5 - _WRONG_BITS
        for group in positions[steady], positions[~steady]:
            if len(group):
                savings[group] = predictability(bits[:, group])
        return savings

    def cleanest(self, reading: int, systematic: bool, info_set: InfoSet) -> Bits:
        return self.bits(reading, systematic)[self._ranked[:_CRC_WORDS]][:, info_set]


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """An information set, the positions in it that looked frozen, and its cost in nats."""

    matching: RateMatching
    info_set: InfoSet
    values: Bits
    hidden: InfoSet
    cost: float
    decoded: _Decoded
    # Which of the fit's positions each one is, in this bit order.
    order: NDArray[np.int32]
    # Whether it is no standard set, but one without its first positions.
    frozen_start: bool = False

    @property
    def codebook(self) -> bytes:
        return self.info_set[self.order].tobytes()


def candidate_sets(
    fit: Fit,
    seen: Fit,
    fitted: RateMatching,
    matching: RateMatching,
    words: Callable[[int], Floats],
    base: int,
) -> Iterator[CandidateSet]:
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
    if worse > 4 * WORTH_NAMING:
        return
    of_order = OTHER_FORM * (matching.sources[0] == 0 and matching.sources[1] == length // 2)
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
        yield CandidateSet(
            matching,
            info_set,
            values,
            info_set & False,
            cost,
            decoded(info_set, values),
            order,
            bool(shaped) and not priors.catalogue.constructions(info_set),
        )
    info_set, values = fit.info_set[order], fit.values[order]
    if covers and info_set.any():
        shared = decoded(covers[0][0] | info_set, values)
        for each, cost in covers:
            yield CandidateSet(
                matching, each, values, each & ~info_set, cost + of_order, shared, order
            )


def _covers(fit: Fit, order: NDArray[np.int32]) -> list[tuple[InfoSet, float]]:
    """Standard sets that hold the positions which vary and some which do not, and their costs."""
    info_set, values, catalogue = fit.info_set[order], fit.values[order], fit.priors.catalogue
    # What freezing a position that varies would lose, and a nat for each that does not vary.
    losses = (
        np.maximum(-frozen_evidence(fit.set_search.bit_channels).sum(axis=1)[order], 0) * info_set
    )
    odds = np.where(info_set, -np.minimum(losses, _HOPELESS), 1 - 2.0 * values)
    covers, favoured = [], catalogue.favoured(odds, _TEXT_COVERS)
    may_be_one = (info_set | (values > 0))[None]
    as_text = [each for each in favoured[_COVERS:] if text_bits(may_be_one[:, each]) is not None]
    for each in favoured[:_COVERS] + as_text:
        hidden, lost = each & ~info_set, losses[~each].sum()
        if hidden.any() and lost < _HOPELESS and _LEAST_FROZEN * np.sum(~each) > np.sum(~info_set):
            cost = catalogue.cost(each) + lost + values_cost(values[~each])
            cost += min(values_cost(values[hidden]), hidden.sum() * math.log(2))
            covers.append((each, cost, cost + fields_cost(hidden[each])))
    # Only a CRC could bring a costly set to the front, and the bits must look odd for that.
    margin = 2 * WORTH_NAMING if catalogue.holds(info_set) else _HOPELESS
    least = min((total for *_, total in covers), default=0)
    kept = [(each, cost) for each, cost, total in covers if total < least + margin]
    return kept + (_trimmed(*kept[0], info_set, catalogue) if kept else [])


def cost_with_fields(varying: InfoSet) -> float:
    """Of the likeliest whole word in which just these positions vary, and its constant fields."""
    own = of_length(len(varying))
    covers = own.catalogue.favoured(np.where(varying, -_HOPELESS, 1), _COVERS)
    costs = [(own.catalogue.cost(each), each) for each in covers if each[varying].all()]
    costs.append((own.cost(varying), varying))
    return min(cost + fields_cost(~varying[each]) for cost, each in costs)


def _trimmed(
    cover: InfoSet, cost: float, seen: InfoSet, catalogue: Catalogue
) -> list[tuple[InfoSet, float]]:
    """A design between two of the catalogue's is covered only by a larger set. These are that set
    without some of its weakest positions that never change."""
    hidden = cover & ~seen
    if hidden.sum() <= _TRIMMED or catalogue.holds(seen):
        return []
    weakest, positions = catalogue.weakest(cover, hidden, _TRIMMED), np.arange(len(cover))
    choices = (each for size in range(_TRIMMED) for each in combinations(weakest, size + 1))
    return [(cover & ~np.isin(positions, each), cost + _TRIM_COST * len(each)) for each in choices]


def one_move_away(
    sets: list[CandidateSet], tried: set[bytes], catalogue: Catalogue
) -> Iterator[CandidateSet]:
    """Covers with none or one of their constant positions, or without one of the weakest. For a
    design that the catalogue lacks, only a CRC can show that such a set is the one. Each is added
    to the codebooks that were `tried`."""
    positions = np.arange(catalogue.length)
    covers = [each for each in sets if each.hidden.sum() > 1]
    covers.sort(key=lambda each: each.cost + fields_cost(each.hidden[each.info_set]))
    for cover in covers[: _COVERS // 2]:
        alone = np.flatnonzero(cover.hidden) if cover.hidden.sum() <= 2 * _TRIMMED else ()
        choices = [positions < 0, *(positions == each for each in alone)]
        if cover.hidden.sum() > _TRIMMED:
            weakest = catalogue.weakest(cover.info_set, cover.hidden, _TRIMMED)
            choices += [cover.hidden & (positions != each) for each in weakest]
        for hidden in choices:
            info_set = cover.info_set & ~cover.hidden | hidden
            one = replace(cover, info_set=info_set, hidden=hidden, cost=cover.cost + _TRIM_COST)
            if info_set.any() and one.codebook not in tried:
                tried.add(one.codebook)
                yield one
