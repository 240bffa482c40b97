"""Opens USRPs through gr-uhd, and reads back what they made of each setting."""

import math
import mmap
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .clocks import clock_advice

#: A device that moves no sample for this many seconds is given up.
SILENCE_LIMIT = 3.0
#: Buffers beside a radio hold this much, so that a stall of 0.3 s is ridden out with room to spare.
STALL_SECONDS = 0.4
# A sink is given this much at a time. It can be neither stopped nor watched while it sends.
_SEND_SECONDS = 0.02
#: A running flowgraph is looked at this often, by a `Watchdog` among others.
TICK_SECONDS = 0.05
# Well within the clock error that the synchronisers follow.
_RATE_TOLERANCE = 5e-6
_LOCK_SECONDS = 2.0


@dataclass(frozen=True)
class UsrpSettings:
    args: str
    freq: float
    gain: float | None = None
    antenna: str | None = None
    subdev: str | None = None
    clock_source: str | None = None
    clock_rate: float | None = None
    lo_offset: float = 0.0


def open_source(settings: UsrpSettings, channels: int, sample_rate: float) -> Any:
    """One `usrp_source` for all channels, which start aligned. The gain defaults to the middle."""
    with _one_line_errors(settings, channels):
        uhd = _import_uhd()
        source = uhd.usrp_source(_address(settings), _stream(uhd, channels))
        _configure(uhd, source, settings, channels, sample_rate)
    return source


def open_sink(settings: UsrpSettings, channels: int, sample_rate: float, length_tag: str) -> Any:
    """One `usrp_sink` for all channels, which sends tagged bursts."""
    with _one_line_errors(settings, channels):
        uhd = _import_uhd()
        sink = uhd.usrp_sink(_address(settings), _stream(uhd, channels), length_tag)
        _configure(uhd, sink, settings, channels, sample_rate)
    return sink


def prepare(usrp: Any, rate: float) -> str | None:
    """Readies a gr-uhd source or sink for its flowgraph. Returns what is wrong, if anything.

    gr-uhd makes its streamer on the block's own thread, where a failure hangs the flowgraph. So it
    is made here. A source also gets buffers that ride out a stall.
    """
    outputs, inputs = usrp.output_signature().min_streams(), usrp.input_signature().min_streams()
    try:
        usrp.start()
        usrp.stop()
    except RuntimeError as error:
        fault = _one_line(error)
        if "clock rate" in fault:
            return f"{fault}; {_advice(usrp, rate, outputs + inputs)}"
        return fault
    set_buffers(usrp, outputs, STALL_SECONDS * rate)
    if inputs:
        usrp.set_max_noutput_items(round(_SEND_SECONDS * rate))
    return rate_fault(usrp, rate)


def set_buffers(block: Any, ports: int, samples: float) -> None:
    """For the next run: each run leaves a maximum behind, which would overrule the minimum.

    They are whole pages, since GNU Radio warns of any other size.
    """
    for port in range(ports):
        block.set_max_output_buffer(port, -1)
        block.set_min_output_buffer(port, math.ceil(samples / mmap.PAGESIZE) * mmap.PAGESIZE)


def rate_fault(usrp: Any, rate: float) -> str | None:
    """What is wrong if the device does not run at `rate`. gr-uhd says nothing."""
    if abs(usrp.get_samp_rate() / rate - 1) <= _RATE_TOLERANCE:
        return None
    channels = usrp.output_signature().min_streams() + usrp.input_signature().min_streams()
    return (
        f"it runs at {usrp.get_samp_rate() / 1e6:.6g} Msps, not {rate / 1e6:g}; "
        f"{_advice(usrp, rate, channels)}"
    )


def _advice(usrp: Any, rate: float, channels: int) -> str:
    try:
        model = usrp.get_usrp_info(0)["mboard_id"]
    except (RuntimeError, LookupError):
        model = ""
    return clock_advice(model, usrp.get_clock_rate(0), rate, channels)


class SilentDevice(OSError):
    pass


class Watchdog:
    """Raises when a count stands still: a silent device gives no error of its own.

    It counts checks, not seconds, so that a process that was suspended does not blame the device.
    """

    def __init__(self, complaint: str) -> None:
        self._complaint = complaint
        self._count: int | None = None
        self._checks = 0

    def check(self, count: int, is_idle: bool = False) -> None:
        self._checks = 0 if is_idle or count != self._count else self._checks + 1
        self._count = count
        if self._checks * TICK_SECONDS > SILENCE_LIMIT:
            raise SilentDevice(
                f"{self._complaint} for {SILENCE_LIMIT:g} s: check its cable and power"
            )


def _import_uhd() -> Any:
    # UHD reads these as it loads. Overflows and late bursts are counted instead of printed.
    os.environ.setdefault("UHD_LOG_CONSOLE_LEVEL", "warning")
    os.environ.setdefault("UHD_LOG_FASTPATH_DISABLE", "1")
    try:
        from gnuradio import uhd
    except ImportError as error:
        raise OSError(f"USRPs need GNU Radio's gr-uhd, which does not load: {error}") from error
    return uhd


def _address(settings: UsrpSettings) -> str:
    clock = f"master_clock_rate={settings.clock_rate:f}" if settings.clock_rate else ""
    return ",".join(filter(None, [settings.args, clock]))


def _stream(uhd: Any, channels: int) -> Any:
    return uhd.stream_args(cpu_format="fc32", args="", channels=list(range(channels)))


def _one_line(error: Exception) -> str:
    """UHD starts its messages with the names of its exceptions."""
    return re.sub(r"^(\w+Error: )+", "", " ".join(str(error).split()))


@contextmanager
def _one_line_errors(settings: UsrpSettings, channels: int) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, LookupError) as error:
        text = _one_line(error)
        if "No devices found" in text:
            text = (
                "no such device was found; `blindrx doctor` checks firmware and USB permissions, "
                "and `uhd_find_devices` lists the devices that UHD sees"
            )
        elif "out of range" in text and "channel" in text:
            text = f"it does not have {channels} channels; check --subdev"
        raise OSError(f"USRP {settings.args!r}: {text}") from error


def _configure(uhd: Any, usrp: Any, settings: UsrpSettings, channels: int, rate: float) -> None:
    if settings.subdev:
        usrp.set_subdev_spec(settings.subdev, 0)
    if settings.clock_source:
        usrp.set_clock_source(settings.clock_source, 0)
        # The sensor tells of a lock to a reference from outside, which never comes without one.
        if settings.clock_source != "internal":
            _wait_for_reference(usrp, settings.clock_source)
    usrp.set_samp_rate(rate)
    if fault := prepare(usrp, rate):
        raise RuntimeError(fault)
    for channel in range(channels):
        _tune(uhd, usrp, settings, channel)
        _set_gain(usrp, settings.gain, channel)
        if settings.antenna:
            if settings.antenna not in (known := usrp.get_antennas(channel)):
                raise RuntimeError(f"it has no antenna {settings.antenna}, only {', '.join(known)}")
            usrp.set_antenna(settings.antenna, channel)


def _wait_for_reference(usrp: Any, source: str) -> None:
    deadline = time.monotonic() + _LOCK_SECONDS
    while "ref_locked" in usrp.get_mboard_sensor_names(0):
        if usrp.get_mboard_sensor("ref_locked", 0).to_bool():
            return
        if time.monotonic() > deadline:
            raise RuntimeError(f"it does not lock to the {source} clock")
        time.sleep(0.1)


def _tune(uhd: Any, usrp: Any, settings: UsrpSettings, channel: int) -> None:
    usrp.set_center_freq(uhd.tune_request(settings.freq, settings.lo_offset), channel)
    if abs((tuned := usrp.get_center_freq(channel)) - settings.freq) > 1e3:
        raise RuntimeError(f"it tunes to {tuned / 1e6:g} MHz, not {settings.freq / 1e6:g} MHz")


def _set_gain(usrp: Any, gain: float | None, channel: int) -> None:
    limits = usrp.get_gain_range(channel)
    low, high = limits.start(), limits.stop()
    if gain is not None and not low <= gain <= high:
        raise RuntimeError(f"its gain goes from {low:g} to {high:g} dB, not to {gain:g}")
    usrp.set_gain((low + high) / 2 if gain is None else gain, channel)
