"""Sync words and other fixed patterns: finding them, and the framing that they imply."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from . import readings
from .arrays import Flags, Indices, longest_run, sliding
from .framing import Framing
from .soft import Floats, antipodal

SHORTEST_SYNC, LONGEST_SYNC = 8, 256
LONGEST_PERIOD = 1 << 16
# Half way between a copy's agreement and none, which puts its edges where they are.
COPY_AGREEMENT = 0.55

# Random signs reach 3.3 standard deviations in one column of a thousand, and 6 at one of 10^9 lags.
_CONSTANT_SIGMAS, _PERIODIC_SIGMAS = 3.3, 6.0
# A sync word is scored at the mean |LLR| of 0 dB. Each wrong bit then costs what five right gain.
_SYNC_LLR = 4.0
# A demodulator slips by a symbol or two. Longer gaps between words are the transmitter's.
_LONGEST_SLIP = 4
_PATTERN_BITS = 16
# A word with ones only at its last 64 positions has this period. A smaller share of such samples
# draws no search.
_IDLE_PERIOD, _IDLE_SHARE = 64, 0.05
FEWEST_FRAMES = 4
# The gaps that are compared, and the size of a sync word that text seldom imitates.
_PACKETS, _LONG_SYNC = 64, 24
# Few rows cannot reach the usual sigmas, and with many a slight bias would. So the limit stays
# between these shares of what a constant column without noise gives.
_CONSTANT_SHARES = 0.2, 0.6
# The autocorrelation is summed over so many multiples of a period.
_MULTIPLES = 6
# Multiples of the period score as high as it does, and its half at most half as high.
_SAME_PERIOD = 0.7


def sync_bits(sync: str | bytes | ArrayLike | None) -> tuple[int, ...]:
    """From hexadecimal, from "0b" and binary digits, from bytes, or from a list of bits."""
    if isinstance(sync, bytes):
        sync = "0x" + sync.hex()
    if isinstance(sync, str):
        text = "".join(sync.lower().split())
        width = 1 if text.startswith("0b") and set(text[2:]) <= {"0", "1"} and len(text) > 9 else 4
        digits = text[2:] if width == 1 else text.removeprefix("0x")
        if set(digits) - set("0123456789abcdef"):
            raise ValueError(f"the sync word must be hexadecimal, such as 1ACFFC1D, not {sync!r}")
        sync = [int(bit) for digit in digits for bit in f"{int(digit, 16):0{width}b}"]
    bits = np.asarray([] if sync is None else sync).ravel()
    if bits.size and not (SHORTEST_SYNC <= bits.size <= LONGEST_SYNC and set(bits) <= {0, 1}):
        raise ValueError(f"the sync word must have {SHORTEST_SYNC} to {LONGEST_SYNC} bits")
    return tuple(map(int, bits))


def sync_text(sync: tuple[int, ...]) -> str:
    """The inverse of `sync_bits`."""
    digits = "".join(map(str, sync))
    if len(sync) % 4 or not sync:
        return "0b" * bool(sync) + digits
    return f"0x{int(digits, 2):0{len(sync) // 4}X}"


def sync_scores(heard: Floats, sync: tuple[int, ...]) -> Floats:
    """The log-likelihood ratio of the sync word over random bits, for each row of `heard`."""
    scales = _SYNC_LLR / np.maximum(np.abs(heard).mean(axis=-1, keepdims=True), 1e-30)
    llrs = heard * scales * antipodal(sync)
    return (math.log(2) - np.logaddexp(0, -llrs)).sum(axis=-1)


def find_sync(soft: Floats, sync: tuple[int, ...], paired: bool) -> tuple[Indices, Floats]:
    """Where the sync word may start under any reading, and its score there."""
    scores = np.zeros(max(0, len(soft) - len(sync) + 1), np.float32)
    if scores.size:
        signs = antipodal(sync)
        # A score above 0 needs the disagreeing bits to have under ln 2 / LLR of all magnitude.
        least = np.correlate(np.abs(soft), np.abs(signs)) * (1 - 2 * math.log(2) / _SYNC_LLR)
        for reading in readings.READINGS if paired else readings.POLARITIES:
            stream = readings.read(soft, reading)
            near = np.flatnonzero(np.correlate(stream, signs) > least)
            found = sync_scores(sliding(stream, len(sync))[near], sync)
            scores[near] = np.maximum(scores[near], found)
    starts = np.flatnonzero(scores)
    return starts, scores[starts]


def clear_syncs(soft: Floats, sync: tuple[int, ...], paired: bool) -> Indices:
    """The starts with at least half the score of a perfect match."""
    starts, scores = find_sync(soft, sync, paired)
    return starts[scores > max(len(sync) / 2, min(len(sync), _PATTERN_BITS) - 2) * math.log(2)]


def constant_columns(rows: Floats) -> Flags:
    """The columns whose samples keep one sign, or are all erased."""
    sums, energies = rows.sum(axis=0, dtype=float), np.sum(rows**2, axis=0, dtype=float)
    least, most = (share * len(rows) for share in _CONSTANT_SHARES)
    limit = np.clip(_CONSTANT_SIGMAS**2, least, most)
    return sums**2 >= limit * energies


def folded(stream: Floats, period: int) -> Floats:
    return stream[: stream.size // period * period].reshape(-1, period)


def marker_period(stream: Floats) -> int | None:
    """The period of a fixed pattern or of a gap of zeros, if the stream clearly has one."""
    periods = np.arange(SHORTEST_SYNC + 1, min(stream.size // 8, LONGEST_PERIOD))
    multiples = periods[:, None] * np.arange(1, _MULTIPLES + 1)
    size = 1 << (stream.size + int(multiples.max(initial=0))).bit_length()
    for series in np.sign(stream), (stream == 0).astype(np.float32):
        if not periods.size or not series.std():
            continue
        spectrum = np.fft.rfft((series - series.mean()) / series.std(), size)
        correlation = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)
        sigmas = correlation[multiples].sum(axis=1) / np.sqrt((stream.size - multiples).sum(axis=1))
        if sigmas.max() > _PERIODIC_SIGMAS:
            return int(periods[np.argmax(sigmas > _SAME_PERIOD * sigmas.max())])
    # A short sync word in long frames is lost in the autocorrelation, but still recurs.
    for sync in recurring_patterns(stream, 1):
        steps = np.diff(clear_syncs(stream, sync, paired=False))
        step = int(np.median(steps)) if len(steps) else 0
        if np.sum(steps == step) > max(FEWEST_FRAMES, len(steps) / 2) and step in periods:
            return step
    return None


def repeats_at(signs: Floats, distance: int, width: int) -> Flags:
    """Where the `width` samples around each one repeat those `distance` before them."""
    agreement = np.cumsum(np.r_[np.zeros(distance), signs[distance:] * signs[:-distance]])
    flags = np.zeros(len(signs), bool)
    sums = agreement[width:] - agreement[:-width]
    flags[width // 2 : width // 2 - width] = sums > COPY_AGREEMENT * width
    return flags


def without_idle(soft: Floats, period: int = _IDLE_PERIOD) -> Floats:
    """Erases the words of an empty payload, which have a short `period` and so meet any check."""
    if len(soft) < 4 * _IDLE_PERIOD:
        return soft
    idle = repeats_at(np.sign(soft), period, _IDLE_PERIOD)
    idle[:-period] |= idle[period:].copy()
    return soft * ~idle if idle.mean() > _IDLE_SHARE else soft


def recurring_patterns(soft: Floats, most: int = 2) -> Iterator[tuple[int, ...]]:
    """Sync words that recur at any distance: the commonest runs of hard bits, grown both ways."""
    weights = np.float32(2) ** np.arange(_PATTERN_BITS)
    if len(soft) < 4 * LONGEST_SYNC:
        return
    keys = np.correlate((soft > 0).astype(np.float32), weights).astype(np.intp)
    keys = np.minimum(keys, keys ^ (1 << _PATTERN_BITS) - 1)
    expected = len(keys) / 2 ** (_PATTERN_BITS - 1)
    # The largest of 2^15 Poisson counts stays below this nineteen times in twenty.
    least = expected + 5 * math.sqrt(expected) + 4
    if np.bincount(keys).max() < least:
        return
    # A run, or a preamble, that repeats itself within a few bits marks no place.
    itself = np.any([keys == np.roll(keys, lag) for lag in (1, 2, 4, 8, -1, -2, -4, -8)], axis=0)
    itself |= (without_idle(soft) != soft)[_PATTERN_BITS // 2 :][: len(keys)]
    counts = np.bincount(keys[~itself], minlength=1 << _PATTERN_BITS - 1)
    padded = np.pad(soft, LONGEST_SYNC // 4)
    for _ in range(most):
        if counts.max() < least:
            return
        starts = np.flatnonzero(keys == counts.argmax())
        around = sliding(padded, LONGEST_SYNC // 2)[starts] * np.sign(soft[starts, None])
        first, size = longest_run(constant_columns(around))
        counts[keys[np.clip(starts[:, None] + np.arange(-64, 64), 0, len(keys) - 1)]] = 0
        if size >= _PATTERN_BITS:
            yield tuple((around[:, first : first + size].sum(axis=0) > 0).astype(int).tolist())


def packet_sync(soft: Floats) -> tuple[int, ...]:
    """A long sync word that plainly recurs at distances that vary, or else no bits."""
    for sync in recurring_patterns(soft, 1):
        steps = np.diff(clear_syncs(soft, sync, paired=False))[:_PACKETS]
        # Constant parts of words recur too, but at a few multiples of one period.
        if len(sync) >= _LONG_SYNC and len(set(steps)) > max(8, len(steps) / 2):
            return sync
    return ()


def marker_size(soft: Floats, period: int) -> int:
    """The longest run of samples that are the same in every period."""
    return min(longest_run(np.tile(constant_columns(folded(soft, period)), 2))[1], period)


def frame_bodies(soft: Floats, period: int) -> list[int]:
    """How many samples of each period may be words, if the others are a marker."""
    marker = marker_size(soft, period)
    if not SHORTEST_SYNC <= marker < period:
        return []
    # Sync words are mostly whole bytes, and the constant bits beside them are the words'.
    return list(dict.fromkeys([period - marker // 8 * 8, period - marker]))


def without_marker(soft: Floats, period: int) -> Floats:
    """A marker is itself a word of a code with no information bits, and would draw the search."""
    constant = constant_columns(folded(soft, period))
    return soft if constant.all() else soft * ~np.resize(constant, soft.size)


def frame_heads(starts: Indices, length: int) -> Indices:
    """Which of these words follow a gap."""
    return 1 + np.flatnonzero(np.diff(starts) > length + _LONGEST_SLIP)


def framing_of(starts: Indices, before: Framing) -> Framing:
    """The frames in which most of these words lie. A few gaps are slips or pauses, not framing."""
    length, heads = before.length, frame_heads(starts, before.length)
    if len(heads) < FEWEST_FRAMES:
        return Framing(length, int(starts[0]) % length, length) if len(heads) < 2 else before
    frames = np.stack([np.diff(starts[heads]), np.diff(heads)], axis=1)
    shapes, counts = np.unique(frames, axis=0, return_counts=True)
    period, words = shapes[counts.argmax()].tolist()
    if 2 * counts.max() <= len(frames) or words * length > period:
        return replace(before, offset=0, period=0, words=words)
    head = starts[heads[(frames == (period, words)).all(axis=1).argmax()]]
    return replace(before, offset=int(head) % period, period=period, words=words)


def with_sync(
    framing: Framing, soft: Floats, starts: Indices, word_readings: ArrayLike, paired: bool
) -> tuple[Framing, Floats]:
    """Adds the fixed bits that come before each frame, and returns how each frame has them."""
    heads = frame_heads(starts, framing.length)
    gaps = np.diff(starts)[heads - 1] - framing.length
    room = min(int(np.quantile(gaps, 0.25)), 2 * LONGEST_SYNC) if len(gaps) else 0
    # An even width keeps the pairs of a reading in step with the word's.
    width = room + room % 2
    heads = heads[starts[heads] >= width]
    if len(heads) < FEWEST_FRAMES or room < SHORTEST_SYNC:
        return framing, np.empty((0, len(framing.sync)), np.float32)
    each = np.broadcast_to(word_readings, len(starts))[heads]
    before = readings.words_at(soft, starts[heads] - width, width, each, paired)[:, -room:]
    first, size = longest_run(constant_columns(before) & before.any(axis=0))
    heard = before[:, first : first + size][:, -LONGEST_SYNC:]
    if size < SHORTEST_SYNC:
        return framing, np.empty((0, len(framing.sync)), np.float32)
    sync = tuple((heard.sum(axis=0) > 0).astype(int).tolist())
    return replace(framing, sync=sync, sync_gap=room - first - size), heard
