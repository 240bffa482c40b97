import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.blindrx_python import kernels
from hypothesis import given
from hypothesis import strategies as st
from radio.air import fade, load, noise, resample, shift, tone


def subframes(link, rng, count, first=0):
    return link.transmit(link.random_payloads(count, rng), first)


def delivered(link, iq):
    """The numbers of the packets that are found, and of those that then pass their CRC."""
    packets, arrivals = kernels.synchronize(link, iq)
    numbers, receiver = arrivals["packet"].tolist(), blindrx.Receiver(link)
    good = [
        n
        for n, each in zip(numbers, packets, strict=True)
        if receiver.decode([each], n).crc_ok.all()
    ]
    return numbers, good


@st.composite
def links(draw):
    count = draw(st.sampled_from([1, 2, 3, 6, 15, 25]))
    shifts = draw(st.lists(st.integers(0, 7), min_size=1, max_size=1 + (count > 2), unique=True))
    return blindrx.Link(
        {
            "frame": "lte",
            "bandwidth_prb": 25,
            "cell_id": draw(st.integers(0, 503)),
            "first_subframe": draw(st.integers(0, 9)),
            "prb_start": draw(st.integers(0, 25 - count)),
            "prb_count": count,
            "group_hopping": draw(st.booleans()),
            "user": [{"mcs": 4, "dci_cyclic_shift": each} for each in shifts],
        }
    )


@given(links(), st.integers(0, 9), st.integers(0, 20_000), st.integers(-25_000, 25_000))
def test_timing_number_and_offset_come_from_the_pilots(link, first, lead, hertz):
    sent = np.hstack(subframes(link, np.random.default_rng(3), 6, first))
    iq = shift(link, fade(link, np.pad(sent, ((0, 0), (lead, 0))), 20), hertz)
    arrivals = kernels.synchronize(link, iq)[1]
    assert arrivals["packet"].tolist() == list(range(first, first + 6))
    late = arrivals["start"] - lead - link.packet_samples * np.arange(6)
    assert np.abs(late).max() < 1.5e-6 * link.sample_rate
    assert arrivals["freq_offset"] == pytest.approx(hertz, abs=150)


def test_absent_subframes_leave_gaps_and_broken_ones_fail(rng):
    link = load("lte-1.4mhz")
    sent = subframes(link, rng, 200)
    present = [0, 1, 2, 4, 7, 8, 21, 22, 190, 191, 192, 199]
    sent[np.setdiff1d(range(200), present)] = 0
    sent[8, :, 560:1360] = noise(rng, (800,))
    numbers, good = delivered(link, shift(link, fade(link, np.hstack(sent), 25, "awgn"), 12_345))
    assert numbers == present
    assert good == [n for n in present if n != 8]


@given(first=st.integers(8000, 14_000), length=st.integers(1, 9000))
def test_an_overflow_costs_only_the_subframes_that_it_touches(first, length):
    link = load("lte-1.4mhz")
    iq = fade(link, np.hstack(subframes(link, np.random.default_rng(4), 15)), 25, "awgn") + 0.5
    _, good = delivered(link, np.delete(iq, np.s_[first : first + length], axis=1))
    touched = range(first // 1920, (first + length - 1) // 1920 + 1)
    assert set(good) >= set(range(15)) - set(touched)


def test_a_slip_during_the_first_search_is_mended_by_the_audit():
    link = load("lte-1.4mhz")
    iq = fade(link, np.hstack(subframes(link, np.random.default_rng(4), 15)), 25, "awgn")
    arrivals = kernels.synchronize(link, np.delete(iq, np.s_[3360:3366], axis=1))[1]
    assert arrivals["freq_offset"][-6:] == pytest.approx(0, abs=100)


@pytest.mark.parametrize("ppm", [-20, 20])
def test_the_timing_follows_a_clock_error(rng, ppm):
    link = load("lte-1.4mhz")
    iq = resample(fade(link, np.hstack(subframes(link, rng, 300)), 20, "awgn"), 1 + ppm * 1e-6)
    assert delivered(link, iq)[1] == list(range(300))


def test_a_weak_narrow_user_is_found_beside_a_strong_neighbour(rng):
    ours = blindrx.Link.load("lte-5mhz", prb_start=10, prb_count=2, user=[{"mcs": 0}])
    theirs = blindrx.Link.load("lte-5mhz", prb_start=12, prb_count=10, user=[{"mcs": 9}])
    sent = np.hstack(subframes(ours, rng, 20) + 5 * subframes(theirs, rng, 20))
    assert delivered(ours, shift(ours, fade(ours, sent, 2, "awgn"), -17_000))[1] == list(range(20))


@pytest.mark.parametrize("prb_count", [1, 6])
def test_noise_dc_tones_and_silence_give_no_subframe(rng, prb_count):
    link = blindrx.Link.load("lte-1.4mhz", prb_count=prb_count)
    hiss, whistle = noise(rng, (2, 400_000)), tone(link, 400_000, -450_000)
    for iq in hiss, hiss[:1] + 9, hiss + 5 * whistle, [whistle], hiss * 0, hiss * np.nan:
        assert len(kernels.synchronize(link, iq)[1]) == 0
