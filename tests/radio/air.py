"""Signals, and what the air and a radio do to them."""

import json
import sys
import threading
import time
from functools import cache

import numpy as np
from gnuradio import blindrx
from gnuradio.blindrx.io.formats import SampleFormat
from gnuradio.blindrx.radio.flow import Flow

PREAMBLE, BURST = 274, 887
COMMAND = [sys.executable, "-m", "gnuradio.blindrx"]
META = "a.sigmf-meta"
load = cache(blindrx.Link.load)


def bursts(link, payloads):
    """(layers, samples) from the transmitter block, with a total power of 1."""
    flow, parts = Flow(threading.Event()), []
    sender = blindrx.transmitter(link, amplitude=link.layers**-0.5)
    flow.connect(flow.source(iter([[payloads.ravel()]]), np.uint8), sender)
    sink = flow.sink(lambda *layers: parts.append(np.array(layers)), [np.complex64] * link.layers)
    flow.connect_all(link.layers, sender, sink)
    flow.run_until()
    return np.hstack(parts)


def fade(link, iq, snr_db, profile="eva", pieces=1, **options):
    """Each of the `pieces` of the stream fades on its own."""
    cut = iq.reshape(len(iq), pieces, -1).swapaxes(0, 1)
    return np.hstack(blindrx.Channel(link, profile, **options).apply(cut, snr_db))


def noise(rng, shape, power=1.0):
    parts = rng.standard_normal((*shape, 2), np.float32) * np.float32(np.sqrt(power / 2))
    return parts.view(np.complex64)[..., 0]


def tone(link, count, hertz):
    return np.exp(2j * np.pi * hertz / link.sample_rate * np.arange(count)).astype(np.complex64)


def shift(link, iq, hertz):
    return iq * tone(link, iq.shape[1], hertz)


def resample(iq, ratio):
    """To `ratio` times as many samples, with a windowed sinc."""
    times = np.arange(int(iq.shape[1] * ratio)) / ratio
    padded, nearest = np.pad(iq, ((0, 0), (9, 9))), np.rint(times).astype(int)
    out = np.zeros((len(iq), len(times)), np.complex64)
    for tap in range(-8, 9):
        distance = (nearest + tap - times).astype(np.float32)
        out += padded[:, nearest + tap + 9] * np.sinc(distance) * np.cos(distance * np.pi / 17) ** 2
    return out


def read(path):
    about = json.loads(path.read_text())["global"]
    samples = np.fromfile(path.with_suffix(".sigmf-data"), np.complex64)
    return samples.reshape(-1, about["core:num_channels"]).T


def write(path, iq, rate, format="cf32_le", label=None):
    """SigMF, with integers scaled to leave headroom. `label` is what the metadata claim."""
    samples = SampleFormat.named(format)
    scale = 0.9 / np.abs(iq).max() if samples.is_integer else 1
    samples.encode(list((iq * scale).astype(np.complex64))).tofile(path.with_suffix(".sigmf-data"))
    about = {"core:datatype": format, "core:sample_rate": rate, "core:num_channels": len(iq)}
    about |= {"core:version": "1.0.0", **(label or {})}
    captures = [{"core:sample_start": 0}]
    path.write_text(json.dumps({"global": about, "captures": captures, "annotations": []}))
    return path


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def wait_for(condition):
    """The time limit only turns a hang into a failure."""
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
