"""A routed iterative SC-FDMA receiver, and blind recognition of polar codes.

Names load on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Public names written in Python, by module. Every other one is a C++ block.
_HOMES = {
    "Analyzer": "analysis.analyzer",
    "BlindReceiver": "analysis.blind_receiver",
    "analyze": "radio.cell_analysis",
    "blind_receiver": "analysis.blind_receiver",
    "Cell": "phy.cell",
    "CellReceiver": "reception.cell_receiver",
    "Contents": "phy.grant_table",
    "GrantTable": "phy.grant_table",
    "cell_receiver": "reception.cell_receiver",
    "cell_source": "radio.cell_sending",
    "decode_cell": "radio.cell_listening",
    "Channel": "phy.channel",
    "DelayProfile": "phy.profiles",
    "ImpulseResponses": "phy.profiles",
    "Impairments": "phy.impairments",
    "simulate": "experiments.curves",
    "Stages": "reception.stages",
    "read_recording": "radio.arrays",
    "synchronize": "radio.arrays",
    "equalize": "phy.front_end",
    "Link": "phy.link",
    "Status": "phy.link",
    "PolarCode": "phy.polar",
    "RateMatching": "phy.rate_matching",
    "nr_polar_code": "phy.nr_polar",
    "TurboCode": "phy.turbo",
    "give_up_rule": "routing.model",
    "Receiver": "reception.receiver",
    "Router": "routing.router",
    "packet_receiver": "reception.packet_receiver",
    "packet_router": "routing.packet_router",
    "recognize_polar": "recognition.recognize",
    "load_code": "recognition.code_file",
    "polar_recognizer": "recognition.polar_recognizer",
    "burst_timer": "radio.burst_timer",
    "datagram_deframer": "radio.datagram_blocks",
    "datagram_framer": "radio.datagram_blocks",
    "file_packet_sink": "radio.file_blocks",
    "file_packet_source": "radio.file_blocks",
    "packet_statistics": "radio.packet_statistics",
    "recording_source": "radio.file_blocks",
    "receiver": "radio.receiver",
    "transmitter": "radio.transmitter",
}


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        home = import_module(f".{_HOMES.get(name, 'blindrx_python')}", __name__)
        if hasattr(home, name):
            return getattr(home, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    compiled = dir(import_module(".blindrx_python", __name__))
    return sorted({*_HOMES, *(name for name in compiled if not name.startswith("_"))})
