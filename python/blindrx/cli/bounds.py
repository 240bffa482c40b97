"""`blindrx bounds`."""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from ..recognition.bounds import BASES, error_bounds, log_overlap_range, snr_needed, words_needed
from ..recognition.density import synthetic_channels
from .console import json_option, print_json, print_table
from .simulation_options import numbers

Record = dict[str, Any]

_HEADINGS = {
    "es_n0_db": "Es/N0 dB",
    "words": "Words",
    "position": "Position",
    "z": "Z",
    "omega": "Omega",
    "omega_least": "Omega from",
    "omega_most": "Omega to",
    "lower": "Error at least",
    "upper": "Error at most",
    "words_necessary": "Words necessary",
    "words_enough": "Words enough",
    "es_n0_db_necessary": "Es/N0 dB necessary",
    "es_n0_db_enough": "Es/N0 dB enough",
}


@click.command("bounds")
@click.option("--length", type=int, default=64, help="Of the code.")
@click.option("--words", type=numbers, help="Codewords received: a list, or START:STOP:STEP.")
@click.option("--snr", type=numbers, help="Es/N0 in dB: a list, or START:STOP:STEP.")
@click.option("--target", type=float, default=0.01, help="The chance of a wrong set to reach.")
@click.option("--basis", type=click.Choice(BASES), default="omega", help="The paper plots z.")
@click.option("--positions", is_flag=True, help="Give Z, Omega and the bounds of each position.")
@json_option
def command(
    length: int,
    words: list[float] | None,
    snr: list[float] | None,
    target: float,
    basis: str,
    positions: bool,
    as_json: bool,
) -> None:
    """Bound the error of the threshold rule of Tu et al.

    With --words and --snr, bounds the chance of a wrong set. With --snr alone, says how many words
    reach the target, and with --words alone, what SNR does. The default recogniser needs far less.
    """
    title = f"Length {length}, from {basis.capitalize()}"
    if positions and not (words and snr):
        raise ValueError("--positions needs both --words and --snr")
    if words and snr:
        records = list(_errors(length, words, snr, basis, positions))
    else:
        title += f", target {target:g}"
        records = list(_needs(length, words or [100], snr, target, basis))
    if as_json:
        for record in records:
            print_json({"length": length, "basis": basis} | record)
        return
    rows = [
        ["out of reach" if v is None else f"{v:.6g}" for v in each.values()] for each in records
    ]
    print_table([_HEADINGS[key] for key in records[0]], rows, title)


def _errors(
    length: int, words: list[float], snr: list[float], basis: str, positions: bool
) -> Iterator[Record]:
    for es_n0_db in snr:
        channels = synthetic_channels(length, es_n0_db)
        for count in words:
            bounds, point = (
                error_bounds(channels, count, basis),
                {"es_n0_db": es_n0_db, "words": count},
            )
            if not positions:
                yield point | {"lower": bounds.lower, "upper": min(bounds.upper, 1.0)}
                continue
            least, most = np.exp(log_overlap_range(channels))
            columns = {"z": channels.z, "omega": channels.omega}
            columns |= {"omega_least": least, "omega_most": most}
            columns |= {"lower": bounds.position_lower, "upper": bounds.position_upper}
            for at in range(length):
                yield point | {"position": at} | {key: each[at] for key, each in columns.items()}


def _needs(
    length: int, words: list[float], snr: list[float] | None, target: float, basis: str
) -> Iterator[Record]:
    for es_n0_db in snr or ():
        necessary, enough = words_needed(synthetic_channels(length, es_n0_db), target, basis)
        yield {"es_n0_db": es_n0_db, "words_necessary": necessary, "words_enough": enough}
    for count in () if snr else words:
        low, high = (each and round(each, 2) for each in snr_needed(length, count, target, basis))
        yield {"words": count, "es_n0_db_necessary": low, "es_n0_db_enough": high}
