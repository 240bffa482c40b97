"""Draws the figures of Radi et al. from the records of routing_paper.py."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

Record = dict[str, Any]

# The range of accuracy in the paper's Fig. 6 and its text.
_CLAIMED = (93, 99.86)
# The figures of packet error rate, and the data set of each.
_PER_FIGURES = {8: 2, 9: 3, 10: 7, 13: 2}


def label_of(record: Record) -> str:
    channels = "+".join(record["profiles"]).upper().replace("FLAT", "flat")
    return f"{record['data_set']}: R_{record['simple']}, {channels}"


def _curve(record: Record, name: str) -> NDArray[np.float64]:
    return np.array([point[name] for point in record["points"]])


def plot_figures(records: Mapping[int, Record]) -> Figure:
    """Figs. 5 to 11 and 13, and the baseline for Fig. 6. Those of missing data sets stay empty."""
    figure = Figure((12, 10.5), layout="constrained")
    success, accuracy, baseline, type_1, *per, saving = figure.subplots(3, 3).ravel()
    if 3 in records:
        _success(success, records[3])
    for axes, name, title in (
        (accuracy, "accuracy", "Fig. 6: accuracy of the network"),
        (baseline, "commoner_accuracy", "Beside it: always the commoner class"),
        (type_1, "type_1", "Fig. 7: type I errors"),
        (saving, "to_simple", "Fig. 11: sent to the simple receiver"),
    ):
        for number, record in records.items():
            style = {"color": f"C{number - 1}", "linestyle": "-" if record["simple"] else "--"}
            curve = 100 * _curve(record, name)
            axes.plot(_curve(record, "snr_db"), curve, label=label_of(record), **style)
        axes.set(title=title, xlabel="SNR (dB)", ylabel="Share of packets (%)")
    baseline.sharey(accuracy)
    accuracy.axhspan(*_CLAIMED, color="0.9", label="The paper's range")
    accuracy.autoscale()
    accuracy.legend(fontsize=7, ncols=2)
    for axes, (number, data_set) in zip(per, _PER_FIGURES.items(), strict=True):
        if data_set in records:
            _per(axes, number, records[data_set])
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    return figure


def _success(axes: Any, record: Record) -> None:
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(record["points"])))
    for point, shade in zip(record["points"], shades, strict=True):
        axes.plot(100 * np.array(point["success"]), color=shade, label=f"{point['snr_db']} dB")
    axes.set(title="Fig. 5: success on EVA", xlabel="Iterations", ylabel="Share of packets (%)")
    axes.legend(fontsize=7, ncols=3)


def _per(axes: Any, number: int, record: Record) -> None:
    failures = 1 - _curve(record, "success")
    curves = {
        f"R_{record['simple']}": failures[:, record["simple"]],
        "R_8": failures[:, -1],
        "Routed by the network": _curve(record, "routed_per"),
    }
    if number == 13:
        curves["Routed by iSNR"] = _curve(record, "isnr_per")
    for (label, curve), marker in zip(curves.items(), "osx+", strict=False):
        shown = np.where(curve > 0, curve, np.nan)
        axes.semilogy(_curve(record, "snr_db"), shown, marker=marker, fillstyle="none", label=label)
    axes.set(title=f"Fig. {number}: data set {label_of(record)}", xlabel="SNR (dB)", ylabel="PER")
    axes.legend(fontsize=8)


def plot_confusion(records: Mapping[int, Record]) -> Figure:
    """Table I for each data set, over all SNRs: the share of each actual class."""
    figure = Figure((12, 5.8), layout="constrained")
    for number, record in records.items():
        axes = figure.add_subplot(2, 5, number)
        counts = np.array(record["overall"]["confusion"])
        shares = counts / np.maximum(counts.sum(0), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1.8)
        for (row, column), share in np.ndenumerate(shares):
            axes.text(column, row, f"{share:.1%}\n{counts[row, column]}", ha="center", va="center")
        axes.set_xticks([0, 1], ["1", "2"])
        axes.set_yticks([0, 1], ["1", "2"])
        axes.set(title=label_of(record), xlabel="Actual class", ylabel="Predicted class")
    return figure
