"""Draws the evidence behind a recognition."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..phy.rate_matching import RateMatching
from .result import Recognition


def plot_evidence(found: Recognition) -> Figure:
    """The evidence at each position and for each length, and the rate matching if there is one."""
    matching = found.rate_matching
    matched = matching is not None and str(matching) not in ("none", "bit-reversed")
    figure = Figure((11, 6.5 if matched else 4), layout="constrained")
    figure.suptitle(textwrap.fill(str(found), 120), fontsize="medium")
    panels = figure.subplot_mosaic("PL;MM" if matched else "PL", width_ratios=(5, 2))
    positions, lengths = panels["P"], panels["L"]
    if matching and matched:
        _plot_matching(panels["M"], matching)

    evidence = found.position_evidence
    information = np.isin(np.arange(len(evidence)), found.info_positions)
    size = 3 if len(evidence) < 1000 else 1.5
    for chosen, marker, label in (~information, "o", "frozen"), (information, "s", "information"):
        positions.plot(np.flatnonzero(chosen), evidence[chosen], marker, ms=size, label=label)
    doubtful = np.flatnonzero(found.position_confidence < 0.99)
    if doubtful.size:
        positions.plot(doubtful, evidence[doubtful], "ko", mfc="none", ms=8, label="in doubt")
    positions.set_yscale("symlog", linthresh=10)
    positions.axhline(0, color="gray", lw=0.8)
    positions.set(xlabel="Position", ylabel="Evidence for frozen (nats)")
    positions.legend(loc="center left", bbox_to_anchor=(0, 0.3))

    # A rate-matched word is no candidate of the screen, which tries whole words alone.
    by_length = found.length_evidence | (
        {found.length: found.evidence} if matched and found.length else {}
    )
    tried = sorted(by_length)
    colours = ["C2" if each == found.length else "C7" for each in tried]
    heights = [by_length[each] for each in tried]
    lengths.bar([math.log2(each) for each in tried], heights, color=colours)
    lengths.set_xticks([math.log2(each) for each in tried], map(str, tried), rotation=60)
    lengths.set(xlabel="Length", ylabel="Best net evidence (nats)")
    lengths.set_ylim(0, max([20, *heights]) * 1.05)
    return figure


def _plot_matching(axes: Axes, matching: RateMatching) -> None:
    sent = np.flatnonzero(matching.sources >= 0)
    axes.plot(matching.sources[sent], sent, "C2.", ms=3 if len(sent) < 1000 else 1.5, label="sent")
    for bits, style, label in (
        (matching.punctured, "C3|", "punctured"),
        (matching.shortened, "C4|", "shortened"),
    ):
        if len(bits):
            axes.plot(bits, np.full(len(bits), -0.05 * matching.sent_bits), style, label=label)
    axes.set(
        xlabel="Coded bit", ylabel="Place in the word as sent", title=f"Rate matching: {matching}"
    )
    axes.title.set_fontsize("medium")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
