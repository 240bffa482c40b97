"""`blindrx demo`."""

import threading
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from .. import blindrx_python as blocks
from ..analysis.summary import Summary
from ..experiments.cell_sweep import cell_air
from ..experiments.point import Point
from ..experiments.polar_streams import over_awgn, random_bits
from ..experiments.scenario import Scenario
from ..experiments.sweep_plot import plot_sweep
from ..files import check_plot, save_figure
from ..io.streams import stop_on_signals
from ..phy.cell import Cell
from ..phy.channel import Channel
from ..phy.front_end import equalize
from ..phy.grant_table import GrantTable
from ..phy.link import Link, Status
from ..phy.nr_polar import nr_polar_code
from ..radio.cell_analysis import analyze
from ..radio.flow import Flow
from ..reception.packet_receiver import packet_receiver
from ..recognition.recognize import recognize_polar
from ..routing.router import Router
from .analysis_report import describe_cell, device_rows
from .console import print_rows, print_table, progress, say

_SNRS_DB = (8, 11, 14, 17, 20)
# Each policy, its `loss`, and what it does.
_POLICIES = (
    ("fixed:0", None, "linear MMSE"),
    ("fixed:8", None, "all eight iterations"),
    ("cascade", None, "until the CRC holds"),
    ("branch", None, "the CNN picks R_0 or R_8"),
    ("adaptive", 0.005, "the CNN skips the hopeless, within 0.005 of PER"),
)
_COLUMNS = ("Policy", "PER", "Passes", "Packets/s", "")


@click.command("demo")
@click.option("--packets", type=click.IntRange(1, 10**6), default=4000, help="At each SNR.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), default="blindrx-demo.png")
@click.option("--seed", type=click.IntRange(0, 2**48), default=0)
def command(packets: int, plot: Path, seed: int) -> None:
    """Receive, recognise and analyse simulated signals, with nothing to configure."""
    check_plot(plot)
    link = Link.load("paper")
    payloads = link.random_payloads(packets, np.random.default_rng(seed))
    channel, router = Channel(link, "eva", seed=seed), Router.load(link, "pilot")
    points, rows = [], []
    with progress() as bar, stop_on_signals() as stop:
        for name, loss, meaning in bar.track(_POLICIES, description="Receiving"):
            whole, start = Point(name, 0), time.perf_counter()
            for snr_db in _SNRS_DB:
                receiver = packet_receiver(link, policy=name, model=router, loss=loss)
                point = _count(
                    name, snr_db, payloads, _run(link, channel, snr_db, payloads, receiver, stop)
                )
                points.append(point.summary())
                whole.add(point)
            rate, totals = whole.packets / (time.perf_counter() - start), whole.summary()
            rows.append(
                [
                    name,
                    f"{totals['per']:.3f}",
                    f"{totals['mean_passes']:.2f}",
                    f"{rate:,.0f}",
                    meaning,
                ]
            )

    title = f"2x2 SC-FDMA over EVA fading, {_SNRS_DB[0]} to {_SNRS_DB[-1]} dB"
    print_table(_COLUMNS, rows, f"1. {title}. Rates include transmitter and channel.")
    cell_plot = plot.with_stem(f"{plot.stem}-cell")
    _analyse(seed, cell_plot)
    _recognise(seed)
    _recognise_nr(seed)
    save_figure(plot, plot_sweep(points, title))
    say(f"\nSaved {plot} and {cell_plot}")


def _run(
    link: Link,
    channel: Channel,
    snr_db: float,
    payloads: NDArray[np.uint8],
    receiver: Any,
    stop: threading.Event,
) -> NDArray[Any]:
    """One flowgraph from payloads to reports."""
    flow, reports = Flow(stop), []
    encoder = blocks.packet_encoder(link)
    fading = blocks.fading_channel(channel, snr_db, link.packet_samples)
    flow.connect(flow.source(iter([[payloads.ravel()]]), np.uint8), encoder)
    flow.connect_all(link.layers, encoder, blocks.scfdma_modulator(link), fading, receiver)
    flow.connect(receiver, flow.sink(lambda part: reports.append(part.copy()), [link.report_dtype]))
    flow.run_until()
    if stop.is_set():
        raise click.Abort
    return np.concatenate(reports)


def _count(name: str, snr_db: float, payloads: NDArray[np.uint8], reports: NDArray[Any]) -> Point:
    lost = (reports["status"] != Status.DELIVERED) | (reports["payload"] != payloads).any(axis=1)
    count, errors = len(payloads), int(lost.sum())
    return Point(
        name,
        snr_db,
        packets=count,
        passes=int(reports["passes"].sum()),
        groups=count,
        squared_errors=errors,
        errors=[errors],
        transmissions=[count],
    )


def _analyse(seed: int, plot: Path) -> None:
    """The analyser gets the samples and two of the three devices' RNTIs, and no more."""
    users = [{"rnti": rnti} for rnti in (61, 62, 63)]
    keys = {"frame": "lte", "bandwidth_prb": 25, "cell_id": 301, "group_hopping": True}
    cell = Cell(keys | {"user": users})
    grants = GrantTable.random(cell, 40, seed)
    options = {"power_db": (0, -9, -14), "delay_us": (0, 0.8, -0.4), "offset_hz": (900, 1100, 750)}
    iq = np.hstack(list(cell_air(Scenario(cell, ("epa",), 2, seed, options), grants, 26)))
    found = analyze(iq, (61, 62), sample_rate=cell.sample_rate)

    click.echo(f"\n2. An LTE uplink of {len(grants)} transmissions, with only two RNTIs known.")
    click.echo(f"   Sent:  {describe_cell(cell)}\n   Found: {describe_cell(found.cell)}")
    print_rows(device_rows(Summary(found.transmissions)), "", False)
    save_figure(plot, found.plot(describe_cell(found.cell)))


def _recognise(seed: int) -> None:
    """The recogniser gets the equaliser's soft bits from the middle of a word on, and no more."""
    link, snr_db, skipped = Link.load("paper-polar"), 14, 333
    payloads = link.random_payloads(100, np.random.default_rng(seed))
    received = Channel(link, "eva", seed=seed).apply(link.transmit(payloads), snr_db)
    soft = equalize(link, received)[0].ravel()[skipped:]
    found, code = recognize_polar(soft), link.polar_code

    click.echo(
        f"\n3. A polar code over the same channel at {snr_db} dB, undisclosed to the receiver."
    )
    click.echo(
        f"   Sent: ({code.length}, {code.info_bits}), {link.settings['construction']}, {code.crc}"
    )
    click.echo(f"   Verdict: {found}")
    if found.detected:
        decoded, sent = found.decode(soft), np.unpackbits(payloads).reshape(-1, code.payload_bits)
        right = _count_right(decoded.bits, sent)
        click.echo(f"   CRC found: {decoded.crc}. Words decoded right: {right} of {len(sent) - 1}")


def _recognise_nr(seed: int) -> None:
    """A downlink control channel's words, punctured and scrambled, from the middle of one on."""
    code, es_n0_db = nr_polar_code("dci", 41, 216, rnti=0x4601, c_init=500), 3
    rng = np.random.default_rng(seed)
    sent = random_bits(rng, 101, code.payload_bits)
    soft = over_awgn(code.encode(sent), es_n0_db, rng).ravel()[77:]
    found = recognize_polar(soft)

    click.echo(f"\n4. A 5G NR control channel in noise at {es_n0_db} dB, with nothing known.")
    click.echo(
        f"   Sent: {code.payload_bits} bits of DCI in {code.sent_bits}, RNTI 0x4601, scrambled"
    )
    click.echo(f"   Verdict: {found}")
    if found.detected:
        right = _count_right(found.decode(soft).bits, sent)
        click.echo(f"   Payloads decoded right: {right} of {len(sent) - 1}")


def _count_right(decoded: NDArray[np.uint8], sent: NDArray[np.uint8]) -> int:
    return len({row.tobytes() for row in decoded} & {row.tobytes() for row in sent})
