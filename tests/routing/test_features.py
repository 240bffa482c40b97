"""The routers' inputs, against short NumPy models."""

from itertools import pairwise

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.blindrx_python import kernels
from gnuradio.blindrx.phy.front_end import FrontEnd

LINKS = {
    "paper": (blindrx.Link.load("paper"), 2),
    "narrow": (blindrx.Link.load("lte-1.4mhz", prb_start=1, prb_count=1), 1),
    "unlike users": (
        blindrx.Link.load("lte-3mhz", user=[{"mcs": 3}, {"mcs": 12, "dci_cyclic_shift": 1}]),
        4,
    ),
}


def received(link, antennas, count=11):
    sent = link.transmit(link.random_payloads(count, np.random.default_rng(5)))
    return blindrx.Channel(link, "etu", antennas).apply(sent, 12)


def features(link, name, iq):
    front = FrontEnd(link, iq.shape[1])
    kernel = kernels.router_input(front.layout, name)
    ((_, items),) = front.batches(iq, np.arange(len(iq), dtype=np.uint64))
    return kernel.extract(iq if kernel.reads_samples else items), front.layout.unpack(items)


def pooled(values, bands):
    edges = np.arange(bands + 1) * values.shape[-1] // bands
    parts = [values[..., a : max(b, a + 1)] for a, b in pairwise(edges)]
    return np.stack([part.mean(-1) for part in parts], -1)


def bels(ratios):
    return np.log10(np.clip(ratios, 1e-4, 1e4))


@pytest.mark.parametrize("case", LINKS)
def test_pilot_input_has_the_sinrs_of_the_estimate(case, target):
    link, antennas = LINKS[case]
    ours, item = features(link, "pilot", received(link, antennas))

    noise = item["noise"] * (1 + item["excess_noise"][:, None])
    h = item["channel"][:, :, :, 0].astype(complex) / np.sqrt(noise)[..., None, None]
    gram = np.einsum("palk,pamk->pklm", h.conj(), h)
    snr = np.einsum("pkll->plk", gram).real
    errors = np.einsum("pkll->plk", np.linalg.inv(np.eye(link.layers) + gram)).real

    def columns(values):
        return np.concatenate([pooled(values, 1), pooled(values, 8)], -1)

    model = np.stack([1 / columns(errors) - 1, 1 / columns(1 / (1 + snr)) - 1, columns(snr)], 1)
    model = np.broadcast_to(model, (len(ours), 3, 2, 9))
    if case == "paper":
        order = np.argsort(-model[:, 0, :, 0])
        model = np.take_along_axis(model, order[:, None, :, None], 2)
    np.testing.assert_allclose(ours[:, :6], bels(model).reshape(-1, 6, 9), atol=2e-3)

    grid = item["grid"] / np.sqrt(noise)[..., None, None]
    count = np.clip(256 // link.subcarriers, 1, len(link.data_symbols))
    y = grid[:, :, link.data_symbols[(len(link.data_symbols) - count) // 2 :][:count]]
    inverse = np.linalg.inv(np.eye(antennas) + np.einsum("palk,pblk->pkab", h, h.conj()))
    surprise = np.einsum("pask,pkab,pbsk->pk", y.conj(), inverse, y).real / count / antennas
    np.testing.assert_allclose(ours[:, 8], np.clip(10 * bels(columns(surprise)), -4, 4), atol=0.02)


def test_the_pilots_residual_is_the_noise_even_with_a_frequency_offset():
    link = blindrx.Link.load("lte-5mhz-2users")
    sent = link.transmit(link.random_payloads(12, np.random.default_rng(5)))
    iq = blindrx.Channel(link, "eva", offset_hz=[300, -200]).apply(sent, 20)
    *_, residual_db, _, excess_db = features(link, "pilot", iq)[0][:, :, 0].mean(0)
    # The estimate fits a little of the noise.
    assert -0.8 < residual_db + excess_db < 0


@pytest.mark.parametrize("case", ["paper", "narrow"])
def test_blind_input_has_the_covariance_of_the_data_symbols(case, target):
    link, antennas = LINKS[case]
    iq = received(link, antennas)
    size, width = link.fft_size, link.subcarriers
    ends = np.array([link.symbol_start(symbol + 1) - 1 for symbol in link.data_symbols])
    tone = np.exp(-2j * np.pi * (link.first_subcarrier + 0.5) * np.arange(size) / size)
    spectra = np.fft.fft(iq[..., ends[:, None] - size + np.arange(size)] * tone)
    covariance = np.einsum("pask,pbsk->pabk", spectra, spectra.conj())
    power = np.einsum("paak->pk", covariance).real

    rows = [pooled(power[:, :width], 12)]
    for span in 1, 2, 4, 8, 16:
        windows = np.lib.stride_tricks.sliding_window_view(covariance, span, -1).mean(-1)
        mean = np.moveaxis(windows[..., : max(width - span + 1, 1)], -1, 1)
        weaker = np.linalg.det(mean).real / np.einsum("pkaa->pk", mean).real * (antennas - 1)
        rows.append(pooled(weaker, 12))
    rows.append(pooled(power[:, width:], 12))
    model = bels(np.stack(rows, 1) / power[:, :width].mean(1)[:, None, None])
    np.testing.assert_allclose(features(link, "blind", iq)[0][:, :7], model, atol=2e-3)


def test_blind_input_reads_noise_and_offset_from_the_prefix():
    link = blindrx.Link.load("lte-5mhz")
    sent = link.transmit(link.random_payloads(8, np.random.default_rng(5)))
    blind, _ = features(link, "blind", blindrx.Channel(link, "awgn", offset_hz=900).apply(sent, 15))
    noise_share = np.log10(1 / (1 + 10**1.5))
    assert blind[:, 7].mean() == pytest.approx(noise_share, abs=0.05)
    assert blind[:, 8].mean() == pytest.approx(2 * np.pi * 900 / 15e3, abs=0.02)


@pytest.mark.parametrize("case", LINKS)
def test_blind_input_sees_no_pilot(case):
    link, antennas = LINKS[case]
    iq = received(link, antennas)
    without = iq.copy()
    for symbol in link.pilot_symbols:
        without[..., link.symbol_start(symbol) : link.symbol_start(symbol + 1)] = 0
    assert np.array_equal(features(link, "blind", iq)[0], features(link, "blind", without)[0])


@pytest.mark.parametrize("name", ["pilot", "blind"])
def test_gain_and_bad_neighbouring_packets_change_nothing(name):
    link, antennas = LINKS["paper"]
    iq = received(link, antennas)
    changed = iq * np.geomspace(1e-15, 1e15, len(iq), dtype=np.float32)[:, None, None] * 1j
    changed[2], changed[5, 1, 60], changed[7, 0, 500] = 0, np.nan, np.inf
    expected = features(link, name, iq)[0]
    expected[[2, 5, 7]] = np.nan
    np.testing.assert_allclose(features(link, name, changed)[0], expected, atol=2e-3)


def test_raw_input_is_the_first_symbol_as_it_came():
    link, antennas = LINKS["paper"]
    iq = received(link, antennas)
    raw, _ = features(link, "raw", iq)
    assert np.array_equal(raw[:, 0] + 1j * raw[:, 1], iq[:, 0, 10:138])
