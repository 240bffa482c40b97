"""From the columns of a grant table to the kernels' grants: checks, block sizes and HARQ."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from . import lte
from .cell import Cell
from .link import HARQ_ROUND_TRIP

TTIS = 10240
#: Stands for an empty cell in a column.
BLANK = -1
REQUIRED = ("tti", "rnti", "prb_start", "prb_count")
CONTROL = ("ack_bits", "ri_bits", "cqi_bits")
#: Every column, with its highest value. `modulation` is in bits per symbol.
COLUMNS = {
    "tti": TTIS - 1,
    "rnti": 65535,
    "prb_start": 99,
    "prb_start_2": 99,
    "prb_count": 100,
    "mcs": 31,
    "tbs": lte.LARGEST_TBS,
    "modulation": 6,
    "rv": 3,
    "new_data": 1,
    "dci_cyclic_shift": 7,
    "shortened": 1,
    "ack_bits": kernels.max_indicator_bits,
    "ri_bits": kernels.max_indicator_bits,
    "cqi_bits": kernels.max_control_bits,
}
# A step back of up to a second is a row out of order, and a larger one is the wrap at 10240.
_MOST_DISORDER = 1024
# A block is sent 28 times at most (TS 36.331, maxHARQ-Tx).
_OLDEST_BLOCK = 28 * HARQ_ROUND_TRIP
# No code rate above this is sent, even for HARQ to bring it down.
_HIGHEST_RATE = 4


class _Table:
    def __init__(self, columns: Mapping[str, ArrayLike], rows: ArrayLike | None) -> None:
        if unknown := [name for name in columns if name not in COLUMNS]:
            raise ValueError(f"unknown column {unknown[0]!r}; known: {', '.join(COLUMNS)}")
        if missing := [name for name in REQUIRED if name not in columns]:
            raise ValueError(f"the column {missing[0]} is missing")
        if "mcs" not in columns and not {"tbs", "modulation"} <= columns.keys():
            raise ValueError("the column mcs is missing, or else tbs and modulation")
        arrays = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
        self._columns = dict(zip(columns, arrays, strict=True))
        self.count = len(arrays[0])
        if not self.count:
            raise ValueError("it has no grants")
        self.rows = np.arange(1, self.count + 1) if rows is None else np.asarray(rows)
        for name, values in self._columns.items():
            if values.ndim != 1 or values.dtype.kind not in "iub":
                raise ValueError(f"the column {name} must be whole numbers")
            self.refuse(
                (values < BLANK) | (values > COLUMNS[name]),
                f"{name} must be 0 to {COLUMNS[name]}, not {{{name}}}",
            )
        for name in REQUIRED:
            self.refuse(self[name] == BLANK, f"{name} is empty")

    def __getitem__(self, name: str) -> NDArray[np.int32]:
        given = self._columns.get(name, BLANK)
        return np.broadcast_to(np.asarray(given, np.int32), self.count)

    def get(self, name: str, default: ArrayLike = 0) -> NDArray[Any]:
        return np.where(self[name] == BLANK, default, self[name])

    def refuse(self, wrong: NDArray[np.bool_], message: str) -> None:
        """Of the first wrong row, whose values the message may name in braces."""
        if wrong.any():
            index = int(wrong.argmax())
            values = {name: column[index] for name, column in self._columns.items()}
            raise ValueError(f"row {self.rows[index]}: {message.format(**values)}")

    def refuse_pair(
        self, order: NDArray[Any], wrong: Callable[[Any, Any], NDArray[np.bool_]], message: str
    ) -> None:
        """Of the first wrong neighbours in `order`."""
        if (found := wrong(order[:-1], order[1:])).any():
            pair = np.sort(order[found.argmax() :][:2])
            first, second = self.rows[pair]
            raise ValueError(
                f"row {first} and row {second} {message} in tti {self['tti'][pair[0]]}"
            )


def resolve(cell: Cell, columns: Mapping[str, ArrayLike], rows: ArrayLike | None) -> NDArray[Any]:
    """An array of `kernels.grant_dtype`, in order of time. Errors name a grant by its `rows`."""
    table = _Table(columns, rows)
    grants = np.zeros(table.count, kernels.grant_dtype)
    grants["subframe"] = grants["first_subframe"] = _unwrap(table["tti"])
    for name in ("rnti", "prb_count", "dci_cyclic_shift", "shortened"):
        grants[name] = table.get(name)
    grants["prb_start"] = np.stack(
        [table["prb_start"], table.get("prb_start_2", table["prb_start"])], 1
    )
    grants["control_bits"] = np.stack([table.get(name) for name in CONTROL], 1)
    _check_allocations(cell, table, grants)
    _check_neighbours(table, grants)
    _size_blocks(cell, table, grants)
    _follow_harq(table, grants)
    return grants[np.lexsort((grants["prb_start"][:, 0], grants["subframe"]))]


def _unwrap(tti: NDArray[Any]) -> NDArray[np.int64]:
    steps = (np.diff(tti, prepend=tti[0]) + _MOST_DISORDER) % TTIS - _MOST_DISORDER
    subframes = tti[0] + np.cumsum(steps, dtype=np.int64)
    return subframes - subframes.min() // TTIS * TTIS


def _check_allocations(cell: Cell, table: _Table, grants: NDArray[Any]) -> None:
    table.refuse(
        ~np.isin(table["prb_count"], lte.prb_counts()),
        "prb_count must be a product of 2, 3 and 5, not {prb_count}",
    )
    for slot, name in enumerate(("prb_start", "prb_start_2")):
        table.refuse(
            grants["prb_start"][:, slot] + table["prb_count"] > cell.bandwidth_prb,
            f"{name} {{{name}}} and prb_count {{prb_count}} exceed the cell's "
            f"{cell.bandwidth_prb} resource blocks",
        )


def _check_neighbours(table: _Table, grants: NDArray[Any]) -> None:
    time, starts, count = grants["subframe"], grants["prb_start"].astype(int), table["prb_count"]

    def same(values: NDArray[Any], a: Any, b: Any) -> NDArray[np.bool_]:
        return (time[a] == time[b]) & (values[a] == values[b])

    table.refuse_pair(
        np.lexsort((grants["rnti"], time)),
        lambda a, b: same(grants["rnti"], a, b),
        "give one RNTI two grants",
    )
    allocation = (starts[:, 0] << 16) + (starts[:, 1] << 8) + count
    for start in starts.T:
        table.refuse_pair(
            np.lexsort((start, time)),
            lambda a, b, start=start: (  # type: ignore[misc]
                (time[a] == time[b]) & (start[a] + count[a] > start[b]) & ~same(allocation, a, b)
            ),
            "overlap without having the same resource blocks",
        )
    order = np.lexsort((allocation, time))
    third = np.zeros(table.count, bool)
    third[order[2:]] = same(allocation, order[:-2], order[2:])
    table.refuse(
        third,
        "it overlaps two others in tti {tti}, and two users at most can share resource blocks",
    )
    table.refuse_pair(
        order,
        lambda a, b: same(allocation, a, b) & same(grants["dci_cyclic_shift"], a, b),
        "overlap with the same dci_cyclic_shift, so their pilots collide",
    )


def _size_blocks(cell: Cell, table: _Table, grants: NDArray[Any]) -> None:
    """As if each row were a first transmission. MCS 29 to 31 leave the size at 0."""
    rntis, device_of = np.unique(table["rnti"], return_inverse=True)
    found = [cell.device(int(rnti)) for rnti in rntis]
    table.refuse(
        np.array([device is None for device in found])[device_of],
        "rnti {rnti} is no [[user]] of the cell file",
    )
    devices = [device for device in found if device]
    grants["beta"] = np.array([device.betas for device in devices])[device_of]
    most_bits = np.array([device.most_bits_per_symbol for device in devices])[device_of]

    mcs, tbs = table["mcs"], table["tbs"]
    table.refuse(
        (mcs == BLANK) & ((tbs == BLANK) | (table["modulation"] == BLANK)),
        "give mcs, or tbs and modulation",
    )
    table.refuse(
        (tbs != BLANK) & ((tbs % 8 != 0) | (tbs == 0)),
        "tbs must be a multiple of 8 above 0, not {tbs}",
    )
    has_size = (mcs != BLANK) & (mcs <= lte.HIGHEST_MCS)
    size, bits = lte.mcs_format(mcs * has_size, table["prb_count"])
    bits = table.get("modulation", np.minimum(bits, most_bits))
    table.refuse(~np.isin(bits, (2, 4, 6)), "modulation must be qpsk, 16qam or 64qam")
    grants["tbs"], grants["bits_per_symbol"] = table.get("tbs", size * has_size), bits
    elements = 12 * table["prb_count"] * (12 - table.get("shortened"))
    grants["initial_elements"] = elements
    table.refuse(
        (tbs > _HIGHEST_RATE * elements * bits) & (table.get("rv") == 0) & (mcs <= lte.HIGHEST_MCS),
        "tbs {tbs} does not fit in {prb_count} resource blocks",
    )


def _follow_harq(table: _Table, grants: NDArray[Any]) -> None:
    """Gives each retransmission the block that its process last sent, if that can be its own."""
    mcs, given_rv = table["mcs"], table.get("rv")
    signalled = mcs > lte.HIGHEST_MCS
    grants["rv"] = rv = np.where(signalled, mcs - lte.HIGHEST_MCS, given_rv)
    table.refuse((given_rv != 0) & (given_rv != rv), "mcs {mcs} does not go with rv {rv}")
    is_new = table.get("new_data", rv == 0).astype(bool)
    table.refuse(signalled & is_new, "mcs {mcs} is a retransmission, but new_data is 1")

    time, rnti, tbs = grants["subframe"], grants["rnti"], grants["tbs"]
    order = np.lexsort((time, time % HARQ_ROUND_TRIP, rnti))
    earlier, later = order[:-1], order[1:]
    step = time[later] - time[earlier]
    follows = (
        (rnti[earlier] == rnti[later]) & (step % HARQ_ROUND_TRIP == 0) & (step <= _OLDEST_BLOCK)
    )
    follows &= ~is_new[later]
    first_mcs, has_tbs, has_modulation = (
        mcs.copy(),
        table["tbs"] != BLANK,
        table["modulation"] != BLANK,
    )
    inherited = [grants[name] for name in ("first_subframe", "initial_elements", "tbs")]
    for before, row in zip(earlier[follows].tolist(), later[follows].tolist(), strict=True):
        # A retransmission on more or fewer resource blocks keeps its size, whatever the table says.
        keeps_format = signalled[row] or (mcs[row] == first_mcs[before] != BLANK)
        if tbs[row] != tbs[before] and (has_tbs[row] or not keeps_format):
            continue
        for values in inherited:
            values[row] = values[before]
        if keeps_format:
            first_mcs[row] = first_mcs[before]
        if keeps_format and not has_modulation[row]:
            grants["bits_per_symbol"][row] = grants["bits_per_symbol"][before]
