"""One picture of an uplink: its allocations over time, constellations, EVM and channels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from .summary import PLOTTED_SUBFRAMES

_OUTCOMES = {
    "CRC holds": "#009e73",
    "Repeat of a delivered block": "#56b4e9",
    "CRC fails": "#d55e00",
    "RNTI not known": "#e6b800",
}
_DEVICE_COLOURS = "#0072b2", "#cc79a7", "#7f7f00", "#404040"
_MOST_POINTS, _RANGE_DB = 4000, 40


def plot_analysis(measurements: Sequence[Any], title: str) -> Figure:
    shown = [
        each for each in measurements if each.packet < measurements[0].packet + PLOTTED_SUBFRAMES
    ]
    busiest = [rnti for rnti, _ in Counter(each.rnti for each in shown).most_common(4)]
    devices = {
        "RNTI not known" if rnti is None else f"RNTI {rnti}": [e for e in shown if e.rnti == rnti]
        for rnti in sorted(busiest, key=lambda rnti: (rnti is None, rnti))
    }
    figure = Figure((12, 9), layout="constrained")
    figure.suptitle(title.replace("$", r"\$"))
    top, middle, bottom = np.ravel(np.array(figure.subfigures(3, height_ratios=(1.25, 0.95, 1))))
    _allocations(top.add_subplot(), shown)
    by_symbol, by_subcarrier, channels = bottom.subplots(1, 3)
    panels = middle.subplots(1, len(devices), squeeze=False)[0]
    for (name, own), axes, colour in zip(devices.items(), panels, _DEVICE_COLOURS, strict=False):
        _constellation(axes, name, own, colour)
        style = {"color": colour}
        by_symbol.plot(100 * _rms([each.evm_by_symbol for each in own]), marker=".", **style)
        _across_band(by_subcarrier, channels, own, shown[-1].bandwidth_prb, style)
    by_symbol.set(xlabel="Symbol (3 and 10 are pilots)", ylabel="EVM (%)", ylim=(0, None))
    by_subcarrier.set(xlabel="Frequency (MHz)", ylabel="EVM (%)", ylim=(0, None))
    channels.set(xlabel="Frequency (MHz)", ylabel="Channel, widest allocation (dB)")
    for axes in (by_symbol, by_subcarrier, channels):
        axes.grid(alpha=0.3)
    return figure


def _outcome(each: Any) -> str:
    passed, repeated, failed, unknown = _OUTCOMES
    if each.crc_ok:
        return repeated if each.repeat else passed
    return unknown if each.rnti is None else failed


def _rms(rows: Any) -> Any:
    return np.sqrt(np.ma.masked_invalid(np.square(rows)).mean(axis=0).filled(np.nan))


def _allocations(axes: Axes, shown: Sequence[Any]) -> None:
    first, prbs = shown[0].packet, shown[-1].bandwidth_prb
    count = shown[-1].packet + 1 - first
    powers, outlines, seen = np.full((2 * count, prbs), np.nan), [], Counter[Any]()
    for each in shown:
        time, moved = each.packet - first, (prbs - each.bandwidth_prb) // 2
        level = 10 * np.log10(np.sum(np.abs(each.channel) ** 2, axis=0).mean() + 1e-30)
        if moved >= 0:
            powers[2 * time : 2 * time + 2, moved : prbs - moved] = each.block_powers_db + level
        # The second user on an allocation lies inside the first.
        inset = 0.07 + 0.2 * seen[time, each.prb_start]
        seen[time, each.prb_start] += 1
        starts = list(dict.fromkeys((each.prb_start, each.prb_start_2)))
        for slot, start in enumerate(starts):
            corner = time + slot / 2 + inset / len(starts), start + moved + inset
            size = (1 - 2 * inset) / len(starts), each.prb_count - 2 * inset
            outlines.append(
                Rectangle(corner, *size, fill=False, ec=_OUTCOMES[_outcome(each)], lw=1.3)
            )
    image = axes.imshow(
        powers.T - np.nanmax(powers),
        "Greys",
        aspect="auto",
        interpolation="nearest",
        origin="lower",
        extent=(0, count, 0, prbs),
        vmin=-_RANGE_DB,
        vmax=0,
        alpha=0.6,
    )
    axes.add_collection(PatchCollection(outlines, match_original=True))
    axes.set(xlabel="Time from the first PUSCH (ms)", ylabel="Resource block")
    axes.figure.colorbar(image, ax=axes, label="Power (dB)", pad=0.01)
    outcomes = {_outcome(each) for each in shown}
    handles = [
        Patch(fill=False, ec=c, lw=1.5, label=n) for n, c in _OUTCOMES.items() if n in outcomes
    ]
    axes.legend(handles=handles, ncol=4, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)


def _constellation(axes: Axes, name: str, own: Sequence[Any], colour: str) -> None:
    counts = Counter(each.modulation for each in own)
    # The highest modulation that a third of its transmissions have.
    modulation = next(name for name in ("64qam", "16qam", "qpsk") if 3 * counts[name] >= len(own))
    own = [each for each in own if each.modulation == modulation]
    points = np.concatenate([each.constellation.ravel() for each in own])
    points = points[:: 1 + len(points) // _MOST_POINTS]
    evm = _rms([[each.evm] for each in own])[0]
    axes.plot(
        points.real, points.imag, ".", ms=1.5 if evm > 0.02 else 5, color=colour, rasterized=True
    )
    axes.set_title(f"{name}: {modulation.upper()}, EVM {evm:.1%}", fontsize="medium", color=colour)
    axes.set(
        xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1]
    )


def _across_band(evm: Axes, channel: Axes, own: Sequence[Any], prbs: int, style: Any) -> None:
    def subcarriers(each: Any) -> Any:
        return (
            12 * each.prb_start + 6 * (prbs - each.bandwidth_prb) + np.arange(12 * each.prb_count)
        )

    megahertz = (np.arange(12 * prbs) - 6 * prbs + 0.5) * 0.015
    rows = np.full((len(own), 12 * prbs), np.nan)
    for row, each in zip(rows, own, strict=True):
        row[subcarriers(each)] = each.evm_by_subcarrier
    evm.plot(megahertz, 100 * _rms(rows), lw=0.8, **style)
    widest = max(own, key=lambda each: each.prb_count)
    for antenna, line in zip(widest.channel, ("-", "--", ":", "-."), strict=False):
        gain = 20 * np.log10(np.abs(antenna[0]) + 1e-15)
        channel.plot(megahertz[subcarriers(widest)], gain, line, lw=1, **style)
    for axes in (evm, channel):
        axes.set_xlim(megahertz[0], megahertz[-1])
