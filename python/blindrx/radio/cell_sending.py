"""A cell's devices, sending seeded random contents under their grants."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.grant_table import GrantTable
from ..python_block import keep_alive
from .flow import ChunkSource, complain

# Made at a time: 8 subframes at the highest rate, which fills the modulator's batches.
_CHUNK_SAMPLES = 1 << 18


def cell_subframes(grants: GrantTable, seed: int) -> Iterator[NDArray[np.complex64]]:
    """Batches of (subframes, samples): all devices added up. A full band has a power of 1."""
    step = _CHUNK_SAMPLES // grants.cell.packet_samples

    def batch(first: int) -> NDArray[np.complex64]:
        count = min(step, grants.subframes - first)
        devices = grants.transmit(grants.random_contents(seed, first, count), first, count)
        return devices.sum(axis=0).reshape(count, -1)

    return map(batch, range(0, grants.subframes, step))


class cell_source(ChunkSource):
    """The uplink of a grant table, once, at `grants.cell.sample_rate`.

    The devices send `grants.random_contents(seed)`. `amplitude` is the RMS value of a full band.
    """

    def __init__(
        self, grants: GrantTable, seed: int = 0, amplitude: float = kernels.default_amplitude
    ) -> None:
        if not 0 < amplitude <= 1:
            raise ValueError(f"amplitude must be above 0 and at most 1, not {amplitude}")
        if seed < 0:
            raise ValueError(f"seed must not be negative, not {seed}")

        def chunks() -> Iterator[list[np.ndarray]]:
            return ([batch.ravel() * amplitude] for batch in cell_subframes(grants, seed))

        super().__init__(chunks, np.complex64, 1, complain)
        keep_alive(self)
