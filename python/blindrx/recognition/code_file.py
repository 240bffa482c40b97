"""A recognised code as a file of our own, and its frozen set for other programs."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tomli
import tomli_w

from .. import schema
from ..files import StrPath, atomic
from ..phy.constructions import reliability_order
from ..phy.polar import PolarCode
from ..phy.rate_matching import bit_reversal
from . import readings
from .arguments import erased_positions
from .framed_code import FramedCode
from .framing import Framing
from .markers import LONGEST_PERIOD, sync_bits, sync_text

VERSION = 1
_FORMAT = "blindrx polar code"


class _FramingKeys(schema.Table):
    period: Annotated[int, schema.between(0, LONGEST_PERIOD)] | None = None
    words: Annotated[int, schema.between(1, LONGEST_PERIOD)] = 1
    sync: str = ""
    sync_gap: Annotated[int, schema.between(0, LONGEST_PERIOD)] = 0
    erased: Any = None
    reading: str = readings.NAMES[readings.AS_IS]


def save_code(path: StrPath, framed: FramedCode) -> None:
    framing = framed.framing
    content = {
        "format": _FORMAT,
        "version": VERSION,
        "code": framed.code.settings(),
        "framing": {
            "period": framing.period,
            "words": framing.words,
            "sync": sync_text(framing.sync),
            "sync_gap": framing.sync_gap,
            "erased": list(framed.erased),
            "reading": readings.NAMES[framed.reading],
        },
    }
    with atomic(path) as draft:
        draft.write_text(tomli_w.dumps(content), "utf-8")


def load_code(path: StrPath) -> FramedCode:
    """Reads what `blindrx recognize --save-code` or `Recognition.save` wrote."""
    try:
        content = tomli.loads(Path(path).read_text("utf-8-sig"))
        if content.get("format") != _FORMAT:
            raise ValueError(f'it is not a saved code: it lacks format = "{_FORMAT}"')
        if content.get("version") != VERSION:
            raise ValueError(
                f"its version is {content.get('version')!r}, and this release reads {VERSION}"
            )
        keys = schema.read(content.get("framing", {}), _FramingKeys)
        return _framed(PolarCode(**content.get("code", {})), keys)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        cause = str(error).splitlines()[0].rpartition("() ")[2].replace("keyword argument", "key")
        raise ValueError(f"{path}: {cause}") from error


def _framed(code: PolarCode, keys: _FramingKeys) -> FramedCode:
    length, names = code.sent_bits, [name.lower() for name in readings.NAMES]
    period = length if keys.period is None else keys.period
    if 0 < period < keys.words * length:
        raise ValueError(f"a period of {period} cannot hold {keys.words} words of {length}")
    if keys.reading not in names:
        raise ValueError(f"reading must be one of: {'; '.join(readings.NAMES)}")
    framing = Framing(length, 0, period, keys.words, sync_bits(keys.sync), keys.sync_gap)
    erased = tuple(erased_positions(keys.erased, length).tolist())
    return FramedCode(code, framing, names.index(keys.reading), erased)


def _for_gr_fec(code: PolarCode) -> Iterator[str]:
    yield "# The first four are the arguments of fec.polar_encoder.make and its decoders."
    yield f"block_size = {code.length}"
    yield f"num_info_bits = {code.info_bits}"
    yield f"frozen_bit_positions = {code.frozen_positions.tolist()}"
    yield f"frozen_bit_values = {code.frozen_values.tolist()}"
    yield "# gr-fec's words are in bit-reversed order. Sent bit j is its bit sent_order[j]."
    order = bit_reversal(code.length)[code.rate_matching.sources % code.length]
    yield f"sent_order = {order.tolist()}"


def _for_aff3ct(code: PolarCode) -> Iterator[str]:
    """Its file ranks all positions from best to worst, and it takes the first K."""
    best_first = reliability_order(code.length, "pw")[::-1]
    frozen = np.isin(best_first, code.frozen_positions)
    yield from (str(code.length), "awgn", "1.0")
    yield " ".join(map(str, best_first[np.argsort(frozen, kind="stable")]))


def _for_matlab(code: PolarCode) -> Iterator[str]:
    yield "% x = mod(u * F^(kron n), 2), and a word as sent is x(sentOrder). Indices start at 1."
    yield f"N = {code.length};"
    yield f"K = {code.info_bits};"
    yield f"infoPositions = {(code.info_positions + 1).tolist()};"
    yield f"frozenPositions = {(code.frozen_positions + 1).tolist()};"
    yield f"frozenValues = {code.frozen_values.tolist()};"
    yield f"sentOrder = {(code.rate_matching.sources + 1).tolist()};"


_EXPORTS: dict[str, Callable[[PolarCode], Iterator[Any]]] = {
    ".py": _for_gr_fec,
    ".pc": _for_aff3ct,
    ".m": _for_matlab,
}


def check_export(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _EXPORTS:
        raise ValueError(f"{path}: the name must end in .py (gr-fec), .pc (AFF3CT) or .m (MATLAB)")


def export_frozen_set(path: StrPath, code: PolarCode) -> None:
    check_export(path)
    with atomic(path) as draft:
        draft.write_text("\n".join(_EXPORTS[Path(path).suffix.lower()](code)) + "\n", "utf-8")
