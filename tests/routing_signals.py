"""Packets for the routing tests, and a channel that shares no code with the product's."""

from functools import cache

import numpy as np
from gnuradio import blindrx
from gnuradio.blindrx.experiments.dataset import DataSet, Labeller
from gnuradio.blindrx.experiments.scenario import Scenario
from gnuradio.blindrx.experiments.traffic import Packets, Traffic
from scipy import fft, signal

R34 = blindrx.Link.load("paper-r34")
TWO_USERS = blindrx.Link.load("lte-5mhz-2users")
SNRS = tuple(range(8, 31, 2))


@cache
def mixed(link, snrs_db, count):
    """EPA, EVA and ETU, with a seed that no model was trained on. Do not write to it."""
    traffic = Traffic(Scenario(link, ("epa", "eva", "etu"), seed=77), snrs_db)
    iq = np.concatenate(
        [np.zeros((0, 2, link.packet_samples), "c8")] + [run.iq for run in traffic.runs(0, count)]
    )
    return iq if link.frame == "lte" else np.random.default_rng(0).permutation(iq)


def labelled(link, iq, inputs=("pilot", "blind")):
    numbers = np.arange(len(iq))
    arrays = Labeller(link, iq.shape[1], inputs).label(Packets(iq, numbers, numbers))
    return DataSet(arrays, {"link": link.name, "link_settings": link.settings, "antennas": 2})


def gaussian(rng, *shape):
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * 0.5**0.5


def block_fading(link, count, rng):
    """Exponential delay profiles, applied in the frequency domain, at 8 to 30 dB."""
    sent = link.transmit(link.random_payloads(count, rng))
    size = fft.next_fast_len(link.packet_samples + 32)
    delays = np.arange(10) * 0.35e-6
    powers = np.exp(-delays / rng.uniform(0.05e-6, 0.9e-6, (count, 1, 1, 1)))
    gains = gaussian(rng, count, 2, 2, 10) * np.sqrt(powers / powers.sum(-1, keepdims=True))
    turns = np.exp(-2j * np.pi * np.outer(delays, fft.fftfreq(size, 1 / link.sample_rate)))
    response = (gains.reshape(-1, 10).astype("c8") @ turns.astype("c8")).reshape(count, 2, 2, size)
    faded = fft.ifft((response * fft.fft(sent, size)[:, None]).sum(2))[..., : link.packet_samples]
    noise = link.fft_size / link.subcarriers * 10 ** (-rng.uniform(7, 31, (count, 1, 1)) / 10)
    return (faded + gaussian(rng, *faded.shape) * np.sqrt(noise)).astype(np.complex64)


def filtered(link, iq, rng):
    taps = signal.firwin(63, 1.2 * link.subcarriers / link.fft_size).astype(np.float32)
    return signal.fftconvolve(iq, taps[None, None], "same", axes=-1)


def off_frequency(link, iq, rng):
    return iq * np.exp(2j * np.pi * 80 / link.sample_rate * np.arange(iq.shape[-1])).astype("c8")


def with_neighbour(link, iq, rng):
    """QPSK at 120 kBd, 780 kHz from the centre, and 10 dB below the link."""
    symbols = np.exp(0.5j * np.pi * rng.integers(4, size=(len(iq), 1, iq.shape[-1] // 16 + 1)))
    shaped = signal.resample_poly(symbols, 16, 1, axis=-1)[..., : iq.shape[-1]]
    carrier = np.exp(2j * np.pi * 780e3 / link.sample_rate * np.arange(iq.shape[-1]))
    return (iq + 0.3 * shaped * carrier * gaussian(rng, len(iq), 2, 1)).astype(np.complex64)


def arrays_in(path):
    with np.load(path) as arrays:
        return dict(arrays)
