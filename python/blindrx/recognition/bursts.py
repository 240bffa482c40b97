"""Burst detection: where in a long input a code is likely to be, without knowing the code."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .arrays import longest_run, sliding
from .soft import Floats

Stretch = tuple[int, int]

# The scatter of the log of the RMS and of the shape, over 256 samples of noise. Blocks of 1024
# have half of it, which allows for the largest of many being taken.
_BLOCK, _LEVEL_SIGMA, _SHAPE_SIGMA = 1024, 0.04, 0.013
# A burst's edges are found to 256 samples. It must stand five sigmas of such a block above the
# rest in level (3.5 dB), or three in shape.
_EDGE_BLOCK, _LEVEL_CONTRAST, _SHAPE_CONTRAST = 256, 0.4, 0.08
# A third of the rise in the log of the RMS that a signal at -12 dB gives to noise.
_MEAN_LEVEL_SIGMA = 0.02
# Of some 40 checks over all stretches of 2^17 random bits, the best has a z-score of 4.25 +- 0.35.
_PARITY_USUAL, _PARITY_SIGMA, _PARITY_DETECTED = 4.25, 0.35, 5.5
_CHECK_STRIDES, _CHECK_WEIGHTS = 1 << np.arange(10), (2, 4, 8, 16, 32)
# A stretch that is most of the window is no burst.
_LONGEST_SHARE = 0.8


def energy_burst(soft: Floats) -> Stretch | None:
    """The longest stretch that is much louder, or much more like two levels, than the rest."""
    if len(soft) < 4 * _EDGE_BLOCK:
        return None
    contrasts = _LEVEL_CONTRAST, _SHAPE_CONTRAST
    for blocks, contrast in zip(_level_and_shape(soft, _EDGE_BLOCK), contrasts, strict=True):
        # A median of three bridges single blocks that dip.
        values = np.median(sliding(np.pad(blocks, 1, "edge"), 3), axis=1)
        low, high = np.quantile(values, 0.1), values.max()
        first, size = longest_run(above := values > (low + high) / 2)
        if high - low > contrast and max(3, above.sum() / 8) <= size < _LONGEST_SHARE * len(values):
            return first * _EDGE_BLOCK, (first + size) * _EDGE_BLOCK
    return None


def parity_burst(soft: Floats) -> Stretch | None:
    """A stretch that meets parity checks, among bits that look the same but do not."""
    score, (start, stop) = _parity_scan(soft)
    brief = stop - start < _LONGEST_SHARE * len(soft)
    if not (score > _PARITY_DETECTED and brief):
        return None
    others = np.r_[soft[:start], soft[stop:]]
    return (start, stop) if _parity_scan(others)[0] < max(_PARITY_DETECTED, score / 2) else None


def burst_scores(pieces: Iterable[Floats]) -> NDArray[np.float64]:
    """For each piece of an input, the sigmas by which it exceeds the first or the usual piece: in
    level, in shape or in parity checks."""
    metrics = []
    for soft in pieces:
        level, shape = _level_and_shape(soft, _BLOCK)
        parity = max(_parity_scan(soft)[0], _PARITY_USUAL)
        metrics.append([level.max(), shape.max(), level.mean(), parity])
    usual = np.minimum(np.median(metrics, axis=0), metrics[0])
    sigmas = _LEVEL_SIGMA, _SHAPE_SIGMA, _MEAN_LEVEL_SIGMA, _PARITY_SIGMA
    return ((metrics - usual) / sigmas).max(axis=1)


def _level_and_shape(soft: Floats, size: int) -> NDArray[np.float64]:
    """Each block's log RMS, and mean magnitude over RMS: 0.8 in noise, 1 for clean bits."""
    blocks = np.abs(soft[: len(soft) // size * size], dtype=float).reshape(-1, size)
    rms = np.sqrt(np.mean(blocks**2, axis=1)) + 1e-30
    return np.stack([np.log(rms), blocks.mean(axis=1) / rms])


def _parity_scan(soft: Floats) -> tuple[float, Stretch]:
    """The z-score of the stretch in which a polar code's lightest checks hold best.

    Those checks sum a few bits that lie a power of two apart, and hold at some places in each word.
    So the product of the soft bits has a mean other than 0, wherever the words start.
    """
    count = len(soft) // _BLOCK
    if count < 2 or not soft.any():
        return 0.0, (0, 0)
    limited = np.clip(soft / np.abs(soft).mean(), -1, 1)
    scores, energies = [], []
    for stride in _CHECK_STRIDES:
        products = limited.copy()
        for weight in _CHECK_WEIGHTS:
            shift = stride * weight // 2
            products[:-shift] *= products[shift:]
            products[-shift:] = 0
            blocks = products[: count * _BLOCK].reshape(count, _BLOCK)
            scores.append(blocks.sum(axis=1))
            energies.append(np.einsum("ij,ij->i", blocks, blocks))
    sums, variances = (np.pad(np.cumsum(each, 1), ((0, 0), (1, 0))) for each in (scores, energies))
    # At most 129 edges keep the table of all stretches small.
    edges = np.unique(np.linspace(0, count, 129).astype(int))
    first, last = (edges[each] for each in np.triu_indices(len(edges), 1))
    z = np.abs(sums[:, last] - sums[:, first]) / np.sqrt(
        variances[:, last] - variances[:, first] + 1
    )
    best = int(z.max(axis=0).argmax())
    return float(z.max()), (int(first[best]) * _BLOCK, int(last[best]) * _BLOCK)
