"""The grants that were found, as a table for `rx`."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..phy.cell import Cell
from ..phy.grant_rules import CONTROL, TTIS
from ..phy.grant_table import GrantTable
from ..phy.lte import BITS_PER_SYMBOL
from .pilot_search import CELL_SHIFTS, CYCLIC_SHIFTS, DCI_SHIFTS

_COPIED = (
    *("rnti", "prb_start", "prb_start_2", "prb_count", "tbs", "rv", "dci_cyclic_shift"),
    *("shortened", *CONTROL),
)


class FoundGrants:
    """Keeps the grants whose RNTI and size are known, at 60 bytes each."""

    def __init__(self) -> None:
        self._columns = {name: array("i") for name in ("tti", "modulation", "bandwidth", *_COPIED)}

    def __len__(self) -> int:
        return len(self._columns["tti"])

    def add(self, measurements: Iterable[Any]) -> None:
        for each in measurements:
            if each.tbs:
                self._columns["tti"].append(each.packet % TTIS)
                self._columns["modulation"].append(BITS_PER_SYMBOL[each.modulation])
                self._columns["bandwidth"].append(each.bandwidth_prb)
                for name in _COPIED:
                    self._columns[name].append(getattr(each, name))

    def table(self, cell: Cell) -> GrantTable:
        """Its cell is `cell`, but for a `cyclic_shift` under which a DCI can signal every grant."""
        if not len(self):
            raise ValueError("no grant's RNTI and size were found, so there is no table to save")
        columns = {name: np.array(values) for name, values in self._columns.items()}
        moved = (cell.bandwidth_prb - columns.pop("bandwidth")) // 2
        for name in ("prb_start", "prb_start_2"):
            columns[name] += moved
        given = cell.settings["cyclic_shift"]
        totals = CELL_SHIFTS[given] + np.array(DCI_SHIFTS)[columns["dci_cyclic_shift"]]
        indices = np.argsort(DCI_SHIFTS)[(totals - np.array(CELL_SHIFTS)[:, None]) % CYCLIC_SHIFTS]
        fitting = np.sum(indices < len(CELL_SHIFTS), axis=1)
        best = given if fitting[given] == fitting.max() else int(fitting.argmax())
        columns["dci_cyclic_shift"] = indices[best]
        is_kept = indices[best] < len(CELL_SHIFTS)
        return GrantTable(
            Cell.load(cell, cyclic_shift=best),
            {name: each[is_kept] for name, each in columns.items()},
        )
