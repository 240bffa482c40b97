"""Figures for a live display."""

import numpy as np
from gnuradio import gr

from ..phy.link import Link, Status
from ..python_block import is_new_run, keep_alive

MOST_PASSES = 9
#: The QT number sink waits for up to this many items, and the vector sink shows only the second.
COPIES = 16


class packet_statistics(gr.basic_block):
    """Reports in. For every `window` packets, `COPIES` equal items on each connected output:

    the packet error rate; passes a packet; the SNR in dB; and a vector of ten, the shares of the
    packets that took 0 (skipped) to 9 passes. Branch R_k takes k + 1.
    """

    def __init__(self, link: Link, window: int = 500) -> None:
        if window < 1:
            raise ValueError(f"window must be 1 or more, not {window}")
        outputs = [np.float32] * 3 + [(np.float32, (MOST_PASSES + 1,))]
        super().__init__(
            "packet_statistics",
            [(np.uint8, (link.report_size,))],
            gr.py_io_signature(1, len(outputs), outputs),
        )
        keep_alive(self)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.set_output_multiple(COPIES)
        self._link, self._window = link, window
        self._by_passes = np.zeros(MOST_PASSES + 1)
        self._lost = self._snr = 0.0

    def start(self) -> bool:
        """A new run starts a new window."""
        if is_new_run(self):
            self._by_passes[:] = self._lost = self._snr = 0
        return True

    def forecast(self, _room: int, _inputs: int) -> list[int]:
        return [1]

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        reports = self._link.reports(inputs[0][: self._window - int(self._by_passes.sum())])
        passes = reports["passes"][:, 0].clip(max=MOST_PASSES)
        self._by_passes += np.bincount(passes, minlength=len(self._by_passes))
        self._lost += np.count_nonzero(reports["status"] != Status.DELIVERED) / self._link.users
        self._snr += np.nan_to_num(reports["snr_db"], posinf=0, neginf=0).mean(axis=1).sum()
        self.consume_each(len(reports))
        if self._by_passes.sum() < self._window:
            return 0
        totals = self._lost, self._by_passes @ range(MOST_PASSES + 1), self._snr, self._by_passes
        for output, total in zip(outputs, totals, strict=False):
            output[:COPIES] = total / self._window
        self._by_passes[:] = self._lost = self._snr = 0
        return COPIES
