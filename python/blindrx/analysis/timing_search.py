"""Finds an uplink's slots and its grid of resource blocks, with no knowledge of its pilots."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.cell import Cell
from .spectra import PILOT_SYMBOL, PRB_SUBCARRIERS, SLOT_SYMBOLS, power, prefix_ends, spectra

#: The prefixes' peak over their mean square. Noise reaches it in about one window of 20.
_LEAST_PREFIX_CONTRAST = 6.0
#: A symbol of the slot is tried as the pilot if it is this many deviations flatter than the rest.
_LEAST_FLATNESS = 3.5
#: Of the spread of 12 powers of a Gaussian signal, the log of their mean less their mean log.
_SPREAD_DEVIATION = 0.22
#: Rivals that are tried. Each costs a scan of the pilots.
_MOST_GRIDS, _MOST_PILOT_SYMBOLS = 3, 2
#: A grid is a rival of the best if it explains this share of what that one does beyond the mean.
_RIVAL_SHARE = 0.6
#: A block counts as noise up to this many times the floor, and then keeps this weight, since a
#: band that is full has no block above its floor.
_NOISE_SPREAD, _LEAST_WEIGHT = 2.5, 0.02


class Band(NamedTuple):
    """Resource blocks around a centre that lies `shift` whole subcarriers above the input's."""

    prbs: int
    shift: int


class SlotTiming(NamedTuple):
    #: The first sample of slot 0, which may be the second of its subframe.
    start: int
    #: In subcarriers, with the band's shift.
    offset: float
    prbs: int
    #: (slots, antennas, 7, subcarriers).
    grid: NDArray[np.complex64]
    #: For each slot, how much flatter than its other symbols the pilot symbol is.
    flatness: NDArray[Any]


def prefix_peak(correlation: NDArray[Any]) -> tuple[int, float]:
    """The index of the strongest correlation, and its power over the mean."""
    powers = power(correlation)
    peak = int(powers.argmax())
    return peak, float(powers[peak] / powers.mean()) if powers[peak] > 0 else 0.0


class TimingSearch:
    """The cyclic prefixes give the symbols' timing and the offset's fraction of a subcarrier.

    The rest comes from powers alone. They change at the edges of resource blocks, which gives the
    grid. And a pilot has the same power on all its subcarriers, where spread data are Gaussian.
    """

    def __init__(self, cell: Cell, bands: Sequence[Band]) -> None:
        self._size, self._bands = cell.fft_size, bands
        self._half_width = max(6 * band.prbs + abs(band.shift) for band in bands)
        spare = self._half_width - cell.subcarriers // 2
        self._prefixes = kernels.prefix_correlator(cell.kernel, spare)

    def reach(self, subframes: int) -> int:
        """Samples that are read from the origin on. Half a subframe before it is read too."""
        return (15 * subframes + 16) * self._size

    def timings(self, stream: Any, origin: int, subframes: int) -> Iterator[SlotTiming]:
        """The likeliest first."""
        correlation = self._prefixes.correlate(stream, origin, subframes)
        peak, contrast = prefix_peak(correlation)
        if contrast < _LEAST_PREFIX_CONTRAST:
            return
        # The prefix is the negated tail of its symbol.
        fraction = float(np.angle(-correlation[peak]) / (2 * np.pi))
        slot, spacing = 15 * self._size // 2, 15 * self._size / 14
        # Which symbol has the longer prefix is not known yet, so they are taken as evenly spaced.
        middle = peak * self._prefixes.decimation + prefix_ends(self._size)[PILOT_SYMBOL]
        middle -= kernels.path_delay * 15e3 * self._size
        count = SLOT_SYMBOLS * (2 * subframes + 2)
        ends = np.rint(spacing + middle % spacing + spacing * np.arange(count - 2)).astype(int)
        iq = stream.samples(origin - slot, self.reach(subframes) + slot)
        symbols = spectra(iq, ends[None], np.array([fraction]), self._size, 2 * self._half_width)
        powers = power(symbols[:, 0]).sum(axis=0)
        powers = powers / powers.mean() + np.float32(1e-9)

        for band in self._likeliest_bands(powers):
            own = self._subcarriers(band)
            flatness = _flatness(powers[:, own])
            for first in _likeliest_first_symbols(flatness):
                slots = (len(ends) - first) // SLOT_SYMBOLS
                grid = symbols[:, 0, first : first + SLOT_SYMBOLS * slots, own]
                pilot_end = origin - slot + ends[first + PILOT_SYMBOL]
                yield SlotTiming(
                    int(pilot_end - prefix_ends(self._size)[PILOT_SYMBOL]),
                    band.shift + fraction,
                    band.prbs,
                    grid.reshape(len(grid), slots, SLOT_SYMBOLS, -1).swapaxes(0, 1),
                    flatness[first::SLOT_SYMBOLS].sum(axis=1)[:slots],
                )

    def _subcarriers(self, band: Band) -> slice:
        centre = self._half_width + band.shift
        return slice(centre - 6 * band.prbs, centre + 6 * band.prbs)

    def _likeliest_bands(self, powers: NDArray[Any]) -> list[Band]:
        """By the likelihood of one power for each resource block, over three symbols at a time."""
        summed = powers[: len(powers) // 3 * 3].reshape(-1, 3, powers.shape[1]).sum(axis=1)
        # The ends wrap round, so that every grid covers the same subcarriers.
        summed = np.pad(summed, ((0, 0), (0, -summed.shape[1] % PRB_SUBCARRIERS)), "symmetric")
        fits = [
            -np.log(_by_block(np.roll(summed, -edge, axis=1))).sum(dtype=float)
            for edge in range(PRB_SUBCARRIERS)
        ]
        gains = {
            band: fits[self._subcarriers(band).start % PRB_SUBCARRIERS] - np.mean(fits)
            for band in self._bands
        }
        ranked = sorted(gains, key=lambda band: (-gains[band], abs(band.shift)))
        best = gains[ranked[0]]
        return [
            band for band in ranked[:_MOST_GRIDS] if gains[band] >= min(best, _RIVAL_SHARE * best)
        ]


def _by_block(values: NDArray[Any]) -> NDArray[Any]:
    """The mean over each resource block."""
    even = np.full(PRB_SUBCARRIERS, 1 / PRB_SUBCARRIERS, np.float32)
    return np.einsum("sbk,k->sb", values.reshape(len(values), -1, PRB_SUBCARRIERS), even)


def _flatness(powers: NDArray[Any]) -> NDArray[Any]:
    """(first symbols, blocks): how much flatter each slot's pilot symbol is than its others, in
    deviations of data. A block whose power is near the slot's lowest counts for less.
    """
    means = _by_block(powers)
    spread = np.log(means) - _by_block(np.log(powers))
    slots = np.lib.stride_tricks.sliding_window_view(spread, SLOT_SYMBOLS, axis=0)
    others = (slots.sum(axis=2) - slots[..., PILOT_SYMBOL]) / (SLOT_SYMBOLS - 1)
    levels = np.lib.stride_tricks.sliding_window_view(means, SLOT_SYMBOLS, axis=0).min(axis=2)
    # Silence, such as that beyond a file's end, is no floor of noise. A full band has none at all.
    floor = np.quantile(levels[levels >= 1e-6 * levels.max()], 0.1)
    weights = np.maximum(_LEAST_WEIGHT, 1 - _NOISE_SPREAD * floor / levels)
    scale = _SPREAD_DEVIATION * np.sqrt(np.sum(weights**2) / SLOT_SYMBOLS)
    return weights * (others - slots[..., PILOT_SYMBOL]) / scale


def _likeliest_first_symbols(flatness: NDArray[Any]) -> list[int]:
    scores = np.array([flatness[first::SLOT_SYMBOLS].sum() for first in range(SLOT_SYMBOLS)])
    least = max(_LEAST_FLATNESS, _RIVAL_SHARE * scores.max())
    return [int(i) for i in np.argsort(-scores)[:_MOST_PILOT_SYMBOLS] if scores[i] >= least]
