"""How well single words fit a known code."""

import math

import numpy as np

from ..blindrx_python import kernels
from ..phy.polar import Bits, PolarCode
from .arrays import Flags, Indices
from .soft import Floats, antipodal, soft_bits


def without_crc(code: PolarCode) -> PolarCode:
    """The code whose payload is all the information bits, in the order of their positions."""
    plain = ("crc", "crc_mask", "crc_reflected", "interleaver", "systematic", "filler_bits")
    return PolarCode(**{key: value for key, value in code.settings().items() if key not in plain})


def varying_positions(code: PolarCode) -> Flags:
    flags = np.zeros(code.length, bool)
    flags[code.info_positions] = flags[code.parity_positions] = True
    return flags


def coset(code: PolarCode) -> Bits:
    """A word that, added to any other, takes off frozen values, CRC mask and scrambler."""
    return code.encode(np.zeros(code.payload_bits, np.uint8))


class WordScorer:
    """Each word's log-likelihood ratio against random bits, at any scale and noise level.

    It ignores the CRC, and so cannot tell apart readings that give the same codebook.
    """

    def __init__(self, code: PolarCode, erased: Indices | tuple[int, ...] = ()) -> None:
        sources = code.rate_matching.sources.copy()
        sources[list(erased)] = -1
        rate = code.segments * code.info_bits / max(1, np.count_nonzero(sources >= 0))
        # The mean LLR, 4 Es/N0, at which a Gaussian channel's capacity equals the rate, and the
        # mean magnitude of such LLRs. No word can be decoded below that.
        mean = 2 * (4 ** min(rate, 1) - 1)
        self._model = kernels.word_model(
            code.length,
            np.tile(varying_positions(code), code.segments).astype(np.uint8),
            sources,
            code.rate_matching.shortened,
            coset(code),
            math.sqrt(mean * (mean + 4 / math.pi)),
        )

    def __call__(self, soft: Floats, starts: Indices) -> Floats:
        return self._model.score(soft, starts)

    def of_words(self, words: Floats) -> Floats:
        return self(words, np.arange(len(words)) * words.shape[1])


def trace(code: PolarCode, words: Floats, scale: float, inlier_prob: float) -> Floats:
    """Successive cancellation's weighted soft bit at each position, (length, words x segments).

    It is signed so that a frozen bit which has its value is negative.
    """
    shortened = np.isin(np.arange(code.length), code.rate_matching.shortened)
    coded = code.rate_matching.recover(words * -antipodal(coset(code)), 0)
    rows = soft_bits(coded.reshape(-1, code.length).T, scale)
    return kernels.trace_info_set(rows, inlier_prob, varying_positions(code), shortened)
