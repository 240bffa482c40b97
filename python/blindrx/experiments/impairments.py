"""What a router meets on the air and not in the standard profiles, drawn at random to train on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ..phy.link import Link
from ..phy.profiles import DelayProfile


def random_profile(rng: np.random.Generator) -> DelayProfile:
    """Up to 12 paths, over 50 ns to 5 microseconds."""
    spread = 50 * 100 ** rng.random()
    delays = np.append(0, rng.uniform(0, spread, rng.integers(12)))
    powers = -delays / spread * rng.uniform(0, 20) + rng.normal(0, 3, len(delays))
    return DelayProfile(delays.tolist(), powers.tolist(), rng.choice([0, 5, 70, 150]))


def random_options(link: Link, rng: np.random.Generator) -> dict[str, Any]:
    """Arguments of `Channel`, each now and then.

    The paper's frame has one pilot and cannot follow an offset, so it gets what a preamble leaves.
    """
    options = {
        "offset_hz": rng.normal(0, 50 if link.frame == "paper" else 200, link.users),
        "delay_us": rng.uniform(-0.4, 0.8, link.users),
        "power_db": rng.normal(0, 3, link.layers),
        "doppler_hz": 0,
    }
    chosen = {name: value for name, value in options.items() if rng.random() < 0.2}
    return chosen | ({"correlation": "medium"} if rng.random() < 0.05 else {})


def spoil_guard_band(
    link: Link, iq: NDArray[np.complex64], noise: float, rng: np.random.Generator
) -> NDArray[np.complex64]:
    """Mostly adds a neighbour that is not in step with the link, a filter, or both."""
    has_neighbour, has_filter = rng.random(2) < (0.3, 0.6)
    if not (has_neighbour or has_filter):
        return iq
    # A few zeros after each packet take the filter's tails.
    size = fft.next_fast_len(link.packet_samples + link.fft_size // 4)
    bins = fft.fftfreq(size, 1 / link.fft_size) - link.first_subcarrier - link.subcarriers / 2
    # From 0 at the edge of the band to 1 in the middle of the guard.
    outside = (2 * np.abs(bins) - link.subcarriers) / (link.fft_size - link.subcarriers)
    spectra = fft.fft(iq, size, norm="ortho")
    if has_neighbour:
        start = rng.uniform(0.05, 0.6)
        sides = [bins > 0, bins < 0, np.ones(size, bool)][rng.integers(3)]
        taken = sides & (outside > start) & (outside < start + rng.uniform(0.05, 1.5))
        level = np.sqrt(noise * 10 ** rng.uniform(0, 2.7) / 2)
        signal = rng.standard_normal((len(iq), 1, 2 * taken.sum()), np.float32).view(np.complex64)
        paths = rng.standard_normal((*iq.shape[:2], 2), np.float32).view(np.complex64)
        spectra[..., taken] += np.float32(level / np.sqrt(2)) * signal * paths
    if has_filter:
        width = 0.8 / 8 ** rng.random()
        fall = np.clip((outside - rng.uniform(-0.1, 0.7)) / width, 0, 1)
        floor = 10 ** rng.uniform(-3.5, -1)
        spectra *= (floor + (1 - floor) * np.cos(np.pi / 2 * fall) ** 2).astype(np.float32)
    return fft.ifft(spectra, norm="ortho", overwrite_x=True)[..., : link.packet_samples]
