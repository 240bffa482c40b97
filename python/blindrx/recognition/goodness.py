"""The goodness-of-fit test: is there something in the words that the winner does not explain?

Evidence shows that bits are not random, but not that a polar code made them. Biased bits, other
codes and pieces of longer words all meet some of a polar code's checks. So the winner is set
against a composite alternative, whose parts are the `misfits` that a wrong code leaves in its words
and the `lookalikes` that give the same words. Each part has its log odds, prior included, and none
depends on another. The statistic is the log of the sum of the odds. Above 0 it refutes the winner,
and otherwise it lowers the confidence.
"""

import math
from operator import attrgetter

import numpy as np

from . import lookalikes, misfits
from .hypothesis import Hypothesis
from .residuals import Misfit, Residuals
from .result import NO_CODE, POOR_FIT
from .window import Window

_OF_ANY_CODE = (
    misfits.failing_crc,
    misfits.foreign_bits,
    misfits.missing_bits,
    misfits.borrowed_end,
    misfits.stray_values,
    lookalikes.simpler_code,
    lookalikes.cyclic_code,
    lookalikes.other_number_of_copies,
    lookalikes.copies_in_a_word,
    lookalikes.unforeseen,
)
# A CRC that holds in a standard code rules these out.
_OF_UNCONFIRMED_CODE = (
    misfits.failing_checks,
    lookalikes.no_words,
    lookalikes.interleaved_words,
    lookalikes.undesigned_set,
)
# Under a CRC, the payload may be anything.
_OF_UNCHECKED_PAYLOAD = (
    misfits.lost_packets,
    misfits.dependent_bits,
    misfits.periodic_bits,
    misfits.partly_frozen_bits,
    lookalikes.uncoded_fields,
    lookalikes.scattered_constants,
    lookalikes.spreading,
    lookalikes.few_checks,
    lookalikes.slips_of_phase,
    lookalikes.longer_packet,
    lookalikes.faint_piece,
)


def goodness_of_fit(window: Window, winner: Hypothesis) -> Misfit:
    """The log odds that the winner is wrong, and the likeliest way."""
    res, checked = Residuals(window, winner), bool(winner.code.crc)
    confirmed = checked and winner.standard and res.checks > lookalikes.FEW_CHECKS / 2
    parts = (
        *_OF_ANY_CODE,
        *(() if confirmed else _OF_UNCONFIRMED_CODE),
        *(() if checked else _OF_UNCHECKED_PAYLOAD),
    )
    terms = [Misfit(-math.inf, POOR_FIT, ""), *(each for part in parts for each in part(res))]
    odds = attrgetter("log_odds")
    # The plainest true statement comes first: that there is no code at all.
    plain = [each for each in terms if each.log_odds > 0 and each.verdict == NO_CODE]
    total = float(np.logaddexp.reduce(list(map(odds, terms))))
    return max(plain or terms, key=odds)._replace(log_odds=total)
