import sys

import numpy as np
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.blindrx_python import kernels
from radio.air import load

NOW, PAD = 1_800_000_000.25, 192


def trains(link, packets, clock, lead=0.2):
    """Each train's start in samples after `NOW`, and its samples. The input counts from 1."""
    top, timer = gr.top_block(), blindrx.burst_timer(link, clock, lead)
    counting = np.arange(1, 1 + packets * kernels.burst_length(link), dtype=np.complex64)
    sinks = [blocks.vector_sink_c() for _ in range(link.layers)]
    for port, sink in enumerate(sinks):
        top.connect(blocks.vector_source_c(counting), (timer, port), sink)
    run_to_end(top)

    samples, tags = np.real(sinks[0].data()), [gr.tag_to_python(tag) for tag in sinks[0].tags()]
    times = {tag.offset: tag.value for tag in tags if tag.key == "tx_time"}
    lengths = {tag.offset: tag.value for tag in tags if tag.key == "burst_length"}
    for (first, length), end in zip(lengths.items(), [*lengths, len(samples)][1:], strict=True):
        assert length == end - first or (length == sys.maxsize and end not in times)
    found = np.split(samples, list(times)[1:])
    assert all(not train[:PAD].any() and not train[-PAD:].any() for train in found)
    assert np.array_equal(np.concatenate([train[PAD:-PAD] for train in found]), counting.real)
    seconds, fractions = np.transpose([*times.values()])
    starts = ((seconds - int(NOW)) + fractions - NOW % 1) * link.sample_rate
    assert np.allclose(starts, starts.round(), rtol=0, atol=1e-6)
    return starts.round(), found


@pytest.mark.parametrize(("name", "pause"), [("paper", 1), ("lte-1.4mhz", 10)])
def test_a_host_that_falls_behind_starts_new_trains_on_the_grid(name, pause):
    """Its clock gains 30 ms for each 10 ms of packets."""
    link, readings = load(name), iter(NOW + 0.03 * np.arange(10_000))
    starts, found = trains(link, 150, lambda: next(readings))
    burst = kernels.burst_length(link)
    assert len(found) > 1
    assert 0 <= starts[0] - 0.2 * link.sample_rate + 1 <= pause * burst + 1
    pauses = np.diff(starts) - [len(train) - 2 * PAD for train in found[:-1]]
    assert (pauses > 2 * PAD).all()
    assert not (pauses % (pause * burst)).any()


@pytest.mark.parametrize("packets", [1, 150])
def test_a_clock_that_stands_still_holds_nothing_back(packets):
    starts, _ = trains(load("paper"), packets, lambda: NOW)
    assert starts[0] >= 0.2 * 1.92e6 - 1
