"""Opens USRPs through gr-uhd, and reads back what they made of each setting."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

#: A device that moves no sample for this many seconds is given up.
SILENCE_LIMIT = 3.0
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


def rate_fault(usrp: Any, rate: float) -> str | None:
    """What is wrong if the device does not run at `rate`. gr-uhd says nothing."""
    if abs(usrp.get_samp_rate() / rate - 1) <= _RATE_TOLERANCE:
        return None
    return (
        f"it runs at {usrp.get_samp_rate() / 1e6:.6g} Msps and the link needs {rate / 1e6:g}; "
        "set the clock rate to 30.72e6 on a B210, 184.32e6 on an X3x0 or 122.88e6 on an N3xx"
    )


class SilentDevice(OSError):
    pass


class Watchdog:
    """Raises when a count stands still: a silent device gives no error of its own."""

    def __init__(self, complaint: str) -> None:
        self._complaint = complaint
        self._count: int | None = None
        self._since = 0.0

    def check(self, count: int) -> None:
        if count != self._count:
            self._count, self._since = count, time.monotonic()
        elif time.monotonic() - self._since > SILENCE_LIMIT:
            raise SilentDevice(
                f"{self._complaint} for {SILENCE_LIMIT:g} s: check its cable and power"
            )


def _import_uhd() -> Any:
    # UHD reads these as it loads. Overflows and late bursts are counted instead of printed.
    os.environ.setdefault("UHD_LOG_CONSOLE_LEVEL", "error")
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


@contextmanager
def _one_line_errors(settings: UsrpSettings, channels: int) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, LookupError) as error:
        text = " ".join(str(error).split())
        if "No devices found" in text:
            text = "no such device was found; `uhd_find_devices` lists those that UHD sees"
        elif "out of range" in text and "channel" in text:
            text = f"it does not have {channels} channels; check --subdev"
        raise OSError(f"USRP {settings.args!r}: {text}") from error


def _configure(uhd: Any, usrp: Any, settings: UsrpSettings, channels: int, rate: float) -> None:
    if settings.subdev:
        usrp.set_subdev_spec(settings.subdev, 0)
    if settings.clock_source:
        usrp.set_clock_source(settings.clock_source, 0)
        _wait_for_reference(usrp, settings.clock_source)
    usrp.set_samp_rate(rate)
    if fault := rate_fault(usrp, rate):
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
