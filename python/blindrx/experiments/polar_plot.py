"""Draws Figs. 1 to 4 of Tu et al."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from .polar_paper import FIGURES, Record, sequence_bounds

_LOWEST = 1e-4


def plot_figures(points: Sequence[Record]) -> Figure:
    """The paper's bounds are those from Z. The tighter ones from Omega are shaded."""
    figure = Figure((11, 8), layout="constrained")
    for axes, (number, settings) in zip(figure.subplots(2, 2).flat, FIGURES.items(), strict=True):
        length, words, lowest, highest = settings
        snr = np.arange(lowest, highest + 0.55, 0.1)
        bounds = [sequence_bounds(length, words, each) for each in snr]
        curves = {key: [each[key] for each in bounds] for key in bounds[0]}
        axes.plot(snr, curves["z_upper"], "k--", lw=1, label="Upper bound (43)")
        axes.plot(snr, curves["z_lower"], "k:", lw=1, label="Lower bound (44)")
        shade = curves["omega_lower"], curves["omega_upper"]
        axes.fill_between(snr, *shade, color="0.9", label="Bounds (33) and (38)")
        own = [point for point in points if point["figure"] == number]
        for index, info_bits in enumerate(sorted({point["info_bits"] for point in own})):
            curve = [point for point in own if point["info_bits"] == info_bits]
            for key, style, name in ("P_seq", "o-", "Ideal"), ("P_seq~", "x", "Real"):
                x, y = zip(
                    *((each["es_n0_db"], each[key] or np.nan) for each in curve), strict=True
                )
                label = f"{name} C({length},{info_bits})"
                axes.plot(x, y, style, color=f"C{index}", mfc="none", lw=1, label=label)
        axes.set(
            yscale="log", ylim=(_LOWEST, 1.5), title=f"Fig. {number}: N = {length}, M = {words}"
        )
        axes.set(xlabel="Es/N0 (dB)", ylabel="Chance of a wrong set")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower left", fontsize="small")
    return figure
