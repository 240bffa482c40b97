"""Where in time and in frequency a recording has a signal, whatever that is."""

import numpy as np

from ..io.recording import Recording

# Of the spectrum, and to either side of its median filter, which must be wider than a tone.
_BINS, _SMOOTHING_BINS = 512, 5
# Smoothed noise stays well under this ratio of its highest to its lowest level.
_LEAST_CONTRAST = 3
# Fading keeps nearly all of a band within 15 dB of its top, and its skirts fall below that.
_DEEPEST_FADE = 30
_PROBES, _PROBE_SAMPLES = 100, 2048


def excerpt(recording: Recording, place: int, count: int) -> np.ndarray:
    """(antennas, samples) from `place` on."""
    chunks = map(np.array, recording.chunks(place, count))
    return np.hstack([np.empty((recording.antennas, 0), np.complex64), *chunks])


def loudest_sample(recording: Recording, first: int) -> int:
    """A sample from `first` on, just before the power first comes within 3 dB of its highest."""
    step = max(_PROBE_SAMPLES, int(recording.length - first) // _PROBES)
    powers = [0.0]
    for place in range(first, int(recording.length), step):
        with np.errstate(invalid="ignore"):
            probe = np.array(next(recording.chunks(place, _PROBE_SAMPLES), [0]), np.complex128)
            powers.append(np.nan_to_num(probe.var(axis=-1).sum(), posinf=0))
    loud = int(np.argmax(np.array(powers[1:] or powers) >= max(powers) / 2))
    return max(first, first + loud * step - _PROBE_SAMPLES)


class Occupancy:
    """The part of the spectrum of (antennas, samples) that stands above the noise.

    `width` and `centre` are shares of the sample rate. `contrast` is the ratio of the top to the
    floor. Bytes that are read in the wrong format look like noise, and have a contrast near 1.
    """

    def __init__(self, iq: np.ndarray) -> None:
        self.contrast, self.width, self.centre = 1.0, 1.0, 0.0
        rows = iq[:, : iq.shape[1] // _BINS * _BINS].reshape(-1, _BINS)
        if not np.isfinite(rows).all() or not rows.any():
            return
        spectrum = np.mean(np.abs(np.fft.fft(rows * np.hanning(_BINS))) ** 2, axis=0)
        # The median takes out DC and tones.
        shifts = np.arange(-_SMOOTHING_BINS, _SMOOTHING_BINS + 1)
        levels = np.median([np.roll(spectrum, shift) for shift in shifts], axis=0)
        floor, top = np.percentile(levels, 10), levels.max()
        if floor > 0 and top > floor:
            occupied = np.flatnonzero(levels > max(np.sqrt(floor * top), top / _DEEPEST_FADE))
            self.contrast, self.width = float(top / floor), len(occupied) / _BINS
            self.centre = float(np.angle(np.exp(2j * np.pi * occupied / _BINS).sum()) / (2 * np.pi))

    @property
    def is_clear(self) -> bool:
        return self.contrast > _LEAST_CONTRAST
