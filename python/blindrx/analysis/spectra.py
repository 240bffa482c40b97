"""From samples to the subcarriers of SC-FDMA symbols, at any timing and frequency."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

SLOT_SYMBOLS, SYMBOLS, PRB_SUBCARRIERS = 7, 14, 12
PILOT_SYMBOL = 3


def prefix_ends(fft_size: int, symbols: int = SYMBOLS) -> NDArray[np.int64]:
    """Where each symbol's useful part starts, counted from the start of a slot."""
    index = np.arange(symbols)
    return fft_size // 128 * (137 * index + index // SLOT_SYMBOLS + 10)


def phasors(cycles: NDArray[Any]) -> NDArray[np.complex64]:
    angles = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def power(values: NDArray[Any]) -> NDArray[Any]:
    return values.real**2 + values.imag**2


def spectra(
    iq: NDArray[np.complex64], ends: NDArray[Any], offsets: NDArray[Any], fft_size: int, width: int
) -> NDArray[np.complex64]:
    """(antennas, groups, symbols, width): the subcarriers around the centre, with a unitary DFT.

    `iq` is (antennas, samples) and `ends` (groups, symbols), where each prefix ends. Each group has
    a frequency offset in subcarriers. The window opens a third of the way into the prefix, as seen
    from its end.
    """
    advance = 3 * fft_size // 128
    windows = sliding_window_view(iq, fft_size, axis=1)[:, ends - advance]
    lowest = offsets[:, None] + 0.5 - width // 2
    windows *= phasors(-lowest * (np.arange(fft_size) - advance) / fft_size)[:, None]
    bins = fft.fft(windows, norm="ortho", overwrite_x=True)[..., np.arange(width) % fft_size]
    # The offset's phase runs on from symbol to symbol, but that of the subcarriers starts anew.
    bins *= phasors(-offsets[:, None] * ends / fft_size)[..., None]
    bins *= phasors(np.arange(width) * advance / fft_size)
    return bins
