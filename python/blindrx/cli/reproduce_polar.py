"""`blindrx reproduce polar`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from .. import __version__
from ..experiments import polar_paper, polar_trials
from ..experiments.polar_paper import STATISTICS, Record
from ..experiments.workers import Workers, workers
from ..files import save_figure, save_json
from .console import json_option, print_json, print_table, progress, say
from .simulation_options import worker_options

_PAPER = ("table", "figures")
_TABLE_TRIALS, _FIGURE_TRIALS = 20_000, 2000


@click.command("polar")
@click.option(
    "--part",
    "parts",
    type=click.Choice([*_PAPER, *polar_trials.STUDIES]),
    multiple=True,
    default=_PAPER,
    help="Repeat it for several. All but the first two measure the default recogniser.",
)
@click.option(
    "--trials",
    type=click.IntRange(1),
    help=f"At each point.  [default: {_TABLE_TRIALS} for the table, {_FIGURE_TRIALS} for figures]",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of payloads and noise.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The folder for polar-figures.png, and for each part's results as JSON.",
)
@json_option
@worker_options
def command(
    parts: tuple[str, ...],
    trials: int | None,
    seed: int,
    output: Path,
    as_json: bool,
    worker_count: int | None,
    scheduler: str | None,
) -> None:
    """Table I and Figs. 1 to 4 of Tu et al., on the blind recognition of polar codes."""
    output.mkdir(parents=True, exist_ok=True)
    with workers(worker_count, scheduler) as pool:
        for part in parts:
            records = []
            with progress() as bar:
                for record in bar.track(_run(part, trials, seed, pool), description=part):
                    records.append(record)
                    if as_json:
                        print_json({"part": part} | record)
            save_json(output / f"polar-{part}.json", {"version": __version__, "points": records})
            _show(part, records, output, as_json)


def _run(part: str, trials: int | None, seed: int, pool: Workers) -> Iterator[Record]:
    if part == "table":
        yield from polar_paper.table(trials or _TABLE_TRIALS, seed, pool)
    elif part == "figures":
        for number in polar_paper.FIGURES:
            yield from polar_paper.figure_points(number, trials or _FIGURE_TRIALS, seed, pool)
    else:
        yield from polar_trials.study(part, trials, seed, pool)


def _show(part: str, records: list[Record], output: Path, as_json: bool) -> None:
    if part == "table":
        title = f"Table I: N = 64, M = 100, {records[0]['trials']} trials. ~ is realistic feedback."
        print_table(["Code", "Es/N0", "", *STATISTICS], _table_rows(records), title, as_json)
    elif part == "figures":
        from ..experiments.polar_plot import plot_figures

        save_figure(output / "polar-figures.png", plot_figures(records))
        say(f"Wrote Figs. 1 to 4 to {output / 'polar-figures.png'}")
    else:
        keys = "case", "trials", *polar_trials.OUTCOMES
        rows = ([str(record[key]) for key in keys] for record in records)
        print_table([key.capitalize() for key in keys], rows, part.capitalize(), as_json)
    if part == "mix":
        bands = (
            [b, str(n), f"{due:.1f}", str(w)] for b, n, due, w in polar_trials.calibration(records)
        )
        print_table(
            ["Confidence", "Guesses", "Due to be wrong", "Wrong"], bands, "Calibration", as_json
        )


def _table_rows(records: Iterable[Record]) -> Iterator[list[str]]:
    def cells(record: Record) -> list[str]:
        return ["-" if record[key] is None else f"{record[key]:.4g}" for key in STATISTICS]

    for each in records:
        yield [f"C(64,{each['info_bits']})", f"{each['es_n0_db']} dB", "ours", *cells(each)]
        yield ["", "", "paper", *cells(each["published"])]
