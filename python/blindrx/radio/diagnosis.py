"""Says why nothing decodes."""

import threading
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..blindrx_python import kernels
from ..io.formats import COMMON_FORMATS, SampleFormat
from ..io.recording import Recording
from ..phy.link import Link
from ..routing.receiver import Receiver
from .listening import Tuning
from .monitor import Monitor
from .packets import Tally

STRONG_SNR_DB = 10
# Each reading of a recording is tried on this many samples, and this many of their packets.
_SEARCHED, _DECODED = 100_000, 4
_WIDE_SEARCH = 150e3


def likely_causes(link: Link, antennas: int, tally: Tally, monitor: Monitor) -> str | None:
    """For a run that found packets and delivered none."""
    if not tally.packets or tally.delivered:
        return None
    causes = []
    if monitor.clipping.share > 0.01:
        causes.append(f"{monitor.clipping.share:.0%} of the samples clip, so lower the gain")
    if antennas < link.layers:
        causes.append(f"{link.layers} layers need {link.layers} receive antennas")
    if not tally.snr_db >= STRONG_SNR_DB:
        return f"Every CRC fails: {'; '.join([*causes, 'the pilots are weak'])}."
    if link.frame == "lte":
        causes.append("the link file's rnti, mcs, rv or first_subframe is not the sender's")
    else:
        causes.append(f"the sender's link is not {link.name}")
    if link.layers > 1:
        causes.append("both antennas hear the same mix, as through one cable or a splitter")
    return f"Pilots are strong but every CRC fails. Likely causes: {'; '.join(causes)}."


def misreading(
    link: Link, recording: Recording, tuning: Tuning, stop: threading.Event
) -> str | None:
    """What to change, if the start of the recording decodes when it is read in another way."""
    sender = recording.files[0].metadata.get("global", {}).get("blindrx:link", link.name)
    if sender != link.name and sender in Link.presets():
        return f"it was sent with another link: give --link {sender}"
    if not all(file.path.is_file() for file in recording.files):
        return None
    first = round(tuning.start * recording.sample_rate)
    iq = _excerpt(link, recording, first)
    is_as_read = recording.sample_rate == link.sample_rate and not tuning.freq_offset
    if is_as_read and _decodes(link, iq, tuning.aligned, tuning.max_offset) is not None:
        return None
    for advice, other_link, other_iq in _readings(link, recording, first, iq):
        if stop.is_set():
            return None
        if _decodes(other_link, other_iq, tuning.aligned, tuning.max_offset) is not None:
            return advice
    if tuning.aligned:
        found = _decodes(link, iq, False, tuning.max_offset) is not None
        return (
            "its packets are not back to back from sample 0: leave out --aligned" if found else None
        )
    if _decodes(link, iq, True, 0) is not None and link.frame != "lte":
        return "its packets have no preamble: give --aligned"
    if (offset := _decodes(link, iq, False, _WIDE_SEARCH)) is not None:
        return f"its signal is off centre: give --freq-offset {offset:.0f}"
    return None


def _readings(
    link: Link, recording: Recording, first: int, iq: np.ndarray
) -> Iterator[tuple[str, Link, np.ndarray]]:
    if recording.sample_rate != link.sample_rate:
        yield f"its sample rate is mislabelled: give --rate {link.sample_rate:g}", link, iq
    yield "its spectrum is inverted: I and Q are swapped", link, iq.conj()
    if link.frame != "lte":
        for name in Link.presets():
            if name.startswith(link.frame) and name != link.name:
                yield f"it was sent with another link: give --link {name}", Link.load(name), iq
    file = recording.files[0]
    for format in map(SampleFormat.named, (*COMMON_FORMATS, "cf64", "cf32_be", "ci16_be")):
        for channels in (1, 2, 4) if len(recording.files) == 1 else (file.channels,):
            wrong = [f"--format {format.name}"] * (format != file.format)
            wrong += [f"--channels {channels}"] * (channels != file.channels)
            if wrong:
                files = [
                    replace(each, format=format, channels=channels) for each in recording.files
                ]
                other = _excerpt(link, replace(recording, files=tuple(files)), first)
                stated = f"{file.channels} x {file.format.name}"
                yield f"its samples are not {stated}: give {' '.join(wrong)}", link, other


def _excerpt(link: Link, recording: Recording, first: int) -> np.ndarray:
    count = max(_SEARCHED, 3 * link.packet_samples)
    chunks = [np.array(chunk) for chunk in recording.chunks(first, count)]
    return np.hstack([np.empty((recording.antennas, 0), np.complex64), *chunks])


def _decodes(link: Link, iq: np.ndarray, aligned: bool, max_offset: float) -> float | None:
    """The frequency offset of a packet that passes its CRC, if one of the first few does."""
    if aligned:
        count = min(_DECODED, iq.shape[1] // link.packet_samples)
        packets = iq[:, : count * link.packet_samples].reshape(len(iq), count, link.packet_samples)
        packets, arrivals = packets.swapaxes(0, 1), np.zeros(count, kernels.arrival_dtype)
        arrivals["packet"] = np.arange(count)
    else:
        packets, arrivals = kernels.synchronize(link, iq, max_offset)
    for packet, arrival in zip(packets[:_DECODED], arrivals, strict=False):
        if Receiver(link).decode(packet[None], first_packet=int(arrival["packet"])).crc_ok.any():
            return float(arrival["freq_offset"])
    return None
