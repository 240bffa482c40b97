"""Options that the commands which simulate have in common."""

import functools
import math
from collections.abc import Callable
from typing import Any

import click

from ..experiments.scenario import Scenario
from ..io.streams import refuse_overwriting
from ..phy.channel import CORRELATIONS
from ..phy.link import Link
from ..phy.profiles import PROFILES
from .console import option_group
from .settings_files import settings_files

_MOST_VALUES = 1000


def numbers(text: str) -> list[float]:
    """From "8,10,14", or "8:30:2" with both ends included."""
    values: list[float] = []
    for part in text.split(","):
        start, *rest = (float(number) for number in part.split(":"))
        stop, step = (*rest, 1.0)[:2] if rest else (start, 1.0)
        if len(rest) > 2 or not step > 0 or not 0 <= (stop - start) / step < _MOST_VALUES:
            raise ValueError(f"{part!r} is not a number or START:STOP:STEP, with STOP above START")
        values += [
            round(start + i * step, 9) for i in range(math.floor((stop - start) / step + 1e-9) + 1)
        ]
    return values


worker_options = option_group(
    click.option(
        "--workers", "worker_count", type=click.IntRange(1), help="Threads.  [default: all cores]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)


def scenario_options(
    link: str, profile: str, load: Callable[[str], Any] = Link.load
) -> Callable[[Any], Any]:
    """Adds the options of a `Scenario`, with these defaults, and passes it as `scenario`."""
    add_options = option_group(
        click.option("--link", default=link, help="A preset or a TOML file."),
        click.option(
            "--profile",
            "--channel",
            default=profile,
            help=f"One of {', '.join(PROFILES)}, or several with commas.",
        ),
        click.option("--antennas", type=click.IntRange(1, 4), default=2, help="Receive antennas."),
        click.option("--doppler-hz", type=float, help="In place of the profile's own."),
        click.option(
            "--correlation",
            type=click.Choice(list(CORRELATIONS)),
            default="low",
            help="Between antennas.",
        ),
        click.option(
            "--power-db", type=numbers, default="0", help="Of each layer or user, such as 0,-10."
        ),
        click.option("--delay-us", type=numbers, default="0", help="Timing offset of each."),
        click.option("--offset-hz", type=numbers, default="0", help="Frequency offset of each."),
        click.option(
            "--seed",
            type=click.IntRange(0, 2**48),
            default=0,
            help="Of payloads, fading and noise.",
        ),
    )

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def with_scenario(link: str, profile: str, antennas: int, seed: int, **rest: Any) -> None:
            names = ("doppler_hz", "correlation", "power_db", "delay_us", "offset_hz")
            options = {name: rest.pop(name) for name in names}
            written = [rest[name] for name in ("output", "plot") if rest.get(name)]
            read = settings_files(link, rest.get("model"))
            read += [rest["grants"]] if rest.get("grants") else []
            refuse_overwriting(written, read)
            scenario = Scenario(load(link), tuple(profile.split(",")), antennas, seed, options)
            command(scenario=scenario, **rest)

        return add_options(with_scenario)

    return decorate
