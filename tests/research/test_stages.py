"""Each stage in NumPy against its definition, and all of them against theory and the loop."""

import numpy as np
import pytest
from gnuradio import blindrx
from scipy import signal, special

PAPER = blindrx.Link.load("paper")
MIXED = blindrx.Link.load("lte-1.4mhz", user=[{"mcs": 4}, {"mcs": 12, "dci_cyclic_shift": 1}])
NARROW = blindrx.Link.load("lte-1.4mhz", prb_count=1, user=[{"mcs": 24}])
LINKS = [PAPER, MIXED, NARROW, blindrx.Link.load("paper-polar", pilot_symbols=3)]


@pytest.mark.parametrize("link", LINKS)
def test_the_transmit_stages_make_the_links_signal_and_the_others_undo_them(target, rng, link):
    stages, payloads = blindrx.Stages(link, 7), link.random_payloads(45, rng)
    bits = stages.coded_bits(payloads)
    grid = stages.resource_grid(symbols := stages.map(stages.interleave(bits)))
    sent = stages.modulate(grid)
    np.testing.assert_allclose(sent, link.transmit(payloads, 7), atol=1e-4)

    gain = np.sqrt(link.fft_size / link.subcarriers / link.layers)
    np.testing.assert_allclose(stages.demodulate(1e3 * sent), 1e3 * gain * grid, atol=1)
    llrs = stages.deinterleave(stages.demap(symbols, np.full(symbols.shape[:3], 0.05)))
    result, posterior = stages.decoder()(llrs)
    assert result.crc_ok.all()
    assert (result.payloads == payloads).all()
    assert ((posterior > 0) == bits).all()


def test_a_polar_links_coded_bits_are_the_codes_own(rng):
    link = blindrx.Link.load("paper-polar")
    payloads = link.random_payloads(3, rng)
    words = link.polar_code.encode(np.unpackbits(payloads).reshape(6, -1))
    assert (blindrx.Stages(link).coded_bits(payloads) == words.reshape(3, -1)).all()


def test_the_axes_and_scales_are_those_of_the_true_channel(rng):
    stages, payloads = blindrx.Stages(MIXED), MIXED.random_payloads(60, rng)
    fading = blindrx.Channel(MIXED, "eva", 3, offset_hz=(200, -100))
    response, noise = fading.truth(60, 20)
    grid = stages.demodulate(fading.apply(MIXED.transmit(payloads), 20))
    sent = stages.resource_grid(stages.map(stages.interleave(stages.coded_bits(payloads))))
    rest = grid - np.einsum("psalk,pslk->psak", response, sent)
    assert rest.var() == pytest.approx(noise.mean(), rel=0.05)
    channel, measured = stages.estimate(grid)
    assert np.var(channel - response) < 0.3 * noise.mean()
    assert 1 < measured.mean() / noise.mean() < 1.35


def theory(profile, antennas, snr_db):
    """Gray-coded QPSK, with maximum-ratio combining."""
    ebn0 = 10 ** (snr_db / 10) / 2
    if profile == "awgn":
        return special.erfc(np.sqrt(antennas * ebn0)) / 2
    p = (1 - np.sqrt(ebn0 / (1 + ebn0))) / 2
    return p**antennas * sum(
        special.comb(antennas - 1 + k, k) * (1 - p) ** k for k in range(antennas)
    )


@pytest.mark.parametrize(
    ("profile", "antennas", "snr_db", "packets"),
    [
        ("awgn", 1, 2, 500),
        ("awgn", 1, 8, 3000),
        ("awgn", 2, 4, 2000),
        ("flat", 1, 5, 15_000),
        ("flat", 1, 12, 40_000),
        ("flat", 2, 4, 25_000),
    ],
)
def test_uncoded_ber_matches_theory(profile, antennas, snr_db, packets):
    limits = {"min_errors": packets, "max_packets": packets, "workers": 1}
    curves = blindrx.simulate(
        "paper-1layer",
        snr_db,
        profile=profile,
        antennas=antennas,
        policy="fixed:0",
        true_channel=True,
        **limits,
    )
    assert curves["coded_ber"].item() == pytest.approx(theory(profile, antennas, snr_db), rel=0.035)


@pytest.mark.parametrize(("link", "snr_db"), [(PAPER, 8), (LINKS[3], 7)])
def test_the_stages_unrolled_are_as_good_as_the_loop(rng, link, snr_db):
    iq = blindrx.Channel(link).apply(link.transmit(link.random_payloads(600, rng)), snr_db)
    stages = blindrx.Stages(link)
    grid, decode, prior = stages.demodulate(iq), stages.decoder(), ()
    for _ in range(9):
        symbols, error = stages.equalize(grid, *stages.estimate(grid, *prior), *prior)
        result, posterior = decode(stages.deinterleave(stages.demap(symbols, error)))
        prior = stages.soft_map(stages.interleave(posterior), symbols, error)
    expected = blindrx.Receiver(link).decode(iq).crc_ok
    assert 0.5 < expected.mean() < 0.95
    assert np.mean(result.crc_ok != expected) < 0.02


def test_a_recording_with_absent_subframes_at_another_rate(rng, tmp_path):
    link = blindrx.Link.load("lte-1.4mhz")
    payloads = link.random_payloads(30, rng)
    sent = link.transmit(payloads)
    sent[12:15] = 0
    stream = np.pad(sent.ravel(), 700) * np.exp(
        2j * np.pi * 900 / 1.92e6 * np.arange(sent.size + 1400)
    )
    heard = blindrx.Channel(link, "awgn", 1).apply_stream(stream[None], 25)
    signal.resample_poly(heard[0], 5, 4).astype(np.complex64).tofile(tmp_path / "air.cf32")

    iq = blindrx.read_recording(tmp_path / "air.cf32", link, sample_rate=2.4e6)
    found = blindrx.synchronize(link, iq)
    present = np.r_[:12, 15:30]
    np.testing.assert_allclose(found.starts, 700 + 1920 * present, atol=3)
    np.testing.assert_allclose(found.freq_offsets, 900, atol=50)
    assert (
        blindrx.Receiver(link).decode(found.iq, found.numbers).payloads == payloads[present]
    ).all()
    part = blindrx.read_recording(tmp_path / "air.cf32", link, start=1e-3, duration=2e-3)
    assert (part == np.fromfile(tmp_path / "air.cf32", np.complex64)[1920:5760]).all()


def test_no_packets_give_no_rows():
    stages = blindrx.Stages(PAPER)
    channel, _ = stages.estimate(stages.demodulate(np.zeros((0, 3, 549))))
    assert channel.shape == (0, 4, 3, 2, 72)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (
            lambda s: s.estimate(np.ones((5, 2, 4, 72))),
            r"\(packets, symbols, antennas, subcarriers\)",
        ),
        (lambda s: s.estimate(np.ones(3)), "grid must have shape"),
        (lambda s: s.estimate(np.full((1, 4, 2, 72), np.nan)), "grid holds NaN"),
        (lambda s: s.estimate(np.ones((1, 4, 2, 72)), np.ones((1, 3, 2, 72))), "go together"),
        (lambda s: s.map(np.full((1, 3, 2, 2, 72), 2)), "0 or 1"),
        (lambda s: s.demap(np.ones((1, 3, 2, 72)), -np.ones((1, 3, 2))), "negative"),
        (
            lambda s: [*map(s.decoder(), [np.ones((1, 864)), np.ones((2, 864))])],
            "state of 1 packets",
        ),
    ],
)
def test_bad_arrays_are_named(call, named):
    with pytest.raises(ValueError, match=named):
        call(blindrx.Stages(PAPER))
