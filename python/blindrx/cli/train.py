"""`blindrx train`."""

from pathlib import Path

import click

from ..experiments.dataset import INPUTS, DataSet
from ..files import check_writable
from ..io.streams import refuse_overwriting
from .console import json_option, print_json, progress, say

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("train")
@click.argument("dataset", type=_FILE)
@click.option("-o", "--output", type=_FILE, required=True, help="The .safetensors file to write.")
@click.option("--network", default="pilot", help="pilot, blind, paper, or your own module:Class.")
@click.option(
    "--input",
    "input_name",
    type=click.Choice(INPUTS),
    help="What your network reads.  [default: its attribute `input`, or pilot]",
)
@click.option("--epochs", type=click.IntRange(1), help="[default: by the size of the data set]")
@click.option("--seed", type=click.IntRange(0, 2**48), default=0, help="Of weights and order.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), help="[default: cuda if present]")
@json_option
def command(
    dataset: Path,
    output: Path,
    network: str,
    input_name: str | None,
    epochs: int | None,
    seed: int,
    device: str | None,
    as_json: bool,
) -> None:
    """Train a router on a DATASET. A fifth of its channel realisations is held out."""
    check_writable(output)
    refuse_overwriting([output], [dataset])
    data = DataSet.open(dataset)
    from ..experiments.training import train

    with progress() as bar:
        task = bar.add_task("Training", total=1)
        model = train(
            data,
            network,
            input_name,
            epochs=epochs,
            seed=seed,
            device=device,
            on_progress=lambda share: bar.update(task, completed=share),
        )
    model.save(output)
    scores = model.note["held_out"]
    say(
        f"{output}: {model.note['parameters']} parameters. On {scores['packets']} packets held "
        f"out, it is right on {scores['accuracy_r0']:.1%} for R_0 and {scores['accuracy_r8']:.1%} "
        "for R_8."
    )
    if as_json:
        print_json({"network": model.network, "input": model.input} | model.note)
