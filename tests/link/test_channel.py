"""The fading channel's statistics against their definitions."""

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.phy.profiles import PROFILES
from scipy import special, stats

LINK = blindrx.Link.load("paper")
ONE_LAYER = blindrx.Link.load("lte-1.4mhz")


def responses(channel, count=4000, transmission=0):
    """(packets, antennas, layers, subcarriers), with a mean power of 1."""
    level = channel.truth(count, 0, transmission=transmission).response[:, 0]
    return level / np.sqrt(channel.unit_noise / channel.layers)


@pytest.mark.parametrize("name", ["epa", "eva", "etu"])
def test_correlation_across_frequency_follows_the_profile(name):
    h, paths = responses(blindrx.Channel(LINK, name)), PROFILES[name]
    power = 10 ** (np.array(paths.powers_db) / 10)
    turns = np.outer(15e3 * np.arange(72), paths.delays_ns) * 1e-9
    expected = np.exp(-2j * np.pi * turns) @ power / power.sum()
    np.testing.assert_allclose((h * h[..., :1].conj()).mean((0, 1, 2)), expected, atol=0.03)


def test_fading_is_rayleigh(target):
    power = np.abs(responses(blindrx.Channel(LINK, "flat"))[..., 0].ravel()) ** 2
    assert stats.kstest(power, "expon").statistic < 0.02


@pytest.mark.parametrize("doppler_hz", [5, 30, 70])
def test_correlation_in_time_is_the_classical_one(doppler_hz):
    channel = blindrx.Channel(ONE_LAYER, "epa", doppler_hz=doppler_hz)
    now, later = responses(channel), responses(channel, transmission=1)
    expected = special.j0(2 * np.pi * doppler_hz * 8e-3)
    assert np.mean(now * later.conj()) == pytest.approx(expected, abs=0.04)


def test_a_continuous_channel_is_one_process():
    channel = blindrx.Channel(ONE_LAYER, "epa", continuous=True)
    assert (responses(channel, 9)[1:] == responses(channel, 8, transmission=1)).all()


@pytest.mark.parametrize(
    ("name", "antennas", "layers"), [("low", 0, 0), ("medium", 0.9, 0.3), ("high", 0.9, 0.9)]
)
def test_antenna_correlation(name, antennas, layers):
    h = responses(blindrx.Channel(LINK, "eva", correlation=name))
    assert np.mean(h[:, 0] * h[:, 1].conj()) == pytest.approx(antennas, abs=0.04)
    assert np.mean(h[:, :, 0] * h[:, :, 1].conj()) == pytest.approx(layers, abs=0.04)


def test_two_devices_fade_independently_however_their_antennas_correlate():
    pair = blindrx.Link.load("lte-1.4mhz", user=[{"mcs": 0}, {"mcs": 0, "dci_cyclic_shift": 1}])
    h = responses(blindrx.Channel(pair, "eva", correlation="high"), 2000)
    assert np.mean(h[:, 0] * h[:, 1].conj()) == pytest.approx(0.9, abs=0.05)
    assert np.mean(h[:, :, 0] * h[:, :, 1].conj()) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("profile", ["awgn", "etu"])
@pytest.mark.parametrize("link", [LINK, ONE_LAYER])
def test_snr_is_per_occupied_subcarrier_and_antenna(rng, link, profile):
    sent = link.transmit(link.random_payloads(1500, rng))
    channel = blindrx.Channel(link, profile)
    signal = channel.apply(sent, np.inf)
    noise = channel.apply(sent, 7) - signal
    measured = signal.var() / noise.var() * link.fft_size / link.subcarriers
    assert 10 * np.log10(measured) == pytest.approx(7, abs=0.15)


def test_noise_is_white_and_gaussian(target):
    noise = blindrx.Channel(LINK, "awgn").apply(np.zeros((200, 2, 549)), 0)
    noise /= noise.std()
    assert stats.kstest(noise.real.ravel() * np.sqrt(2), "norm").pvalue > 1e-3
    pairs = [(noise[1:], noise[:-1]), (noise[:, 0], noise[:, 1]), (noise[..., 1:], noise[..., :-1])]
    for a, b in [*pairs, (noise, noise.conj())]:
        assert abs(np.mean(a * b.conj())) < 0.012


def test_a_packets_fading_depends_on_its_number_and_the_seed(rng):
    sent = LINK.transmit(LINK.random_payloads(6, rng))
    whole = blindrx.Channel(LINK, seed=3).apply(sent, 10)
    assert (blindrx.Channel(LINK, seed=3).apply(sent[4:], 10, first_packet=4) == whole[4:]).all()
    assert not np.allclose(blindrx.Channel(LINK, seed=4).apply(sent, 10), whole, atol=0.1)


@pytest.mark.parametrize(
    "bad", [{"profile": "tdl"}, {"antennas": 5}, {"doppler_hz": -1}, {"power_db": [0, 1, 2]}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        blindrx.Channel(LINK, **bad)
