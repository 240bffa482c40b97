"""Draws EXIT charts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from .exit_chart import ExitChart
from .sweep_plot import literal, titled_figure


def plot_exit(charts: Sequence[ExitChart], title: str, legends: Sequence[str]) -> Figure:
    """A panel for each chart. The staircases are the real loop's, in the colour of their SNR."""
    figure, panels = titled_figure(len(charts), title, 1.4)
    for axes, chart, legend in zip(panels, charts, legends, strict=True):
        given, posterior, extrinsic = chart.decoder
        axes.plot(posterior, given, "k", label="Decoder, posterior (fed back)")
        axes.plot(extrinsic, given, "k--", lw=1, label="Decoder, extrinsic")
        for snr_db, curve, (fed_back, made) in zip(
            chart.snrs_db, chart.equalizer, chart.trajectory, strict=True
        ):
            (line,) = axes.plot(*curve, label=f"Equaliser, SNR {snr_db:.3g} dB")
            steps = np.repeat(fed_back, 2), np.append(0, np.repeat(made, 2)[:-1])
            axes.plot(*steps, ":", color=line.get_color())
            axes.plot(fed_back, made, ".", color=line.get_color())
        axes.plot([], [], ".:", color="gray", label="Passes of the loop")
        axes.set(xlim=(-0.01, 1.01), ylim=(0, 1.01), title=literal(legend))
        axes.set_xlabel("Information from the decoder (bits)")
        axes.set_ylabel("Information from the equaliser (bits)")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", fontsize="small")
    return figure
