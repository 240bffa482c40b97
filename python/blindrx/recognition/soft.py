"""Soft bits of unknown scale: checking them, and turning them into LLRs."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]

# The mean LLR of BPSK is 4 Es/N0. Estimates stay between -15 and 30 dB.
_LEAST_MEAN, _MOST_MEAN = 0.125, 4000.0
_BLOCK = 256
_ENOUGH_SAMPLES = 1 << 17
_OTHER_STRENGTHS = (0.65, 0.95, 0.35, 0.1)
# Values were clipped if their largest fifth lies within a fifth of the peak.
_CLIPPED = 0.8
# Noise is taken to be at most 17 dB below the signal, so that one wrong hard bit has a finite cost.
_LEAST_NOISE = 0.02


def checked(values: ArrayLike) -> NDArray[Any]:
    """A stream or a matrix of numbers."""
    soft = np.asarray(values)
    if soft.size == 0:
        raise ValueError("the input is empty")
    if soft.dtype.kind not in "biufc":
        raise ValueError(f"the input must be numbers, not {soft.dtype}")
    if soft.ndim not in (1, 2):
        raise ValueError(f"the input must be a stream or (words, length), not shape {soft.shape}")
    return soft


def antipodal(bits: ArrayLike) -> Floats:
    """-1 for 0, and 1 for 1."""
    return 2 * np.asarray(bits, np.float32) - 1


def without(words: Floats, erased: tuple[int, ...]) -> Floats:
    """(words, length) with these bits of each word erased."""
    return words * ~np.isin(np.arange(words.shape[1]), erased) if erased else words


def soft_bits(soft: Floats, scale: float) -> Floats:
    """tanh(LLR / 2), which is P(1) - P(0), where LLR = scale * soft."""
    with np.errstate(over="ignore"):
        return np.tanh(soft * np.float32(min(scale / 2, 1e38)))


def frozen_evidence(bit_channels: NDArray[Any]) -> NDArray[Any]:
    """Each word's evidence, at each position, that the bit there is always 0."""
    return np.log1p(-bit_channels)


def strength(soft: Floats, scale: float) -> float:
    """The mean squared soft bit: 0 for pure noise and 1 for certain bits."""
    return float(np.mean(soft_bits(soft, scale) ** 2))


def capacity(rows: Floats) -> NDArray[np.float64]:
    """What each soft bit says about its bit, in nats."""
    size = np.minimum(np.abs(rows, dtype=float), 1 - 1e-9)
    return ((1 + size) * np.log1p(size) + (1 - size) * np.log1p(-size)) / 2


def likely_scales(stream: Floats) -> Iterator[float]:
    """Factors that may turn `stream` into LLRs, the likeliest first. None if it is all zeros.

    The first assumes Gaussian noise. Magnitudes tell nothing about hard or clipped bits, and
    understate QAM, so a few other levels follow. The code itself settles the matter later.
    """
    sample = _unerased(stream)
    if not sample.size:
        return
    estimate = _gaussian_scale(sample)
    sample = sample[:: 1 + 2 * (sample.size >> 13)]
    estimated = strength(sample, estimate)
    if np.ptp(np.abs(sample)):
        yield estimate
    clipped = np.quantile(np.abs(sample), _CLIPPED) > _CLIPPED * np.abs(sample).max()
    for other in _OTHER_STRENGTHS:
        overrated = other < estimated - 0.02 if clipped else other < estimated / 2 < 0.2
        if overrated or other > max(estimated + 0.15, 0.5):
            yield _solve(partial(strength, sample), other, estimate / 1e4, estimate * 1e4)


def matched_scale(agreement: Floats) -> float:
    """The factor to LLRs, from values that are positive where they agree with the decoded words.
    Those show the noise better than the magnitudes do."""
    variance = agreement.var() + _LEAST_NOISE * np.mean(agreement**2) + 1e-30
    return float(2 * max(agreement.mean(), 0) / variance)


def snr_db(stream: Floats, scale: float) -> float:
    """The Es/N0 at which BPSK has the bit error rate that these LLRs imply."""
    llrs = np.abs(_unerased(stream), dtype=float) * scale
    errors = float(np.sum(1 - np.tanh(llrs / 2))) / 2
    if errors > 10:
        ratio = NormalDist().inv_cdf(errors / llrs.size) ** 2 / 2
    else:
        ratio = min(_mean_llr(np.mean(llrs**2)), _MOST_MEAN) / 4
    return 10 * math.log10(max(ratio, 1e-6))


def _unerased(stream: Floats) -> Floats:
    return stream[stream != 0][:_ENOUGH_SAMPLES]


def _mean_llr(power: Any) -> Any:
    """The mean m of Gaussian LLRs, whose variance is 2m, from their mean square."""
    return np.sqrt(1 + power) - 1


def _gaussian_scale(sample: Floats) -> float:
    """Matches mean over RMS magnitude, block by block so that the SNR may fade."""
    size = min(_BLOCK, sample.size)
    blocks = np.abs(sample[: sample.size // size * size], dtype=float).reshape(-1, size)
    powers = np.mean(blocks**2, axis=1)
    seen = float(np.mean(blocks.mean(axis=1) / np.sqrt(powers)))

    def expected(scale: float) -> float:
        return float(np.interp(_mean_llr(scale**2 * powers), *_mean_over_rms()).mean())

    typical = float(np.median(powers))
    low, high = (math.sqrt((mean**2 + 2 * mean) / typical) for mean in (_LEAST_MEAN, _MOST_MEAN))
    return _solve(expected, seen, low, high)


@cache
def _mean_over_rms() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    means = np.geomspace(1e-2, 1e5, 400)
    folded = [
        m * math.erf(math.sqrt(m) / 2) + 2 * math.sqrt(m / math.pi) * math.exp(-m / 4)
        for m in means
    ]
    return means, folded / np.sqrt(means**2 + 2 * means)


def _solve(rising: Callable[[float], float], value: float, low: float, high: float) -> float:
    while high > 1.01 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if rising(middle) < value else (low, middle)
    return math.sqrt(low * high)
