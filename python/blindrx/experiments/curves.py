"""Error-rate curves from one call: every link, channel and receiver that is to be compared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..files import StrPath
from ..phy.cell import Cell
from ..phy.grant_table import GrantTable
from . import workers as pools
from .cell_sweep import CellSweep
from .conditions import captions
from .exit_chart import ExitChart, measure_exit
from .scenario import Scenario, listed, scenarios
from .sweep import STAGES, Sweep
from .sweep_files import save_curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RECEIVER_OPTIONS = ("model", "network", "budget", "loss", "turbo_iterations")


class Curves:
    """The `points` of some sweeps: a dict for each, with the keys that docs/simulate.md lists.

    `curves["per"]` is an array with a row for each of the `labels`, and a column for each SNR.
    """

    def __init__(self, sweeps: Sequence[Sweep]) -> None:
        self.sweeps = sweeps
        self.title, self._legends = captions(sweeps)
        self.points: list[dict[str, Any]] = []
        self.exit_charts: list[ExitChart] = []

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(point["curve"] for point in self.points))

    def __getitem__(self, key: str) -> NDArray[Any]:
        return np.array(
            [[p[key] for p in self.points if p["curve"] == label] for label in self.labels]
        )

    def __len__(self) -> int:
        return len(self.points)

    def run(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        output: Path | None = None,
        on_progress: Callable[[float], None] = lambda points_done: None,
    ) -> Iterator[tuple[Sweep, dict[str, Any]]]:
        """Yields each point as it joins `points`. A user's stages get one thread by default.

        Checkpoints lie beside `output`.
        """
        for sweep in self.sweeps:
            sweep.check()
        if not scheduler and any(sweep.user_stages for sweep in self.sweeps):
            workers = workers or 1
        with pools.workers(workers, scheduler) as pool:
            for sweep, legend in zip(self.sweeps, self._legends, strict=True):
                for point in sweep.run(
                    pool, output, lambda done: on_progress(len(self) + done % 1)
                ):
                    named = [legend] * bool(legend)
                    named += [point.policy] * (len(sweep.policies) > 1 or not legend)
                    self.points.append({"curve": ", ".join(named)} | sweep.record(point))
                    yield sweep, self.points[-1]

    def save(self, path: StrPath) -> None:
        """As CSV, JSON, JSON Lines, NumPy's .npz or MATLAB's .mat, by the suffix."""
        save_curves(path, self.points, self._record())

    def plot(self, panels: Sequence[str] | str | None = None) -> Figure:
        """`panels` are of per, ber, coded_ber, throughput, passes and each_pass."""
        from .sweep_plot import PANELS, plot_sweep

        x = "ebn0_db" if self.sweeps[0].by_ebn0 else "snr_db"
        chosen = panels.split(",") if isinstance(panels, str) else panels
        return plot_sweep(self.points, self.title, chosen or PANELS, x)

    def exit_chart(self) -> Figure:
        """Measures the `exit_charts`, one for each sweep, and draws them."""
        from .exit_plot import plot_exit

        self.exit_charts = self.exit_charts or [measure_exit(sweep) for sweep in self.sweeps]
        return plot_exit(self.exit_charts, captions(self.sweeps, policy=False)[0], self._legends)

    def _record(self) -> dict[str, Any]:
        """The settings that all sweeps share, and each one's others."""
        each = [sweep.describe() for sweep in self.sweeps]
        shared = {k: v for k, v in each[0].items() if all(o.get(k, o) == v for o in each)}
        record: dict[str, Any] = {"settings": shared}
        if len(each) > 1:
            record["sweeps"] = [{k: v for k, v in own.items() if k not in shared} for own in each]
        if self.exit_charts:
            record["exit_charts"] = [chart.describe() for chart in self.exit_charts]
        return record


def sweeps(
    sources: Iterable[Scenario],
    snr_db: ArrayLike,
    policy: Any,
    true_channel: Any,
    receiver: dict[str, Any],
    grants: Any = None,
    **limits: Any,
) -> list[Sweep]:
    """One for each scenario and each combination of stages. `limits` are fields of `Sweep`."""
    snrs = list(dict.fromkeys(np.asarray(snr_db, float).ravel().tolist()))
    stages = {role: listed(receiver[role]) for role in STAGES if role in receiver}
    made: list[Sweep] = []
    for scenario, known, *chosen in product(sources, listed(true_channel), *stages.values()):
        own: dict[str, Any] = limits | {
            "policies": list(dict.fromkeys(listed(policy))),
            "snrs_db": snrs,
            "true_channel": known,
            "receiver": receiver | dict(zip(stages, chosen, strict=True)),
        }
        if isinstance(scenario.link, Cell):
            is_file = isinstance(grants, str | PathLike)
            table = GrantTable.load(scenario.link, grants) if is_file else grants
            made.append(CellSweep(scenario, grants=table, **own))
        elif grants:
            raise ValueError("grants need a cell as the link")
        else:
            made.append(Sweep(scenario, **own))
    return made


def simulate(
    link: Any = "paper",
    snr_db: ArrayLike | None = None,
    *,
    ebn0_db: ArrayLike | None = None,
    profile: Any = "eva",
    antennas: int | Sequence[int] = 2,
    impairments: Any = None,
    policy: str | Sequence[str] = "cascade",
    true_channel: bool | Sequence[bool] = False,
    grants: StrPath | GrantTable | None = None,
    min_errors: int = 200,
    max_packets: int = 100_000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Curves:
    """What `blindrx simulate` does: error rates at each `snr_db`, or at each `ebn0_db`.

    `options` are further arguments of `Receiver` and of `Channel`. A list for `link`, `profile`,
    `antennas`, `impairments`, `policy`, `true_channel`, `estimator`, `equalizer` or `demapper`
    gives a curve for each of its entries, and None among the stages is the built-in one.
    """
    levels = snr_db if ebn0_db is None else ebn0_db
    if levels is None or not (snr_db is None or ebn0_db is None):
        raise ValueError("give one of snr_db and ebn0_db")
    receiver = {
        name: options.pop(name) for name in (*_RECEIVER_OPTIONS, *STAGES) if name in options
    }
    sources = scenarios(link, profile, antennas, impairments, seed, options)
    limits = {"min_errors": min_errors, "max_packets": max_packets, "by_ebn0": snr_db is None}
    curves = Curves(sweeps(sources, levels, policy, true_channel, receiver, grants, **limits))
    for _ in curves.run(workers, scheduler):
        pass
    return curves
