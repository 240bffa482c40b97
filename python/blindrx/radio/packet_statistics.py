"""Figures for a live display."""

import numpy as np
from gnuradio import gr

from ..blindrx_python import kernels
from ..phy.link import Link, Status
from ..python_block import Block, Ports, is_new_run

#: The QT number sink waits for up to this many items, and the vector sink shows only the second.
COPIES = 16


class packet_statistics(Block):
    """Reports in. For every `window` packets, `COPIES` equal items on each connected output:

    the packet error rate; passes a packet; the SNR in dB; and a vector of ten, the shares of the
    packets that took 0 (skipped) to 9 passes. Branch R_k takes k + 1.
    """

    def __init__(self, link: Link, window: int = 500) -> None:
        if window < 1:
            raise ValueError(f"window must be 1 or more, not {window}")
        outputs = [gr.sizeof_float] * 3 + [gr.sizeof_float * (kernels.max_passes + 1)]
        super().__init__("packet_statistics", [link.report_size], outputs, 1)
        self.set_output_multiple(COPIES)
        self._link, self._window = link, window
        self._by_passes = np.zeros(kernels.max_passes + 1)
        self._lost = self._snr = 0.0

    def started(self) -> None:
        """A new run starts a new window."""
        if is_new_run(self):
            self._clear()

    def process(self, inputs: Ports, outputs: Ports) -> tuple[int, int]:
        reports = self._link.reports(inputs[0])[: self._window - int(self._by_passes.sum())]
        passes = reports["passes"][:, 0].clip(max=kernels.max_passes)
        self._by_passes += np.bincount(passes, minlength=len(self._by_passes))
        self._lost += np.count_nonzero(reports["status"] != Status.DELIVERED) / self._link.users
        self._snr += np.nan_to_num(reports["snr_db"], posinf=0, neginf=0).mean(axis=1).sum()
        if self._by_passes.sum() < self._window:
            return len(reports), 0
        all_passes = self._by_passes @ range(len(self._by_passes))
        totals = self._lost, all_passes, self._snr, self._by_passes
        for output, total in zip(outputs, totals, strict=False):
            output.view(np.float32).reshape(-1, np.size(total))[:COPIES] = total / self._window
        self._clear()
        return len(reports), COPIES

    def _clear(self) -> None:
        self._by_passes[:] = self._lost = self._snr = 0
