"""Tells, word by word, whether a stream still holds the code that was recognised in it."""

import math

import numpy as np
from numpy.typing import NDArray

from ..phy.constructions import reliability_order
from .arrays import Flags
from .tracker import Tracker, Words

# Levels of the CUSUM in nats: two failures in a row on a clean link,
# and what chance gives once in 10^9 words.
SUSPICIOUS, ALARM = 7.0, 21.0
_LEAST_FAILURES = 0.02
# A rate is lowered by freezing the weakest positions. So many of them are tested together.
_WEAKEST = np.array([1, 2, 4, 8, 16, 32])


class ChangeDetector:
    """CUSUM tests for words that fail more often than they did, and for a code of lower rate.

    The words of such a code are words of the old one too, so that only a CRC fails at once.
    `sample` is words from before any change.
    """

    def __init__(self, tracker: Tracker, sample: Words, construction: str | None) -> None:
        self._tracker, code = tracker, tracker.code
        self._least_score = float(np.median(sample.scores)) / 2
        usual = max(_LEAST_FAILURES, 1 - float(self.passed(sample).mean()))
        raised = (1 + usual) / 2
        self._of_failure, self._of_pass = math.log(raised / usual), -math.log(2)
        self._monitored = np.empty(0, np.intp)
        if not code.crc and code.segments == 1:
            ranks = np.argsort(reliability_order(code.length, construction or "pw"))
            weakest_first = np.argsort(ranks[code.info_positions])
            self._monitored = weakest_first[self._messages(sample).any(axis=0)[weakest_first]]
        self._sizes = _WEAKEST[len(self._monitored) >= 2 * _WEAKEST]
        self.reset()

    def reset(self) -> None:
        self._sums = np.zeros((1, 1 + len(self._sizes)))

    def passed(self, words: Words) -> Flags:
        return words.fits & (bool(self._tracker.code.crc) | (words.scores > self._least_score))

    def cusums(self, words: Words) -> NDArray[np.float64]:
        """Each test's sum after each of these next words: (words, tests)."""
        steps = np.where(self.passed(words), self._of_pass, self._of_failure)[:, None]
        if len(self._sizes):
            bits = self._messages(words)[:, self._monitored]
            frozen = bits.argmax(axis=1)[:, None] >= self._sizes
            # An idle word is in every code, and any other with a 1 there refutes the lower rate.
            gains = np.where(frozen, self._sizes * math.log(2), -1e6) * bits.any(axis=1)[:, None]
            steps = np.hstack([steps, gains])
        sums = self._sums[-1] + np.cumsum(steps, axis=0)
        self._sums = sums - np.minimum(np.minimum.accumulate(sums), 0)
        return self._sums

    def _messages(self, words: Words) -> NDArray[np.uint8]:
        return self._tracker.code.decode(self._tracker.soft(words.starts, words.readings))
