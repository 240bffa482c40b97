"""`blindrx dataset`."""

import tokenize
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource
from numpy.typing import NDArray

from ..experiments.dataset import INPUTS, DataSet, write_simulated
from ..experiments.scenario import Scenario
from ..experiments.traffic import Traffic
from ..experiments.workers import workers
from ..files import check_writable
from ..io.streams import refuse_overwriting
from ..phy.profiles import DelayProfile
from .console import json_option, print_json, progress, say
from .simulation_options import numbers, scenario_options, worker_options

_FILE = click.Path(dir_okay=False, path_type=Path)
_SOURCES = ("profile", "delays_ns", "responses", "recordings")


@click.command("dataset")
@click.option("-o", "--output", type=_FILE, required=True, help="The .npz file to write.")
@scenario_options(link="paper", profile="epa,eva,etu")
@click.option("--delays-ns", type=numbers, help="Your own delay profile, with --powers-db.")
@click.option("--powers-db", type=numbers, help="One for each of its paths.")
@click.option(
    "--responses",
    type=_FILE,
    help="Your own impulse responses: a .npy file of (realisations, antennas, layers, taps).",
)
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
    if bool(options["delays_ns"]) != bool(options["powers_db"]):
        raise click.UsageError("--delays-ns and --powers-db go together")
    check_writable(output)
    stored = [name for name in INPUTS if name in ("pilot", *inputs)]
    if options["recordings"]:
        from .recorded_dataset import write_recorded

        write_recorded(output, scenario.link, options["recordings"], options["aligned"], stored)
    else:
        traffic = _traffic(scenario, output, options)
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


def _traffic(scenario: Scenario, output: Path, options: dict[str, Any]) -> Traffic:
    if options["delays_ns"]:
        profile = DelayProfile(options["delays_ns"], options["powers_db"])
        scenario = replace(scenario, profiles=(profile,))
    responses = None
    if path := options["responses"]:
        refuse_overwriting([output], [path])
        responses = _load_responses(path)
    return Traffic(scenario, options["snr"], options["varied"], responses)


def _load_responses(path: Path) -> NDArray[Any]:
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file)
        except (ValueError, tokenize.TokenError, SyntaxError) as error:
            raise ValueError(f"{path} is not an array from numpy.save: {error}") from error
