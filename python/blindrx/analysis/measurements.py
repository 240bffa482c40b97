"""A transmitter's quality, after TS 36.101 annex F. docs/analysis.md says where this departs.

The transmissions of a batch have one width and one number of users. Arrays are indexed by antenna,
transmission, slot, symbol and subcarrier, as far as they have those.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ..blindrx_python import kernels
from ..phy.lte import SUBCARRIER_SPACING
from .spectra import (
    PILOT_SYMBOL,
    PRB_SUBCARRIERS,
    SLOT_SYMBOLS,
    phasors,
    power,
    prefix_ends,
    spectra,
)

#: Subcarriers to either side of the centre that hold 99% of a carrier's leakage.
_LEAKAGE_REACH = 24
_IS_DATA = np.arange(SLOT_SYMBOLS) != PILOT_SYMBOL
_TINY = 1e-30


class Group(NamedTuple):
    """The one or two transmissions on an allocation."""

    transmissions: Sequence[Any]
    #: For each, (14, subcarriers) of pilots and of data before the DFT.
    symbols: Sequence[NDArray[np.complex64]]
    #: (2, resource blocks): where the subframe has other allocations.
    others: NDArray[np.bool_]


class Figures(NamedTuple):
    """What is measured of one transmission. docs/analysis.md explains them."""

    evm: float
    freq_offset: float
    timing_error_us: float
    leakage_dbc: float | None
    image_dbc: float | None
    ripple_db: float
    emission_db: float | None
    evm_by_symbol: NDArray[Any]
    evm_by_subcarrier: NDArray[Any]
    constellation: NDArray[np.complex64]
    channel: NDArray[np.complex64]
    block_powers_db: NDArray[Any]


def _db(ratio: NDArray[Any]) -> NDArray[Any]:
    return 10 * np.log10(ratio + _TINY)


@cache
def _leakage_spectra(fft_size: int, width: int) -> NDArray[np.complex64]:
    """(slots, symbols, subcarriers) of a constant 1."""
    ones = np.ones((1, 16 * fft_size), np.complex64)
    grid = spectra(ones, prefix_ends(fft_size)[None], np.zeros(1), fft_size, width)
    return grid.reshape(2, SLOT_SYMBOLS, width)


class _Batch:
    def __init__(self, groups: Sequence[Group], fft_size: int, prbs: int) -> None:
        self.fft_size, self.width = fft_size, PRB_SUBCARRIERS * prbs
        firsts = [group.transmissions[0] for group in groups]
        self.starts = np.array([each.sample for each in firsts])
        self.hops = firsts[0].prb_start != firsts[0].prb_start_2
        self.first_prbs = np.array([(each.prb_start, each.prb_start_2) for each in firsts])
        self.prb_count = firsts[0].prb_count
        self.others = np.array([group.others for group in groups])
        #: (transmissions, slots, subcarriers), in the carrier.
        self.subcarriers = PRB_SUBCARRIERS * self.first_prbs[..., None] + np.arange(
            12 * self.prb_count
        )
        #: The arrays with a leading axis of users.
        self.offsets = np.array([[each.freq_offset for each in g.transmissions] for g in groups]).T
        shape = len(self.offsets), len(groups), 2, SLOT_SYMBOLS, -1
        self.symbols = np.swapaxes([group.symbols for group in groups], 0, 1).reshape(shape)
        #: (transmissions, slots, symbols, 1). SRS may lie in a last symbol that any user leaves.
        self.is_sent = np.ones((len(groups), 2, SLOT_SYMBOLS, 1), np.float32)
        self.is_sent[:, 1, -1, 0] = [not any(e.shortened for e in g.transmissions) for g in groups]
        spread = np.where(_IS_DATA[:, None], fft.fft(self.symbols, norm="ortho"), self.symbols)
        self._spread = spread * self.is_sent

    def receive(self, iq: NDArray[np.complex64], first_sample: int) -> None:
        """Fits a channel to each slot and subcarrier, and the carrier's leakage."""
        ends = prefix_ends(self.fft_size)
        common = self.offsets.mean(axis=0)
        windows = self.starts[:, None] - first_sample + ends
        grid = spectra(iq, windows, common / SUBCARRIER_SPACING, self.fft_size, self.width)
        self.grid = grid.reshape(*grid.shape[:2], 2, SLOT_SYMBOLS, -1)
        cycles = (self.offsets - common)[..., None] * ends / (SUBCARRIER_SPACING * self.fft_size)
        self.sent = self._spread * phasors(cycles).reshape(*cycles.shape[:2], 2, SLOT_SYMBOLS, 1)
        self.channels, self.residual = self._fit(self.at(self.grid, self.subcarriers))

        # The fit has taken up a part of the leakage, so the rest is compared with the same rest.
        leakage = _leakage_spectra(self.fft_size, self.width)[None, None]
        leak_channels, leak_rest = self._fit(self.at(leakage, self.subcarriers))
        middle = self.width // 2 + np.arange(-_LEAKAGE_REACH, _LEAKAGE_REACH)
        middle = np.broadcast_to(middle, (*self.subcarriers.shape[:2], len(middle)))
        pattern = self.unexplained(leakage, leak_rest, middle)
        energy = power(pattern).sum(axis=(2, 3, 4))
        seen = np.sum(
            pattern.conj() * self.unexplained(self.grid, self.residual, middle), (2, 3, 4)
        )
        self.has_leakage = energy[0] > power(leakage).sum() / 2
        self.leakage = self.has_leakage * seen / (energy + _TINY)
        self.residual -= self.leakage[..., None, None, None] * leak_rest
        self.channels -= self.leakage[..., None, None] * leak_channels

    def at(self, grid: NDArray[Any], subcarriers: NDArray[Any]) -> NDArray[Any]:
        return np.take_along_axis(grid, subcarriers[None, :, :, None], axis=4)

    def is_own(self, subcarriers: NDArray[Any]) -> NDArray[np.bool_]:
        return (subcarriers >= self.subcarriers[..., :1]) & (
            subcarriers <= self.subcarriers[..., -1:]
        )

    def is_others(self, subcarriers: NDArray[Any]) -> NDArray[np.bool_]:
        return np.take_along_axis(self.others, subcarriers // PRB_SUBCARRIERS, axis=2)

    def unexplained(
        self, grid: NDArray[Any], residual: NDArray[Any], subcarriers: NDArray[Any]
    ) -> NDArray[Any]:
        """At any subcarriers: the residual on the allocation, and 0 on those of others."""
        own = np.clip(subcarriers - self.subcarriers[..., :1], 0, self.subcarriers.shape[2] - 1)
        values = np.where(
            self.is_own(subcarriers)[:, :, None], self.at(residual, own), self.at(grid, subcarriers)
        )
        return values * (self.is_sent * ~self.is_others(subcarriers)[:, :, None])

    def _fit(self, received: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each user's channel by least squares, and what they leave."""

        def share(of: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
            return np.sum(of.conj() * values, axis=-2) / (power(of).sum(axis=-2) + 1e-6)

        first = self.sent[0]
        channels = [share(first, received)]
        rest = received * self.is_sent - channels[0][..., None, :] * first
        for second in self.sent[1:]:
            overlap = share(first, second)
            apart = second - overlap[..., None, :] * first
            channel = share(apart, rest)
            channels = [channels[0] - overlap * channel, channel]
            rest -= channel[..., None, :] * apart
        return np.array(channels), rest

    def refine_offsets(self) -> None:
        """By the phase rotation from slot to slot, or with hopping by that within the slots."""
        if self.hops:
            model = self.channels[..., None, :] * self.sent[:, None]
            time = np.arange(SLOT_SYMBOLS, dtype=np.float32)[:, None] - PILOT_SYMBOL
            product = np.sum((model.conj() * self.residual).imag * time, axis=(1, 3, 4, 5))
            radians = product / (np.sum(power(model) * time**2, axis=(1, 3, 4, 5)) + _TINY)
        else:
            product = np.sum(
                self.channels[..., 0, :].conj() * self.channels[..., 1, :], axis=(1, 3)
            )
            radians = np.angle(product) / SLOT_SYMBOLS
        self.offsets = self.offsets + radians * 14e3 / (2 * np.pi)


def measure(
    iq: NDArray[np.complex64], first_sample: int, groups: Sequence[Group], fft_size: int, prbs: int
) -> list[list[Figures]]:
    """For each group and user. All groups have one width and number of users, and hop or do not."""
    batch = _Batch(groups, fft_size, prbs)
    for _ in range(1 + batch.hops):
        batch.receive(iq, first_sample)
        batch.refine_offsets()
    users = [_figures(batch, user) for user in range(len(batch.sent))]
    return [list(group) for group in zip(*users, strict=True)]


def _figures(batch: _Batch, user: int) -> list[Figures]:
    channel, users = batch.channels[user], len(batch.sent)
    gain = power(channel).sum(axis=0)
    level = gain.mean(axis=(1, 2))
    # Each user's channel has fitted one symbol's worth of a slot's error.
    symbols = batch.is_sent.sum(axis=2, keepdims=True)
    residual = batch.residual * np.sqrt(symbols / (symbols - users))
    noise = power(residual).mean(axis=(0, 2, 3, 4))
    # A subcarrier that has faded below the noise is not raised above the signal.
    weights = channel.conj() / (np.maximum(gain, noise[:, None, None]) + _TINY)
    errors = np.sum(weights[..., None, :] * residual, axis=0)
    is_data = batch.is_sent * _IS_DATA[:, None]
    squares = power(errors)
    by_symbol = np.where(batch.is_sent[..., 0], np.sqrt(squares.mean(axis=3)), np.nan)
    by_subcarrier = np.sum(squares * is_data, axis=(1, 2)) / is_data.sum(axis=(1, 2))
    points = (batch.symbols[user] + fft.ifft(errors, norm="ortho"))[:, :, _IS_DATA]

    slope = np.sum(channel[..., :-1].conj() * channel[..., 1:], axis=(0, 2, 3))
    delay = -np.angle(slope) / (2 * np.pi * SUBCARRIER_SPACING) - kernels.path_delay
    is_alone = ~batch.others.any(axis=(1, 2)) & (users == 1)
    leakage = power(batch.leakage).sum(axis=0) * batch.fft_size / (level * gain.shape[2] + _TINY)
    blocks = _block_powers(batch) / (level[:, None, None] + _TINY)
    columns = (
        np.sqrt(by_subcarrier.mean(axis=1)).tolist(),
        batch.offsets[user].tolist(),
        (1e6 * delay).tolist(),
        _where(is_alone & batch.has_leakage, _db(leakage)),
        _image(batch, noise, level) if users == 1 else [None] * len(level),
        _ripple(gain).tolist(),
        _emission(batch, blocks, is_alone),
        by_symbol.reshape(len(level), -1),
        np.sqrt(by_subcarrier),
        [
            own.reshape(-1, own.shape[2])[: int(count)]
            for own, count in zip(points, is_data.sum(axis=(1, 2, 3)), strict=True)
        ],
        channel.swapaxes(0, 1),
        _db(blocks),
    )
    return list(map(Figures._make, zip(*columns, strict=True)))


def _where(is_known: NDArray[Any], values: NDArray[Any]) -> list[float | None]:
    pairs = zip(is_known.tolist(), values.tolist(), strict=True)
    return [value if known else None for known, value in pairs]


def _ripple(gain: NDArray[Any]) -> NDArray[Any]:
    """Peak to peak. A line is fitted to each resource block, so that noise adds little."""
    line = np.vander(np.arange(PRB_SUBCARRIERS), 2)
    ends = line[[0, -1]] @ np.linalg.pinv(line)
    edges = np.einsum("tsbk,ek->tsbe", _db(gain).reshape(len(gain), 2, -1, PRB_SUBCARRIERS), ends)
    return np.ptp(edges, axis=(2, 3)).mean(axis=1)


def _image(batch: _Batch, noise: NDArray[Any], level: NDArray[Any]) -> list[float | None]:
    """The power on the mirrored subcarriers that follows the conjugate of what was sent.

    Only products of different symbols count, so noise adds nothing on average.
    """
    mirror = batch.width - 1 - batch.subcarriers
    products = batch.sent[0] * batch.unexplained(batch.grid, batch.residual, mirror)
    coherent = np.sum(power(products.sum(axis=3)) - power(products).sum(axis=3), axis=(0, 2, 3))
    energies = power(batch.sent[0])
    expected = (energies.sum(axis=2) ** 2 - np.sum(energies**2, axis=2)) * ~batch.is_others(mirror)
    # On the allocation itself, the channel's fit has taken a part of the image.
    kept = np.where(batch.is_own(mirror), (1 - 1 / SLOT_SYMBOLS) ** 2, 1)
    total = np.sum(expected * kept, axis=(1, 2))
    floor = noise / np.sqrt(total + _TINY)
    return _where(total > 0, _db(np.maximum(coherent / (total + _TINY), floor) / (level + _TINY)))


def _block_powers(batch: _Batch) -> NDArray[Any]:
    """On a subcarrier of each slot and resource block, without the symbol that SRS may have."""
    powers = power(batch.grid[..., :-1, :]).sum(axis=(0, 3)) / (SLOT_SYMBOLS - 1)
    return powers.reshape(*powers.shape[:2], -1, PRB_SUBCARRIERS).mean(axis=3)


def _emission(batch: _Batch, blocks: NDArray[Any], is_alone: NDArray[Any]) -> list[float | None]:
    """The strongest resource block that has neither the allocation, its image, the carrier nor
    the PUCCH, which is taken to lie in the outer tenths.
    """
    prbs = np.arange(blocks.shape[2])
    is_own = (prbs >= batch.first_prbs[..., None]) & (
        prbs < batch.first_prbs[..., None] + batch.prb_count
    )
    from_centre = np.abs(2 * prbs + 1 - len(prbs))
    is_free = ~is_own & ~is_own[..., ::-1] & (from_centre > 1) & (from_centre < 0.8 * len(prbs))
    strongest = np.max(blocks * is_free, axis=2).mean(axis=1)
    return _where(is_alone & is_free.any(axis=2).all(axis=1), _db(strongest))
