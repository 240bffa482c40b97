"""Draws the points of a sweep."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Curves = dict[str, list[dict[str, Any]]]

# Each panel's key in a point, and its axis.
PANELS = {
    "per": ("per", "Packet error rate"),
    "ber": ("ber", "BER of the payload"),
    "coded_ber": ("coded_ber", "BER of the coded bits, before the decoder"),
    "throughput": ("throughput_mbps", "Throughput (Mb/s)"),
    "passes": ("mean_passes", "Passes per packet"),
    "each_pass": ("pass_per", "Packet error rate"),
}
_X_LABELS = {"snr_db": "SNR (dB)", "ebn0_db": "$E_b/N_0$ (dB)"}
# With this many errors a rate is known to about a third.
_ENOUGH_ERRORS = 30


def check_panels(panels: Any) -> None:
    if unknown := [name for name in panels if name not in PANELS]:
        raise ValueError(f"panels must be among {', '.join(PANELS)}, not {unknown[0]!r}")


def literal(text: str) -> str:
    """Matplotlib takes dollars for mathematics, and hides a label that begins with "_"."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def titled_figure(panels: int, title: str, extra_height: float = 0) -> tuple[Figure, list[Axes]]:
    columns = 2 if panels == 4 else min(panels, 3)
    rows = -(-panels // columns)
    width = max(6.4, 4.6 * columns)
    figure = Figure((width, 0.4 + 3.7 * rows + extra_height), layout="constrained")
    figure.suptitle(literal(textwrap.fill(title, int(10 * width))))
    return figure, [figure.add_subplot(rows, columns, 1 + i) for i in range(panels)]


def plot_sweep(
    points: Sequence[dict[str, Any]], title: str, panels: Any = ("per", "passes"), x: str = "snr_db"
) -> Figure:
    """A curve for each `curve` or policy, in those of the `panels` whose figures were measured."""
    check_panels(panels)
    curves: Curves = {}
    for point in sorted(points, key=lambda point: point[x]):
        curves.setdefault(point.get("curve", point["policy"]), []).append(point)
    curves = {name: curves[name] for name in (p.get("curve", p["policy"]) for p in points)}
    shown = [name for name in panels if any(p[PANELS[name][0]] not in (None, []) for p in points)]
    if not shown:
        raise ValueError(f"this sweep has no figures for {', '.join(panels)}")

    columns = int(np.clip(45 * min(len(shown), 3) // (8 + max(map(len, curves))), 1, len(curves)))
    figure, axes = titled_figure(len(shown), title, 0.22 * -(-len(curves) // columns))
    styles = [
        {"color": f"C{i % 10}", "marker": marker, "fillstyle": "none", "label": literal(name)}
        for (i, name), marker in zip(enumerate(curves), cycle("osD^v<>ph"))
    ]
    for name, own in zip(shown, axes, strict=True):
        key, label = PANELS[name]
        own.set_ylabel(label)
        own.grid(alpha=0.3)
        (_each_pass if name == "each_pass" else _against_snr)(own, curves, styles, key, x)
    # The legend lies outside, where it hides no curve. The layout leaves it that room.
    legend = figure.legend(*axes[0].get_legend_handles_labels(), loc="lower center", ncol=columns)
    room = legend.get_window_extent().y1 / figure.bbox.height + 0.01
    figure.set_layout_engine("constrained", rect=(0, room, 1, 1 - room))
    return figure


def _against_snr(axes: Axes, curves: Curves, styles: list[Any], key: str, x: str) -> None:
    """An error rate of 0 is left out. The PER has its 95% interval, there as a bound."""
    is_rate = key in ("per", "ber", "coded_ber")
    for curve, style in zip(curves.values(), styles, strict=True):
        levels, values = np.array([(point[x], point[key]) for point in curve], float).T
        seen = values > 0
        axes.update_datalim(np.c_[levels, levels], updatey=False)
        axes.plot(levels, np.where(seen, values, np.nan) if is_rate else values, **style)
        if key == "per":
            low, high = np.transpose([point["per_interval"] for point in curve])
            axes.fill_between(levels, low, high, where=seen, color=style["color"], alpha=0.2, lw=0)
            axes.plot(
                levels[~seen],
                high[~seen],
                ls="",
                marker=r"$\downarrow$",
                ms=9,
                color=style["color"],
            )
    axes.set_xlabel(_X_LABELS[x])
    if is_rate:
        _log_scale(axes)
    else:
        axes.set_ylim(bottom=0)


def _each_pass(axes: Axes, curves: Curves, styles: list[Any], key: str, x: str) -> None:
    """At the highest SNR at which every curve still has enough errors."""
    points = [point for curve in curves.values() for point in curve]
    levels = sorted({point[x] for point in points})
    thin = {point[x] for point in points if sum(point["errors"]) < _ENOUGH_ERRORS}
    level = max((each for each in levels if each not in thin), default=levels[0])
    for curve, style in zip(curves.values(), styles, strict=True):
        rates = [rate or np.nan for point in curve if point[x] == level for rate in point[key]]
        axes.plot(range(1, len(rates) + 1), rates, **style)
    axes.set_xlim(0.5, max(len(point[key]) for point in points) + 0.5)
    axes.set_xlabel(f"Pass, at {_X_LABELS[x].removesuffix(' (dB)')} = {level:g} dB")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _log_scale(axes)


def _log_scale(axes: Axes) -> None:
    """Whole decades. The lower ends of intervals do not stretch it."""
    drawn = np.concatenate([line.get_ydata() for line in axes.lines])
    drawn = drawn[drawn > 0]
    if not drawn.size:
        axes.text(0.5, 0.5, "No errors", ha="center", transform=axes.transAxes)
        drawn = np.array([1e-3, 1])
    low, high = np.floor(np.log10(drawn.min() / 1.2)), np.ceil(np.log10(drawn.max()))
    axes.set_ylim(10**low, 1.2 * 10**high)
    axes.set_yscale("log")
