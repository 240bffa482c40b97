"""Finds the pilots in some slots, and the cells and slot numbers that would send them."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.cell import Cell
from .spectra import PRB_SUBCARRIERS, power
from .timing_search import SlotTiming

FRAME_SLOTS, CELL_IDS = 20, 504
#: The shifts are those for each index of the cell's, and of a DCI's.
GROUPS, CELL_SHIFTS, DCI_SHIFTS = kernels.sequence_groups, kernels.cell_shifts, kernels.dci_shifts
CYCLIC_SHIFTS = len(DCI_SHIFTS)

PILOT = np.dtype([(name, int) for name in ("slot", "start", "count", "group", "sequence", "shift")])
#: Beyond the log of the number of bases. Noise then gives a pilot in about one slot of 100.
_LEAST_EVIDENCE = 12.0
#: Slots that are scanned: at most, once there are enough pilots, and while none has shown one.
#: Ten slots and 48 pilots leave no rival to a cell's hopping pattern.
_MOST_SLOTS, _ENOUGH_PILOTS, _FEWEST_SLOTS, _EMPTY_SLOTS = 48, 48, 10, 3
#: An amplifier's distortion looks like pilots too, but lies further below the strongest than this.
_SPUR_LEVEL = 3e-3
#: Slots are scanned whose pilot symbol is flatter than this share of the flattest.
_LEAST_FLATNESS = 0.1
#: The share of the pilots found that are taken to be wrong, or another cell's.
_STRAYS = 0.04
#: Log priors that break ties: against the upper half of the cell's shifts, which the DCI's can
#: mimic, and against sequence hopping, which narrow allocations do not show.
_UPPER_SHIFT_COST, _SEQUENCE_HOPPING_COST = 1.5, 0.5
#: The probability that a pilot's partner in the subframe's other slot is missed or misread.
_LOST_PARTNER = 0.2
#: Most schedulers leave the DCI's shift at 0 unless they pair users.
_SHIFT_ODDS = np.array([0.3, *[0.1] * 7, *[_STRAYS / 4] * 4])[np.argsort(DCI_SHIFTS)]


class PilotSettings(NamedTuple):
    """The keys of a cell file that shape the pilots."""

    cell_id: int
    delta_ss: int
    cyclic_shift: int
    group_hopping: bool
    sequence_hopping: bool

    @classmethod
    def of(cls, cell: Cell) -> "PilotSettings":
        return cls(*(cell.settings[name] for name in cls._fields))

    def aliases(self) -> list[int]:
        """The cell ids that give the same pilots with another `delta_ss`, this one first."""
        first = self.cell_id // GROUPS * GROUPS
        others = range(first, min(first + GROUPS, CELL_IDS))
        return [self.cell_id, *(other for other in others if other != self.cell_id)]

    def with_other_hopping(self) -> "PilotSettings":
        """Group hopping rules sequence hopping out."""
        return self._replace(sequence_hopping=not (self.sequence_hopping or self.group_hopping))

    def with_id(self, cell_id: int) -> "PilotSettings":
        return self._replace(
            cell_id=cell_id, delta_ss=(self.delta_ss + self.cell_id - cell_id) % GROUPS
        )


class Numbering(NamedTuple):
    #: The log odds of these settings against pilots of no cell.
    score: float
    settings: PilotSettings
    #: The number in its frame of slot 0.
    first_slot: int


class Candidates:
    """Cells' pilot patterns. Unless `known`, each stands for all eight values of `cyclic_shift`."""

    def __init__(self, cells: Sequence[PilotSettings], known: bool) -> None:
        self.cells, self._shifts = cells, CELL_SHIFTS[: 1 if known else None]
        patterns = [
            kernels.pilot_pattern(kernels.cell(bandwidth_prb=6, fft_size=128, **each._asdict()))
            for each in cells
        ]
        #: Each is (cells, slots).
        self._groups, self._sequences, self._cell_shifts = np.moveaxis(np.array(patterns), 2, 0)
        self.bases = sorted({(group, sequence) for each in patterns for group, sequence, _ in each})

    def rank(self, pilots: NDArray[Any], count: int) -> list[Numbering]:
        """The likeliest first. Of one cell's shifts, only the likeliest is given."""
        slots = (np.arange(FRAME_SLOTS)[:, None] + pilots["slot"]) % FRAME_SLOTS
        fits = self._groups[:, slots] == pilots["group"]
        cells, firsts = np.nonzero(2 * fits.sum(axis=2) > fits.sum(axis=2).max())
        where, fits = (cells[:, None], slots[firsts]), fits[cells, firsts]
        is_wide = pilots["count"] >= kernels.two_sequence_prbs
        fits &= ~is_wide | (self._sequences[where] == pilots["sequence"])
        rests = (pilots["shift"] - self._cell_shifts[where]) % CYCLIC_SHIFTS

        # A pilot in a subframe's second slot has the DCI's shift of its partner in the first.
        is_partner = (pilots["slot"][:, None] == pilots["slot"] + 1) & (
            pilots["count"][:, None] == pilots["count"]
        )
        later, earlier = np.nonzero(is_partner)
        is_second = (where[1] % 2 == 1) & is_partner.any(axis=1)
        agrees = np.zeros(rests.shape, bool)
        for one, other in zip(later, earlier, strict=True):
            agrees[:, one] |= rests[:, one] == rests[:, other]
        scores = []
        for shift in self._shifts:
            odds = _SHIFT_ODDS[(rests - shift) % CYCLIC_SHIFTS]
            odds = np.where(
                is_second, np.where(agrees, 1 - _LOST_PARTNER, _LOST_PARTNER * odds), odds
            )
            prior = -_UPPER_SHIFT_COST * (shift >= CYCLIC_SHIFTS // 2)
            scores.append(
                prior + np.log(_STRAYS + fits * odds * GROUPS * CYCLIC_SHIFTS).sum(axis=1)
            )
        # A subframe has both of its slots.
        busy = np.isin(np.arange(pilots["slot"].max() + 3) - 1, pilots["slot"])
        lone = np.array([np.sum(np.diff(busy.astype(int))[1 - odd :: 2] != 0) for odd in (0, 1)])
        best = np.max(scores, axis=0) + np.log(_LOST_PARTNER) * lone[firsts % 2]
        best -= [_SEQUENCE_HOPPING_COST * self.cells[cell].sequence_hopping for cell in cells]
        shifts = np.argmax(scores, axis=0)
        return [
            Numbering(float(best[i]), self._settings(cells[i], int(shifts[i])), int(firsts[i]))
            for i in np.argsort(-best, kind="stable")[:count]
        ]

    def _settings(self, cell: int, shift: int) -> PilotSettings:
        own = self.cells[cell]
        return own._replace(cyclic_shift=own.cyclic_shift + shift)


@cache
def all_cells() -> Candidates:
    """With `delta_ss` at 0, but for the last ids, which are too few for every pattern."""
    cells = []
    for index, hopping in product(range(CELL_IDS // GROUPS * GROUPS + GROUPS), range(3)):
        cell_id = min(index, CELL_IDS - 1)
        cells.append(PilotSettings(cell_id, index - cell_id, 0, hopping == 1, hopping == 2))
    return Candidates(cells, known=False)


def find_pilots(timing: SlotTiming, bases: Sequence[tuple[int, int]]) -> NDArray[Any]:
    """A `PILOT` for each allocation of the slots that look most as if they had any."""
    ranked = np.argsort(-timing.flatness, kind="stable")
    ranked = ranked[timing.flatness[ranked] >= _LEAST_FLATNESS * timing.flatness.max()].tolist()
    # A slot comes with both neighbours, since either may be the other half of its subframe.
    order = dict.fromkeys(slot + step for slot in ranked for step in (0, 1, -1))
    found: list[tuple[int, ...]] = []
    for done, slot in enumerate(each for each in order if 0 <= each < len(timing.flatness)):
        limit = _FEWEST_SLOTS if len(found) >= _ENOUGH_PILOTS else _MOST_SLOTS
        if done >= (limit if found else _EMPTY_SLOTS):
            break
        found += [(slot, *each) for each in _slot_pilots(timing.grid[slot], bases)]
    return np.array(found, PILOT)


def _slot_pilots(grid: NDArray[Any], bases: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
    """The strongest matches in (antennas, 7, subcarriers) that do not overlap."""
    powers = power(grid).sum(axis=(0, 1)).reshape(-1, PRB_SUBCARRIERS).sum(axis=1)
    is_spur = powers <= _SPUR_LEVEL * powers.max()
    # An allocation's edge may have faded, so two blocks more are taken at each end.
    used = np.flatnonzero(~is_spur)
    if not len(used):
        return
    first, end = max(0, used[0] - 2), used[-1] + 3
    least = _LEAST_EVIDENCE + np.log(len(bases))
    matches = kernels.scan_slot(
        grid[..., PRB_SUBCARRIERS * first : PRB_SUBCARRIERS * end], bases, least
    )
    is_taken = np.zeros(len(powers), bool)
    for start, count, *rest in (
        matches[np.argsort(-matches[:, 0], kind="stable"), 1:].astype(int).tolist()
    ):
        own = slice(first + start, first + start + count)
        if not is_taken[own].any() and is_spur[own].mean() < 0.5:
            is_taken[own] = True
            yield [first + start, count, *rest]
