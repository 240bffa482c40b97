"""Transport blocks as a capture file that Wireshark opens as MAC-LTE, with no settings."""

import struct
from typing import Any, BinaryIO

from ..phy.grant_rules import TTIS

# The link type of Wireshark's exported PDUs. Each starts with tags, and one names its dissector.
_EXPORTED_PDU, _DISSECTOR_TAG = 252, 12
_DISSECTOR = struct.pack(">HH16sI", _DISSECTOR_TAG, 16, b"mac-lte-framed", 0)
# That dissector's header: FDD, uplink and C-RNTI, and then these tags.
_FDD_UPLINK_C_RNTI = bytes((1, 0, 3))
_PAYLOAD, _RNTI, _DEVICE, _FRAME_AND_SUBFRAME = 1, 2, 3, 4


class MacPcap:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, _EXPORTED_PDU))

    def write(self, transmission: Any, seconds: float) -> None:
        """`seconds` count from the start of the input."""
        frame, subframe = divmod(transmission.packet % TTIS, 10)
        rnti = transmission.rnti
        tags = struct.pack(
            ">BHBHBHB",
            _RNTI,
            rnti,
            _DEVICE,
            rnti,
            _FRAME_AND_SUBFRAME,
            frame << 4 | subframe,
            _PAYLOAD,
        )
        packet = _DISSECTOR + _FDD_UPLINK_C_RNTI + tags + transmission.payload
        time = divmod(max(0, round(seconds * 1e6)), 1_000_000)
        self._file.write(struct.pack("<IIII", *time, len(packet), len(packet)) + packet)
