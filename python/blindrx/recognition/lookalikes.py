"""The parts of the goodness-of-fit test that stand for other transmitters, whose signals meet the
winner's checks too. Infinite odds mean that no number of such words could rule one out."""

import math
from collections.abc import Iterator

import numpy as np

from . import priors, readings
from .arrays import runs
from .candidate_sets import cost_with_fields
from .crcs import COMMON, polynomial_of, shows_length
from .markers import SHORTEST_SYNC
from .payload_model import ASSUMED_ODDS, FEWEST_FIELD_BITS, predictability, text_bits
from .residuals import HALF_A_BIT, SPARE_WORDS, Misfit, Residuals
from .result import NO_CODE, POOR_FIT, TOO_LITTLE
from .soft import antipodal, capacity, soft_bits
from .word_score import coset, without_crc

# The pieces of rate-matched words meet up to so many checks. Extended BCH, product and CRC codes
# meet half as many in a short word, or one in 24 bits.
FEW_CHECKS, _SHARED_CHECKS = 8, 1 / 24
# The nats against those codes in each further check, and how much more a standard set's count.
_NATS_A_CHECK, _STANDARD_WEIGHT = 2.0, 1.5
# A word that is aligned and no longer than this has too few bits for their bias to be told from
# its checks.
_SHORT_WORD = 16
# One bit in seven is taken to be biased, and then by at most this much.
_BIASED_BIT, _MOST_BIAS = 2.0, 0.999
# A code whose evidence is explained to this share by biased bits alone shows too little of its own.
_MOSTLY_BIAS = 0.7
# A rearrangement that leaves the first share of the evidence breaks no check: half a word on,
# designed codes keep up to 0.9 of it. At an odd distance, no polar code keeps the second.
_SAME_EVIDENCE, _AT_ODD_SHIFT = 0.92, 0.5
# A depth that is a power of two shows in the information set itself.
_ODD_DEPTHS = (3, 5, 7)
# Designs differ at two positions, or at one in so many of the information or the frozen ones,
# whichever are fewer. That is stricter for a rate matching that neither user nor CRC confirms.
_FEWEST_MOVES, _NEAR = 2, {False: 16, True: 64}
# With one constant field more than these, a piece is as likely as a word. Each other adds a nat.
_MOST_FIELDS = 2
# In few words some bits are constant by chance, and their count passes this once in 10^4.
_CHANCE_SIGMAS = 4
# So many wrong bits in each word still leave a code its evidence.
_CORRECTED_BITS = 3
# One link in 20 sends each frame twice.
_SENT_TWICE = 3.0
# A search of a signal with other structure often finds some fit of a few tens of nats. At the
# manual's SNRs the short codes have 80 and more. The odds of the former are even at 45 nats and 1%
# at 65. The best of many parts of a window needs twice as much.
_FAINT_PRIOR, _FAINT_NATS = 10.0, 4.5
# The least share of the evidence of clean words that an undesigned set needs, by whether the
# framing was searched too.
_LEAST_SHARE = {False: 0.02, True: 0.3}
# A rate above the soft bits' capacity, with these margins for a wrong scale, is more likely that of
# a piece than of a code, unless the evidence is plain.
_CAPACITY_MARGIN, _RATE_MARGIN, _PLAIN_NATS = 1.2, 0.02, 300
# About the rate at which new kinds of wrong verdict came up in `polar_trials`.
_UNFORESEEN = 6e-4
# Of 100 random payloads of 10 bits or more, this share or more differ.
_DISTINCT_SHARE = 0.9


def simpler_code(res: Residuals) -> Iterator[Misfit]:
    """Sets that describe something simpler than a polar code, whatever the words."""
    if res.checks <= 1:
        yield Misfit(
            math.inf,
            NO_CODE,
            f"the bits meet at most one parity check in {res.code.sent_bits}, as do most codes, "
            "and data with only a CRC",
        )
    stages, odd = res.code.length.bit_length() - 1, not res.winner.standard
    cube, copies, depth = res.info_set.reshape((2,) * stages), 1, 1
    for digit in reversed(range(stages)):
        low, high = np.moveaxis(cube, digit, 0)
        if not low.any():
            cube, copies = high, 2 * copies
        elif np.array_equal(low, high):
            cube, depth = high, 2 * depth
    if copies > 1 and cube.all():
        yield Misfit(math.inf, NO_CODE, f"each bit is repeated or spread over {copies} chips")
    elif copies * depth > 1 and odd and res.code.sent_bits == res.code.length:
        how = f"{depth} are interleaved" if depth > 1 else f"each is sent {copies} times"
        inner = f"({cube.size}, {cube.sum()})"
        yield Misfit(math.inf, POOR_FIT, f"the words are those of a {inner} code, but {how}")


def cyclic_code(res: Residuals) -> Iterator[Misfit]:
    """Any cyclic code has a divisor, before the polar transform and after it. So one that the user
    did not give is a CRC only within a code that shows by its own checks."""
    code, polynomial = res.code, polynomial_of(res.code.crc)
    if not polynomial or res.window.space.crc:
        return
    listed, whole = polynomial in COMMON, code.sent_bits == code.length
    if (whole and res.checks < FEW_CHECKS / 2) or (not listed and res.checks < FEW_CHECKS):
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the {res.name} code has so few checks that its CRC {res.code.crc} may be the "
            "generator of a cyclic code; if it is not, give the CRC",
        )


def other_number_of_copies(res: Residuals) -> Iterator[Misfit]:
    """A word whose first half of u is all zeros is two copies of a shorter word."""
    code, space, half = res.code, res.window.space, res.code.length // 2
    whole = code.sent_bits == code.length and not code.bit_reversed
    if not whole or space.length or shows_length(code) or len(res.messages) < 2:
        return
    varying, caution = res.varying, math.log(ASSUMED_ODDS)
    if res.comes_twice and code.length < space.lengths[-1]:
        longer = cost_with_fields(np.r_[np.zeros_like(varying), varying])
        yield Misfit(
            cost_with_fields(varying) + _SENT_TWICE - longer + caution,
            TOO_LITTLE,
            f"each {res.name} word comes twice, and may be half of one whose first payload bits "
            "are zero; if it is not, give the length",
        )
    # In a few clean words, a few bits stay the same by chance.
    unchanged = np.sum(res.info_set[:half]) * (len(res.messages) - 1)
    if unchanged >= SPARE_WORDS / 2 and not varying[:half].any() and half >= space.lengths[0]:
        yield Misfit(
            cost_with_fields(varying) - _SENT_TWICE - cost_with_fields(varying[half:]) + caution,
            TOO_LITTLE,
            f"the first payload bits of the {res.name} code never change, so each word may be a "
            "shorter one that comes twice; if it is not, give the length",
        )


def no_words(res: Residuals) -> Iterator[Misfit]:
    """Biased bits, and codes without blocks, that explain most of the same evidence."""
    length, rows = res.code.sent_bits, soft_bits(res.words, res.winner.scale)
    if length > _SHORT_WORD or not res.window.space.aligned:
        bias = rows.sum(axis=0) / (np.sum(rows**2, axis=0) + 1e-9)
        gains = np.log1p(bias.clip(-_MOST_BIAS, _MOST_BIAS) * rows).sum(axis=0)
        # Naming a bias costs half the log of the number of words.
        gains -= math.log(len(rows)) / 2 + _BIASED_BIT
        yield Misfit(
            float(np.maximum(gains, 0).sum()) - _MOSTLY_BIAS * res.evidence,
            NO_CODE,
            f"some bits of every {length} are biased or constant, but few are parity bits",
        )
    # A convolutional code fits as well from the middle of a word.
    stream, shares = res.words.ravel(), {length // 3 | 1: _AT_ODD_SHIFT}
    if not res.winner.standard:
        shares[length // 2] = _SAME_EVIDENCE
    for shift, share in shares.items() if len(res.words) > 1 else ():
        shifted = res.trace(stream[shift : shift - length].reshape(-1, length))
        yield Misfit(
            res.evidence_in(shifted) - share * res.evidence,
            NO_CODE,
            f"the bits meet parity checks, but have no words of {length}: they may be of a "
            "convolutional or another kind of code",
        )


def undesigned_set(res: Residuals) -> Iterator[Misfit]:
    """Permuted or interleaved words keep some checks, which make a set that nobody would design.

    Such a set must be shown to be all there is: by a CRC, or by words enough for the test of rank.
    With the size free as well, almost any structure is some rate-matched code's.
    """
    code = res.code
    if res.winner.standard:
        return
    nearest = priors.of_matching(code.rate_matching).catalogue.nearest(res.info_set)
    searched = code.sent_bits != code.length and not (code.crc or res.window.space.sent_bits)
    moves = max(_FEWEST_MOVES, min(code.info_bits, res.checks) / _NEAR[searched])
    # A word of half the length, with a few foreign bits, is always a few moves from some design.
    if code.sent_bits != code.length and code.sent_bits < code.length // 2 + FEW_CHECKS:
        moves = 0
    if np.sum(nearest != res.info_set) <= moves and (code.crc or len(res.words) >= SPARE_WORDS):
        return
    reason = f"the {res.name} code has a set that nobody would design"
    if code.sent_bits != code.length:
        yield Misfit(math.inf, POOR_FIT, f"{reason}, with the rate matching {code.rate_matching}")
    elif res.blind and not (code.crc or res.dependence.conclusive):
        yield Misfit(
            math.inf, TOO_LITTLE, f"{reason}, and too few clean words to rule out another kind"
        )


def uncoded_fields(res: Residuals) -> Iterator[Misfit]:
    """The constant and slow bits of frames without any code look like checks as well."""
    if predictability(res.messages[:, res.info_set]).sum() > res.checks * math.log(2):
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the {res.name} code explains less than the predictable bits in it do, and no CRC "
            "tells which are payload",
        )


def scattered_constants(res: Residuals) -> Iterator[Misfit]:
    """The pieces of a longer word, all taken for words of one code, seem to have constant bits in
    many places. Of payloads, only text has."""
    messages = res.messages[:, res.info_set]
    if not len(messages) or text_bits(messages) is not None:
        return
    fields = len(runs(~res.varying[res.info_set])[0])
    by_chance = messages.shape[1] * 0.5 ** (len({each.tobytes() for each in messages}) - 1)
    excess = fields - by_chance - _CHANCE_SIGMAS * math.sqrt(by_chance) - _MOST_FIELDS
    if excess > 0:
        yield Misfit(
            excess - 1,
            TOO_LITTLE,
            f"bits that never change lie in {fields} places of the {res.name} code, as in the "
            "pieces of a longer one, and no CRC tells whether they are payload",
        )


def few_checks(res: Residuals) -> Iterator[Misfit]:
    """Other codes meet a few of a polar code's checks far more often than many of them. Their
    further checks would show in the rank only if their words are those of the winner."""
    code, standard = res.code, res.winner.standard
    reason = f"the {res.name} code has so few checks that others meet them"
    if code.sent_bits != code.length and res.checks < FEW_CHECKS:
        yield Misfit(math.inf, TOO_LITTLE, reason)
    elif not res.dependence.conclusive or (res.blind and not standard):
        checks = res.checks * (_STANDARD_WEIGHT if standard else 1)
        unusual = checks - max(FEW_CHECKS / 2, _SHARED_CHECKS * code.sent_bits)
        yield Misfit(-_NATS_A_CHECK * unusual, TOO_LITTLE, reason)


def spreading(res: Residuals) -> Iterator[Misfit]:
    """The orthogonal words of a spreading code carry log2(length) bits, and one more for a sign."""
    code, distinct = res.code, len(res.words)
    carried, messages = math.log2(code.length) + 1, 2**code.info_bits
    varying = np.count_nonzero(predictability(res.messages[:, res.info_set]) < HALF_A_BIT)
    repeated = len(res.all_words) > 2 * distinct and distinct < min(messages // 2, SPARE_WORDS)
    orthogonal = len(res.messages) > SPARE_WORDS and varying <= min(code.info_bits - 1, carried)
    # Chips make any set of that size, from wherever in them a word is taken to start.
    chips = not res.winner.standard and code.info_bits <= carried
    if repeated or orthogonal or chips:
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            "the same few words recur, as a spreading code's do, and do not show what is frozen",
        )


def interleaved_words(res: Residuals) -> Iterator[Misfit]:
    """Three interleaved words are a punctured word too. Each of them can be replaced alone."""
    size = res.code.sent_bits
    for depth in (each for each in _ODD_DEPTHS if size % each == 0 and len(res.words) > 1):
        mixed = np.where(np.arange(size) % depth, res.words, np.roll(res.words, 1, axis=0))
        yield Misfit(
            res.evidence_in(res.trace(mixed)) - _SAME_EVIDENCE * res.evidence,
            POOR_FIT,
            f"the {res.name} words are {depth} independent ones, interleaved",
        )


def slips_of_phase(res: Residuals) -> Iterator[Misfit]:
    """A change of sign adds one pattern to every word. A whole word has that in its best positions.
    A rate-matched one needs another position for it, whose bit is then predictable."""
    code = without_crc(res.code)
    if code.sent_bits == code.length or len(res.messages) < SPARE_WORDS:
        return
    bits = res.messages[:, res.info_set]
    predictable = predictability(bits) > 0
    # The bits of a counter or a constant field are predictable too, but there are more of them.
    suspect = predictable & (predictable.sum() < FEWEST_FIELD_BITS)
    for reading in readings.SIGN_CHANGES:
        heard = readings.read(antipodal(coset(code)), reading)
        pattern = code.decode(heard)
        if np.sum(code.encode(pattern) != (heard > 0)) <= _CORRECTED_BITS:
            weakest = pattern.argmax()
            suspect[weakest] |= predictable[weakest] and np.ptp(bits[:, weakest]) > 0
    if suspect.any():
        reason = f"a bit of the {res.name} code may be frozen, and only follow slips of phase"
        yield Misfit(0.0, TOO_LITTLE, reason)


def copies_in_a_word(res: Residuals) -> Iterator[Misfit]:
    """A rate-matched word that is sent twice is one of twice the size, with constant bits, or
    one of two segments."""
    code = without_crc(res.code)
    whole = code.sent_bits >= code.length and code.segments == 1
    if whole or code.sent_bits % 2 or res.window.space.sent_bits:
        return
    first, second = np.hsplit(code.encode(code.decode(res.words[res.clean])), 2)
    if len(first) > 1 and not np.ptp(first ^ second, axis=0).any():
        reason = f"each {res.name} word is a shorter one twice; if it is not, give its size as sent"
        yield Misfit(0.0, TOO_LITTLE, reason)


def longer_packet(res: Residuals) -> Iterator[Misfit]:
    """Either half of a word is a word too, so the bits beside a frame may be the other half."""
    space, framing = res.window.space, res.winner.placement.framing
    in_packet = framing.sync and not framing.period and framing.sync_gap < SHORTEST_SYNC
    if space.period or space.length or (in_packet and res.winner.standard):
        return
    if res.winner.placement.has_unexplained_neighbours(res.window):
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the samples between the {res.name} words may belong to them, and no CRC tells; if "
            "they do not, give the length",
        )


def faint_piece(res: Residuals) -> Iterator[Misfit]:
    """Pieces of other codes show faintly, at any SNR, and as sets that nobody would design."""
    code = res.code
    share = res.evidence / (len(res.words) * max(res.checks, 1) * math.log(2))
    reason = f"a code near {res.name} shows too faintly to tell it from a piece of another code"
    if not res.winner.standard and share < _LEAST_SHARE[res.blind]:
        yield Misfit(math.inf, TOO_LITTLE, reason)
    if not res.blind:
        return
    whole = len(res.winner.placement.starts) * code.sent_bits > res.window.size / 2
    nats = _FAINT_NATS * (1 if whole else 2)
    yield Misfit(_FAINT_PRIOR - res.evidence / nats, TOO_LITTLE, reason)
    if res.evidence < _PLAIN_NATS:
        carried = capacity(soft_bits(res.words, res.winner.scale)).mean() / math.log(2)
        if code.info_bits / code.sent_bits > _CAPACITY_MARGIN * carried + _RATE_MARGIN:
            yield Misfit(math.inf, TOO_LITTLE, reason)


def unforeseen(res: Residuals) -> Iterator[Misfit]:
    """All transmitters that no other part stands for. Those that were met so far showed as an
    undesigned set, as repeated words or as fields in the payload. Since repeats and fields lend
    their evidence to any piece of a word, a weak position is then a sign of one as well."""
    fields = any(bits.shape[1] < res.info_set.sum() for bits in res.free_bits)
    repeats = len(res.words) < _DISTINCT_SHARE * len(res.all_words)
    if fields or repeats or not res.winner.standard:
        weak = res.winner.doubt if (fields or repeats) and not res.code.crc else 0
        reason = f"the words fit a {res.name} code too weakly to rule out another kind"
        yield Misfit(math.log(_UNFORESEEN + ASSUMED_ODDS * weak), TOO_LITTLE, reason)
