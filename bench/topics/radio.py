"""Whole flowgraphs with synchronisation, and the commands. Times are by the wall clock."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks
from gnuradio.blindrx.blindrx_python import kernels
from gnuradio.blindrx.radio.flow import Flow

from ..harness import Peers, Row, seconds

COMMAND = [sys.executable, "-m", "gnuradio.blindrx"]


def on_air(link: Any, packets: int, snr_db: float) -> np.ndarray:
    """(antennas, samples) on EVA. Each burst fades on its own."""
    flow, parts = Flow(threading.Event()), []
    payloads = np.random.default_rng(7).integers(0, 256, packets * sum(link.user_bytes), np.uint8)
    sender = blindrx.transmitter(link, link.layers**-0.5)
    flow.connect(flow.source(iter([[payloads]]), np.uint8), sender)
    sink = flow.sink(lambda *layers: parts.append(np.array(layers)), [np.complex64] * link.layers)
    flow.connect_all(link.layers, sender, sink)
    flow.run_until()
    bursts = np.hstack(parts).reshape(link.layers, packets, -1).swapaxes(0, 1)
    return np.hstack(blindrx.Channel(link, "eva", seed=7).apply(bursts, snr_db))


def synchronisation(name: str, packets: int) -> Iterator[Row]:
    link = blindrx.Link.load(name)
    iq = on_air(link, packets, 14)
    noise = np.random.default_rng(7).standard_normal((2, 2 * iq.shape[1]), np.float32)
    for what, samples in ("packets", iq), ("noise", noise.view(np.complex64)):
        spent = seconds(partial(kernels.synchronize, link, samples))
        speed = samples.shape[1] / link.sample_rate / spent
        yield Row(f"Synchronisation alone, `{name}`, {what}, one thread", speed, "x real time")


def throughput(name: str, policy: str, snr_db: float, packets: int, rounds: int) -> Row:
    link, flow = blindrx.Link.load(name), Flow(threading.Event())
    iq = on_air(link, packets, snr_db)
    loss = {"loss": 0.005} if policy == "adaptive" else {}
    receiver = blindrx.receiver(link, policy=policy, **loss)
    delivered = blocks.null_sink(1)
    flow.connect_all(2, flow.source(iter([iq] * rounds), np.complex64, 2), receiver)
    flow.connect((receiver, 0), delivered)
    wall, cpu = time.perf_counter(), time.process_time()
    flow.run()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    signal = rounds * iq.shape[1] / link.sample_rate
    per = 1 - delivered.nitems_read(0) / (rounds * packets * sum(link.user_bytes))
    note = f"{per:.2%} of the bytes lost; {signal / cpu:.3g} x for each core"
    work = f"`receiver` block, `{name}`, {policy}, EVA {snr_db:g} dB"
    return Row(work, signal / wall, "x real time", note=note)


def latency(policy: str, packets: int = 1000) -> Row:
    """From handing over a burst's end until a Python sink has its report."""
    link, flow = blindrx.Link.load("paper"), Flow(threading.Event())
    bursts = on_air(link, packets, 14).reshape(2, packets, -1).swapaxes(0, 1)
    arrived, delays, sent = threading.Semaphore(0), [], 0.0

    def one_by_one() -> Iterator[np.ndarray]:
        nonlocal sent
        for burst in bursts:
            yield burst[:, :-100]
            time.sleep(0.002)
            sent = time.perf_counter()
            yield burst[:, -100:]
            arrived.acquire(timeout=0.2)

    def take(_reports: np.ndarray) -> None:
        delays.append(1e3 * (time.perf_counter() - sent))
        arrived.release()

    receiver = blindrx.receiver(link, policy=policy, live=True)
    flow.connect_all(2, flow.source(one_by_one(), np.complex64, 2), receiver)
    flow.connect((receiver, 1), flow.sink(take, [link.report_dtype]))
    flow.run_until()
    work = f"Latency of a lone packet, `paper`, {policy}, EVA 14 dB, 99th percentile"
    return Row(
        work,
        float(np.percentile(delays, 99)),
        "ms",
        note=f"median {np.median(delays):.2f} ms",
    )


def run(folder: Path, *args: object) -> float:
    """A command's seconds."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    subprocess.run([*COMMAND, *map(str, args)], cwd=folder, stdout=quiet, stderr=quiet, check=True)
    return time.perf_counter() - start


def peak_megabytes(*args: str, stdin: Any) -> float:
    """A child's peak starts from its parent's, so a small parent runs the command."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", parent, *COMMAND, *args]
    return int(subprocess.check_output(line, stdin=stdin, stderr=subprocess.DEVNULL)) / 1024


def commands(folder: Path) -> Iterator[Row]:
    link = blindrx.Link.load("paper")
    burst = kernels.burst_length(link) / link.sample_rate
    (folder / "short").write_bytes(os.urandom(2000))
    for args in ("tx", "short", "-o", "a.sigmf-meta"), ("rx", "a.sigmf-meta", "-o", "got"):
        spent = min(run(folder, *args) for _ in range(3))
        yield Row(f"`{args[0]}` of a file of 2 kB", spent, "s", note="start-up included")
    packets, pattern = 50_000, ("--test-pattern", "--format", "ci16")
    for work, words in (
        ("`tx` to a ci16 file", ("tx", *pattern, "--packets", packets, "-o", "b")),
        ("`rx` of that file", ("rx", *pattern, "b")),
        ("`rx --json` of that file", ("rx", "--format", "ci16", "--json", "b")),
    ):
        spent = run(folder, *words)
        yield Row(work, packets * burst / spent, "x real time", note="start-up included")
    for count in 15_000, 150_000:
        send = [*COMMAND, "tx", *pattern, "--packets", str(count), "-o", "-"]
        with subprocess.Popen(send, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as sender:
            peak = peak_megabytes("rx", *pattern, "-", stdin=sender.stdout)
        work = f"Memory of `rx`, {count * burst:.0f} s of signal"
        yield Row(work, peak, "MB")


def measure(_peers: Peers) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from commands(Path(folder))
    yield from synchronisation("paper", 500)
    yield from synchronisation("lte-1.4mhz", 200)
    for policy in "cascade", "adaptive":
        yield throughput("paper", policy, 14, 4000, 12)
        yield latency(policy)
        yield throughput("lte-20mhz-2users", policy, 11.5, 500, 4)
