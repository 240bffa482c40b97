"""Brings a stream to a link's sample rate and centre."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from ..phy.link import Link

MAX_DECIMATION = 256
# The filter is flat to 0.4 of the lower rate, 70 dB down from 0.6, and this many samples each way.
_PASSBAND, _HALF_LENGTH, _KAISER_BETA = 0.4, 12, 7.0


def band(link: Link) -> tuple[float, float]:
    """The link's lowest and highest frequency, in Hz from the centre."""
    spacing = link.sample_rate / link.fft_size
    return link.first_subcarrier * spacing, (link.first_subcarrier + link.subcarriers) * spacing


class Resampling:
    """From `sample_rate` to the link's, for a signal `freq_offset` Hz above the centre."""

    def __init__(self, link: Link, sample_rate: float, freq_offset: float = 0.0) -> None:
        least = min(link.sample_rate, max(map(abs, band(link))) / _PASSBAND)
        if not least <= sample_rate <= MAX_DECIMATION * link.sample_rate:
            raise ValueError(
                f"the sample rate is {sample_rate / 1e6:g} Msps, but link {link.name} needs "
                f"{least / 1e6:.3g} to {MAX_DECIMATION * link.sample_rate / 1e6:g} Msps"
            )
        if not abs(freq_offset) <= sample_rate / 2:
            raise ValueError(f"a frequency offset of {freq_offset:g} Hz lies outside the recording")
        #: Samples out for each sample in.
        self.ratio = Fraction(link.sample_rate / sample_rate).limit_denominator(20_000)
        self._turn = -2 * np.pi * freq_offset / sample_rate
        # In input samples, to each side of the filter's middle.
        self._reach = 0 if self.ratio == 1 else int(_HALF_LENGTH * max(1.0, 1 / float(self.ratio)))

    def padded(self, chunks: Iterator[list[np.ndarray]], antennas: int) -> Iterator[list[Any]]:
        """With the zeros at both ends that keep every sample's time and bring the last one out."""
        zeros = np.zeros(self._reach, np.complex64)
        yield [zeros] * antennas
        yield from chunks
        yield from [[zeros] * antennas] * 2

    def blocks(self) -> list[Any]:
        """A chain for one antenna. It is empty if there is nothing to do."""
        if not self._turn and not self._reach:
            return []
        from gnuradio import blocks, filter

        chain = [blocks.rotator_cc(self._turn)] if self._turn else []
        if self._reach:
            up, down = self.ratio.as_integer_ratio()
            half, stretch = self._reach * up, max(up, down)
            pulse = np.sinc(np.arange(-half, half + 1) / stretch)
            taps = pulse * np.kaiser(len(pulse), _KAISER_BETA) * up / stretch
            chain.append(filter.rational_resampler_ccf(up, down, taps.tolist()))
        return chain
