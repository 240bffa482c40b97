"""`recognize_polar`: from whatever the user has and knows to a search, or to the paper's rule."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..phy.constructions import LENGTHS
from ..phy.polar import PolarCode
from ..phy.rate_matching import RateMatching
from . import priors, readings
from . import threshold as rule
from .arguments import check_length, check_range, erased_positions
from .arrays import Indices
from .completion import complete
from .crcs import find_crc, polynomial_of, shows_length
from .fit import Fit
from .framed_code import FramedCode
from .framing import Framing, word_starts
from .markers import LONGEST_PERIOD, sync_bits
from .residuals import Residuals
from .result import FOUND, NO_CODE, TOO_LITTLE, InputLayout, Recognition
from .search import THOROUGH_WINDOWS, WIDEST_WINDOW, Outcome, search
from .soft import Floats, checked, frozen_evidence, snr_db, soft_bits, without
from .symbols import Symbols
from .window import WINDOW_SAMPLES, SearchSpace
from .word_score import WordScorer, varying_positions, without_crc

METHODS = ("search", "threshold")
_CRC_WORDS = 32
# With this share of words that fit, the tracker loses its place once in 80 words.
_TRACKABLE = 0.75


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
    sent_bits: int | None = None,
    sync: str | bytes | ArrayLike | None = None,
    crc: str | int | None = None,
    iq: str | None = None,
) -> Recognition:
    """Find the polar code in a stream, or in aligned words of shape (words, length).

    `soft` holds soft values of any scale, where positive means 1 and 0 or NaN means erased; or hard
    bits as 0 and 1; or BPSK or QPSK symbols. Whatever is not given is searched:

    length        of the code: a power of two, otherwise `min_length` to `max_length`
    offset        the sample at which a word starts
    period        samples from one word to the next, if markers or gaps lie between; rows whose
                  size is no power of two are taken as periods
    starts        the sample at which each word starts, in place of a period
    erased        positions in each word, as sent, to ignore; or a mask shaped like `soft`
    bit_reversed  the bit order
    sent_bits     of each word, if the code is punctured, shortened or repeated
    sync          the word that comes before each frame or packet: hexadecimal, bytes or bits
    crc           a name, a polynomial with its highest term such as "0x11021", or "none"
    iq            where complex symbols hold their bits: "i", "q" or "both"

    `method="threshold"` is the rule of Tu et al. with their tau as `threshold`. It needs true
    LLRs and a known length, and always gives a set.
    """
    values = checked(soft)
    mask = np.asarray(erased).ravel() if _is_mask(erased, values) else None
    symbols = Symbols(values.ravel(), iq, mask=mask)
    found = recognize_symbols(
        symbols,
        method,
        row=values.shape[1] * (1 + symbols.paired) if values.ndim == 2 else None,
        length=length,
        offset=offset,
        period=period,
        starts=starts,
        erased=erased if mask is None else None,
        bit_reversed=bit_reversed,
        min_length=min_length,
        max_length=max_length,
        threshold=threshold,
        sent_bits=sent_bits,
        sync=sync,
        crc=crc,
    )
    found = replace(found, layout=replace(found.layout, iq=iq, mask=mask))
    return found.with_word_counts(symbols) if method == "search" else found


def recognize_symbols(
    symbols: Symbols,
    method: str = "search",
    *,
    row: int | None = None,
    offset: int | None = None,
    starts: ArrayLike | None = None,
    threshold: float = 0.0,
    thorough_windows: int = THOROUGH_WINDOWS,
    **known: Any,
) -> Recognition:
    """As `recognize_polar`, but without the survey of the whole input. `row` is a matrix's."""
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    space = search_space(**known)
    check_range("offset", offset, 0, symbols.size)
    layout, source, first = InputLayout(skipped=offset or 0), symbols, offset or 0
    space = replace(space, aligned=offset is not None)
    if starts is not None:
        if space.period is not None:
            raise ValueError("give starts or period, not both")
        layout = replace(layout, starts=word_starts(starts) + first)
        source, space = _stacked(symbols, word_starts(starts) + first, space)
        first = 0
    elif row and row > 1 and space.period is None:
        whole = row in LENGTHS and known.get("length") in (None, row) and not space.sent_bits
        space = search_space(**{**known, "period": row, **({"length": row} if whole else {})})
        aligned = whole or offset is not None or row == space.sent_bits
        space, layout = replace(space, aligned=aligned, pinned=True), replace(layout, pinned=True)
    fewest = 2 if method == "search" else 1
    space = replace(space, lengths=_lengths_that_fit(space, source.size - first, fewest))
    if method == "threshold":
        found, layout = _by_threshold(source, space, first, threshold), replace(layout, pinned=True)
    else:
        found = _report(search(source, space, first, thorough_windows), symbols.gain)
    if starts is not None and found.framed:
        framing = Framing(found.framed.code.sent_bits)
        found = replace(found, framed=replace(found.framed, framing=framing))
    layout = replace(layout, pinned=layout.pinned or found.layout.pinned)
    return replace(found, layout=layout, erased=np.array(space.erased, np.int64))


def search_space(
    length: int | None = None,
    period: int | None = None,
    erased: ArrayLike | None = None,
    bit_reversed: bool | None = None,
    min_length: int = 8,
    max_length: int = 4096,
    sent_bits: int | None = None,
    sync: str | bytes | ArrayLike | None = None,
    crc: str | int | None = None,
    systematic: bool = False,
) -> SearchSpace:
    """Checks what the user knows."""
    check_range("sent_bits", sent_bits, LENGTHS[0], period or LENGTHS[-1])
    # A word that is punctured or shortened has fewer bits than its length.
    lengths = search_lengths(length, None if sent_bits else period, min_length, max_length)
    return SearchSpace(
        lengths,
        period,
        orders=(False, True) if bit_reversed is None else (bool(bit_reversed),),
        sent_bits=sent_bits,
        erased=tuple(erased_positions(erased, sent_bits or lengths[-1]).tolist()),
        sync=sync_bits(sync),
        crc=polynomial_of(crc),
        systematic=systematic,
    )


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


def _is_mask(erased: ArrayLike | None, values: NDArray[Any]) -> bool:
    given = np.asarray(erased)
    return given.dtype == bool and given.shape == values.shape


def _stacked(symbols: Symbols, starts: Indices, space: SearchSpace) -> tuple[Symbols, SearchSpace]:
    """What follows each start up to about the next, as the rows of a matrix."""
    gap = int(np.quantile(np.diff(starts), 0.1, method="higher"))
    shortest = space.sent_bits or space.lengths[0]
    if gap < shortest and len(space.lengths) > 1:
        raise ValueError(f"starts lie {gap} samples apart, less than a word of {shortest}")
    width = int(np.clip(gap, shortest, space.longest))
    starts = starts[starts + shortest <= symbols.size][: max(32, WIDEST_WINDOW // width)]
    rows = np.zeros((max(len(starts), 1), width), np.float32)
    for row, start in zip(rows, starts.tolist(), strict=False):
        row[: symbols.size - start] = symbols.span(start, start + width)
    return Symbols(rows.ravel()), replace(space, period=width, aligned=True, pinned=True)


def _lengths_that_fit(space: SearchSpace, size: int, words: int) -> list[int]:
    def needed(length: int) -> int:
        return (words - 1) * (space.period or length) + length

    shortest = space.sent_bits or space.lengths[0]
    if size < needed(shortest):
        raise ValueError(
            f"the input is too short: it has {size} samples, and at length {shortest} "
            f"recognition needs at least {needed(shortest)}"
        )
    if space.sent_bits:
        return list(space.lengths)
    return [n for n in space.lengths if needed(n) <= size and n <= (space.period or n)]


def _report(outcome: Outcome, gain: float) -> Recognition:
    window, winner = outcome.window, outcome.winner
    by_length = dict.fromkeys(window.space.lengths, 0.0) | window.by_length
    if not winner or outcome.verdict == NO_CODE:
        return Recognition(outcome.verdict, outcome.reason, length_evidence=by_length)
    code, placement, residuals = winner.code, winner.placement, Residuals(window, winner)
    framing = placement.framing
    framing = replace(framing, offset=(framing.offset + window.origin) % framing.step)
    erased = tuple(bit for bit in window.space.erased if bit < code.sent_bits)
    scores = WordScorer(code, erased).of_words(residuals.all_words)
    confidence = winner.position_confidence
    return Recognition.of(
        outcome.verdict,
        outcome.reason,
        FramedCode(code, framing, placement.reading, erased),
        choices=winner.choices + _if_sent_twice(residuals),
        offset=int(placement.starts[0]) + window.origin,
        constructions=winner.constructions,
        confidence=outcome.confidence,
        snr_db=snr_db(residuals.all_words.ravel()[:WINDOW_SAMPLES], winner.scale),
        llr_scale=winner.scale * gain,
        words=len(placement.starts),
        evidence=winner.evidence,
        position_confidence=np.ones(code.length) if confidence is None else confidence,
        position_evidence=frozen_evidence(residuals.bit_channels).sum(axis=1, dtype=float),
        length_evidence=by_length,
        # Where many single words fit no better than noise, only the framing tells where they lie.
        layout=InputLayout(
            pinned=bool(framing.period and not placement.cost and np.mean(scores > 0) < _TRACKABLE)
        ),
        word_score=float(scores[scores > 0].mean()) if (scores > 0).any() else 0.0,
    )


def _if_sent_twice(residuals: Residuals) -> tuple[str, ...]:
    """A word whose first half of u is all zeros is two copies of a shorter word."""
    code = residuals.code
    if code.sent_bits == code.length and residuals.comes_twice and not shows_length(code):
        return ("each word comes twice, and may be half of one whose first payload bits are zero",)
    return ()


def _by_threshold(
    symbols: Symbols, space: SearchSpace, first: int, threshold: float
) -> Recognition:
    if len(space.lengths) > 1:
        raise ValueError("the threshold rule needs the length: give it, or (words, length) LLRs")
    if not np.isfinite(threshold):
        raise ValueError(f"threshold must be a finite number, not {threshold}")
    if symbols.quantized:
        raise ValueError("the threshold rule needs true LLRs, not hard bits")
    length, own = space.lengths[0], priors.of_length(space.lengths[0])
    framing = Framing(length, first, space.period or length)
    matching = RateMatching.plain(length, bit_reversed=space.orders[0])
    llrs = np.clip(symbols.span(0, symbols.size) / np.float64(symbols.gain), -100, 100)
    words = readings.words_at(llrs.astype(np.float32), framing.starts(first, len(llrs)), length)
    words = without(words, space.erased)
    soft = np.ascontiguousarray(words.T[matching.sources])
    rows = soft_bits(soft, 1.0)
    info_set = rule.realistic(rows, threshold)
    evidence = rule.position_evidence(rows, info_set)
    confidence = (1 + np.tanh(np.abs(evidence + threshold) / 2)) / 2
    figures: dict[str, Any] = {
        "offset": first,
        "constructions": own.catalogue.constructions(info_set),
        "confidence": float(confidence.prod()),
        "words": len(words),
        "evidence": float(evidence[~info_set].sum()),
        "position_confidence": confidence,
        "position_evidence": evidence,
    }
    if not (info_set.any() and rows.any()):
        reason = "no position is seen to carry information"
        sizes: dict[str, Any] = {
            "length": length,
            "period": framing.period,
            "info_positions": np.flatnonzero(info_set),
        }
        return Recognition(TOO_LITTLE, reason, **(sizes | figures))
    code = PolarCode(length, np.flatnonzero(info_set), rate_matching=matching)
    framed = _with_crc(FramedCode(code, framing, erased=space.erased), words[:_CRC_WORDS], space)
    return Recognition.of(FOUND, "", framed, **figures)


def _with_crc(framed: FramedCode, words: Floats, space: SearchSpace) -> FramedCode:
    """The paper's rule gives the set alone. A CRC, and what it tells of form and polarity, come on
    top."""
    code, own = framed.code, priors.of_length(framed.code.length)
    bits = code.decode(words)
    forms = bits, code.encode(bits)[:, code.rate_matching.sources][:, code.info_positions]
    if space.crc == 0 or not any(
        find_crc(each, (space.crc,) if space.crc else None) for each in forms
    ):
        return framed
    info_set, soft = (
        varying_positions(code),
        np.ascontiguousarray(words.T[code.rate_matching.sources]),
    )
    fixed = np.where(info_set, -np.inf, np.inf)
    fit = Fit(soft, own, info_set, np.zeros(code.length, np.uint8), 1.0, direct_odds=fixed)
    under, costs = partial(readings.read, words), readings.costs(paired=False)
    whole = complete(fit, [code.rate_matching], under, costs, readings.AS_IS, space)
    if whole and without_crc(whole.code) == code:
        return replace(framed, code=whole.code, reading=whole.reading)
    return framed
