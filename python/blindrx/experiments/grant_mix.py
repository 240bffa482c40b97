"""Labelled packets of random links and cells, for the router that serves every grant.

A draw is one link or cell with its antennas and channel, and depends on its number alone. It has a
data set's "pilot", "decoded", "passes" and "traces", and each packet's "grant" rows and "draw".
"""

from typing import Any

import numpy as np

from ..blindrx_python import kernels
from ..phy import lte
from ..phy.cell import Cell
from ..phy.grant_table import GrantTable
from ..phy.link import Link
from ..routing.router import Router
from .cell_sweep import cell_air
from .dataset import Arrays, Labeller, decoded_shares, joined, rows_of
from .scenario import Scenario
from .traffic import Traffic

KINDS = {"lte": 0.4, "paper": 0.25, "preset": 0.15, "cell": 0.2}
_FADING = ("epa", "eva", "etu")
# Above the SNR at which a link begins to work. Most lie where its PER falls.
_OFFSETS_DB = np.array([-2, 0, 1.5, 3, 4.5, 6, 8, 11, 18])
# A draw has at most this many packets, and about this many resource elements, which bound its time.
_MOST_PACKETS, _MOST_ELEMENTS = 432, 1_000_000
_LAYER_COLUMNS, _SINR_ROWS = 5, 6


def required_snr_db(link: Link) -> float:
    """The SINR at which about half the blocks decode, as a mean over the layers."""
    return float(10 * Router(link).grant[0, :, 0].mean())


def _lte_link(rng: np.random.Generator) -> Link:
    counts = np.array(lte.prb_counts())
    count = int(rng.choice(counts, p=counts**-0.5 / (counts**-0.5).sum()))
    mcs = rng.integers(lte.HIGHEST_MCS + 1, size=2).tolist()
    mcs = [mcs[:1], mcs, mcs[:1] * 2][rng.choice(3, p=(0.4, 0.35, 0.25))]
    shifts = [0, 1] if rng.random() < 0.5 else rng.permutation(8).tolist()
    users = [{"mcs": each, "dci_cyclic_shift": shifts[i]} for i, each in enumerate(mcs)]
    bandwidth = min(size for size in lte.FFT_SIZES if size >= count)
    return Link({"frame": "lte", "bandwidth_prb": bandwidth, "prb_count": count, "user": users})


def _paper_link(rng: np.random.Generator) -> Link:
    is_polar = rng.random() < 0.2
    width = int(rng.choice((64, 128, 256) if is_polar else (12, 24, 36, 48, 72, 120, 300, 600)))
    symbols = int(rng.choice((1, 2, 4, 8) if is_polar else (1, 2, 3, 3, 4, 6, 9, 13)))
    layers = int(rng.choice((1, 2, 2)))
    modulation = str(rng.choice(("qpsk", "qpsk", "16qam", "64qam")))
    layer_bytes = width * symbols * lte.BITS_PER_SYMBOL[modulation] * rng.uniform(0.1, 0.92) / 8
    return Link(
        {
            "frame": "paper",
            "subcarriers": width,
            "data_symbols": symbols,
            "pilot_symbols": int(rng.choice((1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 7, 12))),
            "layers": layers,
            "modulation": modulation,
            "payload_bytes": layers * (int(layer_bytes) - 2),
            "code": "polar" if is_polar else "turbo",
        }
    )


def _random_link(kind: str, rng: np.random.Generator) -> Link:
    if kind == "preset":
        return Link.load(str(rng.choice(Link.presets())))
    while True:
        try:
            return _lte_link(rng) if kind == "lte" else _paper_link(rng)
        except ValueError:
            # The sizes that were drawn make no link, as when a payload does not fit.
            continue


def _from_link(link: Link, seed: int, rng: np.random.Generator) -> Arrays:
    antennas = int(
        rng.choice((1, 2, 2, 2, 3, 4) if link.layers == 1 else (1, *[2] * 14, 3, 3, 4, 4))
    )
    diversity = max(antennas - link.layers + 1, 0.3)
    start_db = required_snr_db(link) - 10 * np.log10(diversity) + rng.uniform(-1, 1)
    profiles = ("awgn",) if rng.random() < 0.1 else _FADING
    traffic = Traffic(Scenario(link, profiles, antennas, seed), start_db + _OFFSETS_DB, True)
    packets = min(_MOST_PACKETS, _MOST_ELEMENTS // (link.subcarriers * link.symbols * link.layers))
    labeller = Labeller(link, antennas, ["pilot"])
    arrays = joined([labeller.label(run) for run in traffic.runs(0, packets)])
    grants = Router(link, antennas=antennas).grant.repeat(len(arrays["passes"]), 0)
    return {name: arrays[name] for name in ("pilot", "traces", "passes")} | {"grant": grants}


def _from_cell(seed: int, rng: np.random.Generator) -> Arrays:
    """It adds hopping, control information, unequal devices and retransmissions."""
    bandwidth, antennas = int(rng.choice((6, 6, 15, 15, 25, 50))), int(rng.choice((1, 2, 2, 2, 4)))
    cell = Cell({"frame": "lte", "bandwidth_prb": bandwidth, "cell_id": int(rng.integers(504))})
    highest_mcs = int(min(rng.integers(6, 36), lte.HIGHEST_MCS))
    pairing = rng.uniform(0, 0.9) * (antennas > 1)
    grants = GrantTable.random(
        cell, 1200 // bandwidth, seed, highest_mcs=highest_mcs, pairing=pairing
    )
    devices = len(grants.rntis)
    options = {
        "power_db": rng.normal(0, 3, devices),
        "delay_us": rng.uniform(-0.4, 0.8, devices),
        "offset_hz": rng.normal(0, 100, devices),
    }
    scenario = Scenario(cell, (str(rng.choice(_FADING)),), antennas, seed, options)
    snr_db = 0.55 * highest_mcs - 10 * np.log10(antennas) + rng.uniform(-8, 3)

    logged: list[tuple[Any, ...]] = []
    receiver = kernels.cell_receiver(grants, antennas, 1e3, kernels.policy("cascade"), 4, 1)
    kernels.log_traces(receiver, lambda *packet: logged.append(packet))
    receiver.receive(list(np.hstack(list(cell_air(scenario, grants, snr_db)))), True)
    shapes = {"pilot": (10, 9), "grant": (2, 9), "traces": kernels.trace_shape, "passes": ()}
    arrays = {
        name: np.array([packet[i] for packet in logged], np.float32).reshape(-1, *shape)
        for i, (name, shape) in enumerate(shapes.items())
    }
    return arrays | {"passes": arrays["passes"].astype(np.uint8)}


def draw(number: int, kind: str | None = None) -> Arrays:
    """`kind` is one of `KINDS`, and by default drawn with their shares."""
    rng = np.random.default_rng([number, 2])
    kind = kind or str(rng.choice(list(KINDS), p=list(KINDS.values())))
    # Users' seeds are small, and so give other channels than these.
    seed = number + 1_000_000
    if kind == "cell":
        arrays = _from_cell(seed, rng)
    else:
        arrays = _from_link(_random_link(kind, rng), seed, rng)
    arrays["decoded"] = decoded_shares(arrays["traces"], arrays["passes"])
    return arrays | {"draw": np.full(len(arrays["passes"]), number)}


def with_users_swapped(arrays: Arrays) -> Arrays:
    """Adds each packet of two unlike users again, with the users in the other order."""
    own = arrays["grant"][:, :, :_LAYER_COLUMNS]
    swapped = rows_of(arrays, (own[:, 0] != own[:, 1]).any(1))
    swapped["grant"][:, :, :_LAYER_COLUMNS] = swapped["grant"][:, [1, 0], :_LAYER_COLUMNS]
    swapped["pilot"][:, :_SINR_ROWS] = swapped["pilot"][:, np.arange(_SINR_ROWS) ^ 1]
    return joined([arrays, swapped])
