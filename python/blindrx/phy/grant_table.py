"""The grants of an LTE cell, and its devices' transmitters."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..files import StrPath, atomic
from . import grant_csv
from .cell import Cell
from .grant_rules import BLANK, CONTROL, TTIS, resolve
from .random_scheduler import random_grants


class Contents(NamedTuple):
    """What a device sends under one grant. Control fields are strings of 0 and 1."""

    payload: bytes
    ack: str | None = None
    ri: str | None = None
    cqi: str | None = None


class GrantTable(kernels.schedule):
    """A cell and its grants. Threads may share one.

    `columns` has arrays of whole numbers under the names that docs/cells.md lists, with
    `modulation` in bits per symbol. `grants` is a record array of them in order of time, with block
    sizes worked out. Its `subframe` is the TTI without the wrap, from `first_subframe` on.
    """

    #: As a link has, for the blocks that take either.
    layers = 1

    def __init__(
        self, cell: Cell | StrPath, columns: Mapping[str, ArrayLike], rows: ArrayLike | None = None
    ) -> None:
        cell = Cell.load(cell)
        self._hold(cell, resolve(cell, columns, rows))

    def _hold(self, cell: Cell, grants: NDArray[Any]) -> None:
        super().__init__(cell.kernel, grants)
        self.cell, self.grants = cell, grants
        self.rntis: list[int] = np.unique(grants["rnti"]).tolist()
        self.first_subframe = int(grants["subframe"][0])
        self.subframes = int(grants["subframe"][-1]) + 1 - self.first_subframe

    @classmethod
    def load(cls, cell: Cell | StrPath, path: StrPath) -> GrantTable:
        """From a CSV file."""
        cell = Cell.load(cell)
        try:
            return cls(cell, *grant_csv.read(Path(path), cell.devices))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}: {error}") from error

    @classmethod
    def random(
        cls,
        cell: Cell | StrPath,
        subframes: int = 100,
        seed: int = 0,
        highest_mcs: int = 20,
        pairing: float = 0,
    ) -> GrantTable:
        """From a seeded scheduler. `pairing` is the chance that two devices share blocks."""
        cell = Cell.load(cell)
        return cls(cell, random_grants(cell, subframes, seed, highest_mcs, pairing))

    def at_rate(self, sample_rate: float) -> GrantTable:
        """With `cell.at_rate`."""
        cell = self.cell.at_rate(sample_rate)
        return self if cell is self.cell else _restored(cell, self.grants)

    def save(self, path: StrPath) -> None:
        grants = self.grants
        is_sized = grants["tbs"] > 0
        columns = {
            "tti": grants["subframe"] % TTIS,
            "rnti": grants["rnti"],
            "prb_start": grants["prb_start"][:, 0],
            "prb_start_2": grants["prb_start"][:, 1],
            "prb_count": grants["prb_count"],
            **(
                {}
                if is_sized.all()
                else {"mcs": np.where(is_sized, BLANK, 28 + grants["rv"].astype(int))}
            ),
            "tbs": np.where(is_sized, grants["tbs"], BLANK),
            "modulation": grants["bits_per_symbol"],
            "rv": grants["rv"],
            "new_data": (is_sized & (grants["subframe"] == grants["first_subframe"])).astype(int),
            "dci_cyclic_shift": grants["dci_cyclic_shift"],
            "shortened": grants["shortened"].astype(int),
            **dict(zip(CONTROL, grants["control_bits"].T, strict=True)),
        }
        with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            grant_csv.write(file, columns)

    def grants_in(self, first: int = 0, count: int | None = None) -> NDArray[Any]:
        """Those of `count` subframes, from the table's subframe `first` on."""
        bounds = (
            self.first_subframe + first + np.array([0, self.subframes if count is None else count])
        )
        return self.grants[slice(*np.searchsorted(self.grants["subframe"], bounds))]

    def random_contents(
        self, seed: int = 0, first: int = 0, count: int | None = None
    ) -> list[Contents]:
        """For each of `grants_in(first, count)`. A retransmission has its block's payload."""
        made = []
        for grant in self.grants_in(first, count):
            block = np.random.default_rng([seed, grant["rnti"], grant["first_subframe"]])
            payload = block.bytes(int(grant["tbs"]) // 8)
            sizes = grant["control_bits"].tolist()
            if any(sizes):
                block = np.random.default_rng([seed, grant["rnti"], grant["subframe"], 1])
            fields = ("".join(map(str, block.integers(2, size=n))) if n else None for n in sizes)
            made.append(Contents(payload, *fields))
        return made

    def transmit(
        self, contents: Sequence[Contents], first: int = 0, count: int | None = None
    ) -> NDArray[np.complex64]:
        """(devices, samples) of `count` subframes, in the order of `rntis`.

        `contents` has an entry for each of `grants_in(first, count)`. Every device has the same
        power on a subcarrier, at which the whole band would have a power of 1.
        """
        count = self.subframes - first if count is None else count
        grants = self.grants_in(first, count)
        if len(contents) != len(grants):
            raise ValueError(f"contents must have {len(grants)} entries, not {len(contents)}")
        control = np.zeros((len(grants), len(CONTROL), kernels.max_control_bits), np.uint8)
        for index, (sizes, each) in enumerate(
            zip(grants["control_bits"].tolist(), contents, strict=True)
        ):
            for kind, (size, bits) in enumerate(zip(sizes, each[1:], strict=True)):
                if len(bits or "") != size or set(bits or "") - {"0", "1"}:
                    raise ValueError(
                        f"contents {index}: {each._fields[1 + kind]} must be {size} of 0 and 1"
                    )
                if bits:
                    control[index, kind, :size] = list(map(int, bits))
        sent = np.zeros((len(self.rntis), count, self.cell.packet_samples), np.complex64)
        where = (
            np.searchsorted(self.rntis, grants["rnti"]),
            grants["subframe"] - self.first_subframe - first,
        )
        sent[where] = self._transmit(grants, [bytes(each.payload) for each in contents], control)
        return sent.reshape(len(sent), -1)

    def __len__(self) -> int:
        return len(self.grants)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.cell, self.grants)

    def __repr__(self) -> str:
        return f"<GrantTable: {len(self)} grants in {self.subframes} subframes of {self.cell.name}>"


def _restored(cell: Cell, grants: NDArray[Any]) -> GrantTable:
    table = GrantTable.__new__(GrantTable)
    table._hold(cell, grants)
    return table
