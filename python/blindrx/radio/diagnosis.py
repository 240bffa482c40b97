"""Says why nothing decodes."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..blindrx_python import kernels
from ..io.formats import COMMON_FORMATS, SampleFormat
from ..io.recording import MAX_ANTENNAS, Recording
from ..phy.link import Link
from ..reception.receiver import Receiver
from .listening import Tuning
from .monitor import Monitor
from .occupancy import Occupancy, excerpt, loudest_sample
from .packets import Tally
from .resampling import Resampling, band, rate_limits

#: From here on most packets of the presets decode, so weak pilots are no explanation.
STRONG_SNR_DB = 10
# Each interpretation is tried on at least this many samples and packets, which is enough for
# LTE's first lock, and this many of the packets found are decoded.
_SEARCHED_SAMPLES, _SEARCHED_PACKETS, _DECODED = 40_000, 8, 4
_WIDE_SEARCH = kernels.largest_max_offset
_FORMATS = (*COMMON_FORMATS, "cf64", "ci32", "cu16", "cf32_be", "ci16_be")
# Formats that are tried, by how well each shows a signal. More only makes a failure slower.
_BEST_FORMATS = 3
# LTE's rates, srsRAN's three quarters of them, and the round ones that radios are set to.
_USUAL_RATES = sorted(
    {
        *(1.92e6 * n for n in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)),
        *(1e6 * n for n in (1.5, 1.8, 2, 2.048, 2.4, 2.5, 2.56, 2.88, 3, 3.2, 4, 5, 6, 6.25, 8)),
        *(1e6 * n for n in (10, 12, 12.5, 15, 16, 20, 25, 30, 32, 40, 50, 56, 100)),
    }
)
# Fading and the signal's skirts make a measured bandwidth wrong by up to this factor.
_WIDTH_TOLERANCE = 1.35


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
    causes.append("the signal lies further off centre than --max-offset")
    return f"Pilots are strong but every CRC fails. Likely causes: {'; '.join(causes)}."


@dataclass(frozen=True)
class Interpretation:
    """One way to understand a recording, and the sample at which to try it."""

    link: Link
    recording: Recording
    tuning: Tuning
    sample: int

    def advice(self, stated: "Interpretation") -> str | None:
        """What is wrong with `stated`, and the options that turn it into this interpretation."""
        ours, theirs = self.recording.files[0], stated.recording.files[0]
        tuning, rate = self.tuning, self.recording.sample_rate
        layout = f"its samples are not {theirs.channels} x {theirs.format.name}"
        off_centre = abs(tuning.freq_offset - stated.tuning.freq_offset)
        differences = [
            (self.link is not stated.link, "it was sent with another link", f"--link {self.link}"),
            (ours.format != theirs.format, layout, f"--format {ours.format.name}"),
            (ours.channels != theirs.channels, layout, f"--channels {ours.channels}"),
            (
                rate != stated.recording.sample_rate,
                f"its sample rate is not {stated.recording.sample_rate:g}",
                f"--rate {rate:g}",
            ),
            (
                tuning.mirror != stated.tuning.mirror,
                "I and Q are swapped",
                "--mirror" if tuning.mirror else "no --mirror",
            ),
            (
                off_centre > stated.tuning.max_offset,
                "its signal is off centre",
                f"--freq-offset {round(tuning.freq_offset, -3):.0f}",
            ),
            (tuning.aligned > stated.tuning.aligned, "its packets have no preamble", "--aligned"),
            (
                tuning.aligned < stated.tuning.aligned,
                "its packets are not back to back from sample 0",
                "no --aligned",
            ),
        ]
        causes = dict.fromkeys(cause for differs, cause, _ in differences if differs)
        options = [option for differs, _, option in differences if differs]
        return f"{', and '.join(causes)}: give {' '.join(options)}" if options else None


def wrong_options(
    link: Link, recording: Recording, tuning: Tuning, stop: threading.Event
) -> str | None:
    """What to change, if a part of the recording passes a CRC when it is read in another way."""
    sender = recording.files[0].about.get("blindrx:link", link.name)
    if sender != link.name and sender in Link.presets():
        return f"it was sent with another link: give --link {sender}"
    if any(file.is_pipe for file in recording.files):
        recording = recording.replayable()
        tuning = replace(tuning, start=0)
    first = round(tuning.start * recording.sample_rate)
    stated = Interpretation(link, recording, tuning, loudest_sample(recording, first))
    if _confirmed(stated, tuning.max_offset):
        return None
    for interpretation in _interpretations(stated, first):
        if stop.is_set():
            break
        if found := _confirmed(interpretation, _WIDE_SEARCH):
            return found.advice(stated)
    return None


def _interpretations(stated: Interpretation, first: int) -> Iterator[Interpretation]:
    """The likelier first, since a wrong one may decode too: at twice the rate, a recording also
    passes for one with twice the antennas, and unsigned bytes pass for clipped signed ones.
    """
    link, recording, tuning = stated.link, stated.recording, stated.tuning
    # LTE needs no preamble, so the synchroniser finds whatever --aligned would.
    if tuning.aligned or link.frame != "lte":
        yield replace(stated, tuning=replace(tuning, aligned=not tuning.aligned))
    if link.frame != "lte":
        others = (name for name in Link.presets() if name.startswith(link.frame))
        yield from (replace(stated, link=Link.load(name)) for name in others if name != link.name)

    for layout, sample, occupancy in _layouts(recording, first):
        for rate in _rates(link, recording.sample_rate, occupancy):
            for mirror in tuning.mirror, not tuning.mirror:
                seen = occupancy.centre * rate * (-1 if mirror else 1) - sum(band(link)) / 2
                is_elsewhere = abs(seen - tuning.freq_offset) > _WIDE_SEARCH / 2
                offsets = [tuning.freq_offset] + [seen] * (occupancy.is_clear and is_elsewhere)
                for offset in (each for each in offsets if abs(each) <= rate / 2):
                    changed = replace(tuning, mirror=mirror, freq_offset=offset)
                    yield Interpretation(link, layout.read_as(None, None, rate), changed, sample)


def _layouts(stated: Recording, first: int) -> list[tuple[Recording, int, Occupancy]]:
    """With the formats that show a signal best, and each number of channels, the stated one first.

    With each comes a loud sample from sample `first` on, and the spectrum there.
    """
    file, rate = stated.files[0], stated.sample_rate
    counts = [file.channels, *range(1, MAX_ANTENNAS + 1)] if len(stated.files) == 1 else [0]
    by_format = []
    for format in dict.fromkeys([file.format, *map(SampleFormat.named, _FORMATS)]):
        layouts = [stated.read_as(format, channels, rate) for channels in dict.fromkeys(counts)]
        strides = [each.files[0].stride for each in layouts]
        byte = strides[0] * loudest_sample(layouts[0], first * file.stride // strides[0])
        by_format.append(
            [
                (each, byte // stride, Occupancy(excerpt(each, byte // stride, _SEARCHED_SAMPLES)))
                for each, stride in zip(layouts, strides, strict=True)
            ]
        )
    ranked = sorted(by_format, key=lambda each: -max(seen.contrast for *_, seen in each))
    tried = [
        each for rank, each in enumerate(ranked) if rank < _BEST_FORMATS or each is by_format[0]
    ]
    return [layout for each in tried for layout in each]


def _rates(link: Link, stated: float, occupancy: Occupancy) -> list[float]:
    """The stated rate, the link's, and those at which the signal is about as wide as the link."""
    rates = [stated, link.sample_rate]
    if occupancy.is_clear:
        fitting = np.ptp(band(link)) / occupancy.width
        errors = {rate: max(rate / fitting, fitting / rate) for rate in _USUAL_RATES}
        rates += sorted((r for r in errors if errors[r] < _WIDTH_TOLERANCE), key=errors.__getitem__)
    least, most = rate_limits(link)
    return [rate for rate in dict.fromkeys(rates) if least <= rate <= most]


def _confirmed(interpretation: Interpretation, max_offset: float) -> Interpretation | None:
    """The interpretation with the frequency offset that was found, if a packet passes its CRC."""
    link, recording, tuning = interpretation.link, interpretation.recording, interpretation.tuning
    resampling = Resampling(link, recording.sample_rate, tuning.freq_offset, tuning.mirror)
    count = max(_SEARCHED_SAMPLES, _SEARCHED_PACKETS * link.packet_samples) / resampling.ratio
    iq = resampling.apply(
        excerpt(recording, 0 if tuning.aligned else interpretation.sample, int(count))
    )
    if tuning.aligned:
        whole = min(_DECODED, iq.shape[1] // link.packet_samples)
        packets = iq[:, : whole * link.packet_samples].reshape(len(iq), whole, link.packet_samples)
        return (
            interpretation if Receiver(link).decode(packets.swapaxes(0, 1)).crc_ok.any() else None
        )
    packets, arrivals = kernels.synchronize(link, iq, max_offset)
    for packet, arrival in zip(packets[:_DECODED], arrivals, strict=False):
        if Receiver(link).decode(packet[None], first_packet=int(arrival["packet"])).crc_ok.any():
            offset = tuning.freq_offset + float(arrival["freq_offset"])
            return replace(interpretation, tuning=replace(tuning, freq_offset=offset))
    return None
