"""`Receiver` on unusual links, channels and samples."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gnuradio import blindrx
from hypothesis import given
from hypothesis import strategies as st

PAPER = blindrx.Link.load("paper")
TWO_USERS = blindrx.Link.load("lte-3mhz", user=[{"mcs": 7}, {"mcs": 12, "dci_cyclic_shift": 1}])
LINKS = [PAPER, TWO_USERS, blindrx.Link.load("paper-polar"), blindrx.Link.load("lte-1.4mhz")]


def received(link, count, snr_db, *channel, **options):
    payloads = link.random_payloads(count, np.random.default_rng(count))
    return payloads, blindrx.Channel(link, *channel, **options).apply(
        link.transmit(payloads), snr_db
    )


def delivered(link, payloads, iq):
    """Where the CRC holds, which must be where the payload is right."""
    result = blindrx.Receiver(link).decode(iq)
    assert (result.payloads == payloads)[result.crc_ok].all()
    return result.crc_ok


@st.composite
def lte_links(draw):
    bandwidth = draw(st.sampled_from([6, 15, 25, 50, 75, 100]))
    counts = [n for n in (1, 2, 3, 4, 5, 6, 9, 15, 25, 27, 48, 75, 100) if n <= bandwidth]
    count = draw(st.sampled_from(counts))
    # The standard's 328 bits for MCS 6 on one block do not fit in one transmission.
    mcs = draw(st.integers(0, 28).filter(lambda mcs: (mcs, count) != (6, 1)))
    return {
        "frame": "lte",
        "bandwidth_prb": bandwidth,
        "prb_count": count,
        "prb_start": draw(st.integers(0, bandwidth - count)),
        "cell_id": draw(st.integers(0, 503)),
        "first_subframe": draw(st.integers(0, 9)),
        "group_hopping": draw(st.booleans()),
        "sequence_hopping": draw(st.booleans()),
        "user": [{"mcs": mcs, "rnti": draw(st.integers(0, 65535))}],
    }


@given(lte_links(), st.sampled_from([1, 2, 4]))
def test_any_lte_allocation(settings, antennas):
    link = blindrx.Link(settings)
    assert delivered(link, *received(link, 3, 30, "awgn", antennas)).all()


@pytest.mark.parametrize("tbs", [8, 16, 40, 6120, 6128, 12_240, 12_248, 20_008])
def test_explicit_sizes_with_filler_bits_and_unequal_blocks(target, tbs):
    link = blindrx.Link.load("lte-10mhz", user=[{"tbs": tbs, "modulation": "16qam"}])
    assert delivered(link, *received(link, 2, 14, "awgn")).all()


@pytest.mark.parametrize("prb_count", [1, 2, 6])
@pytest.mark.parametrize("shift", range(1, 8))
def test_two_users_with_any_pilot_shifts_and_small_offsets(prb_count, shift):
    users = [{"mcs": 5}, {"mcs": 11, "dci_cyclic_shift": shift}]
    link = blindrx.Link.load("lte-1.4mhz", prb_count=prb_count, user=users)
    signal = received(link, 60, 28, "eva", delay_us=(0.5, -0.5), offset_hz=(150, -200))
    assert delivered(link, *signal).mean() > 0.95


@pytest.mark.parametrize("link", LINKS)
def test_a_result_does_not_depend_on_its_batch(link):
    _, iq = received(link, 70, 6)
    receiver = blindrx.Receiver(link)
    whole = receiver.decode(iq)
    assert 0 < whole.crc_ok.mean() < 1
    for part in (slice(0, 1), slice(13, 16), slice(30, 70)):
        assert (receiver.decode(iq[part], part.start).reports == whole.reports[part]).all()
    assert len(receiver.decode(iq[:0])) == 0


def test_two_receivers_at_once():
    _, iq = received(PAPER, 600, 8)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: blindrx.Receiver(PAPER).decode(iq).reports, range(2)))
    assert all((r == blindrx.Receiver(PAPER).decode(iq).reports).all() for r in results)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("policy", ["cascade", "fixed:2"])
def test_bad_samples_lose_only_their_packet(target, link, policy):
    payloads, iq = received(link, 9, 35, "awgn")
    iq[1] = 0
    iq[2, 0, 200] = np.nan
    iq[3, 1, 300] = np.inf
    iq[4] = 3e38
    iq[5] = np.exp(0.3j * np.arange(link.packet_samples))
    iq[6, :, link.symbol_start(2) :] = 0
    result = blindrx.Receiver(link, policy).decode(iq)
    assert not result.crc_ok[1:6].any()
    assert result.crc_ok[[0, 7, 8]].all()
    assert (result.payloads == payloads)[result.crc_ok].all()
    assert np.isfinite([result.snr_db, result.evm]).all()


@pytest.mark.parametrize("link", LINKS)
def test_zeros_are_delivered_if_sent_and_never_made_of_pilots_alone(link):
    payloads = 0 * link.random_payloads(2, np.random.default_rng(0))
    iq = link.transmit(payloads)
    for symbol in link.data_symbols:
        iq[1, :, link.symbol_start(symbol) : link.symbol_start(symbol + 1)] = 0
    ok = delivered(link, payloads, iq)
    assert ok[0].all()
    assert not ok[1].any()


def test_clipping_costs_little():
    payloads, iq = received(PAPER, 200, 25)
    clipped = np.clip(iq.view(np.float32), -0.9, 0.9).view(np.complex64)
    assert delivered(PAPER, payloads, clipped).mean() > 0.97


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("left", [0, 10])
def test_a_dead_antenna_is_as_good_as_none(rng, link, left):
    payloads, iq = received(link, 200, 10, "eva", 3)
    without = delivered(link, payloads, iq[:, :2]).mean()
    iq[:, 2] = left * rng.normal(size=iq[:, 2].shape)
    assert delivered(link, payloads, iq).mean() > without - 0.04 > 0.4


def test_a_rank_one_channel_still_gives_both_users_if_their_powers_differ():
    link = blindrx.Link.load("lte-1.4mhz", user=[{"mcs": 7}, {"mcs": 7, "dci_cyclic_shift": 1}])
    signal = received(link, 20, 25, "flat", gains=np.ones((1, 2, 2)), power_db=(0, -8))
    assert delivered(link, *signal).all()


@pytest.mark.parametrize("absent", [0, 1])
def test_an_absent_user_costs_the_other_nothing(absent):
    payloads, iq = received(TWO_USERS, 100, 12, "eva", power_db=np.roll([-200, 0], absent))
    ok = delivered(TWO_USERS, payloads, iq)
    assert ok[:, 1 - absent].mean() > 0.95
    assert not ok[:, absent].any()


def test_harq_combines_what_no_transmission_decodes_alone(rng):
    link = blindrx.Link.load("lte-1.4mhz", user=[{"mcs": 10, "rv": [0, 2, 3, 1]}])
    payloads, channel = link.random_payloads(50, rng), blindrx.Channel(link, "awgn", 1)
    receiver, result, shares = blindrx.Receiver(link), None, []
    for turn in range(4):
        iq = channel.apply(link.transmit(payloads, 0, turn), -1, 0, turn)
        result = receiver.decode(iq, earlier=result)
        shares.append(result.crc_ok.mean())
    assert (shares[0], shares[-1]) == (0, 1)
    assert (result.payloads == payloads).all()
    with pytest.raises(ValueError, match="last transmission"):
        receiver.decode(iq, earlier=result)


@pytest.mark.parametrize("snr_db", [10, 25])
def test_measurements(snr_db):
    result = blindrx.Receiver(PAPER, "fixed:0").decode(received(PAPER, 300, snr_db, "awgn")[1])
    assert result.snr_db.mean() == pytest.approx(snr_db, abs=0.3)
    assert -20 * np.log10(result.evm.mean()) == pytest.approx(snr_db - 0.2, abs=0.4)
    assert (result.passes == 1).all()
    assert (result.turbo_iterations == 2).all()


def test_a_hopeless_users_channel_estimate_does_not_decay():
    users = [{"mcs": 15}, {"mcs": 15, "dci_cyclic_shift": 1}]
    link = blindrx.Link.load("lte-1.4mhz", prb_count=2, user=users)
    powers = []
    receiver = blindrx.Receiver(
        link, "fixed:8", observer=lambda channel: powers.append((abs(channel) ** 2).mean((1, 2, 4)))
    )
    assert receiver.decode(received(link, 20, 3, "eva")[1]).crc_ok.mean() < 0.1
    assert len(powers) == 9
    assert np.min(powers / powers[0]) > 0.4


def test_fixed_policies_make_every_pass():
    result = blindrx.Receiver(PAPER, "fixed:8").decode(received(PAPER, 5, 30)[1])
    assert (result.passes == 9).all()
    assert result.crc_ok.all()


@pytest.mark.parametrize(
    ("iq", "named"), [(np.zeros((2, 549)), "shape"), (np.zeros((1, 5, 549)), "antennas")]
)
def test_bad_arrays_are_named(iq, named):
    with pytest.raises(ValueError, match=named):
        blindrx.Receiver(PAPER).decode(iq)
