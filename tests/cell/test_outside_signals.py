"""srsRAN's devices and a real modem, and digests that keep our transmitter equal to them."""

import hashlib
import zlib

import numpy as np
import pytest
from cell.uplink import cell, outside, rows_of
from gnuradio import blindrx

CONTROL = "ack", "ri", "cqi"


def decoded(name):
    meta = outside(f"lte_simulated/{name}.sigmf-meta")
    grants = blindrx.GrantTable.load(meta.with_suffix(".toml"), meta.with_suffix(".grants.csv"))
    truth = {(int(r["tti"]), int(r["rnti"])): r for r in rows_of(meta.with_suffix(".truth.csv"))}
    return grants, blindrx.decode_cell(meta, grants), truth


@pytest.mark.parametrize(
    ("name", "least"), [("cabled-3mhz", 77), ("office-5mhz", 134), ("paired-10mhz", 102)]
)
def test_srsran_cells(target, name, least):
    _, found, truth = decoded(name)
    assert sorted((each.tti, each.rnti) for each in found) == sorted(truth)
    assert sum(each.crc_ok and not each.repeat for each in found) >= least
    right = []
    for each in found:
        row = truth[each.tti, each.rnti]
        assert (each.tbs, each.modulation) == (int(row["tbs"]), row["modulation"])
        assert abs(each.sample - int(row["sample"])) < 8
        assert not each.crc_ok or zlib.crc32(each.payload) == int(row["payload_crc32"], 16)
        right += [getattr(each, field) == row[field] for field in CONTROL if row[field]]
    assert np.mean(right) >= 0.97


def test_our_transmitter_sends_what_srsran_sent():
    """Each slot of the cabled cell is ours through a short filter, down to the noise."""
    grants, found, _ = decoded("cabled-3mhz")
    ours = grants.transmit([blindrx.Contents(e.payload, e.ack, e.ri, e.cqi) for e in found])[0]
    parts = np.fromfile(outside("lte_simulated/cabled-3mhz.sigmf-data"), np.int16)
    theirs = parts.astype(np.float32).view(np.complex64)[found[0].sample :][: len(ours)]
    theirs = theirs * np.exp(-2j * np.pi * found[5].freq_offset / 3.84e6 * np.arange(len(theirs)))
    ours, theirs = (
        grid_of(ours, 256, 180),
        grid_of(np.pad(theirs, (0, len(ours) - len(theirs))), 256, 180),
    )
    for each in found:
        for slot, start in enumerate((each.prb_start, each.prb_start_2)):
            symbols = slice(7 * slot, 7 * slot + 7 - slot * each.shortened)
            where = (
                each.packet - grants.first_subframe,
                symbols,
                slice(12 * start, 12 * (start + each.prb_count)),
            )
            x, y = ours[where], theirs[where]
            channel = np.sum(x.conj() * y, axis=0) / np.sum(np.abs(x) ** 2, axis=0)
            assert np.linalg.norm(y - channel * x) < 0.06 * np.linalg.norm(y)


@pytest.mark.parametrize(
    ("name", "hopping", "columns", "starts"),
    [
        ("one", False, {"tti": 2}, [0]),
        (
            "harq",
            True,
            {"tti": [2, 10, 18], "rv": [0, 2, 3], "shortened": 1},
            [352335, 598096, 843855],
        ),
    ],
)
def test_a_real_modem(name, hopping, columns, starts):
    own = cell(50, cell_id=11, group_hopping=hopping)
    grants = blindrx.GrantTable(
        own, columns | {"rnti": 64, "prb_start": 0, "prb_count": 8, "mcs": 0}
    )
    found = blindrx.decode_cell(outside(f"lte_real/dongle-{name}.ci16"), grants, 30.72e6)
    assert [(each.crc_ok, each.repeat) for each in found] == [
        (True, n > 0) for n in range(len(starts))
    ]
    assert [each.sample for each in found] == pytest.approx(starts, abs=30)


@pytest.mark.parametrize(("name", "rate"), [("prach", 30.72e6), ("pucch", 15.36e6)])
def test_a_real_modems_other_channels_are_no_pusch(name, rate):
    columns = {"tti": range(10), "rnti": 64, "prb_start": 0, "prb_count": 8, "mcs": 0}
    grants = blindrx.GrantTable(cell(50, cell_id=11), columns)
    with pytest.raises(ValueError, match="fits nowhere"):
        blindrx.decode_cell(outside(f"lte_real/dongle-{name}.ci16"), grants, rate)


def test_a_link_keeps_its_lock_among_a_cells_other_allocations():
    parts = np.fromfile(outside("lte_simulated/cabled-3mhz.sigmf-data"), np.int16)
    iq = parts.astype(np.float32).view(np.complex64)[None]
    for subframe, start, count, mcs, shift in (2, 1, 5, 20, 6), (7, 3, 9, 15, 1), (21, 2, 8, 21, 3):
        user = {"rnti": 70, "mcs": mcs, "modulation": "16qam", "dci_cyclic_shift": shift}
        link = blindrx.Link.load(
            "lte-3mhz", cell_id=1, prb_start=start, prb_count=count, user=[user]
        )
        packets, arrivals = blindrx.kernels.synchronize(link, iq)
        assert arrivals["freq_offset"] == pytest.approx(1300, abs=1000)
        assert arrivals["start"] == pytest.approx(
            9879 + 3840 * arrivals["packet"], abs=link.prefix_length(1)
        )
        own = packets[arrivals["packet"] == subframe]
        assert blindrx.Receiver(link).decode(own, subframe).crc_ok.tolist() == [True]


def grid_of(samples, size, width):
    """(subframes, symbols, subcarriers), by TS 36.211 5.6."""
    ends = np.cumsum([size + size // 128 * (9 + (symbol % 7 == 0)) for symbol in range(14)])
    windows = samples.reshape(-1, 15 * size)[:, ends[:, None] - size + np.arange(size)]
    bins = np.fft.fft(windows * np.exp(-1j * np.pi * np.arange(size) / size), norm="ortho")
    return bins[..., np.arange(width) - width // 2] * np.sqrt(width / size)


def prime_below(number):
    return max(n for n in range(2, number) if all(n % d for d in range(2, n)))


def digest(grants, contents):
    """Of whole numbers, which all processors round alike: symbols' levels and pilots' phases."""
    own, summary = grants.cell, hashlib.sha256()
    grids = [grid_of(each, own.fft_size, own.subcarriers) for each in grants.transmit(contents)]
    for grant in grants.grants:
        grid = grids[grants.rntis.index(grant["rnti"])][grant["subframe"] - grants.first_subframe]
        width = 12 * int(grant["prb_count"])
        for symbol, row in enumerate(grid):
            values = row[12 * int(grant["prb_start"][symbol // 7]) :][:width]
            if symbol % 7 == 3:
                steps = 24 * (prime_below(width) if width > 24 else 1)
                whole = np.rint(np.angle(values) / (2 * np.pi) * steps) % steps
            else:
                unit = np.sqrt(2 * (2 ** int(grant["bits_per_symbol"]) - 1) / 3)
                whole = np.rint(np.fft.ifft(values, norm="ortho").view(float) * unit)
            summary.update(whole.astype("<i4").tobytes())
    return summary.hexdigest()[:16]


@pytest.mark.parametrize(
    ("keys", "pinned"),
    [
        ({"cell_id": 1}, "1dd3c4a53d4aaad1"),
        (
            {
                "cell_id": 301,
                "cyclic_shift": 3,
                "delta_ss": 7,
                "group_hopping": True,
                "beta_ack": 9,
                "beta_cqi": 8,
            },
            "9dd09544a337b38a",
        ),
        ({"cell_id": 88, "cyclic_shift": 1, "sequence_hopping": True}, "238c64e58b1108b9"),
    ],
)
def test_the_transmitter_is_as_it_was_when_it_matched(target, keys, pinned):
    """With the pilot settings of srsRAN's three cells, which the same plans decode."""
    n = np.arange(40)
    count = np.array([1, 2, 3, 6, 25, 48, 9, 12])[n % 8]
    columns = {
        "tti": n,
        "rnti": 61 + 997 * (n % 3),
        "prb_start": n % (51 - count),
        "prb_start_2": (n + n // 5 % 2) % (51 - count),
        "prb_count": count,
        "mcs": 7 + 3 * (n % 8),
        "rv": np.array([0, 2, 3, 1, 0])[n // 8],
        "dci_cyclic_shift": n * 3 % 8,
        "shortened": n % 5 == 0,
        "ack_bits": n % 3,
        "ri_bits": n % 7 == 2,
        "cqi_bits": np.array([0, 4, 12, 0, 18, 0, 22])[n % 7],
    }
    grants = blindrx.GrantTable(cell(50, **keys), columns)
    contents = []
    for grant in grants.grants:
        stream = hashlib.shake_128(str(grant["first_subframe"]).encode()).digest(
            int(grant["tbs"]) // 8
        )
        bits = f"{zlib.crc32(str(grant['subframe']).encode()):032b}"
        contents.append(blindrx.Contents(stream, *(bits[:size] for size in grant["control_bits"])))
    assert digest(grants, contents) == pinned
