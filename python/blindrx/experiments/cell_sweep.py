"""Block error rate against SNR on a cell, through the synchroniser and with HARQ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.cell import Cell
from ..phy.channel import Channel
from ..phy.grant_table import GrantTable
from ..phy.random_scheduler import USUAL_RNTIS
from ..reception.cell_receiver import CellReceiver
from .point import Point
from .scenario import Scenario
from .sweep import Sweep

# Subframes of the random scheduler on one fading process, and those that are made at a time.
_RUN, _PIECE = 200, 25
_DEVICE_OPTIONS = ("power_db", "delay_us", "offset_hz")
_NOISELESS_DB = 300


def cell_air(
    scenario: Scenario, grants: GrantTable, snr_db: float, run: int = 0
) -> Iterator[NDArray[np.complex64]]:
    """(antennas, samples) in pieces: `grants.random_contents(run)` through each device's fading.

    The SNR is that of a device with a `power_db` of 0, on one of its subcarriers.
    """
    options = dict(scenario.options)
    try:
        powers, delays, offsets = (
            np.broadcast_to(options.pop(name, 0), len(grants.rntis)) for name in _DEVICE_OPTIONS
        )
    except ValueError:
        raise ValueError(
            f"{', '.join(_DEVICE_OPTIONS)} need one value, or one for each device"
        ) from None
    profile = scenario.profiles[run % len(scenario.profiles)]
    channels = [
        Channel(
            grants.cell,
            profile,
            scenario.antennas,
            delay_us=delay,
            offset_hz=offset,
            seed=scenario.seed << 16 | device,
            **options,
        )
        for device, (delay, offset) in enumerate(zip(delays, offsets, strict=True))
    ]
    for first in range(0, grants.subframes, _PIECE):
        count = min(_PIECE, grants.subframes - first)
        sent = grants.transmit(grants.random_contents(run, first, count), first, count)
        if scenario.impairments:
            rng = np.random.default_rng([scenario.seed, run, first])
            sent = scenario.impairments.apply(sent[:, None], grants.cell.sample_rate, rng)[:, 0]
        sent *= 10 ** (powers[:, None].astype(np.float32) / 20)
        start = first * grants.cell.packet_samples
        # One channel adds the noise for all.
        parts = (
            channel.apply_stream(own[None], _NOISELESS_DB if device else snr_db, run, start)
            for device, (channel, own) in enumerate(zip(channels, sent, strict=True))
        )
        yield reduce(np.add, parts)


@dataclass(frozen=True)
class CellSweep(Sweep):
    """`max_packets` counts subframes, and a point's packets are transport blocks.

    Each run has the `grants` again, or else new ones from the random scheduler, and fresh fading.
    """

    grants: GrantTable | None = None

    def describe(self) -> dict[str, Any]:
        table = (
            {"grants": sha256(repr(self.grants.grants.tolist()).encode()).hexdigest()}
            if self.grants
            else {}
        )
        return super().describe() | table

    @property
    def efficiency_db(self) -> None:
        """Each grant has its own."""

    def _packets_in(self, samples: int) -> int:
        return self.grants.subframes if self.grants else min(_RUN, self.max_packets)

    def _check(self, policy: str) -> None:
        others = self.receiver.keys() - {"turbo_iterations", "model", "budget", "loss"}
        if self.true_channel or self.by_ebn0 or others:
            raise ValueError(
                "true_channel, Eb/N0, your own stages and networks are for links, not for a cell"
            )
        self._cell_receiver(self._grants(0), policy)

    def _grants(self, run: int) -> GrantTable:
        cell, scenario = self.scenario.link, self.scenario
        assert isinstance(cell, Cell)
        pairing = 0.3 * (scenario.antennas > 1)
        seed = scenario.seed << 32 | run
        return self.grants or GrantTable.random(cell, self._packets_in(0), seed, pairing=pairing)

    def _cell_receiver(self, grants: GrantTable, policy: str) -> CellReceiver:
        options = self._options(policy)
        return CellReceiver(grants, self.scenario.antennas, policy, threads=1, **options)

    def _chunk(self, policy: str, snr_db: float, first: int) -> Point:
        run = first // self._packets_in(0)
        grants = self._grants(run)
        receiver = self._cell_receiver(grants, policy)
        found = [
            each
            for iq in cell_air(self._for_devices(grants), grants, snr_db, run)
            for each in receiver.push(iq)
        ]
        found += receiver.finish()

        sent = {
            (rnti, subframe): (block, contents.payload)
            for (rnti, subframe, block), contents in zip(
                grants.grants[["rnti", "subframe", "first_subframe"]].tolist(),
                grants.random_contents(run),
                strict=True,
            )
        }
        right: set[tuple[int, int]] = set()
        wrong: set[tuple[int, int]] = set()
        for each in found:
            block, payload = sent[each.rnti, each.packet]
            if each.crc_ok:
                (right if each.payload == payload else wrong).add((each.rnti, block))
        sizes = {(rnti, block): len(payload) for (rnti, _), (block, payload) in sent.items()}
        blocks = len(sizes)
        errors = blocks - len(right - wrong)
        return Point(
            policy,
            snr_db,
            packets=blocks,
            drawn=self._packets_in(0),
            passes=sum(each.passes for each in found),
            undetected=len(wrong),
            groups=1,
            squared_errors=errors**2,
            errors=[errors],
            transmissions=[len(grants)],
            delivered_bits=8 * sum(sizes[each] for each in right - wrong),
            seconds=grants.subframes * grants.cell.packet_samples / grants.cell.sample_rate,
        )

    def _for_devices(self, grants: GrantTable) -> Scenario:
        """Values for each device follow the cell file's users, of whom a run may lack some."""
        rntis = list(grants.cell.devices or (grants.rntis if self.grants else USUAL_RNTIS))
        options = dict(self.scenario.options)
        for name in _DEVICE_OPTIONS:
            if np.size(options.get(name, 0)) == len(rntis):
                options[name] = [
                    np.ravel(options[name])[rntis.index(rnti)] for rnti in grants.rntis
                ]
        return replace(self.scenario, options=options)
