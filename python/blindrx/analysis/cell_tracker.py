"""Follows an uplink without its grants: searches for it, and again whenever it falls silent."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy import lte
from ..phy.cell import Cell
from ..reception.cell_receiver import Transmission
from .pilot_search import GROUPS, Candidates, PilotSettings, all_cells, find_pilots
from .timing_search import Band, SlotTiming, TimingSearch

#: Subframes without proof of the timing after which they are searched, in case it has jumped.
_PATIENCE = 8
#: The pilots of this many subframes name a cell that is not known.
_ACQUISITION_SUBFRAMES = 24
#: Numberings within this many nats of the best are told apart by decoding.
_CLOSE_SCORE, _MOST_TRIALS = 7.0, 48
#: Two pilots that agree in all give about 10.
_LEAST_SCORE, _SURE_SCORE = 5.0, 20.0
#: Subframes are dealt with some at a time, which fills the decoder and keeps a second thread busy.
_GATHERED_SUBFRAMES, _PUSH_SUBFRAMES = 10, 32
#: Three HARQ round trips in which a retransmission may explain a subframe, and some to spare.
_HELD_SUBFRAMES = 3 * 8 + 3
#: Wrong settings find nearly the capacity that the right ones do, so without a CRC the pilots'
#: ranking is overruled only by this many times the capacity.
_BETTER_FIT = 1.3
#: Two timings are one within half a cyclic shift, in symbols, and within an offset in Hz that the
#: pilots of two slots still follow.
_SAME_DELAY, _SAME_OFFSET = 1 / 24, 700


class Lock(NamedTuple):
    """A cell, and a subframe's first sample, its number and its frequency offset in Hz."""

    settings: PilotSettings
    prbs: int
    timing: tuple[float, int, float]
    score: float
    #: Whether no other settings fit the pilots about as well.
    is_clear: bool


class Found(NamedTuple):
    """A transmission's fields and payload, in a cell of `prbs` resource blocks."""

    record: tuple[Any, ...]
    symbols: NDArray[np.complex64]
    pdu: Any
    prbs: int


@cache
def _formats() -> list[list[list[int]]]:
    """For each width, every MCS's block size and bits per symbol."""
    mcs = np.arange(lte.HIGHEST_MCS + 1)
    return [np.unique(lte.mcs_format(mcs, count), axis=1).T.tolist() for count in range(1, 101)]


def widest_bands(subcarriers: float) -> list[int]:
    """The widest bandwidth that fits, of those with an even and an odd number of blocks."""
    fitting = [prbs for prbs in lte.FFT_SIZES if 12 * prbs <= subcarriers]
    return sorted({prbs % 2: prbs for prbs in fitting}.values())


class CellTracker:
    """`cell` gives the sample rate and the RNTIs. If it `is_known`, its other settings hold too.

    If not, it is as wide as the sample rate allows, and the pilots decide the rest. The results do
    not depend on how the stream is cut up.
    """

    def __init__(
        self,
        cell: Cell,
        is_known: bool,
        antennas: int,
        max_offset: float,
        policy: str = "cascade",
        turbo_iterations: int = 4,
        keeps_symbols: bool = False,
        makes_pdus: bool = False,
    ) -> None:
        if not 0 <= max_offset <= (largest := kernels.largest_max_offset):
            raise ValueError(f"max_offset must be 0 to {largest:g} Hz, not {max_offset:g}")
        if policy != "cascade" and not policy.startswith("fixed:"):
            raise ValueError(
                f"without a grant table, the policy is cascade or fixed:K, not {policy}"
            )
        self._cell, self._is_known, self._antennas = cell, is_known, antennas
        self._decoding = kernels.policy(policy), turbo_iterations, keeps_symbols
        self._length, self._makes_pdus = cell.packet_samples, makes_pdus
        reach = round(max_offset / lte.SUBCARRIER_SPACING + 0.1)
        widths = [cell.bandwidth_prb] if is_known else widest_bands(cell.subcarriers)
        bands = [Band(prbs, shift) for prbs in widths for shift in range(-reach, reach + 1)]
        self._search = TimingSearch(cell, bands)
        self._candidates = Candidates([PilotSettings.of(cell)], True) if is_known else all_cells()
        self._stream = kernels.sync_input(
            cell.kernel, antennas, (_ACQUISITION_SUBFRAMES + 4) * self._length
        )
        self._receiver: Any = None
        self.lock: Lock | None = None
        #: The start of the next samples to search, and the end of the last subframe with a PUSCH.
        self._origin, self._heard = 0, -self._length // 2
        self._must_search, self._unsearched = True, 0
        self._found: list[Found] = []
        self._gathered = 0

    @property
    def settings(self) -> PilotSettings | None:
        return self.lock and self.lock.settings.with_id(self._receiver.cell_id)

    @property
    def is_confirmed(self) -> bool:
        """Whether a block has passed its CRC, which proves the cell id."""
        return bool(self._receiver and self._receiver.is_confirmed)

    @property
    def betas(self) -> dict[int, list[int]]:
        """For each RNTI, the offset indices that fit its control information best."""
        return {device.rnti: device.betas for device in self._receiver.devices}

    @property
    def oldest_sample(self) -> int:
        """No transmission that is still to come starts before it."""
        return self._origin - (_PATIENCE + _HELD_SUBFRAMES) * self._length

    def push(self, antennas: Sequence[NDArray[Any]], last: bool) -> list[Found]:
        step = _PUSH_SUBFRAMES * self._length
        for first in range(0, len(antennas[0]), step):
            self._stream.push([each[first : first + step] for each in antennas])
            self._gathered += min(step, len(antennas[0]) - first)
            if self._gathered >= _GATHERED_SUBFRAMES * self._length:
                self._run()
        if last:
            self._stream.finish()
            self._run()
        self._collect(last)
        found, self._found = self._found, []
        return found

    def _collect(self, everything: bool) -> None:
        if self.lock:
            prbs = self.lock.prbs
            decided = self._receiver.collect(everything, self._makes_pdus)
            self._found += [Found._make((*each, prbs)) for each in decided]

    def _run(self) -> None:
        self._gathered = 0
        while self._search_next() if self._must_search else self._follow():
            pass
        self._stream.release(self._origin - (_PATIENCE + 2) * self._length)

    def _follow(self) -> bool:
        doubtful = self._receiver.follow(self._stream, _PATIENCE)
        start = self._receiver.timing[0]
        self._origin = round(start) - doubtful * self._length
        self._heard = max(self._heard, self._receiver.heard)
        if self.lock and self.settings and self._receiver.is_hopping_refuted:
            other = self.settings.with_other_hopping()
            self._take(self.lock._replace(settings=other, timing=self._receiver.timing))
            return True
        has_ended = self._stream.is_beyond(round(start) + self._length // 2)
        self._must_search = doubtful == _PATIENCE or (has_ended and doubtful > 0)
        return self._must_search

    def _search_next(self) -> bool:
        if self._stream.is_beyond(self._origin) or not self._stream.reaches(
            self._origin + self._search.reach(_ACQUISITION_SUBFRAMES + 1)
        ):
            return False
        # The same samples are not searched again, or two timings could take turns for ever.
        lock = self._find() if self._origin >= self._unsearched else None
        if lock:
            self._unsearched = self._origin + self._length // 2
            self._take(lock)
        self._must_search = not self.lock or (
            not lock and self._stream.is_beyond(round(self._receiver.timing[0]) + self._length // 2)
        )
        if not lock:
            self._origin += _PATIENCE * self._length
        return True

    def _find(self) -> Lock | None:
        """A timing other than the one that is followed."""
        is_settled = self._is_known or bool(self.lock and (self.is_confirmed or self.lock.is_clear))
        candidates = self._candidates
        if is_settled and self.settings and not self._is_known:
            # Sequence hopping shows only once an allocation is wide enough.
            other = self.settings.with_other_hopping()
            candidates = Candidates(list(dict.fromkeys([self.settings, other])), True)
        timings = list(self._search.timings(self._stream, self._origin, _PATIENCE + 1))
        if timings and not is_settled:
            timings = (
                list(self._search.timings(self._stream, self._origin, _ACQUISITION_SUBFRAMES))
                or timings
            )
        locks = list(self._locks(candidates, timings))
        if any(self._has_same_timing(lock) and self._has_same_number(lock) for lock in locks):
            return None
        best, most = None, 0.0
        for lock in locks:
            trial = self._new_receiver(lock)
            heard = self._try(trial, lock)
            if trial.is_confirmed:
                return lock
            if heard > _BETTER_FIT * most:
                best, most = lock, heard
        is_mere_guess = best and self._has_same_timing(best) and best.score < _SURE_SCORE
        return None if is_mere_guess else best

    def _locks(self, candidates: Candidates, timings: list[SlotTiming]) -> Iterator[Lock]:
        """Those whose pilots fit about as well as any, the likeliest first."""
        ranked: list[tuple[Any, SlotTiming]] = []
        for timing in timings:
            if len(pilots := find_pilots(timing, candidates.bases)):
                ranked += [(each, timing) for each in candidates.rank(pilots, _MOST_TRIALS)]
        ranked.sort(key=lambda each: -each[0].score)
        least = max(_LEAST_SCORE, ranked[0][0].score - _CLOSE_SCORE) if ranked else 0
        close = [each for each in ranked if each[0].score >= least][:_MOST_TRIALS]
        for (score, settings, first_slot), timing in close:
            start = timing.start - first_slot % 2 * self._length // 2
            # From the first subframe that was not heard at the old timing.
            earliest = max(self._heard - self._length // 2, self._origin - _PATIENCE * self._length)
            skipped = -((start - earliest) // self._length)
            number = (first_slot // 2 + skipped) % 10
            at = start + skipped * self._length, number, timing.offset * lte.SUBCARRIER_SPACING
            yield Lock(settings, timing.prbs, at, score, len(close) == 1)

    def _has_same_timing(self, lock: Lock) -> bool:
        if not self.lock or lock.prbs != self.lock.prbs:
            return False
        start, _, offset = self._receiver.timing
        late = math.remainder(lock.timing[0] - start, self._length) / self._cell.fft_size
        return abs(late) < _SAME_DELAY and abs(lock.timing[2] - offset) < _SAME_OFFSET

    def _has_same_number(self, lock: Lock) -> bool:
        """Whether it has the subframe numbers and the pilots that are being followed."""
        start, subframe, _ = self._receiver.timing
        number = subframe + round((lock.timing[0] - start) / self._length)
        return self._has_same_pilots(lock) and number % 10 == lock.timing[1]

    def _has_same_pilots(self, lock: Lock) -> bool:
        """The cell's cyclic shift may differ, since the grants' own shifts make up for it."""
        pilots = (
            (
                each.prbs,
                each.settings.with_id(each.settings.cell_id // GROUPS * GROUPS)._replace(
                    cyclic_shift=0
                ),
            )
            for each in (lock, self.lock)
            if each
        )
        return self.lock is not None and len(set(pilots)) == 1

    def _new_receiver(self, lock: Lock) -> Any:
        devices = [
            kernels.device(
                rnti, device.most_bits_per_symbol, device.betas if self._is_known else None
            )
            for rnti, device in self._cell.devices.items()
        ]
        cell = kernels.cell(
            bandwidth_prb=lock.prbs, fft_size=self._cell.fft_size, **lock.settings._asdict()
        )
        cell_ids = lock.settings.aliases()[: 1 if self._is_known or self.is_confirmed else None]
        formats = _formats()[: lock.prbs]
        tests_hopping = not (self._is_known or lock.settings.group_hopping)
        return kernels.blind_receiver(
            cell, cell_ids, devices, formats, self._antennas, *self._decoding, tests_hopping
        )

    def _try(self, trial: Any, lock: Lock) -> float:
        """The capacity of the transmissions found, until one decodes or there are enough."""
        trial.timing = lock.timing
        found: list[Any] = []
        end = self._origin + _ACQUISITION_SUBFRAMES * self._length
        while trial.timing[0] < end and len(found) < _PATIENCE and not trial.is_confirmed:
            trial.step(self._stream)
            found += [Transmission._make(record) for record, *_ in trial.collect(True)]
        return sum(
            each.prb_count * math.log1p(10 ** (each.snr_db / 10)) for each in found[:_PATIENCE]
        )

    def _take(self, lock: Lock) -> None:
        start, number, offset = lock.timing
        if self.lock:
            # Subframes count on, by the time that has passed and their number in the frame.
            was, subframe, _ = self._receiver.timing
            passed = subframe + round(
                (max(self._heard, start - 10 * self._length) - was) / self._length
            )
            estimate = max(0, passed, subframe + round((start - was) / self._length) - 4)
            number = estimate + (number - estimate) % 10
            self._receiver.timing = start, number, offset
        if self.lock and self._has_same_pilots(lock):
            lock = lock._replace(settings=self.lock.settings)
        else:
            self._collect(True)
            self._receiver = self._new_receiver(lock)
        self._receiver.timing = start, number, offset
        self.lock = lock
