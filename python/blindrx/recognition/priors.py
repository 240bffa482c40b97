"""What to expect of an information set before seeing any data.

A set has one flag for each position, true for information. Its cost is -ln(probability), in
nats, and is charged against its evidence. Four families, from narrow to wide: a standard
construction, a few moves away from one, a set that keeps the universal partial order, and any set.
"""

import math
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.constructions import LONGEST_5G, reliability_order
from ..phy.rate_matching import RateMatching
from .arrays import InfoSet
from .soft import Floats

# These are assumptions about designers, in nats. Each family but the standard sets costs this much.
NEAR, _ORDERED, _ARBITRARY = 1.0, 3.0, 3.0
# About one position in 50 is the worst of its kind to carry information.
_UNFORCED_INFORMATION = 4.0
# No designer leaves a position frozen that is better, on every channel, than one that is used.
BROKEN_ORDER = 12.0
# A design of another kind has the opposite choice at one in 20 of the positions next to the limit.
_NEAREST_MOVE = 3.0
_TUNED = ("ga", "bec")
_SHARES = {"ga": 0.25, "5g": 0.2, "bec": 0.15, "rm": 0.05, "pw": 0.1}
# Designers aim at an Eb/N0 with this mean and deviation in dB, and a few at any other.
_USUAL_EB_N0_DB, _EB_N0_SPREAD_DB, _ANY_EB_N0 = 2, 3, 0.02
_DESIGN_ES_N0_DB = np.arange(-14, 9.1, 0.5)
_DESIGN_EB_N0_DB = np.arange(-2, 8.1, 0.5)


class Priors:
    """The families of sets for one length, or for one rate matching, and the kernels on them."""

    def __init__(self, length: int, matching: RateMatching | None = None) -> None:
        self.length, self._matching = length, matching
        self.shortened, self.usable = np.zeros(length, bool), np.ones(length, bool)
        if matching:
            self.shortened[matching.shortened], self.usable[matching.unusable] = True, False
        # Log odds of being frozen that bar the positions which the rate matching leaves useless.
        self.barred = np.where(self.usable, 0, np.inf)

    @cached_property
    def ordered(self) -> Any:
        """No evidence means frozen, unless a worse position already carries information."""
        return kernels.info_set_prior(self.barred + _UNFORCED_INFORMATION, -BROKEN_ORDER)

    @cached_property
    def cautious(self) -> Any:
        """For greedy searches, in which `ordered` lets a false start force all later positions."""
        return kernels.info_set_prior(self.barred + _UNFORCED_INFORMATION + 1, 0.5)

    @cached_property
    def arbitrary(self) -> Any:
        return kernels.info_set_prior(self.barred)

    @cached_property
    def catalogue(self) -> "Catalogue":
        return Catalogue(self.usable, self._matching)

    def arbitrary_cost(self, info_set: InfoSet) -> float:
        return self.arbitrary.cost(info_set) + _ARBITRARY

    def cost(self, info_set: InfoSet) -> float:
        """Under the families that need no other set to start from."""
        ordered = self.ordered.cost(info_set) + _ORDERED
        return min(self.catalogue.cost(info_set), ordered, self.arbitrary_cost(info_set))

    def search(
        self, rows: Floats, inlier_prob: float, prior: Any, list_size: int
    ) -> tuple[Any, Any]:
        """The best sets under `prior`, and the evidence for each."""
        return kernels.search_info_sets(rows, inlier_prob, prior, list_size, self.shortened)

    def evidence(
        self, rows: Floats, inlier_prob: float, info_sets: NDArray[Any]
    ) -> NDArray[np.float64]:
        return kernels.score_info_sets(rows, inlier_prob, info_sets, self.shortened)

    def bit_channels(self, rows: Floats, inlier_prob: float, info_set: InfoSet) -> Floats:
        return kernels.trace_info_set(rows, inlier_prob, info_set, self.shortened)


of_length = cache(Priors)


@lru_cache(maxsize=32)
def of_matching(matching: RateMatching) -> Priors:
    whole = matching.sent_bits == matching.length
    return of_length(matching.length) if whole else Priors(matching.length, matching)


class Catalogue:
    """The standard constructions of one length, at every dimension and design SNR.

    With a rate matching, a designer either allows for it, or skips the positions that it bars.
    """

    def __init__(self, usable: InfoSet, matching: RateMatching | None) -> None:
        self.length = length = len(usable)
        self._usable, self._matching = int(usable.sum()), matching
        fixed = ["5g"] * (length <= LONGEST_5G) + ["pw", "rm"]
        models = [None, matching] if matching else [None]
        designs = [(name, 0.0, matching) for name in fixed]
        designs += [(name, snr, m) for name in _TUNED for m in models for snr in _DESIGN_ES_N0_DB]
        self.names = [name for name, *_ in designs]
        orders = np.array(
            [reliability_order(length, *each[:2], 1, each[2])[::-1] for each in designs]
        )
        if matching:
            orders = np.take_along_axis(orders, np.argsort(~usable[orders], kind="stable"), axis=1)
        self.best_first = orders
        self.ranks = np.argsort(self.best_first).astype(np.int32)
        rates_db = 10 * np.log10(np.arange(1, length + 1) / self._usable)
        sigmas = (_DESIGN_ES_N0_DB[:, None] - rates_db - _USUAL_EB_N0_DB) / _EB_N0_SPREAD_DB
        tuning = np.exp(-(sigmas**2) / 2) + _ANY_EB_N0
        tuning /= tuning.sum(axis=0) * len(models)
        self._chances = np.vstack(
            [np.full(length, _SHARES[name]) for name in fixed]
            + [_SHARES[name] * tuning for name in _TUNED for _ in models]
        )
        self._chances[:, self._usable :] = 0
        # A set is known by the sum of a random key for each of its positions.
        self._keys = np.random.default_rng(0).integers(1 << 47, size=length)
        self._sums = np.cumsum(self._keys[self.best_first], axis=1)

    def holds(self, info_set: InfoSet) -> bool:
        return bool(self._matches(info_set).any())

    def cost(self, info_set: InfoSet) -> float:
        """Every dimension is as likely, and designers aim at an Eb/N0 around 2 dB."""
        chance = self._chances[self._matches(info_set), info_set.sum() - 1].sum() / self.length
        return -math.log(chance) if chance else math.inf

    def constructions(self, info_set: InfoSet) -> tuple[str, ...]:
        """The name of each construction that gives exactly this set."""
        names = {self.names[order] for order in np.flatnonzero(self._matches(info_set))}
        count = int(info_set.sum())
        rate = count / self._usable
        if count and not names:
            names = {
                name
                for name in _TUNED
                for snr in _DESIGN_EB_N0_DB
                if info_set[
                    reliability_order(self.length, name, snr, rate, self._matching)[-count:]
                ].all()
            }
        return tuple(sorted(names, key=self.names.index))

    def favoured(self, frozen_odds: NDArray[Any], count: int) -> list[InfoSet]:
        """Distinct standard sets that go least against each position's log odds of being frozen."""
        losses = np.cumsum(frozen_odds.astype(np.float32)[self.best_first], axis=1)
        sizes = np.clip(losses.argmin(axis=1)[:, None] + np.arange(-2, 3), 0, self._usable - 1)
        orders = np.broadcast_to(np.arange(len(sizes))[:, None], sizes.shape)
        _, distinct = np.unique(self._sums[orders, sizes], return_index=True)
        orders, sizes = orders.ravel()[distinct], sizes.ravel()[distinct]
        chosen = np.argsort(losses[orders, sizes], kind="stable")[:count]
        return [self.ranks[orders[each]] <= sizes[each] for each in chosen]

    def odds_near(self, standard: InfoSet) -> NDArray[np.float64]:
        """Log odds of being frozen, for sets that differ from `standard` near its boundary."""
        ranks = self.ranks[self._matches(standard)]
        distance = np.abs(ranks - (standard.sum() - 0.5)).min(axis=0) - 0.5
        width = max(1, self.length / 128)
        move = _NEAREST_MOVE + math.log(width) + 2 * np.log1p(distance / width)
        # Designs disagree near the boundary alone. A good position that never changes is payload.
        return np.where(standard, -move - distance / width / 2, move)

    def weakest(self, standard: InfoSet, among: InfoSet, count: int) -> NDArray[np.intp]:
        """The positions `among` those of a `standard` set that its construction ranks lowest."""
        worst_first = self.best_first[self._matches(standard).argmax(), ::-1]
        return worst_first[among[worst_first]][:count]

    def may_trade(self, info_set: InfoSet, constant: InfoSet) -> bool:
        """Whether a design at an SNR between two of the catalogue's could have another position
        in place of a `constant` one, and within the same field."""
        if not constant.any():
            return False
        own = [at for at in np.flatnonzero(self._matches(info_set)) if self.names[at] in _TUNED]
        last = len(self.names) - 1
        neighbours = {min(at + side, last) for at in own for side in (-1, 1)} - {*own}
        fields = np.cumsum(info_set & ~constant)
        for other in (self.ranks[at] < info_set.sum() for at in neighbours):
            if np.isin(fields[other & ~info_set], fields[constant & ~other]).any():
                return True
        return False

    def nearest(self, info_set: InfoSet) -> InfoSet:
        """The standard set that differs at the fewest positions."""
        return self.favoured(np.where(info_set, -1, 1), 1)[0]

    def _matches(self, info_set: InfoSet) -> NDArray[np.bool_]:
        keys = self._keys[info_set]
        return self._sums[:, keys.size - 1] == keys.sum()
