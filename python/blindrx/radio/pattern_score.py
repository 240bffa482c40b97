"""Scores the test pattern."""

import numpy as np

from .payload_format import Kind, PayloadFormat


class PatternScore:
    """Counts a test pattern. Bursts missed before the first or after the last delivered one are
    not seen, since the receiver may have started late or stopped early.
    """

    def __init__(self, payload_format: PayloadFormat) -> None:
        self.detected = 0
        self.missed = 0
        self.correct = 0
        self.wrong = 0
        self._format = payload_format
        # Sequence number less the count of detected packets: it rises by one for each one missed.
        self._lead = np.empty(0, np.int64)

    def add(self, payloads: np.ndarray, delivered: np.ndarray) -> None:
        sequence = np.full(len(payloads), -1)
        for user in range(payloads.shape[1]):
            rows = self._format.unpack(payloads[:, user], user)
            intact = (rows["kind"] == Kind.PATTERN) & (rows["tag"] == 0) & ~rows["body"].any(axis=1)
            good = delivered[:, user] & intact
            self.correct += np.count_nonzero(good)
            self.wrong += np.count_nonzero(delivered[:, user] & ~intact)
            sequence[good] = rows["sequence"][good]
        known = np.flatnonzero(sequence >= 0)
        leads = np.concatenate([self._lead, sequence[known] - known - self.detected])
        self.missed += int(np.diff(leads).clip(min=0).sum())
        self._lead = leads[-1:]
        self.detected += len(payloads)

    @property
    def sent(self) -> int:
        return self.detected + self.missed

    @property
    def per(self) -> float:
        """Payloads that were missed, failed or wrong, over those sent."""
        return 1 - self.correct / max(1, self.sent * len(self._format.bodies))
