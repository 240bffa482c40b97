import numpy as np
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.blindrx_python import kernels
from radio.air import load


@pytest.mark.parametrize(("name", "pause"), [("paper", 1), ("lte-1.4mhz", 10)])
def test_every_sample_is_in_a_burst_that_starts_on_a_sample_ahead_of_the_clock(name, pause):
    link, now = load(name), 1_800_000_000.25
    burst, top = kernels.burst_length(link), gr.top_block()
    timer = blindrx.burst_timer(link, lambda: now)
    sinks = [blocks.vector_sink_c() for _ in range(link.layers)]
    for port, sink in enumerate(sinks):
        top.connect(blocks.null_source(8), blocks.head(8, 150 * burst), (timer, port), sink)
    run_to_end(top)

    tags = [gr.tag_to_python(tag) for tag in sinks[0].tags()]
    lengths = {tag.offset: tag.value for tag in tags if tag.key == "burst_length"}
    times = {tag.offset: tag.value for tag in tags if tag.key == "tx_time"}
    assert [*lengths, 150 * burst] == [0, *np.cumsum([*lengths.values()])]
    assert list(times) == list(lengths)
    seconds, fractions = np.transpose([*times.values()])
    starts = ((seconds - int(now)) + fractions - 0.25) * link.sample_rate
    assert np.allclose(starts, starts.round(), rtol=0, atol=1e-6)
    assert 0 <= starts[0] - 0.2 * link.sample_rate + 1 <= pause * burst + 1
    assert np.allclose(np.diff(starts) - np.diff([*lengths]), pause * burst)
