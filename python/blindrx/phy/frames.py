"""From the keys of a link file to the kernels' description of the link."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from .delay_model import delay_model
from .fields import Fields

FORMAT_VERSION = 1
BITS_PER_SYMBOL = {"qpsk": 2, "16qam": 4, "64qam": 6}
_MOST_TRANSMISSIONS = 8
_CRC_BITS = 24

_FFT_SIZES = {6: 128, 15: 256, 25: 512, 50: 1024, 75: 1536, 100: 2048}
# TS 36.211 tables 5.5.2.1.1-2 and -1.
_CELL_SHIFTS = (0, 2, 3, 4, 6, 8, 9, 10)
_USER_SHIFTS = (0, 6, 3, 4, 2, 8, 10, 9)

_COMMON_KEYS = ("format", "frame", "fft_size")
_PAPER_KEYS = (*_COMMON_KEYS, "subcarriers", "data_symbols", "layers", "modulation", "code")
_TURBO_KEYS = (*_PAPER_KEYS, "payload_bytes", "rv")
_POLAR_KEYS = (*_PAPER_KEYS, "payload_bytes", "construction", "crc", "list_size")
_LTE_KEYS = (
    *_COMMON_KEYS,
    *("bandwidth_prb", "cell_id", "first_subframe", "prb_start", "prb_count", "cyclic_shift"),
    *("delta_ss", "group_hopping", "sequence_hopping", "user"),
)
_USER_KEYS = ("rnti", "mcs", "tbs", "modulation", "rv", "dci_cyclic_shift")


def describe(given: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The settings with every default filled in, and the kernels' `link_spec`."""
    head = Fields(given, dict.fromkeys(_LTE_KEYS + _TURBO_KEYS + _POLAR_KEYS))
    if head.integer("format", 1, 2**31, FORMAT_VERSION) > FORMAT_VERSION:
        raise head.error(f"format {given['format']} needs a newer gr-blindrx")
    lte = head.choice("frame", ("paper", "lte")) == "lte"
    polar = not lte and head.choice("code", ("turbo", "polar"), "turbo") == "polar"
    fields = Fields(given, _LTE_KEYS if lte else _POLAR_KEYS if polar else _TURBO_KEYS)
    spec = _lte(fields, given.get("user")) if lte else _paper(fields, polar)
    return head.settled | fields.settled, spec


def _fft_size(fields: Fields, default: int, occupied: int) -> int:
    size = fields.integer("fft_size", 128, 4096, default)
    if size % 128 or not kernels.dft_supports(size) or size <= occupied:
        raise fields.error(
            f"fft_size must be 128 times a product of 2, 3 and 5, above {occupied}, not {size}"
        )
    return size


def _check_rate(fields: Fields, key: str, payload_bytes: int, sent_bits: int) -> None:
    if 8 * payload_bytes + _CRC_BITS > sent_bits:
        raise fields.error(
            f"{key} is too high: {8 * payload_bytes} bits and a CRC do not fit in the "
            f"{sent_bits} bits that are sent"
        )


def _paper(fields: Fields, polar: bool) -> Any:
    subcarriers = fields.integer("subcarriers", 12, 3600, 72)
    if not kernels.dft_supports(subcarriers) or (subcarriers < 36 and subcarriers % 12):
        raise fields.error(
            "subcarriers must be 12, 24, or from 36 up 4 times a product of 2, 3 and 5, "
            f"not {subcarriers}"
        )
    data_symbols = fields.integer("data_symbols", 1, 13, 3)
    layers = fields.integer("layers", 1, 2, 2)
    bits = BITS_PER_SYMBOL[fields.choice("modulation", BITS_PER_SYMBOL, "qpsk")]
    payload_bytes = fields.integer("payload_bytes", 1, 8192)
    layer_bits = subcarriers * data_symbols * bits
    rv = [0] if polar else fields.integers("rv", 0, 3, _MOST_TRANSMISSIONS, 0)
    _check_rate(fields, "payload_bytes", payload_bytes, layers * layer_bits * len(rv))
    return kernels.link_spec(
        lte=False,
        fft_size=_fft_size(fields, max(128, 1 << (subcarriers * 3 // 2).bit_length()), subcarriers),
        subcarriers=subcarriers,
        first_subcarrier=-subcarriers // 2,
        data_symbols=data_symbols,
        layers=layers,
        users=[kernels.user_spec(payload_bytes, bits, rv)],
        delays=delay_model(subcarriers, (0, 6)[:layers]),
        **(_polar(fields, layer_bits, payload_bytes, layers) if polar else {}),
    )


def polar_code(settings: Mapping[str, Any]) -> Any:
    """The `PolarCode` on each layer of a polar-coded link."""
    from .polar import PolarCode

    length = settings["subcarriers"] * settings["data_symbols"]
    info_bits = 8 * settings["payload_bytes"] // settings["layers"]
    return PolarCode.design(
        length * BITS_PER_SYMBOL[settings["modulation"]],
        info_bits + kernels.crc.named(settings["crc"]).width,
        settings["construction"],
        settings["crc"],
    )


def _polar(fields: Fields, length: int, payload_bytes: int, layers: int) -> dict[str, Any]:
    fields.choice("construction", ("ga", "5g", "bec", "rm", "pw"), "ga")
    crc = kernels.crc.named(fields.choice("crc", kernels.crc.names(), "crc24c"))
    if length & (length - 1):
        raise fields.error(
            "subcarriers, data_symbols and modulation must give a power of two of bits for a polar "
            f"word, not {length}"
        )
    if payload_bytes % layers or 8 * payload_bytes // layers + crc.width > length:
        raise fields.error(
            f"payload_bytes must divide among the layers and fit in words of {length} bits with "
            f"their crc, not {payload_bytes}"
        )
    list_size = fields.choice("list_size", (1, 2, 4, 8, 16, 32), 8)
    return {"polar": polar_code(fields.settled).kernel, "list_size": list_size}


@cache
def _transport_block_bytes() -> NDArray[np.int64]:
    return np.loadtxt(Path(__file__).with_name("transport_block_bytes.txt"), dtype=np.int64)


def _lte_user(fields: Fields, index: int, prb_count: int) -> Any:
    """The size comes from the MCS (TS 36.213 table 8.6.1-1), unless it is given."""
    explicit = "tbs" in fields
    if explicit and "mcs" in fields:
        raise fields.error("give mcs, or tbs and modulation, but not both mcs and tbs")
    if explicit:
        payload_bytes, odd_bits = divmod(fields.integer("tbs", 8, 200_000), 8)
        if odd_bits:
            raise fields.error(f"tbs must be a multiple of 8, not {fields.settled['tbs']}")
        modulation = fields.choice("modulation", BITS_PER_SYMBOL)
    else:
        mcs = fields.integer("mcs", 0, 28)
        order = (mcs > 10) + (mcs > 20)
        payload_bytes = int(_transport_block_bytes()[mcs - order, prb_count - 1])
        modulation = fields.choice("modulation", BITS_PER_SYMBOL, list(BITS_PER_SYMBOL)[order])
    bits = BITS_PER_SYMBOL[modulation]
    rv = fields.integers("rv", 0, 3, _MOST_TRANSMISSIONS, 0)
    _check_rate(
        fields, "tbs" if explicit else "mcs", payload_bytes, 144 * prb_count * bits * len(rv)
    )
    rnti = fields.integer("rnti", 0, 65535, 61 + index)
    shift = _USER_SHIFTS[fields.integer("dci_cyclic_shift", 0, 7, 0)]
    return kernels.user_spec(payload_bytes, bits, rv, rnti, shift)


def _lte_users(fields: Fields, tables: Any, prb_count: int) -> tuple[list[Any], tuple[int, ...]]:
    """Each user's `user_spec` and pilot shift."""
    tables = [tables] if isinstance(tables, Mapping) else tables
    if (
        not isinstance(tables, list)
        or len(tables) not in (1, 2)
        or not all(isinstance(table, Mapping) for table in tables)
    ):
        raise fields.error("user: an LTE link needs one or two [[user]] tables")
    users = [Fields(table, _USER_KEYS, f"user {i}: ") for i, table in enumerate(tables)]
    specs = [_lte_user(user, i, prb_count) for i, user in enumerate(users)]
    settled = fields.settled["user"] = [user.settled for user in users]
    shifts = tuple(_USER_SHIFTS[user["dci_cyclic_shift"]] for user in settled)
    if len(set(shifts)) < len(shifts):
        raise fields.error(
            "the users' pilots collide, so their channels cannot be told apart: "
            "give them different dci_cyclic_shift values"
        )
    if len({len(user["rv"]) for user in settled}) > 1:
        raise fields.error("rv must list as many transmissions for both users")
    return specs, shifts


def _lte(fields: Fields, user_tables: Any) -> Any:
    bandwidth = fields.choice("bandwidth_prb", _FFT_SIZES)
    start = fields.integer("prb_start", 0, bandwidth - 1, 0)
    count = fields.integer("prb_count", 1, bandwidth, bandwidth - start)
    if start + count > bandwidth:
        raise fields.error(
            f"prb_start {start} and prb_count {count} exceed bandwidth_prb {bandwidth}"
        )
    if not kernels.dft_supports(12 * count):
        raise fields.error(f"prb_count must be a product of 2, 3 and 5, not {count}")
    users, shifts = _lte_users(fields, user_tables, count)
    return kernels.link_spec(
        lte=True,
        fft_size=_fft_size(fields, _FFT_SIZES[bandwidth], 12 * bandwidth),
        subcarriers=12 * count,
        first_subcarrier=12 * start - 6 * bandwidth,
        data_symbols=12,
        layers=len(users),
        users=users,
        first_subframe=fields.integer("first_subframe", 0, 9, 0),
        cell=kernels.cell_pilots(
            cell_id=fields.integer("cell_id", 0, 503, 0),
            delta_ss=fields.integer("delta_ss", 0, 29, 0),
            shift=_CELL_SHIFTS[fields.integer("cyclic_shift", 0, 7, 0)],
            group_hopping=fields.flag("group_hopping"),
            sequence_hopping=fields.flag("sequence_hopping"),
        ),
        delays=delay_model(12 * count, shifts),
    )
