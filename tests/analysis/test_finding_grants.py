"""Grants from the signal, with the cell known and with only its RNTIs."""

import zlib
from collections import Counter

import numpy as np
import pytest
from cell.uplink import air, cell, outside, rows_of
from gnuradio import blindrx

USERS = [{"rnti": 61}, {"rnti": 4711}, {"rnti": 900}]


def sent_at(grants, contents=None):
    """By subframe of the signal and RNTI."""
    pairs = zip(grants.grants, contents or grants.random_contents(), strict=True)
    return {(int(g["subframe"]) - grants.first_subframe, int(g["rnti"])): (g, c) for g, c in pairs}


def blocks(grants, found, lead=0, contents=None):
    """The blocks that are delivered, each of which must be what was sent under that grant."""
    sent, right = sent_at(grants, contents), set()
    for each in (each for each in found if each.crc_ok):
        grant, own = sent[round((each.sample - lead) / grants.cell.packet_samples), each.rnti]
        assert (each.payload, each.rv, each.subframe) == (
            own.payload,
            grant["rv"],
            grant["subframe"] % 10,
        )
        right.add((each.rnti, int(grant["first_subframe"])))
    return right


def block_count(grants):
    return len(set(grants.grants[["rnti", "first_subframe"]].tolist()))


def clean(grants, contents, snr_db=30):
    iq = grants.transmit(contents).sum(axis=0)
    noise = np.random.default_rng(1).normal(0, 10 ** (-snr_db / 20), (len(iq), 2)) @ [1, 1j]
    return (iq + noise).astype(np.complex64)


@pytest.mark.parametrize(
    ("prbs", "antennas", "profile", "keys"),
    [
        (6, 1, "epa", {"cell_id": 503}),
        (25, 2, "eva", {"cell_id": 301, "delta_ss": 7, "group_hopping": True, "beta_cqi": 9}),
        (
            50,
            2,
            "etu",
            {"cell_id": 88, "cyclic_shift": 5, "sequence_hopping": True, "beta_ack": 10},
        ),
    ],
)
def test_a_cell_decodes_about_as_well_as_with_its_table(target, prbs, antennas, profile, keys):
    own = cell(prbs, user=USERS, **keys)
    grants = blindrx.GrantTable.random(own, 25, prbs, pairing=0.3 * (antennas > 1))
    iq = air(
        grants, 22, profile, antennas, 777, -21e3, power_db=(0, -4, -2), offset_hz=(90, -150, 0)
    )
    told = blocks(grants, blindrx.decode_cell(iq, grants), 777)
    assert len(told) > 50

    found = blindrx.decode_cell(iq, own)
    assert len(blocks(grants, found, 777)) >= 0.93 * len(told)
    sent = sent_at(grants)
    control = [
        (each.ack, each.ri, each.cqi) == sent[each.sample // own.packet_samples, each.rnti][1][1:]
        for each in found
        if each.crc_ok
    ]
    assert np.mean(control) >= 0.97

    analysis = blindrx.analyze(iq, own.devices, sample_rate=own.sample_rate)
    assert analysis.confirmed
    assert len(blocks(grants, analysis.transmissions, 777)) >= 0.9 * len(told)
    for key in "bandwidth_prb", "cell_id", "delta_ss", "group_hopping", "sequence_hopping":
        assert analysis.cell.settings[key] == own.settings[key]
    again = blindrx.decode_cell(iq, analysis.grants(), own.sample_rate)
    assert len(blocks(grants, again, 777)) >= 0.9 * len(told)


@pytest.mark.parametrize(
    ("name", "count"), [("cabled-3mhz", 77), ("office-5mhz", 147), ("paired-10mhz", 107)]
)
def test_srsran_cells(name, count):
    meta = outside(f"lte_simulated/{name}.sigmf-meta")
    own = blindrx.Cell.load(meta.with_suffix(".toml"))
    truth = rows_of(meta.with_suffix(".truth.csv"))
    first = int(truth[0]["sample"])

    def place(sample):
        return round((int(sample) - first) / (int(truth[-1]["sample"]) - first) * span)

    span = int(truth[-1]["tti"]) - int(truth[0]["tti"])
    payloads = {(place(r["sample"]), int(r["rnti"])): int(r["payload_crc32"], 16) for r in truth}
    for found, least in (
        (blindrx.decode_cell(meta, own), 0.9),
        (blindrx.analyze(meta, own.devices).transmissions, 0.85),
    ):
        good = [each for each in found if each.crc_ok]
        assert all(zlib.crc32(e.payload) == payloads[place(e.sample), e.rnti] for e in good)
        assert sum(not each.repeat for each in good) >= least * count

    granted = Counter(
        (
            int(r["tti"]) - int(truth[0]["tti"]),
            *(int(r[k]) for k in ("prb_start", "prb_start_2", "prb_count")),
        )
        for r in rows_of(meta.with_suffix(".grants.csv"))
    )
    seen = Counter(
        (place(e.sample), e.prb_start, e.prb_start_2, e.prb_count)
        for e in blindrx.analyze(meta).transmissions
    )
    assert (granted & seen).total() >= 0.9 * granted.total()
    assert (seen - granted).total() < 0.02 * granted.total()


@pytest.mark.parametrize(("name", "rvs"), [("one", [0]), ("harq", [0, 2, 3])])
def test_a_real_modem_needs_only_its_rnti(name, rvs):
    found = blindrx.analyze(outside(f"lte_real/dongle-{name}.ci16"), [64])
    assert [(e.crc_ok, e.cell_id, e.prb_start, e.prb_count, e.rv) for e in found.transmissions] == [
        (True, 11, 0, 8, rv) for rv in rvs
    ]


@pytest.mark.parametrize(("name", "rate"), [("prach", 30.72e6), ("pucch", 15.36e6)])
def test_a_real_modems_other_channels_are_no_pusch(name, rate):
    with pytest.raises(ValueError, match="no LTE uplink found"):
        blindrx.analyze(outside(f"lte_real/dongle-{name}.ci16"), [64], sample_rate=rate)


def test_a_signal_generator_is_measured_without_a_crc():
    found = blindrx.analyze(outside("lte_real/generator.sigmf-meta"), [0])
    assert not found.confirmed
    assert [(e.subframe, e.prb_count, e.modulation) for e in found.transmissions] == [
        (subframe, 50, "qpsk") for subframe in range(10)
    ]
    assert all(each.evm < 0.01 and not each.crc_ok for each in found.transmissions)


@pytest.mark.parametrize(
    ("payload", "least"),
    [
        (lambda size, _: bytes(size), 0),
        (lambda size, number: bytes([1 + number % 255]).ljust(size, b"\0"), 0.95),
        (lambda size, number: bytes([1 + number % 255]).rjust(size, b"\0"), 0.95),
        (lambda size, _: b"\x1f" * size, 0.95),
    ],
    ids=["zeros", "counter, padding", "padding, counter", "constant"],
)
def test_padding_gives_no_wrong_block(payload, least):
    grants = blindrx.GrantTable.random(cell(15, user=USERS), 30, 5)
    contents = [
        each._replace(payload=payload(len(each.payload), int(grant["first_subframe"])))
        for grant, each in zip(grants.grants, grants.random_contents(), strict=True)
    ]
    found = blindrx.decode_cell(clean(grants, contents), grants.cell)
    assert len(found) == len(grants)
    assert len(blocks(grants, found, 0, contents)) >= least * block_count(grants)


def test_it_decodes_only_for_the_given_rnti():
    grants = blindrx.GrantTable.random(cell(15, user=USERS), 20, 6)
    found = blindrx.analyze(air(grants), [4711], sample_rate=grants.cell.sample_rate)
    theirs = np.sum(grants.grants["rnti"] == 4711)
    counts = {rnti: (own["transmissions"], own["crc_ok"]) for rnti, own in found.devices.items()}
    assert counts == {4711: (theirs, theirs), None: (len(grants) - theirs, 0)}


def test_retransmissions_explain_a_block_that_did_not_decode():
    columns = {"tti": [3, 11, 19, 27], "rv": [0, 2, 0, 2], "rnti": 61, "prb_count": 10, "mcs": 20}
    grants = blindrx.GrantTable(cell(user=USERS), columns | {"prb_start": [1, 9, 4, 4]})
    found = blindrx.decode_cell(air(grants, 8.5), grants.cell)
    assert [(e.rnti, e.tbs, e.rv, e.crc_ok) for e in found] == [
        (61, 4264, rv, rv == 2) for rv in (0, 2, 0, 2)
    ]
    assert len(blocks(grants, found)) == 2


@pytest.mark.parametrize("cut", [1234, 3 * 3840, 1920, -40 * 3840 - 100])
def test_it_finds_the_cell_again_after_lost_samples_or_a_silence(cut):
    grants = blindrx.GrantTable.random(cell(15, cell_id=7, user=USERS), 40, 7)
    iq, middle = air(grants)[0], 20 * 3840
    parts = iq[:middle], np.zeros(max(0, -cut), np.complex64), iq[middle + max(0, cut) :]
    found = blindrx.decode_cell(np.concatenate(parts), grants.cell)
    moved = [e._replace(sample=e.sample + cut * (e.sample > middle - 2000)) for e in found]
    whole = blocks(grants, blindrx.decode_cell(iq, grants))
    lost = {
        (rnti, first)
        for rnti, first in whole
        if 0 <= first - grants.first_subframe - 20 < cut / 3840
    }
    assert blocks(grants, moved) >= whole - lost
    assert np.all(np.diff([each.packet for each in found]) >= 0)


def test_two_threads_at_once_give_the_same_however_the_stream_is_cut():
    grants = blindrx.GrantTable.random(cell(6, user=USERS), 60, 8)
    iq = air(grants, 10, "eva", lead=30_000)
    receiver = blindrx.BlindReceiver(grants.cell)
    pieces = [each for part in np.array_split(iq, 41, axis=1) for each in receiver.push(part)]
    assert pieces + receiver.finish() == blindrx.decode_cell(iq, grants.cell)


def ofdm(rng):
    bins = np.zeros((700, 512), complex)
    bins[:, np.arange(-150, 150)] = np.exp(0.5j * np.pi * (rng.integers(4, size=(700, 300)) + 0.5))
    symbols = np.fft.ifft(bins)
    return np.concatenate(
        [np.r_[row[-36 - 4 * (i % 7 == 0) :], row] for i, row in enumerate(symbols)]
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(400_000, 2)) @ [1, 1j],
        lambda _: np.exp(0.3j * np.arange(400_000)),
        lambda _: np.zeros(400_000, complex),
        lambda _: np.full(100, np.nan, complex),
        lambda _: np.zeros(0, complex),
        ofdm,
    ],
    ids=["noise", "tone", "silence", "nan", "empty", "ofdm"],
)
def test_other_signals_are_no_uplink(make):
    with pytest.raises(ValueError, match="no LTE uplink found"):
        blindrx.analyze(make(np.random.default_rng(2)), [61], sample_rate=7.68e6)


@pytest.mark.parametrize("hopping", [False, True])
def test_sequence_hopping_that_shows_late_beside_narrow_grants(hopping):
    own = cell(25, user=USERS[:2], cell_id=77, sequence_hopping=hopping)
    rows = [(tti, 61, 2, 3) for tti in range(120)] + [(tti, 4711, 9, 12) for tti in range(70, 120)]
    columns = zip(
        ("tti", "rnti", "prb_start", "prb_count"), np.transpose(sorted(rows)), strict=True
    )
    grants = blindrx.GrantTable(own, {**dict(columns), "mcs": [8] * len(rows)})
    analysis = blindrx.analyze(air(grants, 20), own.devices, sample_rate=own.sample_rate)
    assert analysis.cell.settings["sequence_hopping"] == hopping
    assert len(blocks(grants, analysis.transmissions)) == len(rows)
