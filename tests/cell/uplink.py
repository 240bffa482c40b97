"""Cells, their signals, and the score of what a receiver made of them."""

import csv
from pathlib import Path

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.experiments.cell_sweep import cell_air
from gnuradio.blindrx.experiments.scenario import Scenario

INPUTS = Path(__file__).parents[3] / "shared" / "inputs"


def outside(name):
    """A file of other people's signals, which are not part of this repository."""
    if not (INPUTS / name).exists():
        pytest.skip(f"{name} is not beside the checkout")
    return INPUTS / name


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def cell(bandwidth_prb=25, **keys):
    return blindrx.Cell({"frame": "lte", "bandwidth_prb": bandwidth_prb, **keys})


def air(grants, snr_db=30, profile="awgn", antennas=1, lead=0, hertz=0, seed=0, **options):
    """(antennas, samples) of `grants.random_contents()`, after `lead` samples of noise."""
    scenario = Scenario(grants.cell, (profile,), antennas, seed, options)
    iq = np.hstack(list(cell_air(scenario, grants, snr_db)))
    level = np.sqrt(grants.cell.fft_size / grants.cell.subcarriers / 2) * 10 ** (-snr_db / 20)
    before = np.random.default_rng(seed).normal(0, level, (antennas, lead, 2)) @ [1, 1j]
    iq = np.hstack([before, iq])
    turns = hertz / grants.cell.sample_rate * np.arange(iq.shape[1])
    return (iq * np.exp(2j * np.pi * turns)).astype(np.complex64)


def sent(grants):
    """The contents by subframe and RNTI."""
    keys = grants.grants[["subframe", "rnti"]].tolist()
    return dict(zip(keys, grants.random_contents(), strict=True))


def delivered(grants, found):
    """The subframes and RNTIs whose CRC holds, which must be those whose payload is right."""
    contents = sent(grants)
    good = {(each.packet, each.rnti): each for each in found if each.crc_ok}
    assert all(each.payload == contents[key].payload for key, each in good.items())
    return set(good)


def columns_of(grants, chosen=slice(None)):
    """To make another table from."""
    own = grants.grants[chosen]
    return {
        "tti": own["subframe"] % 10240,
        "prb_start": own["prb_start"][:, 0],
        "prb_start_2": own["prb_start"][:, 1],
        "modulation": own["bits_per_symbol"],
        **dict(zip(("ack_bits", "ri_bits", "cqi_bits"), own["control_bits"].T, strict=True)),
        **{
            key: own[key]
            for key in ("rnti", "prb_count", "tbs", "rv", "dci_cyclic_shift", "shortened")
        },
    }
