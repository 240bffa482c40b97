"""CRCs as they are used: any start value, final XOR or bit order.

Every good message leaves the same remainder, whatever the start value and the final XOR. So a
polynomial is right if many different messages share a remainder, and that remainder is the mask.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.polar import Bits, PolarCode

_NAMES = {
    1 << crc.width | crc.polynomial: name
    for name in kernels.crc.names()
    for crc in [kernels.crc.named(name)]
}
# Beside those of 3GPP and Ethernet, with their highest terms.
COMMON = (
    *_NAMES,
    *(0x107, 0x11D, 0x12F, 0x131, 0x139, 0x149, 0x1A7, 0x1D5, 0x633, 0x180F, 0xC599),
    *(0x10589, 0x13D65, 0x15935, 0x1755B, 0x18005, 0x18BB7, 0x1A097, 0x1C867),
    *(0x100065B, 0x1328B63, 0x15D6DCB, 0x1FFF409),
    *(0x11EDC6F41, 0x1741B8CD7, 0x1814141AB, 0x1A833982B, 0x1F4ACFB13),
)
_WIDTHS, _UNLISTED_WIDTHS = range(3, 33), range(6, 33)
# A search tries some 10^4 pairs of a CRC and a reading of the bits. With this gain in nats, one of
# them matches by chance once in 10^5 searches.
_SIGNIFICANT = 21.0


@dataclass(frozen=True)
class Crc:
    """`polynomial` has its highest term. If `reflected`, it reads each byte of the payload from the
    last bit to the first. Sent parity bit i is its own bit `parity_order[i]`."""

    polynomial: int
    reflected: bool
    parity_order: tuple[int, ...]

    @property
    def width(self) -> int:
        return self.polynomial.bit_length() - 1

    def usual_masks(self, bits: int) -> dict[int, float]:
        """The remainders for a start value and a final XOR of all zeros or all ones, and their
        costs in nats: 3GPP's zeros are half of all cases."""
        return _usual_masks(self.polynomial, bits)

    def settings(self, bits: int, mask: int) -> dict[str, Any]:
        """As `PolarCode` takes them, for a message of `bits`."""
        order = np.r_[: bits - self.width, bits - self.width + np.array(self.parity_order)]
        return {
            "crc": _NAMES.get(self.polynomial, hex(self.polynomial)),
            "crc_mask": mask,
            "interleaver": order if (np.diff(order) < 0).any() else None,
            **({"crc_reflected": True} if self.reflected else {}),
        }


@dataclass(frozen=True)
class Match:
    """`gain` is the log-likelihood ratio of the messages with this CRC over those without."""

    crc: Crc
    mask: int
    share: float
    gain: float


def polynomial_of(crc: str | int | None) -> int | None:
    """From a name or "0x11021". "none" gives 0, and None, which asks for a search, stays."""
    if crc is None or crc in ("none", 0):
        return None if crc is None else 0
    by_name = {name: polynomial for polynomial, name in _NAMES.items()}
    try:
        polynomial = crc if isinstance(crc, int) else by_name.get(crc.lower()) or int(crc, 16)
    except ValueError:
        polynomial = 0
    if polynomial % 2 == 0 or polynomial.bit_length() - 1 not in _WIDTHS:
        raise ValueError(
            f"crc must be one of {', '.join(by_name)} and none, or a polynomial of 3 to 32 bits "
            f"with its highest and lowest terms, such as 0x11021; not {crc!r}"
        )
    return polynomial


def shows_length(code: PolarCode) -> bool:
    """Whether the CRC starts from ones, so that its mask fits one length of message alone."""
    polynomial = polynomial_of(code.crc)
    if not polynomial:
        return False
    own, longer = (_usual_masks(polynomial, code.info_bits + more) for more in (0, 1))
    return code.crc_mask in own.keys() - longer.keys()


def find_crc(messages: Bits, polynomials: tuple[int, ...] | None = None) -> Match | None:
    """The CRC that these different messages bear out best, if they bear out any."""
    count, bits = messages.shape
    crcs, table = _table(polynomials or COMMON, 1 << max(6, (bits + 7).bit_length()))
    widths, reflected = _traits(polynomials or COMMON)
    syndromes = kernels.sum_syndromes(messages, table[-bits:])
    repeats = kernels.count_repeats(syndromes)
    # Most calls end here: too few messages agree for any CRC's width.
    if not count or ((repeats + 1) * widths).max() * math.log(2) < _SIGNIFICANT:
        return None
    possible = (widths < bits) & (~reflected | ((bits - widths) % 8 == 0))
    gains = repeats * widths * math.log(2) - _log_choices(count)[repeats + 1]
    best = int(np.where(possible, gains, -np.inf).argmax())
    width, mask = int(widths[best]), statistics.mode(sorted(syndromes[:, best].tolist()))
    usual = mask in crcs[best].usual_masks(max(bits, width))
    if not possible[best] or gains[best] + usual * width * math.log(2) < _SIGNIFICANT:
        return None
    # A message that is the sum of others passes with them, and is no new evidence.
    passed = messages[syndromes[:, best] == mask]
    independent = rank(passed ^ passed[0])
    gain = independent * width * math.log(2) - _log_choices(count)[len(passed)]
    if gain + (usual and passed.any()) * width * math.log(2) < _SIGNIFICANT:
        return None
    return Match(crcs[best], mask, len(passed) / count, float(gain))


def common_divisor(messages: Bits) -> int | None:
    """A polynomial that no table lists: it divides the differences of all good messages."""
    numbers = [int.from_bytes(row.tobytes(), "big") for row in np.packbits(messages, axis=1)]
    # Five random polynomials share a factor one time in 16, and a wrong message spoils one group.
    groups = (numbers[at : at + 6] for at in range(0, len(numbers) - 5, 6))
    divisors = [reduce(_gcd, (each ^ group[0] for each in group[1:])) for group in groups]
    odd = Counter(each // (each & -each) for each in divisors if each)
    for divisor, groups_alike in odd.most_common(1):
        # A power of x + 1 divides the words of a polar code too, and a polynomial in x^d divides
        # any d words that are interleaved, if each has a parity bit or a CRC.
        degrees = (at for at in range(divisor.bit_length()) if divisor >> at & 1)
        if (
            groups_alike > 1
            and divisor.bit_length() - 1 in _UNLISTED_WIDTHS
            and _remainder(divisor, 0xF)
            and math.gcd(*degrees) == 1
        ):
            return divisor
    return None


def rank(rows: Bits) -> int:
    """Over GF(2)."""
    basis: dict[int, int] = {}
    for packed in np.packbits(rows, axis=1):
        row = int.from_bytes(packed.tobytes(), "big")
        while row and row.bit_length() in basis:
            row ^= basis[row.bit_length()]
        if row:
            basis[row.bit_length()] = row
    return len(basis)


@lru_cache(maxsize=4096)
def _usual_masks(polynomial: int, bits: int) -> dict[int, float]:
    width = polynomial.bit_length() - 1
    ones = (1 << width) - 1
    preset = _remainder(ones << bits - width, polynomial)
    return {ones: 3.0, preset: 2.0, preset ^ ones: 2.0, 0: 0.7}


def _remainder(dividend: int, divisor: int) -> int:
    while (excess := dividend.bit_length() - divisor.bit_length()) >= 0:
        dividend ^= divisor << excess
    return dividend


def _gcd(first: int, second: int) -> int:
    while second:
        first, second = second, _remainder(first, second)
    return first


def layouts(polynomial: int) -> Iterator[Crc]:
    """A CRC that takes either bit of a byte first, sent with either byte and either bit first."""
    own = np.arange(polynomial.bit_length() - 1)
    layouts = [(False, own), (False, own[::-1])]
    if len(own) % 8 == 0:
        layouts += [(False, own[::-1] ^ 7), (True, own ^ 7), (True, own[::-1])]
    yield from dict.fromkeys(
        Crc(polynomial, each, tuple(order.tolist())) for each, order in layouts
    )


@lru_cache(maxsize=16)
def _table(polynomials: tuple[int, ...], bits: int) -> tuple[list[Crc], NDArray[np.uint32]]:
    """The remainder that each bit adds under each CRC, (bits, CRCs). Any last rows are the table
    of a shorter message."""
    crcs = [crc for polynomial in polynomials for crc in layouts(polynomial)]
    divisors, widths = np.array([(crc.polynomial, crc.width) for crc in crcs]).T
    powers = np.ones((bits + 8, len(crcs)), np.int64)
    for degree in range(1, len(powers)):
        shifted = powers[degree - 1] << 1
        powers[degree] = shifted ^ (shifted >> widths) * divisors
    table = np.empty((bits, len(crcs)), np.uint32)
    for column, crc in enumerate(crcs):
        parity = crc.width - 1 - np.array(crc.parity_order[::-1])
        payload = crc.width + (np.arange(bits - crc.width) ^ 7 * crc.reflected)
        table[::-1, column] = powers[np.r_[parity, payload], column]
    return crcs, table


@lru_cache(maxsize=16)
def _traits(polynomials: tuple[int, ...]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    crcs = _table(polynomials, 64)[0]
    return np.array([crc.width for crc in crcs]), np.array([crc.reflected for crc in crcs])


@cache
def _log_choices(count: int) -> NDArray[np.float64]:
    return np.array([math.log(math.comb(count, chosen)) for chosen in range(count + 1)])
