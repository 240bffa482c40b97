"""What real payloads are like: words repeat, and bits are constant, biased, slow or counting."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import Bits
from .arrays import Flags, Indices, runs
from .markers import COPY_AGREEMENT, marker_period, repeats_at
from .soft import Floats, soft_bits

# Words are compared with the one before, and with so many others, among which an idle word will be.
_TEMPLATES = 128
# Two unrelated words agree by so many standard deviations once in 3 million pairs.
_SAME_SIGMAS = 5.0
# Fewer bits than these agree by chance too often to be called a copy.
_SHORTEST_COPY = 32
# Below the first share, repeats draw no search. Above the second, too little else remains.
_IDLE_SHARES = 0.1, 0.99
# Beyond the choice of the bit, the best of the models gains this much on random bits once in 10^4.
_PREDICTABLE = 11.0
# Assumptions about designers, in nats. One payload in seven has a predictable field. A field is a
# whole number of bytes 50 times as often as it has any one other size, and a payload 20 times.
# Hardly any has a lone constant bit or two among bits that look random.
_ANY_FIELD, _ODD_FIELD, _ODD_PAYLOAD, _LONE_BITS = 2.0, 4.0, 3.0, 6.0
FEWEST_FIELD_BITS = 4
# On the hardest kinds of `polar_trials`, a rival that only such assumptions make unlikely came true
# at least so many times as often as they say.
ASSUMED_ODDS = 4.0
# One payload in 30 is text, with either bit of a byte first. Two bytes are too few to show it.
_TEXT, _SHORTEST_TEXT = 4.0, 16
# The share of words in which a constant bit may be decoded wrongly.
_DECODING_ERRORS = 0.1
# Copies reach this share of their expected agreement, if the scale is a little too high.
_COPY_SHARE = 0.95
# A repeat is sought up to so many words back.
_REPEAT_REACH = 8


def merge_repeats(words: Floats, scale: float) -> tuple[Floats, Indices, float]:
    """Adds up the words that are one word sent again, so that idle frames do not look frozen.

    Returns the sums, the index of each one's first copy, and the log-likelihood ratio of the
    copies being equal.
    """
    rows = soft_bits(words, scale)
    squares = rows**2
    chosen = np.arange(0, len(rows), -(-len(rows) // _TEMPLATES))
    labels = np.arange(len(rows))
    same = _are_same(rows @ rows[chosen].T, squares @ squares[chosen].T)
    labels = np.where(same.any(axis=1), chosen[same.argmax(axis=1)], labels)
    again = _are_same(np.sum(rows[1:] * rows[:-1], 1), np.sum(squares[1:] * squares[:-1], 1))
    for word in 1 + np.flatnonzero(again & (labels[1:] == np.arange(1, len(rows)))):
        labels[word] = labels[word - 1]
    _, firsts, groups = np.unique(labels, return_index=True, return_inverse=True)
    if len(firsts) == len(words):
        return words, firsts, 0.0
    order = np.argsort(groups, kind="stable")
    sums = np.add.reduceat(words[order], np.searchsorted(groups[order], np.arange(len(firsts))))
    gain = _log_cosh(sums * (scale / 2)) - _log_cosh(words * (scale / 2))
    return sums[np.argsort(firsts)], np.sort(firsts), gain


def _are_same(agreement: Floats, expected: Floats) -> Flags:
    """For copies, the mean of t t' is that of its square."""
    spread = np.sqrt(expected)
    return (agreement > _SAME_SIGMAS * spread) & (agreement > _COPY_SHARE * expected - spread)


def _log_cosh(values: Floats) -> float:
    return float(np.sum(np.logaddexp(values, -values) - math.log(2), dtype=float))


def without_repeats(soft: Floats) -> Floats | None:
    """The stream with each stretch erased that repeats one shortly before it, if there are many."""
    signs = np.sign(soft)
    period = marker_period(soft) or 1
    lag = period * -(-_SHORTEST_COPY // period)
    width, repeated = max(_SHORTEST_COPY, lag // 2), np.zeros(len(soft), bool)
    for distance in range(lag, min((_REPEAT_REACH + 1) * lag, len(soft) - width), lag):
        repeated |= repeats_at(signs, distance, width)
    first, sizes = runs(repeated)
    for start, size in zip(first[sizes < width // 2], sizes[sizes < width // 2], strict=True):
        repeated[start : start + size] = False
    return soft * ~repeated if _IDLE_SHARES[0] < repeated.mean() < _IDLE_SHARES[1] else None


def without_copies(rows: Floats, length: int) -> Floats:
    """Of (samples, frames), erases the words of about `length` that repeat the commonest one or the
    one before, wherever in a frame they start. The frames with most left then come first."""
    signs, half = np.sign(rows), max(_SHORTEST_COPY, length // 2) // 2
    idle = np.zeros(rows.shape, bool)
    for original in np.sign(signs.sum(axis=1, keepdims=True)), np.roll(signs, 1, axis=1):
        sums = np.cumsum(np.pad(signs * original, ((half, half), (0, 0)), "reflect"), axis=0)
        idle |= sums[2 * half :] - sums[: -2 * half] > COPY_AGREEMENT * 2 * half
    if not _IDLE_SHARES[0] < idle.mean() < _IDLE_SHARES[1]:
        return rows
    return (rows * ~idle)[:, np.argsort(idle.sum(axis=0), kind="stable")]


def predictability(bits: Bits | Flags) -> NDArray[np.float64]:
    """For each bit of (words, bits), the nats a word that the word before saves; 0 unless clear.

    A bit is predicted from its own last value, and from whether a neighbour has just fallen from 1
    to 0, which is a counter's carry.
    """
    if len(bits) < 2:
        return np.zeros(bits.shape[1])
    now, before = bits[1:].astype(bool), bits[:-1].astype(bool)
    fell = before & ~now
    carries = np.stack([np.roll(fell, side, axis=1) for side in (-1, 1)])
    # Counts by the side of the neighbour, the carry, the last value and the new one.
    cells = (4 * carries + (2 * before + now)).astype(np.intp) + 8 * np.arange(
        2 * now.shape[1]
    ).reshape(2, 1, -1)
    counts = np.bincount(cells.ravel(), minlength=16 * now.shape[1]).reshape(2, -1, 4, 2)
    shares = np.maximum(2 * counts, 1) / np.maximum(counts.sum(axis=3, keepdims=True), 1)
    best = np.sum(counts * np.log(shares), axis=(2, 3)).max(axis=0)
    return np.where(best > _PREDICTABLE + math.log(bits.shape[1]), best / len(now), 0)


def text_bits(payloads: Bits) -> Flags | None:
    """If these payloads are ASCII, which of their bits are the three highest of a character."""
    columns = np.arange(payloads.shape[1]) % 8
    if payloads.shape[1] > _SHORTEST_TEXT and len(payloads):
        zeros = payloads.mean(axis=0) < _DECODING_ERRORS
        for rank in columns, 7 - columns:
            if zeros[rank == 0].all() and zeros[rank > 2].mean() < _DECODING_ERRORS:
                return rank <= 2
    return None


def text_cost(size: int) -> float:
    """What it costs to name a payload of `size` bits as text."""
    return _TEXT + _ODD_PAYLOAD * (size % 8 != 0)


def fields_cost(predictable: Flags) -> float:
    """What it costs to name a payload's size in bytes, and its fields of predictable bits."""
    fields = [match.span() for match in re.finditer(b"\1+", predictable.tobytes())]
    # Few payloads are so short that a field's place is cheap to name.
    anywhere, cost = math.log(max(len(predictable), 64)), _ODD_PAYLOAD * (len(predictable) % 8 != 0)
    for start, stop in fields:
        cost += anywhere - math.log(8) * (start % 8 == 0) if start else 1
        cost += 1 + math.log1p((stop - start) // 8) + _ODD_FIELD * ((stop - start) % 8 != 0)
    lone = sum(stop - start for start, stop in fields) < FEWEST_FIELD_BITS
    return cost + (_ANY_FIELD + _LONE_BITS * lone) * bool(fields)
