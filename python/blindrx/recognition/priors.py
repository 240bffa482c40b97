"""What to expect of an information set before seeing any data.

A pattern has one flag for each position, true for information. Its cost is -ln(probability), in
nats, and is charged against its evidence. Four families, from narrow to wide: a standard
construction, a few moves away from one, a set that keeps the universal partial order, and any set.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.constructions import LONGEST_5G, reliability_order

Pattern = NDArray[np.bool_]

_UNFORCED_INFORMATION = 4.0
_BROKEN_ORDER = 12.0
_NEAREST_MOVE = 3.0
_TUNED = ("ga", "bec")
_SHARES = {"ga": 0.25, "5g": 0.2, "bec": 0.15, "rm": 0.05, "pw": 0.1}
_DESIGN_ES_N0_DB = np.arange(-14, 9.1, 0.5)
_DESIGN_EB_N0_DB = np.arange(-2, 8.1, 0.5)


@cache
def ordered(length: int) -> Any:
    """No evidence means frozen, unless a worse position already carries information."""
    return kernels.pattern_prior(np.full(length, _UNFORCED_INFORMATION), -_BROKEN_ORDER)


@cache
def cautious(length: int) -> Any:
    """For greedy searches, in which `ordered` lets one false start force all later positions."""
    return kernels.pattern_prior(np.full(length, _UNFORCED_INFORMATION + 1), 0.5)


@cache
def arbitrary(length: int) -> Any:
    return kernels.pattern_prior(np.zeros(length))


class Catalogue:
    """The standard constructions of one length, at every dimension and design SNR."""

    def __init__(self, length: int) -> None:
        fixed = ["5g"] * (length <= LONGEST_5G) + ["pw", "rm"]
        designs = [(name, 0.0) for name in fixed]
        designs += [(name, snr) for name in _TUNED for snr in _DESIGN_ES_N0_DB]
        self.length = length
        self.names = [name for name, _ in designs]
        self.best_first = np.array([reliability_order(length, *each, 1)[::-1] for each in designs])
        self.ranks = np.argsort(self.best_first).astype(np.int32)
        rates_db = 10 * np.log10(np.arange(1, length + 1) / length)
        tuning = np.exp(-(((_DESIGN_ES_N0_DB[:, None] - rates_db - 2) / 3) ** 2) / 2) + 0.02
        self._chances = np.vstack(
            [np.full(length, _SHARES[name]) for name in fixed]
            + [_SHARES[name] * tuning / tuning.sum(axis=0) for name in _TUNED]
        )
        # A set is known by the sum of a random key for each of its positions.
        self._keys = np.random.default_rng(0).integers(1 << 47, size=length)
        self._sums = np.cumsum(self._keys[self.best_first], axis=1)

    def holds(self, pattern: Pattern) -> bool:
        return bool(self._matches(pattern).any())

    def cost(self, pattern: Pattern) -> float:
        """Every dimension is as likely, and designers aim at an Eb/N0 around 2 dB."""
        chance = self._chances[self._matches(pattern), pattern.sum() - 1].sum() / self.length
        return -math.log(chance) if chance else math.inf

    def constructions(self, pattern: Pattern) -> tuple[str, ...]:
        """The name of each construction that gives exactly this set."""
        names = {self.names[order] for order in np.flatnonzero(self._matches(pattern))}
        count = int(pattern.sum())
        if count and not names:
            names = {
                name
                for name in _TUNED
                for snr in _DESIGN_EB_N0_DB
                if pattern[
                    reliability_order(self.length, name, snr, count / self.length)[-count:]
                ].all()
            }
        return tuple(sorted(names, key=self.names.index))

    def favoured(self, frozen_odds: NDArray[Any], count: int) -> list[Pattern]:
        """Distinct standard sets that go least against each position's log odds of being frozen."""
        losses = np.cumsum(frozen_odds.astype(np.float32)[self.best_first], axis=1)
        sizes = np.clip(losses.argmin(axis=1)[:, None] + np.arange(-2, 3), 0, self.length - 1)
        orders = np.broadcast_to(np.arange(len(sizes))[:, None], sizes.shape)
        _, distinct = np.unique(self._sums[orders, sizes], return_index=True)
        orders, sizes = orders.ravel()[distinct], sizes.ravel()[distinct]
        chosen = np.argsort(losses[orders, sizes], kind="stable")[:count]
        return [self.ranks[orders[each]] <= sizes[each] for each in chosen]

    def odds_near(self, standard: Pattern) -> NDArray[np.float64]:
        """Log odds of being frozen, for sets that differ from `standard` near its boundary."""
        ranks = self.ranks[self._matches(standard)]
        distance = np.abs(ranks - (standard.sum() - 0.5)).min(axis=0) - 0.5
        width = max(1, self.length / 128)
        move = _NEAREST_MOVE + math.log(width) + 2 * np.log1p(distance / width)
        return np.where(standard, -move, move)

    def nearest(self, pattern: Pattern, counted: Pattern) -> tuple[Pattern, NDArray[np.int32]]:
        """The standard set that differs least at the `counted` positions, and its ranking."""
        losses = np.cumsum((np.where(pattern, -1, 1) * counted)[self.best_first], axis=1)
        order, last = np.unravel_index(losses.argmin(), losses.shape)
        return self.ranks[order] <= last, self.ranks[order]

    def _matches(self, pattern: Pattern) -> NDArray[np.bool_]:
        keys = self._keys[pattern]
        return self._sums[:, keys.size - 1] == keys.sum()


catalogue = cache(Catalogue)
