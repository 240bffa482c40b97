"""The choice of an information set, and the confidence in it, for words that are aligned."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from .priors import NEAR, Pattern, Priors
from .soft import Floats

# Sizes of the search. They bound its time, and take no part in any score.
_LIST_SIZE = 8
_STANDARD_SETS = 12
_FLIPS = 24
_ROUNDS = 4
# Odds of exp(-20), summed over the longest word, change no confidence in its fourth place.
_BEYOND_DOUBT = 20.0


def frozen_evidence(leaves: NDArray[Any]) -> NDArray[Any]:
    """Each word's evidence, at each position, that the bit there is always 0."""
    return np.log1p(-leaves)


class Contest:
    """Patterns scored on one set of words, by evidence net of their cost under the priors."""

    def __init__(
        self, rows: Floats, trust: float, priors: Priors, entrants: Iterable[Pattern] = ()
    ) -> None:
        self._rows, self._trust, self._length = rows, trust, len(rows)
        self._priors, self._catalogue = priors, priors.catalogue
        self._evidence: dict[bytes, float] = {}
        self._costs: dict[bytes, float] = {}
        self._near: Any = None
        self._near_cost = 0.0
        self._near_odds = np.zeros(self._length)
        self._traced: tuple[bytes, Floats] = b"", rows
        self._enter(entrants)
        self._search(priors.ordered, _LIST_SIZE)
        self._search(priors.arbitrary, 1)
        if self.undesigned:
            self._search(priors.arbitrary, _LIST_SIZE)
        self._try_standard_sets()
        self._try_flips()

    @property
    def best(self) -> Pattern:
        return _pattern(max(self._evidence, key=self._score))

    @property
    def undesigned(self) -> bool:
        return self._is_arbitrary(self.best)

    @property
    def evidence(self) -> float:
        return self._evidence[self.best.tobytes()]

    @property
    def score(self) -> float:
        return self._score(self.best.tobytes())

    @property
    def leaves(self) -> Floats:
        """The weighted belief at each position of each word, along the best pattern."""
        best = self.best
        if self._traced[0] != best.tobytes():
            self._traced = best.tobytes(), self._priors.leaves(self._rows, self._trust, best)
        return self._traced[1]

    def confidence(self) -> tuple[float, NDArray[np.float64]]:
        """The posterior probability of the best pattern, and of its choice at each position."""
        best = self.best
        differs = np.array([_pattern(key) for key in self._evidence]) != best
        odds = np.exp(np.array([self._score(key) for key in self._evidence]) - self.score)
        untried = np.exp(-np.maximum(self._margins(), 0))
        untried[differs[differs.sum(axis=1) == 1].any(axis=0)] = 0
        wrong = (odds[:, None] * differs).sum(axis=0) + untried
        return float(1 / (odds.sum() + untried.sum())), 1 - wrong / (odds.sum() + untried)

    def _score(self, key: bytes) -> float:
        if key not in self._costs:
            self._costs[key] = self._cost(_pattern(key))
        return self._evidence[key] - self._costs[key]

    def _cost(self, pattern: Pattern) -> float:
        cost = self._priors.cost(pattern)
        if self._near:
            cost = min(cost, self._near_cost + self._near.cost(pattern))
        return cost

    def _is_arbitrary(self, pattern: Pattern) -> bool:
        return self._cost(pattern) >= self._priors.arbitrary_cost(pattern)

    def _enter(self, patterns: Iterable[Pattern]) -> None:
        new = [pattern for pattern in patterns if pattern.tobytes() not in self._evidence]
        if new:
            self._record(new, self._priors.evidence(self._rows, self._trust, np.array(new)))

    def _search(self, prior: Any, list_size: int) -> None:
        self._record(*self._priors.search(self._rows, self._trust, prior, list_size))

    def _record(self, patterns: Iterable[NDArray[Any]], evidence: NDArray[np.float64]) -> None:
        self._evidence.update(
            zip(map(np.ndarray.tobytes, patterns), evidence.tolist(), strict=True)
        )

    def _try_standard_sets(self) -> None:
        """Scores the standard sets closest to the leader, then searches around the best one."""
        standard: list[Pattern] = []
        for _ in range(_ROUNDS):
            leader = self.best
            odds = np.clip(frozen_evidence(self.leaves).sum(axis=1), -30, 30)
            standard += self._catalogue.favoured(odds + np.where(leader, -1, 1), _STANDARD_SETS)
            self._enter(standard)
            if np.array_equal(leader, self.best):
                break
        anchor = max(standard, key=lambda pattern: self._score(pattern.tobytes()))
        self._near_cost = self._catalogue.cost(anchor) + NEAR
        self._near_odds = self._catalogue.odds_near(anchor) + self._priors.barred
        self._near = kernels.pattern_prior(self._near_odds)
        self._costs.clear()
        self._search(self._near, _LIST_SIZE)

    def _try_flips(self) -> None:
        """Changes each doubtful position alone, which shows its effect on the later ones too."""
        for _ in range(_ROUNDS):
            leader, margins = self.best, self._margins()
            doubtful = np.argsort(margins)[:_FLIPS]
            doubtful = doubtful[margins[doubtful] < _BEYOND_DOUBT]
            self._enter(leader ^ (np.arange(self._length) == position) for position in doubtful)
            if np.array_equal(leader, self.best):
                break

    def _margins(self) -> NDArray[np.float64]:
        """A cautious guess at the score that changing each position of the leader would lose."""
        leader, leaves = self.best, self.leaves
        evidence = frozen_evidence(leaves).sum(axis=1)
        odds = evidence + (self._priors.barred if self._is_arbitrary(leader) else self._near_odds)
        # Where beliefs are faint, the other choice derails half the words, and later evidence.
        gained = np.where(leader, 0, evidence)
        later = np.clip(gained.sum() - np.cumsum(gained), 0, leaves.shape[1])
        return np.where(leader, -odds, odds) + later * (1 - np.abs(leaves).mean(axis=1)) / 8


def _pattern(key: bytes) -> Pattern:
    return np.frombuffer(key, bool)
