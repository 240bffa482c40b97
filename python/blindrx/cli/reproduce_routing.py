"""`blindrx reproduce routing`."""

import zipfile
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from .. import __version__
from ..experiments.dataset import save_arrays
from ..experiments.workers import workers
from ..files import load_checkpoint, save_checkpoint, save_figure
from .console import json_option, print_json, print_rows, progress, say
from .simulation_options import worker_options

_QUICK_SCALE = 0.02
_FEWEST_TEST_PACKETS = 2400


@click.command("routing")
@click.option("--quick", is_flag=True, help=f"The same as --scale {_QUICK_SCALE}.")
@click.option(
    "--scale",
    type=click.FloatRange(0.001, 1),
    default=1.0,
    help="Of the paper's 600,000 packets to train on and 120,000 to test on.",
)
@click.option(
    "--set",
    "numbers",
    type=click.IntRange(1, 10),
    multiple=True,
    help="A data set of Table II. Repeat it for several.  [default: all]",
)
@click.option("--epochs", type=click.IntRange(1), default=6, help="The paper used 6 to 500.")
@click.option("--seed", type=click.IntRange(0, 2**40), default=0, help="Of packets and weights.")
@click.option("--keep-data", is_flag=True, help="Also save each data set: 0.7 GB at full size.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The folder for the figures, and for each data set's results as JSON.",
)
@json_option
@worker_options
def command(numbers: tuple[int, ...], output: Path, as_json: bool, **options: Any) -> None:
    """The data sets, the network and Figs. 5 to 11 and 13 of Radi et al., on routing packets.

    Data sets that a killed run has finished are not made again.
    """
    output.mkdir(parents=True, exist_ok=True)
    from ..experiments import routing_paper as paper
    from ..experiments.routing_plot import label_of, plot_confusion, plot_figures

    scale = _QUICK_SCALE if options["quick"] else options["scale"]
    tested = max(round(scale * paper.TEST_PACKETS), _FEWEST_TEST_PACKETS)
    sizes = round(scale * paper.TRAINING_PACKETS), tested
    records = {}
    with workers(options["worker_count"], options["scheduler"]) as pool, progress() as bar:
        for number in bar.track(sorted(set(numbers)) or paper.DATA_SETS, description="Data sets"):
            experiment = paper.Experiment(number, *sizes, options["epochs"], options["seed"])
            settings = {"version": __version__, **asdict(experiment)}
            path = output / f"routing-{number}.json"
            record = load_checkpoint(path, settings)
            arrays = path.with_suffix(".npz") if options["keep_data"] else None
            if not record or (arrays and not zipfile.is_zipfile(arrays)):
                record = {"settings": settings} | experiment.run(pool, partial(_save, arrays))
                save_checkpoint(path, record)
            records[number] = record
            if as_json:
                print_json(record)

    rows = [{"Data set": label_of(record)} | _row(record) for record in records.values()]
    title = "Over 8 to 30 dB. The paper reports an accuracy of 93% to 99.86% at each SNR."
    print_rows(rows, title, stderr=as_json)
    save_figure(output / "routing-figures.png", plot_figures(records))
    save_figure(output / "routing-confusion.png", plot_confusion(records))
    say(f"Wrote {output / 'routing-figures.png'} and {output / 'routing-confusion.png'}")


def _save(path: Path | None, **arrays: Any) -> None:
    if path:
        save_arrays(path, arrays)


def _row(record: dict[str, Any]) -> dict[str, str]:
    def mean(name: str) -> str:
        return f"{np.mean([point[name] for point in record['points']]):.1%}"

    return {
        "Network": mean("accuracy"),
        "At 8 dB": f"{record['points'][0]['accuracy']:.1%}",
        "Type I": mean("type_1"),
        "Type II": mean("type_2"),
        "Commoner class": mean("commoner_accuracy"),
        "iSNR": mean("isnr_accuracy"),
        "On the 2:1 set": f"{record['validation_accuracy']:.1%}",
    }
