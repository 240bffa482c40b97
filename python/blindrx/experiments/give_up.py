"""Fits the rule by which `adaptive` gives up. receiver/outlook.h says what it is."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from ..blindrx_python import kernels
from ..routing.max_min import BRANCHES
from .dataset import DataSet

_MOST_PACKETS = 30_000
_RIDGE = 1.0


def fit_give_up(chances: NDArray[np.float32], data: DataSet) -> NDArray[np.float32]:
    """The coefficients, from a router's chances and the traces of packets that failed a pass."""
    failed = np.flatnonzero(data["passes"] > 1)[:_MOST_PACKETS]
    chances, traces = chances[failed], data["traces"][failed]
    decoded, made = data["decoded"][failed], data["passes"][failed]
    table = np.reshape(kernels.give_up_rule().coefficients, kernels.give_up_rule.shape)
    for stage, stage_passes in enumerate((range(1, 2), range(2, BRANCHES))):
        for further in range(1, BRANCHES - stage):
            terms, gains = [], []
            for passes in (p for p in stage_passes if p + further <= BRANCHES):
                rows = made > passes
                terms.append(
                    kernels.give_up_rule.terms(chances[rows], traces[rows], passes, further)
                )
                so_far = decoded[rows, passes - 1]
                gains.append((decoded[rows, passes - 1 + further] - so_far) / (1 - so_far))
            start = table[stage, further - 1]
            start[:] = _regression(np.concatenate(terms), np.concatenate(gains), start)
    return table.astype(np.float32)


def _regression(
    terms: NDArray[np.float32], outcomes: NDArray[np.float32], prior: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Logistic regression, drawn towards `prior` so that a small data set changes little."""
    usable = np.isfinite(terms).all(1)
    x, y = terms[usable].astype(float), outcomes[usable]

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds, away = x @ weights, weights - prior
        value = np.logaddexp(0, odds).sum() - y @ odds + _RIDGE * away @ away / 2
        return value, (expit(odds) - y) @ x + _RIDGE * away

    def curvature(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        chance = expit(x @ weights)
        return (x.T * (chance * (1 - chance))) @ x + _RIDGE * np.eye(len(prior))

    return minimize(cost, prior, method="trust-exact", jac=True, hess=curvature, tol=1e-2).x
