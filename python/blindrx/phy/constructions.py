"""Polar code constructions: each ranks the positions of u in x = u F^(kron n) by reliability."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .rate_matching import RateMatching

CONSTRUCTIONS = ("ga", "5g", "bec", "rm", "pw")
# Those that follow a model of the channel, and so depend on its SNR and on rate matching.
CHANNEL_CONSTRUCTIONS = ("ga", "bec")
LENGTHS = tuple(2**stages for stages in range(3, 16))
LONGEST_5G = 1024

Floats = NDArray[np.float64]


def reliability_order(
    length: int,
    name: str = "ga",
    design_snr_db: float = 2.0,
    rate: float = 0.5,
    matching: RateMatching | None = None,
) -> NDArray[np.int32]:
    """All positions from worst to best, read-only. A code of dimension K takes the last K.

    "ga"   Gaussian approximation of density evolution
    "5g"   the sequence of TS 38.212, for lengths up to 1024
    "bec"  Bhattacharyya recursion of the erasure channel, from Z = exp(-Es/N0)
    "rm"   Reed-Muller: by row weight, and by "pw" among equal weights
    "pw"   polarisation weight, with beta = 2^(1/4)

    `design_snr_db` is Eb/N0 at code rate `rate`; with `rate=1` it is Es/N0. Only "ga" and "bec"
    depend on the two, and on which bits `matching` sends. With any construction, the positions
    that it makes unusable come first.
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
    snr = rate * 10 ** (design_snr_db / 10) if name in CHANNEL_CONSTRUCTIONS else 0.0
    if matching is not None and (matching.copies != 1).any():
        return _matched_order(matching, name, float(snr))
    return _order(int(length).bit_length() - 1, name, float(snr))


@lru_cache(maxsize=256)
def _order(stages: int, name: str, snr: float) -> NDArray[np.int32]:
    order = np.argsort(_quality(stages, name, snr), kind="stable").astype(np.int32)
    order.flags.writeable = False
    return order


@lru_cache(maxsize=256)
def _matched_order(matching: RateMatching, name: str, snr: float) -> NDArray[np.int32]:
    if name in CHANNEL_CONSTRUCTIONS:
        # Bits that are not sent are as good as unknown, or certain, and yet stay finite.
        snrs = snr * np.maximum(matching.copies, 1e-30)
        snrs[matching.shortened] = 1e12
        quality = _log_mean_llr(snrs) if name == "ga" else _erasure_logit(snrs)
    else:
        quality = _quality(matching.length.bit_length() - 1, name, snr).copy()
    quality[matching.unusable] = -np.inf
    order = np.argsort(quality, kind="stable").astype(np.int32)
    order.flags.writeable = False
    return order


def _quality(stages: int, name: str, snr: float) -> Floats:
    """A figure for each position that grows with its reliability."""
    if name == "ga":
        return _log_mean_llr(np.full(2**stages, snr))
    if name == "bec":
        return _erasure_logit(np.full(2**stages, snr))
    if name == "5g":
        return _rank_5g()[: 2**stages]
    digits = np.arange(2**stages)[:, None] >> np.arange(stages) & 1
    weights = 2 ** (np.arange(stages) / 4)
    return digits @ (weights + weights.sum() if name == "rm" else weights)


@cache
def _rank_5g() -> Floats:
    return np.argsort(np.loadtxt(Path(__file__).with_name("polar_5g.txt")).ravel()).astype(float)


def _polarise(values: Floats, step: Callable[[Floats, Floats], tuple[Floats, Floats]]) -> Floats:
    """From a figure for each bit of x to one for each of u. `step` gives a check node's and a bit
    node's from those of their two inputs. Equal inputs need only one column of work."""
    nodes = values[None, :1] if (values == values[0]).all() else values[None]
    while len(nodes) < len(values):
        half = (nodes.shape[1] + 1) // 2
        nodes = np.stack(step(nodes[:, :half], nodes[:, -half:]), axis=1).reshape(-1, half)
    return nodes.ravel()


def _logit_of_product(a: Floats, b: Floats) -> Floats:
    """The logit of pq, from those of the probabilities p and q."""
    return a + b - np.logaddexp(0, np.logaddexp(a, b))


def _erasure_logit(snrs: Floats) -> Floats:
    """ln((1 - Z) / Z), which stays exact where Z is close to 0 or to 1."""

    def step(a: Floats, b: Floats) -> tuple[Floats, Floats]:
        mean = (a + b) / 2
        return _logit_of_product(a, b), mean + np.logaddexp(mean, np.logaddexp(a - mean, b - mean))

    return _polarise(snrs + np.log(-np.expm1(-snrs)), step)


def _log_mean_llr(snrs: Floats) -> Floats:
    grid, logit, loss = _check_node_loss()

    def step(a: Floats, b: Floats) -> tuple[Floats, Floats]:
        # Beyond the table, a check node turns a mean m into m^2 / 2 or into m - 4 ln 2.
        below = np.minimum(a - grid[0], 0)
        above = np.exp(np.minimum(grid[-1] - a, 0))
        of_equals = a - np.interp(a, grid, loss) * above + below
        return np.where(a == b, of_equals, unequal(a, b)), np.logaddexp(a, b)

    def unequal(a: Floats, b: Floats) -> Floats:
        product = _logit_of_product(to_logit(a), to_logit(b))
        excess = 4 * np.maximum(product - logit[-1], 0) / np.exp(grid[-1])
        return (
            np.interp(product, logit, grid) + np.minimum(product - logit[0], 0) + np.log1p(excess)
        )

    def to_logit(log_mean: Floats) -> Floats:
        """That of 1 - phi(m), which grows as ln m below the table and as m / 4 above it."""
        excess = np.maximum(np.exp(log_mean) - np.exp(grid[-1]), 0)
        return np.interp(log_mean, grid, logit) + np.minimum(log_mean - grid[0], 0) + excess / 4

    return _polarise(np.log(4 * snrs), step)


@cache
def _check_node_loss() -> tuple[Floats, Floats, Floats]:
    """For LLRs of mean m and variance 2m: ln m on a grid, the logit of 1 - phi(m), and how far a
    check node with two such inputs lowers ln m.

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
    return grid[inside], logit[inside], (grid - worse)[inside]
