"""Rebuilds the shipped router models: `./run python tools/build_models.py`.

Do so whenever the receiver's error rates change. Each model's note has its data and its scores.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np
from gnuradio.blindrx import Link, Router
from gnuradio.blindrx.experiments import evaluation, grant_mix
from gnuradio.blindrx.experiments.dataset import DataSet, joined
from gnuradio.blindrx.experiments.scenario import Scenario
from gnuradio.blindrx.experiments.traffic import Traffic
from gnuradio.blindrx.experiments.training import fit_model, held_out, seeded, train
from gnuradio.blindrx.experiments.workers import workers
from gnuradio.blindrx.routing.model import GENERAL, INPUT_OF

FOLDER = Path(__file__).parents[1] / "python" / "blindrx" / "routing" / "models"
# The random links and cells that the model "pilot" is trained on, and its epochs.
DRAWS, EPOCHS = 5000, 24
# For "blind" and "paper": the packets to train on, the epochs, and the link whose networks it
# starts from. Wide links cost most, so they get few packets and start from a similar link.
PLAN = {
    "paper-r34": (1_000_000, 20, None),
    "paper": (120_000, 5, "paper-r34"),
    "paper-polar": (100_000, 5, "paper"),
    "lte-5mhz-2users": (20_000, 25, "paper"),
    "lte-20mhz-2users": (4_000, 10, "lte-5mhz-2users"),
    "lte-1.4mhz": (40_000, 25, None),
    "paper-1layer": (80_000, 8, "lte-1.4mhz"),
    "lte-frc-a3-2": (30_000, 12, "lte-1.4mhz"),
    "lte-3mhz": (18_000, 15, "lte-1.4mhz"),
    "lte-5mhz": (12_000, 15, "lte-3mhz"),
    "lte-10mhz": (6_000, 12, "lte-5mhz"),
    "lte-15mhz": (4_000, 10, "lte-10mhz"),
    "lte-20mhz": (4_000, 10, "lte-15mhz"),
}
# Above the SINR that the link needs. Most lie where its PER falls.
OFFSETS_DB = (-2, 1, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 20, 25)
TEST_SHARE = 0.1
LOSS = 0.005


def data_for(link: Link, packets: int, inputs: list[str], seed: int, varied: bool) -> DataSet:
    lowest = round(grant_mix.required_snr_db(link)) - (7 if link.layers == 1 else 0)
    scenario = Scenario(link, ("epa", "eva", "etu"), seed=seed)
    traffic = Traffic(scenario, [lowest + offset for offset in OFFSETS_DB], varied)
    with workers() as pool:
        return DataSet.simulate(traffic, packets, inputs, pool)


def scores_on(test: DataSet, router: Router) -> dict[str, Any]:
    predicted = router.estimate(test[router.input])
    passes = evaluation.adaptive(test, router, None, LOSS)
    lost = test["decoded"][:, -1] - evaluation.delivered(test, passes)
    return evaluation.accuracy_of(predicted, test["decoded"], test.link.users) | {
        "seed": test.note["seed"],
        "cascade_passes": float(test["passes"].mean()),
        "loss": LOSS,
        "adaptive_passes": float(passes.mean()),
        "extra_per": float(lost.mean()),
    }


def build_general(scale: float) -> None:
    draws = range(round(DRAWS * scale))
    with workers() as pool:
        data = grant_mix.with_users_swapped(joined(list(pool.map(grant_mix.draw, draws))))
    features = np.concatenate([data["pilot"], data["grant"]], 1)
    validation = held_out(data["draw"], seed=0)
    model = fit_model(seeded(GENERAL, 0), "pilot", features, data, validation, EPOCHS)
    model.note = {"data": {"draws": len(draws), "packets": len(features)}}
    model.save(FOLDER / "general.pilot.safetensors")


def build(preset: str, wanted: tuple[str, ...], scale: float) -> None:
    link, (packets, epochs, parent) = Link.load(preset), PLAN[preset]
    packets = round(packets * scale)
    names = [name for name in wanted if name != "paper" or link.frame == "paper"]
    if not names:
        return
    inputs = [INPUT_OF[name] for name in names]
    data = data_for(link, packets, inputs, seed=1001, varied=True)
    test = data_for(link, round(packets * TEST_SHARE), inputs, seed=1002, varied=False)
    for name in names:
        network = seeded(name, 0)
        if parent and name != "paper":
            network = Router.load(parent, FOLDER / f"{parent}.{name}.safetensors").network
        used = data.subset(slice(60_000), ["raw"]) if name == "paper" else data
        model = train(used, network, epochs=None if name == "paper" else epochs, device="cpu")
        model.note["started_from"] = parent if name != "paper" else None
        scores = model.note["test"] = scores_on(test, Router.load(link, model))
        model.save(FOLDER / f"{preset}.{name}.safetensors")
        click.echo(f"{preset} {name}: " + ", ".join(f"{k} {v:.4g}" for k, v in scores.items()))


@click.command()
@click.argument("presets", nargs=-1, type=click.Choice(list(PLAN)))
@click.option("--scale", type=click.FloatRange(0.01), default=1.0, help="Times as many packets.")
@click.option(
    "--model", "names", type=click.Choice(list(INPUT_OF)), multiple=True, default=list(INPUT_OF)
)
def main(presets: tuple[str, ...], names: tuple[str, ...], scale: float) -> None:
    """Rebuild the models of the PRESETS, or all, with the one `pilot` model."""
    FOLDER.mkdir(exist_ok=True)
    if "pilot" in names and not presets:
        build_general(scale)
    for_links = tuple(name for name in names if name != "pilot")
    for preset in (presets or PLAN) if for_links else ():
        build(preset, for_links, scale)


if __name__ == "__main__":
    main()
