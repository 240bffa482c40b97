"""Between a link's sample rate and centre, and those of a radio or a recording."""

import threading
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from ..phy.cell import Carrier
from .flow import Flow

#: The filter grows with the ratio. This one takes 1.92 Msps from the fastest USRP.
MAX_DECIMATION = 256
# The filter is flat to 0.4 of the lower rate, 70 dB down from 0.6, and this many samples each way.
_PASSBAND, _HALF_LENGTH, _KAISER_BETA = 0.4, 12, 7.0
# A ratio with terms up to this is within 1 ppm of nearly any other.
_LARGEST_TERM = 20_000


def band(link: Carrier) -> tuple[float, float]:
    """The link's lowest and highest frequency, in Hz from the centre."""
    spacing = link.sample_rate / link.fft_size
    return link.first_subcarrier * spacing, (link.first_subcarrier + link.subcarriers) * spacing


def rate_limits(link: Carrier) -> tuple[float, float]:
    """The lowest and the highest sample rate that can carry the link."""
    least = min(link.sample_rate, max(map(abs, band(link))) / _PASSBAND)
    return least, MAX_DECIMATION * link.sample_rate


def rate_ratio(link: Carrier, sample_rate: float) -> Fraction:
    """The link's samples for each one at `sample_rate`."""
    least, most = rate_limits(link)
    if not least <= sample_rate <= most:
        raise ValueError(
            f"the sample rate is {sample_rate / 1e6:g} Msps, but link {link.name} needs "
            f"{least / 1e6:.3g} to {most / 1e6:g} Msps"
        )
    return Fraction(link.sample_rate / sample_rate).limit_denominator(_LARGEST_TERM)


def filter_reach(ratio: Fraction) -> int:
    """In input samples, to each side of the filter's middle. `ratio` is outputs for each input."""
    return 0 if ratio == 1 else int(_HALF_LENGTH * max(1.0, 1 / float(ratio)))


def resampler(ratio: Fraction) -> Any:
    """Its output is early by the filter's reach, and it keeps back twice that much of its input."""
    from gnuradio import filter

    up, down = ratio.as_integer_ratio()
    half, stretch = filter_reach(ratio) * up, max(up, down)
    pulse = np.sinc(np.arange(-half, half + 1) / stretch)
    taps = pulse * np.kaiser(len(pulse), _KAISER_BETA) * up / stretch
    return filter.rational_resampler_ccf(up, down, taps.tolist())


class Resampling:
    """From `sample_rate` to the link's, for a signal `freq_offset` Hz above the centre.

    With `mirror` the spectrum is first turned round, which undoes a swap of I and Q.
    """

    def __init__(
        self, link: Carrier, sample_rate: float, freq_offset: float = 0.0, mirror: bool = False
    ) -> None:
        #: Samples out for each sample in.
        self.ratio = rate_ratio(link, sample_rate)
        if not abs(freq_offset) <= sample_rate / 2:
            raise ValueError(f"a frequency offset of {freq_offset:g} Hz lies outside the recording")
        self._turn, self._mirror = -2 * np.pi * freq_offset / sample_rate, mirror
        self._reach = filter_reach(self.ratio)

    def padded(self, chunks: Iterator[list[np.ndarray]], antennas: int) -> Iterator[list[Any]]:
        """With the zeros at both ends that keep every sample's time and bring the last one out."""
        zeros = np.zeros(self._reach, np.complex64)
        yield [zeros] * antennas
        yield from chunks
        yield from [[zeros] * antennas] * 2

    def blocks(self) -> list[Any]:
        """A chain for one antenna. It is empty if there is nothing to do."""
        if not (self._mirror or self._turn or self._reach):
            return []
        from gnuradio import blocks

        chain = [blocks.conjugate_cc()] if self._mirror else []
        chain += [blocks.rotator_cc(self._turn)] if self._turn else []
        return [*chain, resampler(self.ratio)] if self._reach else chain

    def apply(self, iq: np.ndarray) -> np.ndarray:
        """To (antennas, samples) in memory."""
        flow, parts = Flow(threading.Event()), [iq[:, :0]]
        source = flow.source(self.padded(iter([list(iq)]), len(iq)), np.complex64, len(iq))
        sink = flow.sink(lambda *each: parts.append(np.array(each)), [np.complex64] * len(iq))
        for port in range(len(iq)):
            flow.connect((source, port), *self.blocks(), (sink, port))
        flow.run_until()
        return np.hstack(parts)
