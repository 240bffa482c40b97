"""What `Receiver.decode` returns."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.link import Status

#: Wrong bits before the decoder and in the payload, and whether the CRC holds.
SCORE = np.dtype([("coded_errors", np.int32), ("payload_errors", np.int32), ("crc_ok", np.int32)])


class Result:
    """Arrays with one row for each packet. A link with two users adds an axis for the user.

    A payload whose CRC failed is the decoder's best guess. The shorter of two users' payloads is
    padded with zeros. `passes` counts those spent on the whole packet in this transmission.
    """

    def __init__(
        self,
        reports: NDArray[Any],
        soft_buffer: NDArray[np.float32] | None = None,
        earlier: Result | None = None,
        scores: NDArray[np.int32] | None = None,
    ) -> None:
        self.transmission: int = 0
        if earlier is not None:
            self.transmission = earlier.transmission + 1
            kept = earlier.reports["status"] == Status.DELIVERED
            for name in ("status", "payload"):
                reports[name][kept] = earlier.reports[name][kept]
        self.reports: NDArray[Any] = reports
        self.soft_buffer = soft_buffer
        self._scores = scores

    def next_transmission(self, packets: int) -> int:
        """Checks that `packets` more can be combined with these."""
        if self.soft_buffer is None:
            raise ValueError("earlier holds the last transmission in the link's rv sequence")
        if packets != len(self):
            raise ValueError(f"earlier holds {len(self)} packets, and iq {packets}")
        return self.transmission + 1

    def __len__(self) -> int:
        return len(self.reports)

    def _field(self, name: str) -> NDArray[Any]:
        values = self.reports[name]
        return values if self.reports.shape[1] > 1 else values[:, 0]

    @property
    def payloads(self) -> NDArray[np.uint8]:
        return self._field("payload")

    @property
    def crc_ok(self) -> NDArray[np.bool_]:
        return self._field("status") == Status.DELIVERED

    @property
    def shed(self) -> NDArray[np.bool_]:
        """Skipped or given up by the policy."""
        return self._field("status") == Status.SHED

    @property
    def passes(self) -> NDArray[np.int64]:
        return self._field("passes").astype(np.int64)

    @property
    def turbo_iterations(self) -> NDArray[np.int64]:
        """Summed over passes and code blocks."""
        return self._field("turbo_iterations").astype(np.int64)

    @property
    def snr_db(self) -> NDArray[np.float32]:
        """The user's own power over the noise."""
        return self._field("snr_db")

    @property
    def scores(self) -> NDArray[Any]:
        """A `SCORE` for each of the nine passes, on the last axis. It needs `decode(sent=...)`.

        A pass that was not made has the score of the one before it.
        """
        if self._scores is None:
            raise ValueError("scores need the payloads: call decode with sent=")
        scores = self._scores.view(SCORE)[..., 0]
        return scores if self.reports.shape[1] > 1 else scores[:, 0]

    @property
    def evm(self) -> NDArray[np.float32]:
        """RMS distance of the equalised symbols from the sent ones, or if failed the nearest."""
        return self._field("evm")
