"""LTE's bandwidths, allocation sizes and MCS."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels

SUBCARRIER_SPACING = 15e3
BITS_PER_SYMBOL = {"qpsk": 2, "16qam": 4, "64qam": 6}
HIGHEST_MCS, LARGEST_TBS = 28, 200_000
FFT_SIZES = {6: 128, 15: 256, 25: 512, 50: 1024, 75: 1536, 100: 2048}


def is_fft_size(size: float, occupied: int) -> bool:
    return occupied < size <= 4096 and size % 128 == 0 and kernels.dft_supports(int(size))


@cache
def prb_counts() -> tuple[int, ...]:
    """The sizes that an allocation can have: products of 2, 3 and 5."""
    return tuple(count for count in range(1, 101) if kernels.dft_supports(12 * count))


@cache
def _transport_block_bytes() -> NDArray[np.int64]:
    return np.loadtxt(Path(__file__).with_name("transport_block_bytes.txt"), dtype=np.int64)


def mcs_format(mcs: Any, prb_count: Any) -> tuple[Any, Any]:
    """Block size and bits per symbol (TS 36.213 table 8.6.1-1), of numbers or arrays."""
    order = np.digitize(mcs, (11, 21))
    return 8 * _transport_block_bytes()[mcs - order, prb_count - 1], 2 * (order + 1)
