"""Options that the commands which simulate have in common."""

import functools
import math
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..experiments.scenario import scenarios
from ..io.recording import MAX_ANTENNAS
from ..io.streams import refuse_overwriting
from ..phy.correlation import CORRELATIONS
from ..phy.impairments import Impairments
from ..phy.link import Link
from ..phy.profiles import PROFILE_NAMES, DelayProfile, ImpulseResponses, load_array
from .console import option_group
from .settings_files import settings_files

FILE = click.Path(dir_okay=False, path_type=Path)
_MOST_VALUES = 1000
_CHANNEL_OPTIONS = ("doppler_hz", "correlation", "power_db", "delay_us", "offset_hz")
_OUTPUTS = ("output", "plot", "exit_chart")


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


def counts(text: str) -> list[int]:
    return [click.IntRange(1, MAX_ANTENNAS)(part) for part in str(text).split(",")]


def correlation(text: str) -> Any:
    """A name, a .npy file, numbers, or a matrix whose rows end in semicolons."""
    if text.lower() in CORRELATIONS:
        return text.lower()
    if text.lower().endswith(".npy"):
        return Path(text)
    try:
        rows = [[complex(each) for each in row.split(",")] for row in text.split(";")]
    except ValueError:
        raise ValueError(
            f"{text!r} is not {', '.join(CORRELATIONS)}, numbers, a matrix or a .npy file"
        ) from None
    if len({len(row) for row in rows}) > 1:
        raise ValueError("the rows of a matrix must have one length")
    plain = [[each if each.imag else each.real for each in row] for row in rows]
    return plain if len(plain) > 1 else plain[0]


worker_options = option_group(
    click.option(
        "--workers", "worker_count", type=click.IntRange(1), help="Threads.  [default: all cores]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)

_channel_options = option_group(
    click.option("--delays-ns", type=numbers, help="Your own delay profile, with --powers-db."),
    click.option("--powers-db", type=numbers, help="One for each of its paths."),
    click.option(
        "--responses",
        type=FILE,
        multiple=True,
        help="Your own impulse responses: a .npy file of (realisations, antennas, layers, taps).",
    ),
    click.option("--doppler-hz", type=float, help="In place of the profile's own."),
    click.option(
        "--correlation",
        type=correlation,
        default="low",
        help=f"Between antennas: {', '.join(CORRELATIONS)}, a number, RECEIVE,TRANSMIT, or a "
        "matrix as '1,0.5;0.5,1' or in a .npy file.",
    ),
    click.option(
        "--power-db", type=numbers, default="0", help="Of each layer or user, such as 0,-10."
    ),
    click.option("--delay-us", type=numbers, default="0", help="Timing offset of each."),
    click.option("--offset-hz", type=numbers, default="0", help="Frequency offset of each."),
    click.option("--backoff-db", type=float, help="A power amplifier, this far below saturation."),
    click.option("--smoothness", type=float, help="Of that amplifier's Rapp model.  [default: 3]"),
    click.option("--linewidth-hz", type=float, help="The transmitter's phase noise."),
    click.option("--iq-gain-db", type=float, help="Its I/Q imbalance in gain,"),
    click.option("--iq-phase-deg", type=float, help="and in phase."),
    click.option("--leakage-dbc", type=float, help="Its carrier leakage."),
    click.option(
        "--seed", type=click.IntRange(0, 2**48), default=0, help="Of payloads, fading and noise."
    ),
)


def scenario_options(
    link: str, profile: str, load: Callable[[str], Any] = Link.load, compares: bool = False
) -> Callable[[Any], Any]:
    """Adds the options of a `Scenario`, with these defaults, and passes it as `scenario`.

    A command that `compares` gets `scenarios`: one for each link, channel and number of antennas.
    """
    repeat = " Repeat it to compare." * compares
    add_options = option_group(
        click.option(
            "--link", multiple=True, default=[link], help=f"A preset or a TOML file.{repeat}"
        ),
        click.option(
            "--profile",
            "--channel",
            multiple=True,
            default=[profile],
            help=f"One of {PROFILE_NAMES}. Several with commas are mixed.{repeat}",
        ),
        click.option(
            "--antennas",
            type=counts,
            multiple=True,
            default=["2"],
            help=f"Receive antennas, 1 to 4.{repeat}",
        ),
        _channel_options,
    )

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def with_scenario(link: tuple[str, ...], antennas: Any, seed: int, **rest: Any) -> None:
            options = {name: rest.pop(name) for name in _CHANNEL_OPTIONS}
            read = [path for each in link for path in settings_files(each, rest.get("model"))]
            read += [*rest["responses"], *filter(None, [rest.get("grants")])]
            if isinstance(path := options["correlation"], Path):
                read.append(path)
                options["correlation"] = load_array(path)
            refuse_overwriting([rest[name] for name in _OUTPUTS if rest.get(name)], read)
            made = scenarios(
                [load(each) for each in dict.fromkeys(link)],
                _profiles(rest),
                list(dict.fromkeys(count for each in antennas for count in each)),
                _impairments(rest),
                seed,
                options,
            )
            if compares:
                return command(scenarios=made, **rest)
            if len(made) > 1:
                raise click.UsageError(
                    "give one link, one number of antennas, and one of --profile, --delays-ns and "
                    "--responses"
                )
            return command(scenario=made[0], **rest)

        return add_options(with_scenario)

    return decorate


def _profiles(options: dict[str, Any]) -> list[Any]:
    """Takes their options out. The default profile holds only if no channel is given."""
    named, delays, powers, files = map(
        options.pop, ("profile", "delays_ns", "powers_db", "responses")
    )
    if bool(delays) != bool(powers):
        raise click.UsageError("--delays-ns and --powers-db go together")
    own: list[Any] = [DelayProfile(delays, powers)] if delays else []
    own += map(ImpulseResponses.load, files)
    is_default = (
        click.get_current_context().get_parameter_source("profile") == ParameterSource.DEFAULT
    )
    return own if own and is_default else [*dict.fromkeys(named), *own]


def _impairments(options: dict[str, Any]) -> Impairments | None:
    """Takes their options out."""
    given = {
        f.name: value for f in fields(Impairments) if (value := options.pop(f.name)) is not None
    }
    if "smoothness" in given and "backoff_db" not in given:
        raise click.UsageError("--smoothness needs --backoff-db")
    return Impairments(**given) if given else None
