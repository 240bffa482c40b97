"""From a stream of samples to its transmissions, measured, and to the cell that they show."""

from collections import defaultdict, namedtuple
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, groupby
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy import lte
from ..phy.cell import Cell
from ..reception.cell_receiver import StreamReceiver, Transmission
from .cell_tracker import CellTracker, Found
from .measurements import Figures, Group, measure

_FIELDS = tuple(dict.fromkeys((*Transmission._fields, "bandwidth_prb", *Figures._fields)))
#: The fields of a `Transmission`, and the measurements. docs/analysis.md explains them.
Measurement = cast(Any, namedtuple)("Measurement", _FIELDS, module=__name__)

#: Subframes that are measured together. The first so many also decide the bandwidth.
_BATCH_SUBFRAMES = 100
#: The subcarriers, over all antennas and transmissions, that keep a batch in the cache.
_BATCH_SUBCARRIERS = 8000


def unknown_cell(sample_rate: float, rntis: Iterable[int] = ()) -> Cell:
    """The widest cell that fits in the sample rate, with these users."""
    size = sample_rate / lte.SUBCARRIER_SPACING
    fitting = [
        prbs
        for prbs in lte.FFT_SIZES
        if lte.is_fft_size(size, 12 * prbs) or 12 * prbs <= 0.8 * size
    ]
    if not fitting:
        raise ValueError(f"{sample_rate / 1e6:g} Msps is too slow for LTE's narrowest band")
    users = [{"rnti": rnti} for rnti in dict.fromkeys(rntis)]
    keys = {"frame": "lte", "bandwidth_prb": max(fitting), "user": users}
    return Cell(keys, "LTE").at_rate(sample_rate)


def likeliest_bandwidth(widest: int, margin: int) -> int:
    """Of a cell whose allocations stay `margin` resource blocks inside the `widest` band.

    Schedulers use a band up to the PUCCH at its edges. So it is a narrower band if the allocations
    fit in that and come so close to its edge.
    """
    narrower = (prbs for prbs in lte.FFT_SIZES if (widest - prbs) % 2 == 0)
    return min(
        (prbs for prbs in narrower if 0 <= margin - (widest - prbs) // 2 <= round(prbs / 10)),
        default=widest,
    )


class Analyzer(StreamReceiver):
    """Is used as a `CellReceiver` is, and gives a `Measurement` for each PUSCH that it finds.

    If `cell` is not `known`, it gives only the sample rate and the RNTIs, as `unknown_cell` does.
    """

    def __init__(
        self,
        cell: Cell,
        known: bool,
        antennas: int = 1,
        max_offset: float = kernels.default_max_offset,
    ) -> None:
        super().__init__(antennas)
        self._given, self._is_known = cell, known
        self._tracker = CellTracker(cell, known, antennas, max_offset, keeps_symbols=True)
        self._found: list[Found] = []
        #: The samples from `_first` on. The receiver's own have lost the carrier's leakage.
        self._first = self._due = -cell.packet_samples
        self._chunks = [np.zeros((antennas, cell.packet_samples), np.complex64)]
        self._end = 0
        self._worker = ThreadPoolExecutor(1)
        self._batch: Future[list[Any]] | None = None
        #: By the width of the band that was searched: the margin that allocations have left.
        self._margins: dict[int, int] = {}
        self._bandwidth = cell.bandwidth_prb

    @property
    def is_confirmed(self) -> bool:
        """Whether a block has passed its CRC, which proves the cell id."""
        return self._tracker.is_confirmed

    @property
    def is_clear(self) -> bool:
        """Whether the pilots fit no other settings about as well."""
        return bool(self._tracker.lock and self._tracker.lock.is_clear)

    @property
    def cell(self) -> Cell | None:
        """As it was found, with each user's likeliest beta offsets."""
        if not (settings := self._tracker.settings):
            return None
        users = [
            {"rnti": rnti, **dict(zip(("beta_ack", "beta_ri", "beta_cqi"), betas, strict=True))}
            for rnti, betas in self._tracker.betas.items()
        ]
        if self._is_known:
            users = [
                own | new for own, new in zip(self._given.settings["user"], users, strict=True)
            ]
        keys = {"frame": "lte", "bandwidth_prb": self._bandwidth, **settings._asdict()}
        return Cell(keys | {"user": users}, "found")

    def _receive(self, antennas: Sequence[NDArray[Any]], last: bool) -> list[Any]:
        measured, length = [], self._given.packet_samples
        for first in range(0, len(antennas[0]), _BATCH_SUBFRAMES * length):
            chunk = np.array(
                [each[first:][: _BATCH_SUBFRAMES * length] for each in antennas], np.complex64
            )
            self._found += self._tracker.push(list(chunk), False)
            self._chunks.append(chunk)
            self._end += chunk.shape[1]
            if self._end >= self._due + _BATCH_SUBFRAMES * length:
                measured += self._measure(False)
        if last:
            self._found += self._tracker.push([np.empty(0)] * self.antennas, True)
            self._chunks.append(np.zeros((self.antennas, length), np.complex64))
            measured += self._measure(True)
        return measured

    def _measure(self, last: bool) -> list[Any]:
        """Starts on what has been found, beside the search, and returns the batch before it."""
        iq = np.hstack(self._chunks)
        found, self._found = self._found, []
        measured = self._batch.result() if self._batch else []
        self._batch = self._worker.submit(self._measure_batch, iq, self._first, found)
        kept = min(max(self._first, self._tracker.oldest_sample), self._end)
        self._chunks = [iq[:, kept - self._first :]]
        self._first, self._due = kept, self._end
        if last:
            measured += self._batch.result()
            self._worker.shutdown()
        return measured

    def _measure_batch(self, iq: NDArray[Any], first: int, found: list[Found]) -> list[Any]:
        if found and not np.isfinite(iq.view(np.float32).sum()):
            iq = np.where(np.isfinite(iq), iq, np.complex64(0))
        return [
            each
            for prbs, own in groupby(found, lambda each: each.prbs)
            for each in self._measure_band(iq, first, list(own), prbs)
        ]

    def _measure_band(
        self, iq: NDArray[Any], first_sample: int, found: list[Found], widest: int
    ) -> list[Any]:
        transmissions = self._in_bandwidth([Transmission._make(e.record) for e in found], widest)
        batches = defaultdict(list)
        for group, indices in _groups(transmissions, found, self._bandwidth):
            own = group.transmissions[0]
            batches[own.prb_count, len(indices), own.prb_start == own.prb_start_2].append(
                (group, indices)
            )
        measured: list[Any] = [None] * len(found)
        step = max(1, _BATCH_SUBCARRIERS // (self.antennas * self._given.fft_size))
        for batch in batches.values():
            for first in range(0, len(batch), step):
                groups, indices = zip(*batch[first : first + step], strict=True)
                results = measure(iq, first_sample, groups, self._given.fft_size, self._bandwidth)
                for index, figures in zip(chain(*indices), chain(*results), strict=True):
                    measured[index] = Measurement(
                        **transmissions[index]._asdict() | figures._asdict(),
                        bandwidth_prb=self._bandwidth,
                    )
        return measured

    def _in_bandwidth(self, transmissions: list[Any], widest: int) -> list[Any]:
        """With resource blocks counted in the likeliest bandwidth."""
        starts = np.array([(each.prb_start, each.prb_start_2) for each in transmissions])
        ends = starts + np.array([[each.prb_count] for each in transmissions])
        margin = int(min(starts.min(), widest - ends.max(), self._margins.get(widest, widest)))
        self._margins[widest] = margin
        if not self._is_known:
            self._bandwidth = likeliest_bandwidth(widest, margin)
        starts -= (widest - self._bandwidth) // 2
        return [
            each._replace(prb_start=first, prb_start_2=second)
            for each, (first, second) in zip(transmissions, starts.tolist(), strict=True)
        ]


def _groups(
    transmissions: list[Any], found: list[Found], prbs: int
) -> Iterable[tuple[Group, list[int]]]:
    """Each allocation, with the indices of its transmissions."""
    for _, subframe in groupby(range(len(found)), lambda i: transmissions[i].sample):
        groups = [list(own) for _, own in groupby(subframe, lambda i: transmissions[i].prb_start)]
        used = np.zeros((len(groups), 2, prbs), bool)
        for own, indices in zip(used, groups, strict=True):
            first = transmissions[indices[0]]
            own[0, first.prb_start :][: first.prb_count] = True
            own[1, first.prb_start_2 :][: first.prb_count] = True
        for own, indices in zip(used.any(axis=0) & ~used, groups, strict=True):
            symbols = [found[i].symbols for i in indices]
            yield Group([transmissions[i] for i in indices], symbols, own), indices
