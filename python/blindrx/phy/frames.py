"""From the keys of a link file to the kernels' description of the link."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..blindrx_python import kernels
from ..schema import read
from . import link_keys, lte
from .link_files import is_cell, user_tables
from .lte import BITS_PER_SYMBOL

_CRC_BITS = 24
# Users that name no RNTI count on from this one.
_FIRST_RNTI = 61


def describe(given: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """The settings with every default filled in, and the arguments of the kernels' `link`."""
    if is_cell(given):
        raise ValueError(
            "no user has an mcs or a tbs, so this is a cell file: only rx, tx, simulate and "
            "GrantTable take one"
        )
    head = read(given, link_keys.Head)
    if head.frame == "lte":
        keys = read(given, link_keys.LteLink)
        arguments = _lte(keys, user_tables(given))
        return keys.settings, arguments
    frame = read(given, link_keys.PolarFrame if head.code == "polar" else link_keys.TurboFrame)
    kernel = _paper(frame)
    return frame.settings, (kernel,)


def _listed(rv: int | list[int]) -> list[int]:
    return rv if isinstance(rv, list) else [rv]


def _check_rate(key: str, payload_bytes: int, sent_bits: int) -> None:
    if 8 * payload_bytes + _CRC_BITS > sent_bits:
        raise ValueError(
            f"{key} is too high: {8 * payload_bytes} bits and a CRC do not fit in the "
            f"{sent_bits} bits that are sent"
        )


def _paper(frame: link_keys.PaperFrame) -> Any:
    rv = [0]
    if isinstance(frame, link_keys.TurboFrame):
        rv = frame.rv = _listed(frame.rv)
    _check_rate("payload_bytes", frame.payload_bytes, frame.layers * frame.layer_bits * len(rv))
    return kernels.paper_frame(
        fft_size=frame.fft_size,
        subcarriers=frame.subcarriers,
        data_symbols=frame.data_symbols,
        pilot_symbols=frame.pilot_symbols,
        layers=frame.layers,
        bits_per_symbol=BITS_PER_SYMBOL[frame.modulation],
        payload_bytes=frame.payload_bytes,
        rv=rv,
        **(_polar(frame) if isinstance(frame, link_keys.PolarFrame) else {}),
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


def _polar(frame: link_keys.PolarFrame) -> dict[str, Any]:
    crc, length, size = kernels.crc.named(frame.crc), frame.layer_bits, frame.payload_bytes
    if length & (length - 1):
        raise ValueError(
            "subcarriers, data_symbols and modulation must give a power of two of bits for a polar "
            f"word, not {length}"
        )
    if size % frame.layers or 8 * size // frame.layers + crc.width > length:
        raise ValueError(
            f"payload_bytes must divide among the layers and fit in words of {length} bits with "
            f"their crc, not {size}"
        )
    frame.scrambling = bool(frame.scrambling)
    return {
        "polar": polar_code(frame.settings).kernel,
        "list_size": frame.list_size,
        "scrambled": frame.scrambling,
    }


def _lte_user(table: Mapping[str, Any], index: int, grant: Any) -> dict[str, Any]:
    """Fills in the grant, and returns its settings. The size comes from the MCS, unless given."""
    where, prb_count = f"user {index}: ", int(grant["prb_count"])
    user = read({"rnti": _FIRST_RNTI + index, **table}, link_keys.LinkUser, where)
    if user.mcs is not None and user.tbs:
        raise ValueError(f"{where}give mcs, or tbs and modulation, but not both mcs and tbs")
    if user.mcs is not None:
        tbs, bits = map(int, lte.mcs_format(user.mcs, prb_count))
        modulation = user.modulation or list(BITS_PER_SYMBOL)[bits // 2 - 1]
    elif user.tbs and user.modulation:
        tbs, modulation = user.tbs, user.modulation
    else:
        raise ValueError(f"{where}{'modulation' if user.tbs else 'mcs'} is missing")
    if tbs % 8:
        raise ValueError(f"{where}tbs must be a multiple of 8, not {tbs}")
    bits, rv = BITS_PER_SYMBOL[modulation], _listed(user.rv)
    _check_rate(where + ("tbs" if user.tbs else "mcs"), tbs // 8, 144 * prb_count * bits * len(rv))
    grant["tbs"], grant["bits_per_symbol"], grant["rv"] = tbs, bits, rv[0]
    grant["rnti"], grant["dci_cyclic_shift"] = user.rnti, user.dci_cyclic_shift
    return user.settings | {"modulation": modulation, "rv": rv}


def _lte(keys: link_keys.LteLink, tables: list[Mapping[str, Any]]) -> tuple[Any, ...]:
    """The standing grants, and for each transmission the users' rv."""
    bandwidth, start = keys.bandwidth_prb, keys.prb_start
    count = keys.prb_count = keys.prb_count or max(1, bandwidth - start)
    if start + count > bandwidth:
        raise ValueError(
            f"prb_start {start} and prb_count {count} exceed bandwidth_prb {bandwidth}"
        )
    if count not in lte.prb_counts():
        raise ValueError(f"prb_count must be a product of 2, 3 and 5, not {count}")
    if len(tables) > 2:
        raise ValueError("user: an LTE link needs one or two [[user]] tables")

    grants = np.zeros(len(tables), kernels.grant_dtype)
    grants["prb_start"], grants["prb_count"] = start, count
    keys.user = [_lte_user(table, i, grants[i]) for i, table in enumerate(tables)]
    if len(set(grants["dci_cyclic_shift"])) < len(grants):
        raise ValueError(
            "the users' pilots collide, so their channels cannot be told apart: "
            "give them different dci_cyclic_shift values"
        )
    first, last = keys.user[0]["rv"], keys.user[-1]["rv"]
    if len(first) != len(last):
        raise ValueError("rv must list as many transmissions for both users")
    schedule = kernels.schedule(keys.kernel(), grants, keys.first_subframe)
    return schedule, list(zip(first, last, strict=True))
