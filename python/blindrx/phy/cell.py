"""An LTE cell: what holds for all of its grants."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import tomli_w

from ..files import StrPath, atomic
from ..schema import read
from . import link_files, link_keys, lte
from .link import Link


class Device(NamedTuple):
    most_bits_per_symbol: int
    #: For HARQ-ACK, RI and CQI.
    betas: tuple[int, ...]

    @classmethod
    def of(cls, keys: link_keys.DeviceKeys) -> Device:
        betas = keys.beta_ack, keys.beta_ri, keys.beta_cqi
        return cls(lte.BITS_PER_SYMBOL[keys.max_modulation], betas)


class Cell:
    """Made from the keys of a cell file, which docs/cells.md lists. Threads may share one.

    `settings` has those keys with their defaults filled in, and `devices` its users by RNTI. To a
    `Channel` or a `recording_source`, a cell is a link of one layer that spans the whole band.
    """

    frame, layers, users = "lte", 1, 1

    def __init__(self, settings: Mapping[str, Any], name: str = "custom") -> None:
        if not link_files.is_cell(settings):
            raise ValueError('a cell file has frame = "lte", and users without mcs or tbs')
        read(settings, link_keys.Head)
        keys = read(settings, link_keys.CellKeys)
        self.kernel, self._any_device = keys.kernel(), Device.of(keys)
        self.name, self.settings = name, keys.settings | {"user": []}
        self.devices: dict[int, Device] = {}
        defaults = {key: self.settings[key] for key in link_keys.DeviceKeys.__struct_fields__}
        for index, table in enumerate(link_files.user_tables(settings)):
            user = read({**defaults, **table}, link_keys.CellUser, f"user {index}: ")
            if user.rnti in self.devices:
                raise ValueError(f"user {index}: rnti {user.rnti} is listed twice")
            self.devices[user.rnti] = Device.of(user)
            self.settings["user"].append({"rnti": user.rnti} | user.settings)

        self.bandwidth_prb: int = self.settings["bandwidth_prb"]
        self.subcarriers = 12 * self.bandwidth_prb
        self.first_subcarrier = -self.subcarriers // 2
        self.fft_size: int = self.settings["fft_size"]
        self.sample_rate = lte.SUBCARRIER_SPACING * self.fft_size
        self.packet_samples = self.burst_samples = 15 * self.fft_size

    @classmethod
    def load(cls, source: StrPath | Cell, **changes: Any) -> Cell:
        """A TOML file, with any of its keys changed."""
        if isinstance(source, Cell):
            return cls(source.settings | changes, source.name) if changes else source
        return link_files.load(source, lambda keys, name: cls(keys | changes, name))

    def save(self, path: StrPath) -> None:
        """As a cell file."""
        with atomic(path) as draft:
            users = "".join(f"\n[[user]]\n{tomli_w.dumps(user)}" for user in self.settings["user"])
            keys = {name: value for name, value in self.settings.items() if name != "user"}
            draft.write_text(tomli_w.dumps(keys) + users, encoding="utf-8")

    def device(self, rnti: int) -> Device | None:
        """A cell that lists no users has every RNTI."""
        return self.devices.get(rnti) if self.devices else self._any_device

    def at_rate(self, sample_rate: float) -> Cell:
        """The same cell at that rate if it suits an FFT, and else as it is, for a resampler."""
        size = sample_rate / lte.SUBCARRIER_SPACING
        if size == self.fft_size or not lte.is_fft_size(size, self.subcarriers):
            return self
        return Cell.load(self, fft_size=int(size))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings, self.name)

    def __repr__(self) -> str:
        return (
            f"<Cell {self.name}: cell {self.settings['cell_id']}, {self.bandwidth_prb} resource "
            f"blocks, {len(self.devices)} users>"
        )


#: Either has a sample rate, a band, and packets of a fixed length.
Carrier = Link | Cell


def load_link_or_cell(source: StrPath) -> Carrier:
    return link_files.load(
        source, lambda keys, name: (Cell if link_files.is_cell(keys) else Link)(keys, name)
    )
