"""`blindrx evaluate`."""

from contextlib import ExitStack
from pathlib import Path

import click

from ..experiments import evaluation
from ..experiments.dataset import DataSet
from ..routing.model import INPUT_OF, MAX_MIN
from ..routing.router import Router
from .console import json_option, print_json, print_rows, say
from .simulation_options import numbers


@click.command("evaluate")
@click.argument("dataset", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--model",
    "models",
    multiple=True,
    default=["pilot"],
    help="pilot, blind, paper or a file. Repeat it for several.",
)
@click.option("--network", help="The module:Class of a file with your own network's weights.")
@click.option("--loss", type=numbers, default="0.001,0.005", help="Values to try adaptive with.")
@click.option("--budget", type=numbers, default="1.25", help="Values to try adaptive with.")
@click.option("--snr", type=numbers, help="Only the packets at these SNRs, to the nearest dB.")
@json_option
def command(
    dataset: Path,
    models: tuple[str, ...],
    network: str | None,
    loss: list[float],
    budget: list[float],
    snr: list[float] | None,
    as_json: bool,
) -> None:
    """Score routers against the classical rules, the cascade and the oracle, on a DATASET.

    All meet the same packets. Intervals are for 95% confidence.
    """
    data = DataSet.open(dataset)
    routers = {}
    for model in (*models, MAX_MIN):
        own = None if model in (*INPUT_OF, MAX_MIN) else network
        router = Router.load(data.link, model, data.antennas, own)
        routers[model if router.model else MAX_MIN] = router
        if router.model and evaluation.same_source(router.model.note.get("data", {}), data.note):
            say(f"{model} was trained on these packets: make a data set with another --seed")
    if snr:
        data = evaluation.at_snrs(data, snr, {router.input for router in routers.values()})

    with ExitStack() as stack:
        for router in routers.values():
            stack.enter_context(router.one_thread())
        predictors = list(evaluation.predictors(data, routers))
        policies = list(evaluation.policies(data, routers, loss, budget))
    for record in (*predictors, *policies) if as_json else ():
        print_json(record | {"packets": len(data)})
    for title, rows in (
        (f"Will R_k decode it? {len(data)} packets", [*map(_predictor_row, predictors)]),
        ("Policies", [*map(_policy_row, policies)]),
    ):
        print_rows(rows, title, stderr=as_json)


def _with_interval(record: evaluation.Record, name: str, style: str) -> str:
    low, high = record[f"{name}_interval"]
    return f"{record[name]:{style}} ({low:{style}} - {high:{style}})"


def _predictor_row(record: evaluation.Record) -> dict[str, str]:
    return {
        "k": str(record["receiver"]),
        "Predictor": record["predictor"],
        "Accuracy": _with_interval(record, "accuracy", ".2%"),
        "Type I": f"{record['type_1']:.2%}",
        "Type II": f"{record['type_2']:.2%}",
    }


def _policy_row(record: evaluation.Record) -> dict[str, str]:
    return {
        "Policy": record["policy"],
        "Router": record["router"],
        "Passes": _with_interval(record, "passes", ".3f"),
        "PER": _with_interval(record, "per", ".4f"),
        "Extra PER": _with_interval(record, "extra_per", ".4f"),
    }
