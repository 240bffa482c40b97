"""`blindrx simulate`."""

from pathlib import Path
from typing import Any

import click

from ..experiments.cell_sweep import CellSweep
from ..experiments.scenario import Scenario
from ..experiments.sweep import Sweep
from ..experiments.workers import workers
from ..files import check_plot, check_writable, save_figure, save_json
from ..phy.cell import Cell, load_link_or_cell
from ..phy.grant_table import GrantTable
from .console import json_option, print_json, print_rows, progress
from .simulation_options import numbers, scenario_options, worker_options

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("simulate")
@scenario_options(link="paper", profile="eva", load=load_link_or_cell)
@click.option(
    "--grants", type=_FILE, help="With a cell file as --link: its grants. Default: random ones."
)
@click.option("--snr", type=numbers, default="6:20:2", help="In dB: a list, or START:STOP:STEP.")
@click.option(
    "--policy",
    "policies",
    multiple=True,
    default=["cascade"],
    help="Repeat it to compare policies.",
)
@click.option("--model", help="The router of branch and adaptive: blind, pilot or a file.")
@click.option("--budget", type=float, help="For adaptive: passes per packet.")
@click.option("--loss", type=float, help="For adaptive: extra PER allowed.")
@click.option("--turbo-iterations", type=click.IntRange(1, 64), default=4, help="In each pass.")
@click.option("--true-channel", is_flag=True, help="Give the receiver the channel and the noise.")
@click.option(
    "--min-errors", type=click.IntRange(1), default=200, help="A point ends at this many errors,"
)
@click.option(
    "--max-packets",
    type=click.IntRange(1),
    default=100_000,
    help="or at this many packets, or a cell's subframes.",
)
@click.option("-o", "--output", type=_FILE, help="Save the results as JSON. A killed run resumes.")
@click.option("--plot", type=_FILE, help="Save a plot: PNG, PDF or SVG.")
@json_option
@worker_options
def command(
    scenario: Scenario,
    grants: Path | None,
    snr: list[float],
    policies: tuple[str, ...],
    true_channel: bool,
    min_errors: int,
    max_packets: int,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
    worker_count: int | None,
    scheduler: str | None,
    **receiver: Any,
) -> None:
    """Measure packet error rate against SNR, with 95% confidence intervals."""
    check_writable(output)
    check_plot(plot)
    receiver = {name: value for name, value in receiver.items() if value is not None}
    settings = scenario, policies, snr, min_errors, max_packets, true_channel, receiver
    sweep = Sweep(*settings)
    if is_cell := isinstance(scenario.link, Cell):
        sweep = CellSweep(*settings, GrantTable.load(scenario.link, grants) if grants else None)
    elif grants:
        raise click.UsageError("--grants needs a cell file as --link")
    checkpoint = output and output.with_name(output.name + ".partial")
    points = []
    with workers(worker_count, scheduler) as pool, progress() as bar:
        task = bar.add_task("Simulating", total=len(policies) * len(snr))
        for point in sweep.run(pool, checkpoint, lambda done: bar.update(task, completed=done)):
            points.append(point.summary())
            if as_json:
                print_json(points[-1] | {"settings": sweep.describe()})

    harq = is_cell or scenario.link.transmissions > 1
    title = f"{scenario.link.name} on {', '.join(map(str, scenario.profiles)).upper()}"
    title += ", true channel" * true_channel
    rows = [_row(point, harq) for point in points]
    print_rows(rows, title, stderr=as_json)
    if output and checkpoint:
        save_json(output, {"settings": sweep.describe(), "points": points})
        checkpoint.unlink(missing_ok=True)
    if plot:
        from ..experiments.sweep_plot import plot_sweep

        save_figure(plot, plot_sweep(points, title, harq))


def _row(point: dict[str, Any], harq: bool) -> dict[str, str]:
    row = {
        "Policy": point["policy"],
        "SNR dB": f"{point['snr_db']:g}",
        "Packets": str(point["packets"]),
        "Errors": " + ".join(map(str, point["errors"])),
        "Undetected": str(point["undetected"]),
        "PER": f"{point['per']:.2e}",
        "95% interval": "{:.1e} - {:.1e}".format(*point["per_interval"]),
        "Passes": f"{point['mean_passes']:.2f}",
    }
    return row | ({"Throughput": f"{point['throughput']:.1%}"} if harq else {})
