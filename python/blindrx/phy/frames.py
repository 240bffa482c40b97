"""From the keys of a link file to the kernels' description of the link."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..blindrx_python import kernels
from . import lte
from .fields import Fields
from .link_files import is_cell, user_tables
from .lte import BITS_PER_SYMBOL

_MOST_TRANSMISSIONS = 8
_MOST_SYMBOLS = 14
_CRC_BITS = 24

_PAPER_KEYS = (
    "format",
    "frame",
    "fft_size",
    "subcarriers",
    "data_symbols",
    "pilot_symbols",
    "layers",
    "modulation",
    "code",
)
_TURBO_KEYS = (*_PAPER_KEYS, "payload_bytes", "rv")
_POLAR_KEYS = (*_PAPER_KEYS, "payload_bytes", "construction", "crc", "list_size", "scrambling")
_LTE_KEYS = (*lte.CELL_KEYS, "first_subframe", "prb_start", "prb_count")
_USER_KEYS = ("rnti", "mcs", "tbs", "modulation", "rv", "dci_cyclic_shift")


def describe(given: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """The settings with every default filled in, and the arguments of the kernels' `link`."""
    if is_cell(given):
        raise ValueError(
            "no user has an mcs or a tbs, so this is a cell file: only rx, tx, simulate and "
            "GrantTable take one"
        )
    head = Fields(given, dict.fromkeys(_LTE_KEYS + _TURBO_KEYS + _POLAR_KEYS))
    lte.check_format(head)
    is_lte = head.choice("frame", ("paper", "lte")) == "lte"
    polar = not is_lte and head.choice("code", ("turbo", "polar"), "turbo") == "polar"
    fields = Fields(given, _LTE_KEYS if is_lte else _POLAR_KEYS if polar else _TURBO_KEYS)
    arguments = _lte(fields, user_tables(given)) if is_lte else (_paper(fields, polar),)
    return head.settled | fields.settled, arguments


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
    pilot_symbols = fields.integer("pilot_symbols", 1, 13, 1)
    if data_symbols + pilot_symbols > _MOST_SYMBOLS:
        raise fields.error(
            f"data_symbols and pilot_symbols must add up to {_MOST_SYMBOLS} at most, "
            f"not {data_symbols + pilot_symbols}"
        )
    layers = fields.integer("layers", 1, 2, 2)
    bits = BITS_PER_SYMBOL[fields.choice("modulation", BITS_PER_SYMBOL, "qpsk")]
    payload_bytes = fields.integer("payload_bytes", 1, 8192)
    layer_bits = subcarriers * data_symbols * bits
    rv = [0] if polar else fields.integers("rv", 0, 3, _MOST_TRANSMISSIONS, 0)
    _check_rate(fields, "payload_bytes", payload_bytes, layers * layer_bits * len(rv))
    return kernels.paper_frame(
        fft_size=lte.fft_size(
            fields, max(128, 1 << (subcarriers * 3 // 2).bit_length()), subcarriers
        ),
        subcarriers=subcarriers,
        data_symbols=data_symbols,
        pilot_symbols=pilot_symbols,
        layers=layers,
        bits_per_symbol=bits,
        payload_bytes=payload_bytes,
        rv=rv,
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
    return {
        "polar": polar_code(fields.settled).kernel,
        "list_size": list_size,
        "scrambled": fields.choice("scrambling", (False, True), True),
    }


def _lte_user(fields: Fields, index: int, grant: Any) -> list[int]:
    """Fills in the grant, and returns its rv. The size comes from the MCS, unless it is given."""
    explicit = "tbs" in fields
    if explicit and "mcs" in fields:
        raise fields.error("give mcs, or tbs and modulation, but not both mcs and tbs")
    prb_count = int(grant["prb_count"])
    if explicit:
        if (tbs := fields.integer("tbs", 8, lte.LARGEST_TBS)) % 8:
            raise fields.error(f"tbs must be a multiple of 8, not {tbs}")
        modulation = fields.choice("modulation", BITS_PER_SYMBOL)
    else:
        tbs, bits = map(int, lte.mcs_format(fields.integer("mcs", 0, lte.HIGHEST_MCS), prb_count))
        modulation = fields.choice(
            "modulation", BITS_PER_SYMBOL, list(BITS_PER_SYMBOL)[bits // 2 - 1]
        )
    bits = BITS_PER_SYMBOL[modulation]
    rv = fields.integers("rv", 0, 3, _MOST_TRANSMISSIONS, 0)
    _check_rate(fields, "tbs" if explicit else "mcs", tbs // 8, 144 * prb_count * bits * len(rv))
    grant["tbs"], grant["bits_per_symbol"], grant["rv"] = tbs, bits, rv[0]
    grant["rnti"] = fields.integer("rnti", 0, 65535, 61 + index)
    grant["dci_cyclic_shift"] = fields.integer("dci_cyclic_shift", 0, 7, 0)
    return rv


def _lte(fields: Fields, tables: list[Mapping[str, Any]]) -> tuple[Any, ...]:
    """The standing grants, and for each transmission the users' rv."""
    bandwidth = fields.choice("bandwidth_prb", lte.FFT_SIZES)
    start = fields.integer("prb_start", 0, bandwidth - 1, 0)
    count = fields.integer("prb_count", 1, bandwidth, bandwidth - start)
    if start + count > bandwidth:
        raise fields.error(
            f"prb_start {start} and prb_count {count} exceed bandwidth_prb {bandwidth}"
        )
    if count not in lte.prb_counts():
        raise fields.error(f"prb_count must be a product of 2, 3 and 5, not {count}")
    if len(tables) > 2:
        raise fields.error("user: an LTE link needs one or two [[user]] tables")

    grants = np.zeros(len(tables), kernels.grant_dtype)
    grants["prb_start"], grants["prb_count"] = start, count
    users = [Fields(table, _USER_KEYS, f"user {i}: ") for i, table in enumerate(tables)]
    rv = [_lte_user(user, i, grants[i]) for i, user in enumerate(users)]
    fields.settled["user"] = [user.settled for user in users]
    if len(set(grants["dci_cyclic_shift"])) < len(grants):
        raise fields.error(
            "the users' pilots collide, so their channels cannot be told apart: "
            "give them different dci_cyclic_shift values"
        )
    if len(rv[0]) != len(rv[-1]):
        raise fields.error("rv must list as many transmissions for both users")
    first_subframe = fields.integer("first_subframe", 0, 9, 0)
    schedule = kernels.schedule(lte.read_cell(fields), grants, first_subframe)
    return schedule, list(zip(rv[0], rv[-1], strict=True))
