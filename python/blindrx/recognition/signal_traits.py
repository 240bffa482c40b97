"""What can be said of a signal without a code: for a verdict that names the cause."""

import numpy as np

from .crcs import find_crc
from .markers import folded, marker_period, recurring_patterns, sync_text
from .payload_model import merge_repeats
from .soft import Floats, likely_scales
from .window import Window

_SAMPLES = 1 << 14
# Two words of so many clean bits can be told to be copies.
_DISTINCT_BITS = 64
# Fewer samples show no levels, and real values with no more levels than these were quantised.
_FEWEST_SAMPLES, _QUANTISED = 256, 16
# Random symbols change between inner and outer levels half of the time, and are half outer ones.
# These limits allow for noise. Two bursts of different power would keep to their own levels.
_LEAST_CHANGES, _OUTER_TOLERANCE = 0.3, 0.15
# The levels show by this mean cosine, and by so many times the root of the samples.
_LEAST_COSINE, _LEVEL_SIGMAS = 0.05, 4


def many_levels(window: Window) -> str | None:
    """Says so if the samples are symbols that carry more than a bit in each of I and Q."""
    soft = window.soft[:_SAMPLES]
    advice = "symbols, not soft bits: demap them to one value a bit"
    if len(soft) < _FEWEST_SAMPLES or (len(np.unique(soft)) <= _QUANTISED and not window.paired):
        return None
    if levels := _levels(soft):
        name = (
            f"{levels**2}QAM" if window.paired else f"{levels}-PAM, or {levels**2}QAM as I and Q,"
        )
        return f"the samples have {levels} levels, not two. They are {name} {advice}"
    if window.paired:
        symbols = soft[: len(soft) & ~1].astype(float).view(complex)
        phases = symbols / (np.abs(symbols) + 1e-30)
        fourth, eighth = (abs(np.mean(phases**power)) for power in (4, 8))
        if eighth > max(2 * fourth, 5 / np.sqrt(len(phases))):
            return f"the samples have 8 phases, more than two levels. They are 8PSK {advice}"
    return None


def one_word_repeats(window: Window) -> bool:
    """Whether the signal is the same in every period, so that no word shows what may vary."""
    period = marker_period(window.head)
    if not period:
        return False
    words = folded(window.head, period * -(-_DISTINCT_BITS // period))
    return len(words) > 1 and len(merge_repeats(words, next(likely_scales(window.head)))[1]) == 1


def _levels(soft: Floats) -> int | None:
    """Equally likely levels at the odd multiples of a step have a mean magnitude of levels / 2
    steps, and there the cosine of pi times the sample in steps is -1."""
    for levels in 4, 8, 16:
        steps = np.abs(soft) / (np.abs(soft).mean() + 1e-30) * (levels / 2)
        outer = steps > levels / 2
        mixed = (
            np.mean(outer[2:] != outer[:-2]) > _LEAST_CHANGES
            and abs(outer.mean() - 0.5) < _OUTER_TOLERANCE
        )
        inner_fit, outer_fit = (-np.cos(np.pi * steps[each]).sum() for each in (~outer, outer))
        if mixed and min(inner_fit, outer_fit) > max(
            _LEAST_COSINE * len(soft), _LEVEL_SIGMAS * np.sqrt(len(soft))
        ):
            return levels
    return None


def describe(window: Window) -> str:
    """The plainest way in which the bits are not random, or nothing."""
    soft = window.head
    signs = np.sign(soft[soft != 0])
    limit = 6 / np.sqrt(max(len(signs), 1))
    if abs(signs.mean()) > limit:
        return f"{(1 + signs.mean()) / 2:.0%} of the bits are ones"
    if abs(np.mean(signs[1:] * signs[:-1])) > limit:
        return "each bit depends on the one before, as with several samples a symbol or a line code"
    for length in window.space.lengths:
        frames = (folded(soft, length)[:24] > 0).astype(np.uint8)
        if 32 <= length <= 512 and len(frames) > 5 and (match := find_crc(frames)):
            return f"every {length} bits end in a CRC of {match.crc.width} bits, with no code"
    if period := marker_period(soft):
        return f"a pattern recurs every {period} samples"
    for sync in recurring_patterns(soft, 1):
        return f"the pattern {sync_text(sync)} recurs"
    return ""
