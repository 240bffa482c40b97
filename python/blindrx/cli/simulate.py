"""`blindrx simulate`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..experiments.curves import Curves, sweeps
from ..experiments.scenario import Scenario
from ..experiments.sweep import STAGES
from ..experiments.sweep_files import check_output
from ..files import check_plot, save_figure
from ..phy.cell import Cell, load_link_or_cell
from ..reception.user_stages import BUILT_IN
from .console import json_option, option_group, print_json, print_rows, print_table, progress
from .simulation_options import FILE, numbers, scenario_options, worker_options

_stage_options = option_group(
    *(
        click.option(
            f"--{role}",
            multiple=True,
            metavar="MODULE:NAME",
            help=f"Your own, or {BUILT_IN}. Repeat it to compare.",
        )
        for role in STAGES
    )
)


@click.command("simulate")
@scenario_options(link="paper", profile="eva", load=load_link_or_cell, compares=True)
@click.option(
    "--grants", type=FILE, help="With a cell file as --link: its grants. Default: random ones."
)
@click.option("--snr", type=numbers, default="6:20:2", help="In dB: a list, or START:STOP:STEP.")
@click.option("--ebn0", type=numbers, help="Eb/N0 in dB, in place of --snr.")
@click.option(
    "--policy",
    "policies",
    multiple=True,
    default=["cascade"],
    help="Repeat it to compare policies.",
)
@_stage_options
@click.option("--model", help="The router of branch and adaptive: blind, pilot or a file.")
@click.option("--network", metavar="MODULE:CLASS", help="Of a --model with your own network.")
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
@click.option("--each-pass", is_flag=True, help="Also print the error rates after each pass.")
@click.option(
    "-o",
    "--output",
    type=FILE,
    help="Save the results: .csv, .json, .jsonl, .npz or .mat. A killed run resumes.",
)
@click.option("--plot", type=FILE, help="Save a plot: PNG, PDF or SVG.")
@click.option(
    "--panels",
    help="To plot: some of per,ber,coded_ber,throughput,passes,each_pass. Default: all.",
)
@click.option("--exit-chart", type=FILE, help="Save an EXIT chart, with a curve for each SNR.")
@json_option
@worker_options
def command(
    output: Path | None,
    plot: Path | None,
    panels: str | None,
    exit_chart: Path | None,
    each_pass: bool,
    as_json: bool,
    worker_count: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Measure error rates and throughput against SNR, with 95% confidence intervals."""
    _check_outputs(output, plot, panels, exit_chart)
    if exit_chart and any(isinstance(each.link, Cell) for each in options["scenarios"]):
        raise click.UsageError("--exit-chart is for a link, not for a cell")
    curves = _curves(**options)
    with progress() as bar:
        total = sum(len(sweep.policies) * len(sweep.snrs_db) for sweep in curves.sweeps)
        task = bar.add_task("Simulating", total=total)
        for sweep, point in curves.run(
            worker_count, scheduler, output, lambda done: bar.update(task, completed=done)
        ):
            if as_json:
                print_json(point | {"settings": sweep.describe()})

    _print(curves, each_pass, stderr=as_json)
    if output:
        curves.save(output)
        for sweep in curves.sweeps:
            sweep.checkpoint(output).unlink(missing_ok=True)
    if plot:
        save_figure(plot, curves.plot(panels))
    if exit_chart:
        save_figure(exit_chart, curves.exit_chart())
        if output and output.is_file():
            curves.save(output)


def _check_outputs(
    output: Path | None, plot: Path | None, panels: str | None, exit_chart: Path | None
) -> None:
    check_output(output)
    check_plot(plot)
    check_plot(exit_chart)
    if plot and exit_chart and plot.resolve() == exit_chart.resolve():
        raise click.UsageError("--plot and --exit-chart need different files")
    if panels:
        from ..experiments.sweep_plot import check_panels

        check_panels(panels.split(","))


def _curves(
    scenarios: list[Scenario],
    grants: Path | None,
    snr: list[float],
    ebn0: list[float] | None,
    policies: tuple[str, ...],
    true_channel: bool,
    min_errors: int,
    max_packets: int,
    **receiver: Any,
) -> Curves:
    if ebn0 and click.get_current_context().get_parameter_source("snr") != ParameterSource.DEFAULT:
        raise click.UsageError("give one of --snr and --ebn0")
    if grants and not all(isinstance(each.link, Cell) for each in scenarios):
        raise click.UsageError("--grants needs a cell file as --link")
    given = {name: value for name, value in receiver.items() if value not in (None, ())}
    limits = {"min_errors": min_errors, "max_packets": max_packets, "by_ebn0": bool(ebn0)}
    return Curves(sweeps(scenarios, ebn0 or snr, policies, true_channel, given, grants, **limits))


def _print(curves: Curves, each_pass: bool, stderr: bool) -> None:
    """A table for each curve, since a column for its name would not fit in a terminal."""
    links = [sweep.scenario.link for sweep in curves.sweeps]
    harq = any(isinstance(link, Cell) or link.transmissions > 1 for link in links)
    for label in curves.labels:
        points = [point for point in curves.points if point["curve"] == label]
        rows = [_row(point, harq) for point in points]
        filled = [name for name in rows[0] if any(row[name] for row in rows)]
        click.echo(f"{curves.title}: {label}", err=stderr)
        print_table(filled, [[row[name] for name in filled] for row in rows], stderr=stderr)
        if each_pass and points[0]["pass_per"]:
            print_rows([row for point in points for row in _pass_rows(point)], "", stderr)


def _row(point: dict[str, Any], harq: bool) -> dict[str, str]:
    def shown(key: str, style: str) -> str:
        return "" if point[key] is None else format(point[key], style)

    return {
        "SNR": shown("snr_db", ".4g"),
        "Eb/N0": shown("ebn0_db", ".1f"),
        "Packets": str(point["packets"]),
        "Errors": "+".join(map(str, point["errors"])),
        "Undetected": str(point["undetected"] or ""),
        "PER": shown("per", ".2e"),
        "95% interval": "{:.1e}-{:.1e}".format(*point["per_interval"]),
        "BER": shown("ber", ".1e"),
        "Coded\nBER": shown("coded_ber", ".1e"),
        "Passes": shown("mean_passes", ".2f"),
        "Mb/s": shown("throughput_mbps", ".2f"),
        "Of peak": shown("throughput", ".1%") * harq,
    }


def _pass_rows(point: dict[str, Any]) -> list[dict[str, str]]:
    keys = {"PER": "pass_per", "BER": "pass_ber", "Coded BER": "pass_coded_ber"}
    return [
        {"SNR": f"{point['snr_db']:.4g}", "After pass": str(index + 1)}
        | {name: f"{point[key][index]:.2e}" for name, key in keys.items()}
        for index in range(len(point["pass_per"]))
    ]
