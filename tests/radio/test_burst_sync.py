import os

import numpy as np
import pmt
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.blindrx_python import kernels
from hypothesis import given, settings
from hypothesis import strategies as st
from radio.air import BURST, PREAMBLE, bursts, fade, load, noise, resample, shift, tone


@pytest.fixture
def link():
    return load("paper")


def delivered(link, iq):
    """The payloads that come through, as a set."""
    result = blindrx.Receiver(link).decode(kernels.synchronize(link, iq)[0])
    return set(map(bytes, result.payloads[result.crc_ok]))


def sent(link, rng, count):
    payloads = link.random_payloads(count, rng)
    return [*map(bytes, payloads)], bursts(link, payloads)


def test_a_burst_is_a_repeated_symbol_the_packet_and_silence(link, rng):
    payloads = link.random_payloads(1, rng)
    preamble, packet, silence = np.split(bursts(link, payloads), [PREAMBLE, BURST - 64], axis=1)
    assert np.allclose(packet, link.transmit(payloads)[0], atol=1e-5)
    assert np.allclose(preamble[:, :146], preamble[:, 128:])
    levels = np.abs(np.fft.fftshift(np.fft.fft(preamble[:, -128:]), axes=1))
    assert np.allclose(levels, np.pad(np.full(72, 128 / 12), 28), atol=1e-3)
    assert not silence.any()


@pytest.mark.parametrize("hertz", [0, 7500, -15000, 22500, -25000, 29000])
def test_timing_and_offset_are_exact_without_noise(link, rng, target, hertz):
    iq = np.pad(sent(link, rng, 3)[1], ((0, 0), (37, 0)))
    packets, arrivals = kernels.synchronize(link, shift(link, iq, hertz))
    assert arrivals["start"].tolist() == [37 + PREAMBLE + n * BURST for n in range(3)]
    assert arrivals["freq_offset"] == pytest.approx(hertz, abs=1)
    first = iq[:, 37 + PREAMBLE :][:, : link.packet_samples]
    turn = np.vdot(first, packets[0]) / np.vdot(first, first)
    assert np.allclose(packets[0], turn * first, atol=0.01)


@pytest.mark.parametrize("gain", [1e-9, 1e9])
def test_the_gain_changes_nothing(link, rng, gain):
    iq = fade(link, sent(link, rng, 30)[1], 8, pieces=30)
    plain, scaled = (kernels.synchronize(link, each)[1] for each in (iq, iq * gain))
    assert len(plain) == 30
    assert np.array_equal(plain["start"], scaled["start"])


@pytest.mark.parametrize("profile", ["epa", "eva", "etu"])
def test_synchronisation_costs_under_half_a_decibel_at_ten_percent(link, rng, profile):
    count, snrs = 3000, {"epa": (9, 11.5), "eva": (7.5, 10), "etu": (6.5, 9)}[profile]
    clean, receiver = sent(link, rng, count)[1], blindrx.Receiver(link)
    carrier = tone(link, clean.shape[1], 24_000)
    aligned, found = [], []
    for snr_db in snrs:
        iq = fade(link, clean, snr_db, profile, count)
        cut = iq.reshape(2, count, BURST).swapaxes(0, 1)[..., PREAMBLE:-64]
        aligned.append(1 - receiver.decode(cut).crc_ok.mean())
        packets, _ = kernels.synchronize(link, iq * carrier)
        found.append(1 - receiver.decode(packets).crc_ok.sum() / count)
    assert aligned[0] > 0.1 > aligned[1]
    needed = [np.interp(1, -np.log10(pers), snrs) for pers in (aligned, found)]
    print(f"{profile}: {needed[0]:.2f} dB aligned, {needed[1]:.2f} dB with synchronisation")
    assert found[1] < 0.1
    assert -0.2 < needed[1] - needed[0] < 0.5


@pytest.mark.parametrize("antennas", [1, 2, 4])
@pytest.mark.parametrize(
    ("hertz", "level"), [(0, 0), (0, 1), (0, 100), (123_456, 1), (-45_000, 100)]
)
def test_noise_dc_and_tones_give_no_packet(link, rng, antennas, hertz, level):
    iq = noise(rng, (antennas, 300_000)) + level * tone(link, 300_000, hertz)
    assert len(kernels.synchronize(link, iq)[1]) == 0


@pytest.mark.parametrize("name", ["paper", "lte-1.4mhz"])
@pytest.mark.parametrize(("hertz", "level"), [(0, 0), (0, 10), (123_456, 10)])
def test_a_long_quiet_stream_gives_no_packet(name, hertz, level):
    """QUIET_SECONDS=600 makes it ten minutes."""
    link, top = load(name), gr.top_block()
    count = int(float(os.environ.get("QUIET_SECONDS", 1)) * link.sample_rate)
    line = blocks.rotator_cc(2 * np.pi * hertz / link.sample_rate)
    top.connect(blocks.vector_source_c([level] * 8192, True), blocks.head(8, count), line)
    channel = blindrx.fading_channel(blindrx.Channel(link, "awgn"), 0)
    sync, found = blindrx.burst_sync(link), blocks.vector_sink_c()
    for layer in range(link.layers):
        top.connect(line, (channel, layer))
    top.connect((channel, 0), (sync, 0), found)
    top.connect((channel, 1), (sync, 1), blocks.null_sink(8))
    top.run()
    assert sync.nitems_read(0) == count
    assert not found.data()


def test_a_pure_tone_silence_and_bare_packets_give_none(link, rng):
    bare = np.hstack(link.transmit(link.random_payloads(300, rng)))
    for iq in bare, np.zeros((2, 9999)), np.ones((2, 9999)), [tone(link, 99_999, 31_000)], [[]]:
        assert len(kernels.synchronize(link, iq)[1]) == 0


@pytest.mark.parametrize("lines", [{0: 3}, {0: 0.4}, {200_300: 3}, {0: 2, -77_000: 1, 800_000: 10}])
def test_dc_and_tones_stronger_than_the_signal_cost_no_packet(link, rng, lines):
    payloads, iq = sent(link, rng, 100)
    iq = shift(link, fade(link, iq, 20, "awgn"), -9000)
    for hertz, level in lines.items():
        iq += np.complex64([[level], [1j * level]]) * tone(link, iq.shape[1], hertz)
    assert delivered(link, iq) == set(payloads)


@pytest.mark.parametrize("first", [9_000, 30_123, 51_777, 70_400])
@pytest.mark.parametrize(
    ("hertz", "before", "after", "most_lost"),
    [(0, 0, 0.7, 1), (0, 0.7, 0, 1), (0, 0.7, -0.7, 1), (140_000, 0, 0.7, 1), (0, 0, 5, 4)],
)
def test_dc_or_a_tone_that_changes_in_mid_stream_costs_only_the_bursts_there(
    link, rng, first, hertz, before, after, most_lost
):
    payloads, iq = sent(link, rng, 200)
    iq = fade(link, iq, 20, "awgn")
    level = np.where(np.arange(iq.shape[1]) < first, before, after)
    iq += np.complex64([[1], [1j]]) * level * tone(link, iq.shape[1], hertz)
    assert len(set(payloads) - delivered(link, iq)) <= most_lost


@pytest.mark.parametrize("ppm", [-20, 20])
def test_clock_error_costs_no_packet(link, rng, ppm):
    payloads, iq = sent(link, rng, 150)
    assert delivered(link, resample(fade(link, iq, 25, "etu"), 1 + ppm * 1e-6)) == set(payloads)


@settings(max_examples=40)
@given(first=st.integers(BURST, 3 * BURST), length=st.integers(1, 2000), cut=st.booleans())
def test_lost_or_broken_samples_cost_only_the_bursts_that_they_touch(first, length, cut):
    link = load("paper")
    payloads, iq = sent(link, np.random.default_rng(1), 7)
    iq = fade(link, iq, 25, "awgn")
    iq[:, first : first + length] = [[np.nan], [np.inf]]
    got = delivered(link, np.delete(iq, np.s_[first : first + length], axis=1) if cut else iq)
    touched = payloads[first // BURST : (first + length - 1) // BURST + 1]
    assert set(payloads) - set(touched) <= got <= set(payloads)


@pytest.mark.parametrize(
    "changes",
    [
        {"layers": 1, "payload_bytes": 20},
        {"subcarriers": 12, "payload_bytes": 8},
        {"subcarriers": 300, "payload_bytes": 200},
        {"fft_size": 384},
    ],
    ids=str,
)
def test_other_links_are_found_too(rng, changes):
    link = blindrx.Link.load("paper", **changes)
    payloads, iq = sent(link, rng, 20)
    assert delivered(link, shift(link, fade(link, iq, 30, antennas=4), 20_000)) == set(payloads)


def through_block(link, iq, max_items=100_000_000):
    top, sync = gr.top_block(), blindrx.burst_sync(link, len(iq))
    sinks = [blocks.vector_sink_c() for _ in iq]
    for port, sink in enumerate(sinks):
        top.connect(blocks.vector_source_c(iq[port]), (sync, port), sink)
    run_to_end(top, max_items)
    return np.array([sink.data() for sink in sinks]), sinks[0].tags()


@settings(max_examples=12)
@given(max_items=st.integers(1, 3000), name=st.sampled_from(["paper", "lte-1.4mhz"]))
def test_the_block_equals_the_kernel_at_any_work_size(max_items, name):
    link = load(name)
    iq = fade(link, sent(link, np.random.default_rng(2), 8)[1], 15) + 0.7
    packets, arrivals = kernels.synchronize(link, iq)
    out, tags = through_block(link, iq, max_items)
    assert len(packets) == 8
    assert np.allclose(out, np.hstack(packets), atol=1e-3)
    starts = [(tag.offset, pmt.to_long(tag.value)) for tag in tags if str(tag.key) == "rx_sample"]
    assert starts == [(n * link.packet_samples, start) for n, start in enumerate(arrivals["start"])]


@pytest.mark.parametrize("short_by", [0, 3])
def test_a_lone_burst_that_fills_the_stream_comes_out(link, rng, short_by):
    out, _ = through_block(link, sent(link, rng, 1)[1][:, : -64 - short_by])
    assert out.shape == (2, link.packet_samples)


def test_the_two_wrappers_carry_bytes_and_two_pairs_work_at_once(rng):
    top, pairs = gr.top_block(), []
    for link in load("paper"), load("lte-5mhz-2users"):
        message, sink = list(rng.bytes(12 * sum(link.user_bytes))), blocks.vector_sink_b()
        sender, receiver = blindrx.transmitter(link), blindrx.receiver(link, tags=True)
        top.connect(blocks.vector_source_b(message), sender)
        for antenna in range(2):
            top.connect((sender, antenna), (receiver, antenna))
        top.connect(receiver, sink)
        pairs.append((message, sink))
    run_to_end(top)
    for message, sink in pairs:
        assert list(sink.data()) == message
        starts = [tag.offset for tag in sink.tags() if str(tag.key) == "rx_sample"]
        assert starts == list(range(0, len(message), len(message) // 12))


def test_bad_parameters_are_named(link):
    for name, value in ("antennas", 0), ("antennas", 5), ("max_offset", -1), ("max_offset", 1e6):
        with pytest.raises(ValueError, match=name):
            blindrx.burst_sync(link, **{name: value})
    with pytest.raises(ValueError, match="amplitude"):
        blindrx.transmitter(link, 0)
