"""`blindrx dataset`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..experiments.dataset import INPUTS, DataSet, write_simulated
from ..experiments.scenario import Scenario
from ..experiments.traffic import Traffic
from ..experiments.workers import workers
from ..files import check_writable
from .console import json_option, print_json, progress, say
from .simulation_options import numbers, scenario_options, worker_options

_FILE = click.Path(dir_okay=False, path_type=Path)
_SOURCES = ("profile", "delays_ns", "responses", "recordings")


@click.command("dataset")
@click.option("-o", "--output", type=_FILE, required=True, help="The .npz file to write.")
@scenario_options(link="paper", profile="epa,eva,etu")
@click.option(
    "--recording",
    "recordings",
    type=_FILE,
    multiple=True,
    help="Label its packets by their CRC. Several files are one antenna each.",
)
@click.option("--aligned", is_flag=True, help="The recording's packets lie back to back.")
@click.option("--varied", is_flag=True, help="Add random offsets, filters and neighbours.")
@click.option("--snr", type=numbers, default="8:30:2", help="In dB: a list, or START:STOP:STEP.")
@click.option("--packets", type=click.IntRange(1), default=100_000, help="To simulate.")
@click.option(
    "--input",
    "inputs",
    type=click.Choice(INPUTS),
    multiple=True,
    default=["blind"],
    help="To store beside pilot. Repeat it for several.",
)
@json_option
@worker_options
def command(scenario: Scenario, output: Path, inputs: tuple[str, ...], **options: Any) -> None:
    """Make packets to train a router on, labelled with the receivers that decode them.

    A simulation that was killed resumes.
    """
    context = click.get_current_context()
    given = [
        name for name in _SOURCES if context.get_parameter_source(name) != ParameterSource.DEFAULT
    ]
    if len(given) > 1:
        raise click.UsageError("give one of --profile, --delays-ns, --responses and --recording")
    check_writable(output)
    stored = [name for name in INPUTS if name in ("pilot", *inputs)]
    if options["recordings"]:
        from .recorded_dataset import write_recorded

        write_recorded(output, scenario.link, options["recordings"], options["aligned"], stored)
    else:
        traffic = Traffic(scenario, options["snr"], options["varied"])
        with workers(options["worker_count"], options["scheduler"]) as pool, progress() as bar:
            task = bar.add_task("Labelling", total=1)
            write_simulated(
                output,
                traffic,
                options["packets"],
                stored,
                pool,
                lambda share: bar.update(task, completed=share),
            )

    data = DataSet.open(output)
    shares = data["decoded"].mean(0, dtype=float)
    say(f"{output}: {len(data)} packets; R_0 delivers {shares[0]:.1%} and R_8 {shares[-1]:.1%}")
    if options["as_json"]:
        print_json(data.note | {"packets": len(data), "decoded": shares.tolist()})
