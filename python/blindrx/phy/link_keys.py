"""The keys of link files and cell files, with their ranges and defaults."""

from typing import Annotated, Any, Literal

import msgspec

from ..blindrx_python import kernels
from ..schema import Table, between
from . import lte

FORMAT_VERSION = 1
_MOST_SYMBOLS = 14

Flag = bool | Literal[0, 1]
Modulation = Literal["qpsk", "16qam", "64qam"]
Rnti = Annotated[int, between(0, 65535)]
_Rv = Annotated[int, between(0, 3)]
#: One for each HARQ transmission.
Rvs = _Rv | Annotated[list[_Rv], msgspec.Meta(min_length=1, max_length=8)]


class Head(msgspec.Struct):
    """The keys that say which others there are."""

    frame: Literal["paper", "lte"]
    format: Annotated[int, between(1, 2**31)] = FORMAT_VERSION
    code: Literal["turbo", "polar"] = "turbo"

    def __post_init__(self) -> None:
        if self.format > FORMAT_VERSION:
            raise ValueError(f"format {self.format} needs a newer gr-blindrx")


class _Carrier(Table, kw_only=True):
    format: int = FORMAT_VERSION
    frame: str
    fft_size: Annotated[int, between(128, 4096)] | None = None

    def settle_fft_size(self, default: int, occupied: int) -> None:
        self.fft_size = self.fft_size or default
        if not lte.is_fft_size(self.fft_size, occupied):
            raise ValueError(
                f"fft_size must be 128 times a product of 2, 3 and 5, above {occupied}, "
                f"not {self.fft_size}"
            )


class PaperFrame(_Carrier, kw_only=True):
    payload_bytes: Annotated[int, between(1, 8192)]
    subcarriers: Annotated[int, between(12, 3600)] = 72
    data_symbols: Annotated[int, between(1, 13)] = 3
    pilot_symbols: Annotated[int, between(1, 13)] = 1
    layers: Annotated[int, between(1, 2)] = 2
    modulation: Modulation = "qpsk"
    code: str = "turbo"

    def __post_init__(self) -> None:
        width = self.subcarriers
        if not kernels.dft_supports(width) or (width < 36 and width % 12):
            raise ValueError(
                "subcarriers must be 12, 24, or from 36 up 4 times a product of 2, 3 and 5, "
                f"not {width}"
            )
        if (symbols := self.data_symbols + self.pilot_symbols) > _MOST_SYMBOLS:
            raise ValueError(
                f"data_symbols and pilot_symbols must add up to {_MOST_SYMBOLS} at most, "
                f"not {symbols}"
            )
        self.settle_fft_size(max(128, 1 << (width * 3 // 2).bit_length()), width)

    @property
    def layer_bits(self) -> int:
        return self.subcarriers * self.data_symbols * lte.BITS_PER_SYMBOL[self.modulation]


class TurboFrame(PaperFrame, kw_only=True):
    rv: Rvs = 0


class PolarFrame(PaperFrame, kw_only=True):
    construction: Literal["ga", "5g", "bec", "rm", "pw"] = "ga"
    crc: str = "crc24c"
    list_size: Literal[1, 2, 4, 8, 16, 32] = 8
    scrambling: Flag = True


class LteCarrier(_Carrier, kw_only=True):
    bandwidth_prb: Literal[6, 15, 25, 50, 75, 100]
    cell_id: Annotated[int, between(0, 503)] = 0
    delta_ss: Annotated[int, between(0, 29)] = 0
    cyclic_shift: Annotated[int, between(0, 7)] = 0
    group_hopping: Flag = False
    sequence_hopping: Flag = False
    #: Each table is read on its own, so that a complaint can name it.
    user: Any = ()

    def __post_init__(self) -> None:
        self.settle_fft_size(lte.FFT_SIZES[self.bandwidth_prb], 12 * self.bandwidth_prb)
        self.group_hopping = bool(self.group_hopping)
        self.sequence_hopping = bool(self.sequence_hopping)

    def kernel(self) -> Any:
        names = set(LteCarrier.__struct_fields__) - {"format", "frame", "user"}
        return kernels.cell(**{name: getattr(self, name) for name in names})


class LteLink(LteCarrier, kw_only=True):
    first_subframe: Annotated[int, between(0, 9)] = 0
    prb_start: Annotated[int, between(0, 99)] = 0
    prb_count: Annotated[int, between(1, 100)] | None = None


class LinkUser(Table, kw_only=True):
    rnti: Rnti
    mcs: Annotated[int, between(0, lte.HIGHEST_MCS)] | None = None
    tbs: Annotated[int, between(8, lte.LARGEST_TBS)] | None = None
    modulation: Modulation | None = None
    rv: Rvs = 0
    dci_cyclic_shift: Annotated[int, between(0, 7)] = 0


class DeviceKeys(Table, kw_only=True):
    """The offsets are the indices of TS 36.213 8.6.3, and default to what srsRAN's eNB signals."""

    max_modulation: Modulation = "64qam"
    beta_ack: Annotated[int, between(0, 15)] = 6
    beta_ri: Annotated[int, between(0, 12)] = 6
    beta_cqi: Annotated[int, between(2, 15)] = 6


class CellUser(DeviceKeys, kw_only=True):
    rnti: Rnti


#: A cell file has the device keys too, as its users' defaults.
CellKeys: Any = msgspec.defstruct(
    "CellKeys",
    [(each.name, each.type, each.default) for each in msgspec.structs.fields(DeviceKeys)],
    bases=(LteCarrier,),
    kw_only=True,
)
