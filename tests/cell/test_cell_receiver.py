"""A cell's grants, from our transmitter through hostile channels and broken streams."""

from collections import Counter

import numpy as np
import pytest
from cell.uplink import air, cell, columns_of, delivered, sent
from gnuradio import blindrx
from gnuradio.blindrx import GrantTable, decode_cell
from scipy.signal import resample_poly

BUSY = GrantTable.random(cell(15, cell_id=77), 120, seed=1, highest_mcs=10)
SUBFRAME = BUSY.cell.packet_samples


def keys_of(grants, first=0, count=None):
    return set(grants.grants_in(first, count)[["subframe", "rnti"]].tolist())


@pytest.mark.parametrize("bandwidth", [6, 15, 25, 50, 75, 100])
def test_every_bandwidth_with_pairs_hopping_and_each_devices_own_offsets(bandwidth):
    own = cell(
        bandwidth, cell_id=5 * bandwidth, group_hopping=bandwidth % 2 == 1, sequence_hopping=True
    )
    grants = GrantTable.random(own, 30, bandwidth, highest_mcs=26, pairing=0.4)
    iq = air(grants, 35, "eva", 2, 777, -11_000, delay_us=[1, 0, -1], offset_hz=[200, -200, 0])
    found, contents = decode_cell(iq, grants), sent(grants)
    assert len(found) == len(grants)
    assert len(delivered(grants, found)) >= 0.96 * len(grants)
    for each in found:
        assert (each.ack, each.ri, each.cqi) == contents[each.packet, each.rnti][1:]
        assert each.repeat <= (each.first_tti != each.tti)
    offsets = [np.median([e.freq_offset for e in found if e.rnti == rnti]) for rnti in grants.rntis]
    assert offsets == pytest.approx([-10_800, -11_200, -11_000], abs=90)


@pytest.mark.parametrize("modulation", [2, 4, 6])
def test_control_fields_of_every_size(target, modulation):
    n = np.arange(22)
    sizes = {
        "ack_bits": n % 12,
        "ri_bits": n % 5,
        "cqi_bits": [*range(1, 14), 20, 23, 24, 25, 40, 56, 57, 64, 128],
    }
    place = {"tti": n, "rnti": 9, "prb_start": 0, "prb_count": 12, "shortened": n % 2}
    grants = GrantTable(
        cell(15), place | sizes | {"tbs": 600 * modulation, "modulation": modulation}
    )
    found = decode_cell(air(grants, 3 * modulation + 1), grants)
    assert [(e.payload, e.ack, e.ri, e.cqi) for e in found] == grants.random_contents()


def test_a_pair_of_whom_one_is_shortened():
    place = {"tti": np.repeat(range(10), 2), "rnti": [1, 2] * 10, "prb_start": 1, "prb_count": 4}
    columns = place | {"mcs": 14, "dci_cyclic_shift": [0, 1] * 10, "shortened": [0, 1, 1, 0] * 5}
    grants = GrantTable(cell(6), columns)
    found = decode_cell(air(grants, 25, "etu", 2), grants)
    assert len(delivered(grants, found)) == 20
    assert max(each.evm for each in found) < 0.3


def test_a_clean_hop_does_not_drown_a_noisy_one():
    place = {"tti": range(20), "rnti": 1, "prb_start": 0, "prb_start_2": 3, "prb_count": 3}
    grants = GrantTable(cell(6), place | {"mcs": 17})
    iq = air(grants, 60).reshape(20, 2, -1)
    iq[:, 1] = air(grants, 16).reshape(20, 2, -1)[:, 1]
    assert len(delivered(grants, decode_cell(iq.ravel(), grants))) == 20


def harq_table(**changes):
    """Eight processes of two devices, each block in four transmissions."""
    n = np.arange(64)
    rv = np.array([0, 2, 3, 1])[n // 16]
    columns = {
        "tti": (10230 + n // 2) % 10240,
        "rnti": 1 + n % 2,
        "prb_start": 3 * (n % 2),
        "prb_count": 3,
    }
    return GrantTable(
        cell(6), columns | {"mcs": np.array([10, 30, 31, 29])[n // 16], "rv": rv} | changes
    )


def test_retransmissions_are_combined_by_rnti_and_process():
    grants = harq_table()
    found = decode_cell(air(grants, 0), grants)
    turns = [sum(each.crc_ok for each in found[first : first + 16]) for first in range(0, 64, 16)]
    assert (turns[0], turns[-1]) == (0, 16)
    assert sum(each.crc_ok and not each.repeat for each in found) == 16
    assert len(delivered(grants, found)) == sum(turns)


def test_another_block_under_a_retransmissions_grant_is_no_repeat():
    truth = harq_table(mcs=4, new_data=1)
    found = decode_cell(air(truth, 20), harq_table(mcs=4))
    assert len(delivered(truth, found)) == 64
    assert not any(each.repeat for each in found)


def test_a_retransmission_of_an_unknown_block_fails_and_harms_no_other():
    grants = harq_table()
    later = GrantTable(
        grants.cell,
        {
            "tti": [10238, 10238],
            "rnti": [1, 2],
            "prb_start": [0, 3],
            "prb_count": 3,
            "mcs": [30, 10],
            "rv": 2,
        },
    )
    found = decode_cell(air(grants, 20)[:, 8 * 1920 : 9 * 1920], later)
    assert [(each.status, each.tbs) for each in found] == [("failed", None), (found[1].status, 504)]


@pytest.mark.parametrize("snr_db", [8, 30])
@pytest.mark.parametrize("read_as", [2, 5, 7, 9])
def test_a_wrong_block_size_never_delivers(rng, snr_db, read_as):
    place = {"tti": range(200), "rnti": 61, "prb_start": 0, "prb_count": 6}
    grants, wrong = (GrantTable(cell(6), place | {"mcs": mcs}) for mcs in (8, read_as))
    size = grants.grants["tbs"][0] // 8
    contents = [
        blindrx.Contents((b"\x01" + rng.bytes(n % 4)).ljust(size, b"\0")[:: (-1) ** (n // 4)])
        for n in range(200)
    ]
    iq = blindrx.Channel(grants.cell, "awgn", 1).apply_stream(grants.transmit(contents), snr_db)
    assert {each.status for each in decode_cell(iq, wrong)} == {"failed"}
    assert [each.payload for each in decode_cell(iq, grants)] == [each.payload for each in contents]


@pytest.mark.parametrize("snr_db", [-2, 30])
def test_zeros_are_delivered_if_they_are_sent(snr_db):
    grants = GrantTable(
        cell(6), {"tti": range(100), "rnti": 61, "prb_start": 0, "prb_count": 6, "mcs": 0}
    )
    clean = grants.transmit([blindrx.Contents(bytes(19))] * 100)
    found = decode_cell(blindrx.Channel(grants.cell, "awgn", 1).apply_stream(clean, snr_db), grants)
    assert [each.payload for each in found] == [bytes(19)] * 100


def test_unused_grants_are_absent_and_cost_no_pass():
    used = np.random.default_rng(1).random(len(BUSY)) < 0.6
    used[(BUSY.grants["subframe"] - BUSY.first_subframe) // 40 == 1] = False
    used[[0, -1]] = True
    truth = GrantTable(BUSY.cell, columns_of(BUSY, used) | {"new_data": 1})
    found = decode_cell(
        air(truth, 25, "eva", 2), GrantTable(BUSY.cell, columns_of(BUSY) | {"new_data": 1})
    )
    assert delivered(truth, found) == keys_of(truth)
    outcomes = Counter((each.status, each.passes) for each in found if not each.crc_ok)
    assert outcomes["absent", 0] >= 0.97 * np.sum(~used)
    assert sum(each.status == "absent" for each in found) == np.sum(~used)


@pytest.mark.parametrize("prb_count", [1, 4])
def test_an_absent_partner_is_told_from_the_others_leakage(prb_count):
    shifts = np.stack([np.zeros(70, int), np.arange(70) % 7 + 1], 1).ravel()
    place = {
        "tti": np.repeat(range(70), 2),
        "rnti": [1, 2] * 70,
        "prb_start": 1,
        "prb_count": prb_count,
    }
    grants = GrantTable(cell(6), place | {"mcs": 8, "dci_cyclic_shift": shifts})
    found = decode_cell(air(grants, 30, "eva", 2, power_db=[0, -200]), grants)
    assert all(each.crc_ok for each in found if each.rnti == 1)
    assert sum(each.status == "absent" for each in found if each.rnti == 2) >= 68


def test_the_table_and_the_recording_may_each_be_a_part_of_the_other():
    iq = air(BUSY, 20)
    found = decode_cell(iq[:, 47 * SUBFRAME - 900 : 70 * SUBFRAME], BUSY)
    assert delivered(BUSY, found) == keys_of(BUSY, 47, 23)
    chosen = (BUSY.grants["rnti"] == 62) & (
        (BUSY.grants["subframe"] - BUSY.first_subframe) // 30 == 2
    )
    part = GrantTable(BUSY.cell, columns_of(BUSY, chosen))
    assert delivered(BUSY, decode_cell(iq, part)) == keys_of(part)


@pytest.mark.parametrize("subframe", [0, 13, 58])
def test_a_single_subframe(subframe):
    iq = air(BUSY, 20, hertz=17_000)[:, subframe * SUBFRAME :][:, :SUBFRAME]
    assert delivered(BUSY, decode_cell(iq, BUSY)) == keys_of(BUSY, subframe, 1)


def test_a_table_that_only_changes_its_mcs_is_placed_by_decoding(rng):
    columns = {
        "tti": range(150),
        "rnti": 1,
        "prb_start": 0,
        "prb_count": 6,
        "mcs": rng.integers(0, 20, 150),
    }
    grants = GrantTable(cell(6), columns)
    assert delivered(grants, decode_cell(air(grants, 25)[:, 93 * 1920 :], grants)) == keys_of(
        grants, 93
    )


@pytest.mark.parametrize("lost", [40, SUBFRAME, 3 * SUBFRAME + 77, 30 * SUBFRAME + 5])
def test_an_overflow_costs_only_the_subframes_that_it_touches(lost):
    first = 50 * SUBFRAME + 300
    found = decode_cell(np.delete(air(BUSY, 20), np.s_[first : first + lost], 1), BUSY)
    assert delivered(BUSY, found) >= keys_of(BUSY, 0, 50) | keys_of(
        BUSY, 1 + (first + lost) // SUBFRAME
    )
    assert len({(each.tti, each.rnti) for each in found}) == len(found)


def test_silences_in_which_the_clock_drifts():
    columns = {
        "tti": [5, 6, 700, 701, 1500],
        "rnti": 1,
        "prb_start": [0, 1, 2, 0, 1],
        "prb_count": 3,
    }
    grants = GrantTable(cell(6), columns | {"mcs": 5})
    iq = np.delete(air(grants, 20, lead=500), np.s_[100_000::50_000], 1)
    assert delivered(grants, decode_cell(iq, grants)) == keys_of(grants)


def test_a_weak_narrow_device_is_found_in_a_wide_cell():
    columns = {"tti": range(0, 40, 2), "rnti": 1, "prb_start": range(0, 100, 5), "prb_count": 1}
    grants = GrantTable(cell(100), columns | {"mcs": 2})
    assert delivered(grants, decode_cell(air(grants, 5, hertz=7000), grants)) == keys_of(grants)


def test_a_table_that_fits_nowhere(rng):
    iq = air(BUSY, 20)[:, : 40 * SUBFRAME]
    others = (
        GrantTable.random(BUSY.cell, 120, seed=2),
        GrantTable(cell(15, cell_id=7), columns_of(BUSY)),
    )
    noise = rng.normal(size=(40 * SUBFRAME, 2)) @ [1, 1j]
    for signal, grants in (iq, others[0]), (iq, others[1]), (noise, BUSY), (0 * noise, BUSY):
        with pytest.raises(ValueError, match="fits nowhere"):
            decode_cell(signal, grants)


@pytest.mark.parametrize(("rate", "up", "down"), [(5.76e6, 3, 2), (5e6, 125, 96)])
def test_other_sample_rates(rate, up, down):
    found = decode_cell(
        resample_poly(air(BUSY, 20)[:, : 20 * SUBFRAME], up, down, axis=1), BUSY, rate
    )
    assert delivered(BUSY, found) == keys_of(BUSY, 0, 20)
    late = [each.sample - (each.packet - BUSY.first_subframe) * rate / 1000 for each in found]
    assert late == pytest.approx([0] * len(found), abs=6)


def test_results_depend_on_neither_the_pieces_nor_threads_at_once(rng):
    iq = air(BUSY, 3, "eva")
    whole = decode_cell(iq, BUSY, threads=1)
    assert 0.3 < np.mean([each.crc_ok for each in whole]) < 0.9
    assert decode_cell(iq, BUSY, threads=3) == whole
    receiver = blindrx.CellReceiver(BUSY)
    pieces = np.split(iq, np.sort(rng.integers(0, iq.shape[1], 150)), axis=1)
    assert [each for piece in pieces for each in receiver.push(piece)] + receiver.finish() == whole
    with pytest.raises(ValueError, match="has ended"):
        receiver.push(iq)
