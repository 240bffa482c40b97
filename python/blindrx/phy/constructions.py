"""Polar code constructions: each ranks the positions of u in x = u F^(kron n) by reliability."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CONSTRUCTIONS = ("ga", "5g", "bec", "rm", "pw")
LENGTHS = tuple(2**stages for stages in range(3, 16))
LONGEST_5G = 1024

Floats = NDArray[np.float64]


def reliability_order(
    length: int, name: str = "ga", design_snr_db: float = 2.0, rate: float = 0.5
) -> NDArray[np.int32]:
    """All positions from worst to best, read-only. A code of dimension K takes the last K.

    "ga"   Gaussian approximation of density evolution
    "5g"   the sequence of TS 38.212, for lengths up to 1024
    "bec"  Bhattacharyya recursion of the erasure channel, from Z = exp(-Es/N0)
    "rm"   Reed-Muller: by row weight, and by "pw" among equal weights
    "pw"   polarisation weight, with beta = 2^(1/4)

    `design_snr_db` is Eb/N0 at code rate `rate`; with `rate=1` it is Es/N0. Only "ga" and "bec"
    depend on the two.
    """
    if name not in CONSTRUCTIONS:
        raise ValueError(f"unknown construction {name!r}; choose from {', '.join(CONSTRUCTIONS)}")
    if length not in LENGTHS:
        raise ValueError(f"length must be a power of two from 8 to 32768, not {length!r}")
    if name == "5g" and length > LONGEST_5G:
        raise ValueError(f"the 5g construction ends at length {LONGEST_5G}; use 'pw' for {length}")
    if not 0 < rate <= 1:
        raise ValueError(f"rate must be above 0 and at most 1, not {rate}")
    if not -50 <= design_snr_db <= 50:
        raise ValueError(f"design_snr_db must be -50 to 50, not {design_snr_db}")
    snr = rate * 10 ** (design_snr_db / 10) if name in ("ga", "bec") else 0.0
    return _order(int(length).bit_length() - 1, name, float(snr))


@lru_cache(maxsize=256)
def _order(stages: int, name: str, snr: float) -> NDArray[np.int32]:
    order = np.argsort(_quality(stages, name, snr), kind="stable").astype(np.int32)
    order.flags.writeable = False
    return order


def _quality(stages: int, name: str, snr: float) -> Floats:
    """A figure for each position that grows with its reliability."""
    if name == "ga":
        return _log_mean_llr(stages, snr)
    if name == "bec":
        return _erasure_logit(stages, snr)
    if name == "5g":
        return _rank_5g()[: 2**stages]
    digits = np.arange(2**stages)[:, None] >> np.arange(stages) & 1
    weights = 2 ** (np.arange(stages) / 4)
    return digits @ (weights + weights.sum() if name == "rm" else weights)


@cache
def _rank_5g() -> Floats:
    return np.argsort(np.loadtxt(Path(__file__).with_name("polar_5g.txt")).ravel()).astype(float)


def _interleave(worse: Floats, better: Floats) -> Floats:
    return np.stack([worse, better], axis=-1).ravel()


def _erasure_logit(stages: int, snr: float) -> Floats:
    """ln((1 - Z) / Z), which stays exact where Z is close to 0 or to 1."""
    logit = np.array([snr + np.log(-np.expm1(-snr))])
    for _ in range(stages):
        logit = _interleave(
            2 * logit - np.logaddexp(0, logit + np.log(2)), logit + np.logaddexp(logit, np.log(2))
        )
    return logit


def _log_mean_llr(stages: int, snr: float) -> Floats:
    grid, loss = _check_node_loss()
    log_mean = np.array([np.log(4 * snr)])
    for _ in range(stages):
        # Beyond the table, a check node turns a mean m into m^2 / 2 or into m - 4 ln 2.
        below = np.minimum(log_mean - grid[0], 0)
        above = np.exp(np.minimum(grid[-1] - log_mean, 0))
        worse = log_mean - np.interp(log_mean, grid, loss) * above + below
        log_mean = _interleave(worse, log_mean + np.log(2))
    return log_mean


@cache
def _check_node_loss() -> tuple[Floats, Floats]:
    """ln m on a grid, and how far a check node lowers it, for LLRs of mean m and variance 2m.

    The node squares 1 - phi(m) = E tanh(LLR / 2). phi is integrated numerically, because the usual
    curve fit exceeds 1 for small m and misorders the positions of long codes.
    """
    grid = np.linspace(-16, 8, 1201)
    mean = np.exp(grid)
    # phi(m) = exp(-m/4) E sech(X/2) for X ~ N(0, 2m). The step resolves the narrower factor.
    step = np.minimum(np.sqrt(mean) / 2, 0.5)
    x = step[:, None] * np.arange(-100, 101)
    integrand = np.exp(-(x**2) / (4 * mean[:, None])) / np.cosh(x / 2)
    log_phi = np.log(integrand.sum(axis=1) * step / np.sqrt(4 * np.pi * mean)) - mean / 4
    logit = np.log(-np.expm1(log_phi)) - log_phi
    worse = np.interp(2 * logit - np.logaddexp(0, logit + np.log(2)), logit, grid)
    inside = grid > -7
    return grid[inside], (grid - worse)[inside]
