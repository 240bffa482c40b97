"""A seeded stand-in for an eNB's scheduler."""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from . import lte
from .cell import Cell
from .grant_rules import TTIS
from .link import HARQ_ROUND_TRIP

USUAL_RNTIS = (61, 62, 63)
_RV_SEQUENCE = (0, 2, 3, 1)
# The chances that a device is scheduled, that a block is sent again, and that a subframe hops.
_ACTIVITY, _RETRANSMISSION, _HOPPING = 0.8, 0.15, 0.15
_SRS_PERIOD = 5
# Each field's sizes, repeated by how usual they are.
_CONTROL_SIZES = {
    "ack_bits": (0, 0, 0, 1, 1, 2),
    "ri_bits": (0,) * 9 + (1,),
    "cqi_bits": (0,) * 8 + (4, 22),
}

Grant = dict[str, int]


def random_grants(
    cell: Cell, subframes: int, seed: int, highest_mcs: int, pairing: float
) -> dict[str, NDArray[np.int32]]:
    """A table's columns. It hears no acknowledgements, so it repeats blocks at random."""
    if subframes < 1 or not 0 <= highest_mcs <= lte.HIGHEST_MCS or not 0 <= pairing <= 1:
        raise ValueError("subframes must be 1 or more, highest_mcs 0 to 28, and pairing 0 to 1")
    random, rntis = Random(seed), list(cell.devices or USUAL_RNTIS)
    # The outermost resource blocks are the PUCCH's.
    edge = int(cell.bandwidth_prb > 6)
    first_tti = random.randrange(TTIS)
    processes: list[list[Grant]] = [[] for _ in range(HARQ_ROUND_TRIP)]
    tables: list[NDArray[np.int32]] = []
    for tti in range(first_tti, first_tti + subframes):
        before = processes[tti % HARQ_ROUND_TRIP]
        again = [
            grant | {"rv": _RV_SEQUENCE[_RV_SEQUENCE.index(grant["rv"]) + 1]}
            for grant in before
            if grant["rv"] != _RV_SEQUENCE[-1] and random.random() < _RETRANSMISSION
        ]
        idle = [rnti for rnti in rntis if all(rnti != grant["rnti"] for grant in again)]
        # The first subframe is never empty, so that a table starts with it.
        active = [rnti for rnti in idle if random.random() < _ACTIVITY or not tables]
        random.shuffle(active)
        groups = _allocate(
            random, again, active, cell.bandwidth_prb - 2 * edge, highest_mcs, pairing
        )
        before[:] = _place(random, groups, tti, edge, cell.bandwidth_prb)
        if before:
            names = list(before[0])
            tables.append(np.array([[grant[name] for name in names] for grant in before], np.int32))
    return dict(zip(names, np.concatenate(tables).T, strict=True))


def _allocate(
    random: Random,
    again: list[Grant],
    rntis: list[int],
    room: int,
    highest_mcs: int,
    pairing: float,
) -> list[list[Grant]]:
    """Groups of one grant or two, which together fit in `room` resource blocks."""
    groups: list[list[Grant]] = []
    for grant in again:
        if grant["prb_count"] <= room:
            groups.append([grant])
            room -= grant["prb_count"]
    for index, rnti in enumerate(rntis):
        if groups and len(groups[-1]) == 1 and random.random() < pairing:
            count = groups[-1][0]["prb_count"]
        elif room:
            share = min(room, max(1, 2 * room // (len(rntis) - index)))
            count = random.choice([count for count in lte.prb_counts() if count <= share])
            groups.append([])
            room -= count
        else:
            continue
        # The standard's 328 bits for MCS 6 do not fit in one resource block.
        mcs = random.randint(0, highest_mcs)
        mcs -= (mcs, count) == (6, 1)
        groups[-1].append({"rnti": rnti, "prb_count": count, "mcs": mcs, "rv": 0})
    return groups


def _place(
    random: Random, groups: Sequence[list[Grant]], tti: int, edge: int, bandwidth: int
) -> list[Grant]:
    spare = bandwidth - 2 * edge - sum(group[0]["prb_count"] for group in groups)
    gaps = sorted(random.randint(0, spare) for _ in groups)
    hops, start, placed = random.random() < _HOPPING, edge, []
    for gap, group in zip(gaps, random.sample(groups, len(groups)), strict=True):
        count = group[0]["prb_count"]
        for grant, shift in zip(group, random.sample(range(8), 2), strict=False):
            placed.append(
                grant
                | {
                    "tti": tti % TTIS,
                    "prb_start": start + gap,
                    "prb_start_2": bandwidth - start - gap - count if hops else start + gap,
                    "dci_cyclic_shift": shift,
                    "shortened": int(tti % _SRS_PERIOD == 0),
                }
                # Control information would leave a small block no room.
                | {
                    name: random.choice(sizes) * (count * (grant["mcs"] + 2) >= 12)
                    for name, sizes in _CONTROL_SIZES.items()
                }
            )
        start += count
    return placed
