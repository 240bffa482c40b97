"""TDL profiles, impulse responses, correlation, a faulty transmitter, and more pilots."""

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.phy.profiles import named_profile
from scipy import stats

LINK = blindrx.Link.load("paper")


def responses(channel, count=3000, transmission=0):
    """(packets, antennas, layers, subcarriers), with a mean power of 1."""
    level = channel.truth(count, 0, transmission=transmission).response[:, 0]
    return level / np.sqrt(channel.unit_noise / channel.layers)


@pytest.mark.parametrize("model", "abcde")
def test_a_tdl_profile_has_its_delay_spread(model):
    paths = named_profile(f"TDL-{model}:300")
    power = 10 ** (np.array(paths.powers_db) / 10)
    spread = np.sqrt(np.cov(paths.delays_ns, aweights=power, ddof=0))
    assert spread == pytest.approx(300, rel=0.01)
    h = responses(blindrx.Channel(LINK, f"tdl-{model}:300"), 1000)
    expected = np.exp(-2j * np.pi * np.outer(15e3 * np.arange(72), paths.delays_ns) * 1e-9) @ power
    np.testing.assert_allclose(
        (h * h[..., :1].conj()).mean((0, 1, 2)), expected / power.sum(), atol=0.05
    )


def test_a_line_of_sight_is_rician_and_has_its_own_doppler_shift(target):
    paths = blindrx.DelayProfile([0, 0], [0, -13.3], 20, line_of_sight=True)
    now, later = (responses(blindrx.Channel(LINK, paths), 1000, turn)[..., 0] for turn in (0, 1))
    k = 10**1.33
    rice = stats.rice(np.sqrt(2 * k), scale=np.sqrt(0.5 / (k + 1)))
    assert stats.kstest(np.abs(now).ravel(), rice.cdf).statistic < 0.03
    turn = 2 * np.pi * 0.7 * 20 * 8 * 549 / 1.92e6 * k / (k + 1)
    assert np.angle(np.mean(later * now.conj())) == pytest.approx(turn, rel=0.03)


TWISTED = np.array([[1, 0.6j], [-0.6j, 1]])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (0.5, np.kron([[1, 0.5], [0.5, 1]], [[1, 0.5], [0.5, 1]])),
        ((0.8, 0), np.kron([[1, 0.8], [0.8, 1]], np.eye(2))),
        (TWISTED, np.kron(TWISTED, np.eye(2))),
        (np.kron(np.eye(2), TWISTED),) * 2,
    ],
)
def test_a_correlation_is_a_number_or_a_matrix(given, expected):
    h = responses(blindrx.Channel(LINK, "flat", correlation=given))[..., 0].reshape(-1, 4)
    np.testing.assert_allclose(h.T @ h.conj() / len(h), expected, atol=0.06)


@pytest.mark.parametrize(
    "bad", ["some", 1.2, np.nan, np.eye(3), [[1, 2], [2, 1]], [[1, 0.5], [0, 1]], 2 * np.eye(2)]
)
def test_a_bad_correlation_is_refused(bad):
    with pytest.raises(ValueError, match="correlation"):
        blindrx.Channel(LINK, correlation=bad)


def test_each_packet_draws_one_of_the_impulse_responses(rng):
    taps = rng.normal(size=(3, 2, 2, 4, 2)) @ [1, 1j]
    channel = blindrx.Channel(LINK, blindrx.ImpulseResponses(1e-6 * taps))
    impulse = np.zeros((300, 2, 549))
    impulse[:, 1, 0] = 1
    heard = channel.apply(impulse, np.inf)[..., :4]
    scaled = taps[:, :, 1] / np.sqrt(np.sum(np.abs(taps) ** 2) / 12)
    drawn = np.abs(heard[:, None] - scaled).max(axis=(2, 3)) < 1e-4
    assert (drawn.sum(axis=1) == 1).all()
    assert drawn.sum(axis=0).min() > 70


def test_iq_imbalance_and_leakage_make_an_image_and_a_carrier():
    tone = np.exp(2j * np.pi * np.arange(64) / 64)
    faults = blindrx.Impairments(iq_gain_db=1, iq_phase_deg=5, leakage_dbc=-25)
    power = np.abs(np.fft.fft(faults.apply(tone, 1e6)) / 64) ** 2
    gain, cosine = 10 ** (1 / 20), np.cos(np.radians(5))
    image = (1 - 2 * gain * cosine + gain**2) / (1 + 2 * gain * cosine + gain**2)
    assert (power[-1] / power[1], power[0], power[1] + power[-1]) == pytest.approx(
        (image, 10**-2.5, 1), rel=1e-3
    )


def test_phase_noise_has_its_linewidth_and_is_common_to_a_device(rng):
    noisy = blindrx.Impairments(linewidth_hz=1000).apply(np.ones((4000, 2, 301)), 1e6, rng)
    assert (noisy[:, 0] == noisy[:, 1]).all()
    assert np.mean(noisy[..., 300] * noisy[..., 0].conj()) == pytest.approx(
        np.exp(-np.pi * 0.3), abs=0.03
    )


def test_the_amplifier_is_linear_and_then_saturates():
    out = blindrx.Impairments(backoff_db=6.0206).apply(
        1j * np.array([0.01, 1, 1e4]), 1e6, power=0.25
    )
    np.testing.assert_allclose(out, 1j * np.array([0.01, 2 ** (-1 / 6), 1]), rtol=1e-4)


@pytest.mark.parametrize("fault", [{"backoff_db": -3}, {"linewidth_hz": 300}, {"iq_phase_deg": 30}])
def test_each_fault_reaches_the_sweep(fault):
    link = blindrx.Link.load("paper", modulation="16qam", payload_bytes=150)
    faults = [None, blindrx.Impairments(**fault)]
    ideal, faulty = blindrx.simulate(link, 25, impairments=faults, max_packets=200)["coded_ber"]
    assert faulty > 2 * ideal


@pytest.mark.parametrize(("data", "pilots"), [(3, 2), (12, 2), (8, 3), (9, 5), (1, 13)])
def test_more_pilots_give_a_better_estimate_and_follow_an_offset(target, rng, data, pilots):
    def error(count, **options):
        link = blindrx.Link.load("paper", data_symbols=data, pilot_symbols=count, payload_bytes=16)
        assert len(link.pilot_symbols) == count
        fading, stages = blindrx.Channel(link, **options), blindrx.Stages(link)
        payloads = link.random_payloads(40, rng)
        iq = fading.apply(link.transmit(payloads), 15)
        if count > 1:
            assert (blindrx.Receiver(link).decode(iq).payloads == payloads).all()
        return np.var(stages.estimate(stages.demodulate(iq))[0] - fading.truth(40, 15).response)

    assert error(pilots) < 0.8 * error(1)
    assert error(pilots, offset_hz=600) < 0.008 < 0.03 < error(1, offset_hz=600)


def test_a_frame_with_more_pilots_crosses_a_recording(cli, tmp_path, rng):
    (tmp_path / "link.toml").write_text('frame = "paper"\npayload_bytes = 64\npilot_symbols = 3')
    (tmp_path / "sent").write_bytes(content := rng.bytes(900))
    cli("tx", "sent", "--link", "link.toml", "-o", "air")
    cli("rx", "air", "--link", "link.toml", "-o", "copy")
    assert (tmp_path / "copy").read_bytes() == content
    with pytest.raises(ValueError, match="add up to 14"):
        blindrx.Link.load("paper", pilot_symbols=12)
