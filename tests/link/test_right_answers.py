"""What a link reports is true, also on channels and payloads that are not random."""

import json

import numpy as np
import pytest
from gnuradio import blindrx

POLAR = blindrx.Link.load("paper-polar")
load = blindrx.Link.load


def payloads_of(kind, link, count, rng):
    payloads = link.random_payloads(count, rng)
    if kind == "padded":
        payloads[..., 9:] = 0
    if kind == "repeated":
        payloads[..., link.payload_bytes // 2 :] = payloads[..., : link.payload_bytes // 2]
    return payloads


@pytest.mark.parametrize("kind", ["random", "padded", "repeated"])
@pytest.mark.parametrize(
    ("channel", "snr_db"),
    [
        ({"profile": "epa", "correlation": "high"}, 10),
        ({"profile": "epa", "antennas": 1}, 30),
        ({"profile": "flat", "gains": np.ones((1, 2, 2))}, 20),
    ],
)
def test_a_polar_word_does_not_pass_on_the_other_layer(rng, kind, channel, snr_db):
    payloads = payloads_of(kind, POLAR, 1500, rng)
    iq = blindrx.Channel(POLAR, **channel).apply(POLAR.transmit(payloads), snr_db)
    result = blindrx.Receiver(POLAR).decode(iq)
    assert (result.payloads == payloads)[result.crc_ok].all()
    assert "gains" in channel or result.crc_ok.mean() > 0.2


@pytest.mark.parametrize("channel", [{"correlation": "high"}, {"antennas": 1}])
def test_unscrambled_words_decode_and_their_leaks_do_not(rng, channel):
    payloads = POLAR.random_payloads(1500, rng)
    sent = load(POLAR, scrambling=False).transmit(payloads)
    result = blindrx.Receiver(POLAR).decode(
        blindrx.Channel(POLAR, "epa", **channel).apply(sent, 15)
    )
    assert result.crc_ok.mean() > 0.3
    # Where both layers have nearly the same channel, nothing tells which word is whose.
    wrong = result.crc_ok & (result.payloads != payloads).any(axis=1)
    assert (result.payloads[wrong] == np.roll(payloads[wrong], 32, axis=1)).all()
    assert wrong.sum() <= 3


def test_simulate_counts_undetected_errors_apart(cli, tmp_path):
    keys = (
        'frame = "paper"\nsubcarriers = 64\ndata_symbols = 4\npayload_bytes = 64\ncode = "polar"\n'
    )
    (tmp_path / "weak.toml").write_text(keys + 'crc = "crc6"\n')
    options = "--snr", 5, "--max-packets", 2000, "--min-errors", 2000, "--json"
    point = json.loads(cli("simulate", "--link", "weak.toml", *options).stdout)
    assert 0 < point["undetected"] < 0.5 * point["errors"][0]


def compressed(sent, level):
    """Rapp's amplifier, which saturates at `level` times the RMS value."""
    size = np.abs(sent) / np.sqrt(np.mean(np.abs(sent) ** 2))
    return sent / (1 + (size / level) ** 4) ** 0.25


WIDE = load("paper", subcarriers=300, data_symbols=6, modulation="16qam", payload_bytes=900)
PAIR = load("lte-1.4mhz", user=[{"mcs": 20}, {"mcs": 20, "dci_cyclic_shift": 1}])


@pytest.mark.parametrize(
    ("link", "channel", "saturation", "most"),
    [
        (WIDE, {"doppler_hz": 300}, 1e3, 0.05),
        (WIDE, {"profile": "etu", "doppler_hz": 150}, 1.2, 0.02),
        (load("paper", data_symbols=13, payload_bytes=250), {"doppler_hz": 300}, 1e3, 0.02),
        (load("paper"), {"doppler_hz": 1500}, 1e3, 0.15),
        (POLAR, {"doppler_hz": 500}, 1.0, 0.15),
        (PAIR, {"profile": "epa", "offset_hz": (400, -400)}, 1.1, 0.15),
        (
            load("lte-3mhz", user=[{"mcs": 22}]),
            {"profile": "etu", "doppler_hz": 300, "antennas": 1},
            1.2,
            0.4,
        ),
    ],
)
def test_more_snr_never_hurts(rng, link, channel, saturation, most):
    sent = compressed(link.transmit(link.random_payloads(150, rng)), saturation)
    air, receiver = blindrx.Channel(link, **channel), blindrx.Receiver(link)
    per = np.array(
        [np.mean(~receiver.decode(air.apply(sent, snr)).crc_ok) for snr in (16, 24, 34, 60)]
    )
    assert (per <= np.minimum.accumulate(per) + 0.035).all(), per
    assert per[-1] <= most


def test_the_true_channel_is_a_bound_however_fast_it_changes(rng):
    air, receiver = blindrx.Channel(WIDE, doppler_hz=1000), blindrx.Receiver(WIDE)
    sent = WIDE.transmit(WIDE.random_payloads(60, rng))
    for snr_db in 20, 34, 60:
        iq = air.apply(sent, snr_db)
        assert receiver.decode(iq, truth=air.truth(60, snr_db)).crc_ok.all()
    assert receiver.decode(iq).crc_ok.mean() < 0.5


@pytest.mark.parametrize(
    ("modulation", "snr_db"), [("64qam", 13), ("64qam", 20), ("16qam", 8), ("qpsk", 3)]
)
def test_a_delivered_packets_evm_is_that_to_the_sent_symbols(rng, modulation, snr_db):
    link = load("lte-5mhz", user=[{"mcs": 3, "modulation": modulation}])
    iq = blindrx.Channel(link, "awgn", 1).apply(
        link.transmit(link.random_payloads(10, rng)), snr_db
    )
    result = blindrx.Receiver(link).decode(iq)
    assert result.crc_ok.all()
    assert result.evm.mean() == pytest.approx(10 ** (-snr_db / 20), rel=0.04)


@pytest.mark.parametrize("link", [load("paper"), load("lte-5mhz")])
def test_a_high_snr_is_measured(rng, link):
    iq = blindrx.Channel(link, "awgn").apply(link.transmit(link.random_payloads(20, rng)), 55)
    assert blindrx.Receiver(link).decode(iq).snr_db.mean() == pytest.approx(55, abs=0.7)
