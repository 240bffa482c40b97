"""The choice of an information set, and the confidence in it, for words that are aligned."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from .arrays import InfoSet
from .priors import NEAR, Priors
from .soft import Floats, frozen_evidence

# Sizes of the search. They bound its time, and take no part in any score.
_LIST_SIZE = 8
_STANDARD_SETS = 12
_FLIPS = 24
_ROUNDS = 4
# Odds of exp(-20), summed over the longest word, change no confidence in its fourth place.
_BEYOND_DOUBT = 20.0


class SetSearch:
    """Patterns scored on one set of words, by evidence net of their cost under the priors."""

    def __init__(
        self, rows: Floats, inlier_prob: float, priors: Priors, initial: Iterable[InfoSet] = ()
    ) -> None:
        self._rows, self._inlier_prob, self._length = rows, inlier_prob, len(rows)
        self._priors, self._catalogue = priors, priors.catalogue
        self._evidence: dict[bytes, float] = {}
        self._costs: dict[bytes, float] = {}
        self._near: Any = None
        self._near_cost = 0.0
        self._near_odds = np.zeros(self._length)
        self._traced: tuple[bytes, Floats] = b"", rows
        self._evaluate(initial)
        self._search(priors.ordered, _LIST_SIZE)
        self._search(priors.arbitrary, 1)
        if self.undesigned:
            self._search(priors.arbitrary, _LIST_SIZE)
        self._try_standard_sets()
        self._try_flips()

    @property
    def best(self) -> InfoSet:
        return _info_set(max(self._evidence, key=self._score))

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
    def bit_channels(self) -> Floats:
        """The weighted soft bit at each position of each word, along the best set."""
        best = self.best
        if self._traced[0] != best.tobytes():
            self._traced = (
                best.tobytes(),
                self._priors.bit_channels(self._rows, self._inlier_prob, best),
            )
        return self._traced[1]

    def confidence(self) -> tuple[float, NDArray[np.float64]]:
        """The posterior probability of the best set, and of its choice at each position."""
        best = self.best
        differs = np.array([_info_set(key) for key in self._evidence]) != best
        odds = np.exp(np.array([self._score(key) for key in self._evidence]) - self.score)
        untried = np.exp(-np.maximum(self._margins(), 0))
        untried[differs[differs.sum(axis=1) == 1].any(axis=0)] = 0
        wrong = (odds[:, None] * differs).sum(axis=0) + untried
        return float(1 / (odds.sum() + untried.sum())), 1 - wrong / (odds.sum() + untried)

    def _score(self, key: bytes) -> float:
        if key not in self._costs:
            self._costs[key] = self._cost(_info_set(key))
        return self._evidence[key] - self._costs[key]

    def _cost(self, info_set: InfoSet) -> float:
        cost = self._priors.cost(info_set)
        if self._near:
            cost = min(cost, self._near_cost + self._near.cost(info_set))
        return cost

    def _is_arbitrary(self, info_set: InfoSet) -> bool:
        return self._cost(info_set) >= self._priors.arbitrary_cost(info_set)

    def _evaluate(self, info_sets: Iterable[InfoSet]) -> None:
        new = [info_set for info_set in info_sets if info_set.tobytes() not in self._evidence]
        if new:
            self._record(new, self._priors.evidence(self._rows, self._inlier_prob, np.array(new)))

    def _search(self, prior: Any, list_size: int) -> None:
        self._record(*self._priors.search(self._rows, self._inlier_prob, prior, list_size))

    def _record(self, info_sets: Iterable[NDArray[Any]], evidence: NDArray[np.float64]) -> None:
        self._evidence.update(
            zip(map(np.ndarray.tobytes, info_sets), evidence.tolist(), strict=True)
        )

    def _try_standard_sets(self) -> None:
        """Scores the standard sets near the best so far, then searches around one of them."""
        standard: list[InfoSet] = []
        for _ in range(_ROUNDS):
            best = self.best
            odds = np.clip(frozen_evidence(self.bit_channels).sum(axis=1), -30, 30)
            standard += self._catalogue.favoured(odds + np.where(best, -1, 1), _STANDARD_SETS)
            self._evaluate(standard)
            if np.array_equal(best, self.best):
                break
        anchor = max(standard, key=lambda info_set: self._score(info_set.tobytes()))
        self._near_cost = self._catalogue.cost(anchor) + NEAR
        self._near_odds = self._catalogue.odds_near(anchor) + self._priors.barred
        self._near = kernels.info_set_prior(self._near_odds)
        self._costs.clear()
        self._search(self._near, _LIST_SIZE)

    def _try_flips(self) -> None:
        """Changes each doubtful position alone, which shows its effect on the later ones too."""
        for _ in range(_ROUNDS):
            best, margins = self.best, self._margins()
            doubtful = np.argsort(margins)[:_FLIPS]
            doubtful = doubtful[margins[doubtful] < _BEYOND_DOUBT]
            self._evaluate(best ^ (np.arange(self._length) == position) for position in doubtful)
            if np.array_equal(best, self.best):
                break

    def _margins(self) -> NDArray[np.float64]:
        """A low estimate of the score that changing each position of the best set would lose."""
        best, bit_channels = self.best, self.bit_channels
        evidence = frozen_evidence(bit_channels).sum(axis=1)
        odds = evidence + (self._priors.barred if self._is_arbitrary(best) else self._near_odds)
        # Where soft bits are faint, the other choice derails half the words, and later evidence.
        gained = np.where(best, 0, evidence)
        later = np.clip(gained.sum() - np.cumsum(gained), 0, bit_channels.shape[1])
        return np.where(best, -odds, odds) + later * (1 - np.abs(bit_channels).mean(axis=1)) / 8


def _info_set(key: bytes) -> InfoSet:
    return np.frombuffer(key, bool)
