"""A data set of the packets in a recording, which their CRC labels."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, gr
from numpy.typing import NDArray

from ..blindrx_python import burst_sync, kernels
from ..experiments.dataset import Arrays, ChunkFolder, Labeller, joined, note_of
from ..experiments.traffic import Packets
from ..io.recording import Recording
from ..io.streams import refuse_overwriting, stop_on_signals
from ..phy.link import Link
from ..radio.flow import Flow
from ..radio.resampling import Resampling

# A stretch this long counts as one channel realisation; in a short recording, a tenth of it does.
_REALISATION_SECONDS = 0.1
_CHUNK_PACKETS = 4096


def write_recorded(
    output: Path, link: Link, paths: Sequence[Path], aligned: bool, inputs: Sequence[str]
) -> None:
    recording = Recording.open(paths, link.sample_rate, link.layers)
    refuse_overwriting([output], recording.paths)
    seconds = recording.length / recording.sample_rate
    stretch = link.sample_rate * min(seconds / 10 or np.inf, _REALISATION_SECONDS)
    source = {"link": link.name, "link_settings": link.settings, "antennas": recording.antennas}
    source["recordings"] = [path.name for path in paths]

    labeller = Labeller(link, recording.antennas, inputs)
    unsaved: list[Arrays] = []
    saved: list[int] = []
    with ChunkFolder(output, source, resumable=False) as folder:

        def save() -> None:
            if unsaved:
                folder.add(len(saved), joined(unsaved))
                saved.append(sum(len(part["passes"]) for part in unsaved))
                unsaved.clear()

        def take(iq: NDArray[Any], numbers: NDArray[Any], starts: NDArray[Any]) -> None:
            unsaved.append(labeller.label(Packets(iq, numbers, starts // stretch)))
            if sum(len(part["passes"]) for part in unsaved) >= _CHUNK_PACKETS:
                save()

        with stop_on_signals() as stop:
            _play(link, recording, aligned, take, stop)
        if stop.is_set():
            raise KeyboardInterrupt
        save()
        if not sum(saved):
            raise ValueError(f"{paths[0]} holds no packet of the link {link.name}")
        folder.finish(range(len(saved)), note_of(source, sum(saved)))


def _play(
    link: Link,
    recording: Recording,
    aligned: bool,
    take: Callable[..., None],
    stop: threading.Event,
) -> None:
    """Calls `take` with batches of aligned packets, their numbers and their first samples."""
    antennas, length, count = recording.antennas, link.packet_samples, 0

    def take_aligned(*each: NDArray[Any]) -> None:
        nonlocal count
        numbers = np.arange(count, count := count + len(each[0]))
        take(np.stack(each, 1), numbers, numbers * length)

    def take_found(*each: NDArray[Any]) -> None:
        take(np.stack(each[:-1], 1), each[-1]["packet"], each[-1]["start"])

    flow, resampling = Flow(stop), Resampling(link, recording.sample_rate)
    chunks = resampling.padded(recording.chunks(stop=flow.stopping), antennas)
    source = flow.source(chunks, np.complex64, antennas)
    packets = [(np.complex64, (length,))] * antennas
    sync = None if aligned else burst_sync(link, antennas)
    if sync:
        sink = flow.sink(take_found, [*packets, kernels.arrival_dtype])
        flow.connect((sync, antennas), (sink, antennas))
    else:
        sink = flow.sink(take_aligned, packets)
    for port in range(antennas):
        front = [(source, port), *resampling.blocks(), *([(sync, port)] if sync else [])]
        flow.connect(*front, blocks.stream_to_vector(gr.sizeof_gr_complex, length), (sink, port))
    flow.run_until()
