"""Draws the evidence behind a recognition."""

import math
import textwrap

import numpy as np
from matplotlib.figure import Figure

from .result import Recognition


def plot_evidence(found: Recognition) -> Figure:
    """The evidence at each position, beside the evidence for each length."""
    figure = Figure((11, 4), layout="constrained")
    figure.suptitle(textwrap.fill(str(found), 120), fontsize="medium")
    positions, lengths = figure.subplots(1, 2, width_ratios=(5, 2))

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
    positions.legend(loc="lower left")

    tried = sorted(found.length_evidence)
    colours = ["C2" if each == found.length else "C7" for each in tried]
    heights = [found.length_evidence[each] for each in tried]
    lengths.bar([math.log2(each) for each in tried], heights, color=colours)
    lengths.set_xticks([math.log2(each) for each in tried], map(str, tried), rotation=60)
    lengths.set(xlabel="Length", ylabel="Best net evidence (nats)")
    lengths.set_ylim(0, max([20, *heights]) * 1.05)
    return figure
