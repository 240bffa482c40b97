"""One equaliser pass against the equations, on random grids, channels and priors."""

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.phy.channel import TrueChannel
from gnuradio.blindrx.phy.front_end import FrontEnd

NOISE = 0.3


def constellation(bits):
    """TS 36.211 7.1: each label, and its point."""
    labels = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    t = 1 - 2 * labels
    axes = t if bits == 2 else t[:, :2] * (2 - t[:, 2:])
    return labels, axes @ [1, 1j] / np.sqrt(2 if bits == 2 else 10)


def model(y, h, prior):
    """y: (subcarriers, antennas). h: (subcarriers, antennas, layers). prior: (layers, n, bits)."""
    labels, points = constellation(prior.shape[-1])
    chance = np.exp(prior @ labels.T)
    chance /= chance.sum(-1, keepdims=True)
    mean = chance @ points
    v = np.mean(chance @ np.abs(points) ** 2 - np.abs(mean) ** 2, axis=1)

    matched = h.conj().transpose(0, 2, 1) / NOISE
    g, m = matched @ h, matched @ y[..., None]
    a = np.linalg.inv(np.eye(len(v)) + g * v)
    mu = np.diagonal(a @ g, axis1=1, axis2=2).real.mean(0)[:, None]
    residual = a @ (m - g @ np.fft.fft(mean, norm="ortho").T[..., None])
    z = mean + np.fft.ifft(residual[..., 0].T, norm="ortho") / mu

    distance = np.abs(z[..., None] - points) ** 2 / (1 / mu - v[:, None])[..., None]
    llr = [distance[..., bit == 0].min(-1) - distance[..., bit == 1].min(-1) for bit in labels.T]
    return z, np.stack(llr, -1)


def samples(link, grid):
    """(symbols, subcarriers, antennas) -> (antennas, samples), by TS 36.211 5.6."""
    tones = (link.first_subcarrier + 0.5 + np.arange(link.subcarriers)) / link.fft_size
    times = [np.arange(-link.prefix_length(s), link.fft_size) for s in range(link.symbols)]
    parts = [np.exp(2j * np.pi * np.outer(t, tones)) @ y for t, y in zip(times, grid, strict=True)]
    return np.concatenate(parts).T / np.sqrt(link.fft_size)


@pytest.mark.parametrize("prior_size", [0, 3])
@pytest.mark.parametrize(("modulation", "bits"), [("qpsk", 2), ("16qam", 4)])
@pytest.mark.parametrize(("layers", "antennas"), [(1, 1), (1, 4), (2, 1), (2, 2), (2, 4)])
def test_equals_the_equations(target, rng, layers, antennas, modulation, bits, prior_size):
    # A polar-coded link does not interleave.
    link = blindrx.Link.load(
        "paper-polar", layers=layers, modulation=modulation, payload_bytes=32, scrambling=False
    )
    grid = rng.normal(size=(link.symbols, 64, antennas, 2)) @ [1, 1j]
    h = rng.normal(size=(64, antennas, layers, 2)) @ [1, 1j]
    prior = prior_size * rng.normal(size=(layers, 4, 64, bits))

    response = np.broadcast_to(h.transpose(1, 2, 0), (1, link.symbols, antennas, layers, 64))
    truth = TrueChannel(response, np.full(response.shape[:3], NOISE))
    front = FrontEnd(link, antennas)
    [(part, items)] = front.batches(samples(link, grid)[None], [0])
    llrs, symbols = front.layout.equalize(
        items,
        prior.reshape(1, -1) if prior_size else None,
        front.known_channels(items, truth, part),
    )

    for index, symbol in enumerate(link.data_symbols):
        z, llr = model(grid[symbol], h, prior[:, index])
        np.testing.assert_allclose(symbols.reshape(layers, 4, 64)[:, index], z, atol=2e-3)
        np.testing.assert_allclose(llrs.reshape(prior.shape)[:, index], llr, rtol=2e-3, atol=3e-2)


def test_soft_bits_are_true_llrs_with_an_estimated_channel(rng):
    link = blindrx.Link.load("paper-polar", scrambling=False)
    payloads = link.random_payloads(2000, rng)
    sent = link.encode(payloads).view(np.float32).reshape(2000, -1) < 0
    llrs, _ = blindrx.equalize(link, blindrx.Channel(link).apply(link.transmit(payloads), 8))
    expected_errors = np.mean(1 / (1 + np.exp(np.minimum(np.abs(llrs), 50))))
    assert np.mean((llrs > 0) != sent) == pytest.approx(expected_errors, rel=0.15)
