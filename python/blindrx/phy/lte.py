"""What LTE link files and cell files have in common: the cell's keys, and the MCS."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from .fields import Fields

FORMAT_VERSION = 1
SUBCARRIER_SPACING = 15e3
BITS_PER_SYMBOL = {"qpsk": 2, "16qam": 4, "64qam": 6}
HIGHEST_MCS, LARGEST_TBS = 28, 200_000
FFT_SIZES = {6: 128, 15: 256, 25: 512, 50: 1024, 75: 1536, 100: 2048}
CELL_KEYS = (
    *("format", "frame", "fft_size", "bandwidth_prb", "cell_id", "cyclic_shift", "delta_ss"),
    *("group_hopping", "sequence_hopping", "user"),
)


def check_format(fields: Fields) -> None:
    if (version := fields.integer("format", 1, 2**31, FORMAT_VERSION)) > FORMAT_VERSION:
        raise fields.error(f"format {version} needs a newer gr-blindrx")


def is_fft_size(size: float, occupied: int) -> bool:
    return occupied < size <= 4096 and size % 128 == 0 and kernels.dft_supports(int(size))


def fft_size(fields: Fields, default: int, occupied: int) -> int:
    size = fields.integer("fft_size", 128, 4096, default)
    if not is_fft_size(size, occupied):
        raise fields.error(
            f"fft_size must be 128 times a product of 2, 3 and 5, above {occupied}, not {size}"
        )
    return size


def read_cell(fields: Fields) -> Any:
    """The kernels' `cell`."""
    bandwidth = fields.choice("bandwidth_prb", FFT_SIZES)
    return kernels.cell(
        bandwidth_prb=bandwidth,
        fft_size=fft_size(fields, FFT_SIZES[bandwidth], 12 * bandwidth),
        cell_id=fields.integer("cell_id", 0, 503, 0),
        delta_ss=fields.integer("delta_ss", 0, 29, 0),
        cyclic_shift=fields.integer("cyclic_shift", 0, 7, 0),
        group_hopping=fields.flag("group_hopping"),
        sequence_hopping=fields.flag("sequence_hopping"),
    )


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
