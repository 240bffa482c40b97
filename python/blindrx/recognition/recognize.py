"""`recognize_polar`: from whatever the user has and knows to a search, or to the paper's rule."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..phy.constructions import LENGTHS
from . import priors
from . import threshold as rule
from .alignment import Space
from .framing import Framing, word_starts, words_at
from .result import FOUND, TOO_LITTLE, Recognition
from .search import Search
from .soft import as_soft, beliefs, checked, without

METHODS = ("search", "threshold")
LONGEST_PERIOD = 1 << 16


def recognize_polar(
    soft: ArrayLike,
    method: str = "search",
    *,
    length: int | None = None,
    offset: int | None = None,
    period: int | None = None,
    starts: ArrayLike | None = None,
    erased: ArrayLike | None = None,
    bit_reversed: bool | None = None,
    min_length: int = 8,
    max_length: int = 4096,
    threshold: float = 0.0,
) -> Recognition:
    """Find the polar code in a stream, or in aligned words of shape (words, length).

    `soft` holds soft values of any scale, where positive means 1 and 0 means erased, or hard bits
    as 0 and 1. Whatever is not given is searched:

    length        of the code: a power of two, otherwise `min_length` to `max_length`
    offset        the sample at which a word starts
    period        samples from one word to the next, if markers or gaps lie between; rows whose
                  size is no power of two are taken as periods
    starts        the sample at which each word starts, in place of a period
    erased        positions in each word, as sent, to ignore; or a mask shaped like `soft`
    bit_reversed  the bit order

    `method="threshold"` is the rule of Tu et al. with their tau as `threshold`. It needs true
    LLRs and a known length, and always gives a set.
    """
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    values = as_soft(soft) if method == "search" else checked(soft)
    lengths = search_lengths(length, period, min_length, max_length)
    check_range("offset", offset, 0, values.size)
    positions = erased_positions(None if _is_mask(erased, values) else erased, lengths[-1])
    if _is_mask(erased, values):
        values = np.where(np.asarray(erased), 0, values)

    skipped = offset or 0
    aligned = offset is not None
    if starts is not None:
        if period is not None:
            raise ValueError("give starts or period, not both")
        period = length or _longest_between(starts, lengths)
        values, aligned = words_at(values.ravel()[skipped:], starts, period), True
    elif values.ndim == 2 and values.shape[1] > 1 and period is None:
        period = values.shape[1]
        if period in LENGTHS and length in (None, period):
            length, aligned = period, True
        lengths = search_lengths(length, period, min_length, max_length)
    stream = values.ravel()[0 if starts is not None else skipped :]

    fewest = 2 if method == "search" else 1
    lengths = _lengths_that_fit(lengths, period, stream.size, fewest)
    orders = (False, True) if bit_reversed is None else (bool(bit_reversed),)
    space = Space(lengths, period, aligned, orders)
    if method == "threshold":
        found = _by_threshold(stream, space, positions, threshold)
    else:
        found = Search(stream, space, positions, skipped).run()
    offset = None if found.offset is None else found.offset + skipped
    return replace(found, offset=offset, erased=positions)


def search_lengths(
    length: int | None, period: int | None, min_length: int, max_length: int
) -> list[int]:
    """The lengths that these settings allow."""
    if length is not None:
        check_length(length)
    check_range("min_length", min_length, 1, LENGTHS[-1])
    check_range("max_length", max_length, LENGTHS[0], LENGTHS[-1])
    lengths = [int(length)] if length else [n for n in LENGTHS if min_length <= n <= max_length]
    if not lengths:
        raise ValueError(f"no power of two lies from min_length {min_length} to {max_length}")
    check_range("the period or row size", period, lengths[0], LONGEST_PERIOD)
    return [each for each in lengths if each <= (period or each)]


def erased_positions(erased: ArrayLike | None, length: int) -> NDArray[np.int64]:
    positions = np.asarray([] if erased is None else erased).ravel()
    if positions.dtype == bool:
        positions = np.flatnonzero(positions)
    if positions.size and positions.dtype.kind not in "iu":
        raise ValueError("erased must list integer positions, or be a mask")
    if positions.size and not 0 <= positions.min() <= positions.max() < length:
        raise ValueError(f"erased holds a position out of range: they are 0 to {length - 1}")
    return positions.astype(np.int64)


def _is_mask(erased: ArrayLike | None, values: NDArray[Any]) -> bool:
    given = np.asarray(erased)
    return given.dtype == bool and given.shape == values.shape


def check_length(length: int) -> None:
    if length not in LENGTHS:
        raise ValueError(f"length must be a power of two from 8 to {LENGTHS[-1]}, not {length!r}")


def check_range(name: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= value <= most):
        raise ValueError(f"{name} must be an integer from {least} to {most}, not {value!r}")


def _longest_between(starts: ArrayLike, lengths: list[int]) -> int:
    gap = int(np.quantile(np.diff(word_starts(starts)), 0.1, method="higher"))
    if gap < lengths[0]:
        raise ValueError(f"starts lie {gap} samples apart, less than a word of {lengths[0]}")
    return max(each for each in lengths if each <= gap)


def _lengths_that_fit(lengths: list[int], period: int | None, size: int, words: int) -> list[int]:
    def needed(length: int) -> int:
        return (words - 1) * (period or length) + length

    if size < needed(lengths[0]):
        raise ValueError(
            f"the input is too short: it has {size} samples, and at length {lengths[0]} "
            f"recognition needs at least {needed(lengths[0])}"
        )
    return [each for each in lengths if needed(each) <= size and each <= (period or each)]


def _by_threshold(
    llrs: NDArray[Any], space: Space, erased: NDArray[np.int64], threshold: float
) -> Recognition:
    if len(space.lengths) > 1:
        raise ValueError("the threshold rule needs the length: give it, or (words, length) LLRs")
    if not np.isfinite(threshold):
        raise ValueError(f"threshold must be a finite number, not {threshold}")
    if llrs.dtype.kind in "bu":
        raise ValueError("the threshold rule needs true LLRs, not hard bits")
    length = space.lengths[0]
    framing = Framing(length, 0, space.period or length, space.orders[0])
    words = without(np.clip(framing.words(llrs), -100, 100).astype(np.float32), erased)
    rows = beliefs(framing.rows(words), 1.0)
    pattern = rule.realistic(rows, threshold)
    evidence = rule.position_evidence(rows, pattern)
    confidence = (1 + np.tanh(np.abs(evidence + threshold) / 2)) / 2
    informative = pattern.any() and rows.any()
    return Recognition(
        FOUND if informative else TOO_LITTLE,
        "" if informative else "no position is seen to carry information",
        length,
        0,
        framing.period,
        framing.bit_reversed,
        np.flatnonzero(pattern),
        np.zeros(np.count_nonzero(~pattern), np.uint8),
        constructions=priors.catalogue(length).constructions(pattern),
        confidence=float(confidence.prod()),
        words=len(words),
        evidence=float(evidence[~pattern].sum()),
        position_confidence=confidence,
        position_evidence=evidence,
    )
