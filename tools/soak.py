"""Runs the whole receiver for long under overload: `./run python tools/soak.py`.

Bursts come faster than the CPU decodes them, and now and then samples are dropped, as in a radio's
overflow. It fails if memory grows, if a payload is wrong, or if a packet goes unreported.
"""

import json
import resource
import threading
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
from gnuradio import blindrx
from gnuradio.blindrx.blindrx_python import kernels
from gnuradio.blindrx.radio.flow import Flow

LINK = blindrx.Link.load("paper")
DISTINCT_PACKETS, SNR_DB = 2000, 9
MOST_GROWTH_MB = 10


def faded_bursts(payloads: Any) -> Any:
    """(antennas, samples), with fading of its own for each burst."""
    flow, sender, parts = Flow(threading.Event()), blindrx.transmitter(LINK, amplitude=0.5**0.5), []
    flow.connect(flow.source(iter([[payloads.ravel()]]), np.uint8), sender)
    flow.connect_all(2, sender, flow.sink(lambda *x: parts.append(np.array(x)), [np.complex64] * 2))
    flow.run_until()
    bursts = np.hstack(parts).reshape(2, len(payloads), -1).swapaxes(0, 1)
    return np.hstack(list(blindrx.Channel(LINK, "eva").apply(bursts, SNR_DB)))


class Soak:
    def __init__(self, packets: int) -> None:
        self._rng = np.random.default_rng(0)
        self._payloads = LINK.random_payloads(DISTINCT_PACKETS, self._rng)
        self._payloads[:, :2] = np.arange(DISTINCT_PACKETS, dtype="<u2")[:, None].view(np.uint8)
        self._rounds = -(-packets // DISTINCT_PACKETS)
        self._statuses = np.zeros(len(blindrx.Status), int)
        self._peaks_mb: list[float] = []
        self.counts = dict.fromkeys(("sent", "overflows", "found", "wrong"), 0)

    def _samples(self, stream: Any) -> Iterator[list[Any]]:
        burst = stream.shape[1] // DISTINCT_PACKETS
        for _ in range(self._rounds):
            start = self._rng.integers(stream.shape[1] - 10 * burst)
            end = start + self._rng.integers(10 * burst)
            yield from (list(stream[:, :start]), list(stream[:, end:]))
            touched = -(-end // burst) - start // burst
            self.counts["sent"] += DISTINCT_PACKETS - int(touched)
            self.counts["overflows"] += 1
            self._peaks_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

    def _count_found(self, arrivals: Any) -> None:
        self.counts["found"] += len(arrivals)

    def _count_reports(self, reports: Any) -> None:
        self._statuses += np.bincount(reports["status"], minlength=len(blindrx.Status))
        payloads = reports["payload"][reports["status"] == blindrx.Status.DELIVERED]
        sent = self._payloads[payloads[:, :2].copy().view("<u2")[:, 0] % DISTINCT_PACKETS]
        self.counts["wrong"] += int((payloads != sent).any(1).sum())

    def run(self) -> dict[str, Any]:
        flow, sync = Flow(threading.Event()), blindrx.burst_sync(LINK)
        receiver = blindrx.packet_receiver(LINK, policy="adaptive", live=True)
        source = flow.source(self._samples(faded_bursts(self._payloads)), np.complex64, 2)
        flow.connect_all(2, source, sync, receiver)
        flow.connect((sync, 2), flow.sink(self._count_found, [kernels.arrival_dtype]))
        flow.connect(receiver, flow.sink(self._count_reports, [LINK.report_dtype]))
        flow.run_until()
        outcomes = {status.name.lower(): int(self._statuses[status]) for status in blindrx.Status}
        settled = self._peaks_mb[len(self._peaks_mb) // 5]
        return self.counts | outcomes | {"settled_mb": settled, "final_mb": self._peaks_mb[-1]}


@click.command()
@click.option("--packets", type=click.IntRange(DISTINCT_PACKETS), default=10_000_000)
def main(packets: int) -> None:
    """Print the counts as JSON. `sent` leaves out the bursts that an overflow touched."""
    result = Soak(packets).run()
    click.echo(json.dumps(result))
    if result["delivered"] + result["failed"] + result["shed"] != result["found"]:
        raise click.ClickException("reports and packets found differ in number")
    # A 24-bit CRC passes one wrong word in 17 million, and a packet is checked up to 72 times.
    if result["wrong"] > 72 * result["found"] / 2**24:
        raise click.ClickException("more payloads are wrong than the CRC explains")
    if result["final_mb"] - result["settled_mb"] > MOST_GROWTH_MB:
        raise click.ClickException("memory grew")


main()
