"""Draws the points of a sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def plot_sweep(points: Sequence[dict[str, Any]], title: str, harq: bool = False) -> Figure:
    """PER with its 95% interval, beside the passes or, with HARQ, the throughput."""
    figure = Figure((10, 4), layout="constrained")
    figure.suptitle(title)
    errors, cost = figure.subplots(1, 2, sharex=True)
    for policy, marker in zip(
        dict.fromkeys(p["policy"] for p in points), "osD^v<>ph*" * 9, strict=False
    ):
        curve = sorted((p for p in points if p["policy"] == policy), key=lambda p: p["snr_db"])
        snr = np.array([p["snr_db"] for p in curve])
        per = np.array([p["per"] or np.nan for p in curve])
        low, high = np.transpose([p["per_interval"] for p in curve])
        style = {"marker": marker, "fillstyle": "none", "label": policy}
        (line,) = errors.plot(snr, per, **style)
        errors.fill_between(
            snr, low, high, where=~np.isnan(per), color=line.get_color(), alpha=0.2, lw=0
        )
        cost.plot(snr, [p["throughput" if harq else "mean_passes"] for p in curve], **style)
    errors.set(xlabel="SNR (dB)", ylabel="Packet error rate")
    errors.set_ylim(min(p["per_interval"][1] for p in points) / 4, 1.2)
    errors.set_yscale("log")
    cost.set(xlabel="SNR (dB)", ylabel="Share of peak throughput" if harq else "Passes per packet")
    cost.set_ylim(bottom=0)
    for axes in (errors, cost):
        axes.grid(alpha=0.3)
    errors.legend()
    return figure
