"""`./run bench`: prints the speed table as Markdown."""

import pkgutil
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import click
from gnuradio import blindrx

from . import topics
from .harness import Peers, Row

TOPICS = [module.name for module in pkgutil.iter_modules(topics.__path__)]


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def line(row: Row) -> str:
    other = ratio = ""
    if row.other_value is not None:
        other = f"{row.other} {figure(row.other_value)}"
        ratio = f"{row.value / row.other_value:.2f}"
    return f"| {row.work} | {figure(row.value)} {row.unit} | {other} | {ratio} | {row.note} |"


def print_topic(topic: str, peers: Peers) -> None:
    click.echo(f"\n### {topic.capitalize()}, {blindrx.vector_target()}\n")
    click.echo("| Work | Ours | Beside | Ratio | Note |\n| --- | --- | --- | --- | --- |")
    for row in import_module(f"{topics.__name__}.{topic}").measure(peers):
        click.echo(line(row))


@click.command()
@click.argument("chosen", nargs=-1, type=click.Choice(TOPICS))
@click.option("--peer", multiple=True, metavar="NAME=PATH", help="A peer program to time too.")
@click.option("--target", type=click.Choice(blindrx.vector_targets()), help="Instruction set.")
def main(chosen: tuple[str, ...], peer: tuple[str, ...], target: str | None) -> None:
    """Time the chosen topics, or all."""
    peers = Peers({name: Path(path) for name, _, path in (text.partition("=") for text in peer)})
    if target:
        blindrx.use_vector_target(target)
    # Each in a process of its own, since a command's peak memory starts from its parent's.
    for topic in chosen or TOPICS:
        process = get_context("fork").Process(target=print_topic, args=(topic, peers))
        process.start()
        process.join()
        if process.exitcode:
            raise click.ClickException(f"the topic {topic} failed")


main(prog_name="./run bench")
