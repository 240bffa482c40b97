import numpy as np
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from radio.air import load


@pytest.mark.parametrize("max_items", [1, 1000])
def test_each_window_gives_its_own_figures(max_items):
    link, top = load("paper"), gr.top_block()
    reports = np.zeros(9, link.report_dtype)
    reports["passes"], reports["snr_db"] = [1, 1, 9, 0, 2, 2, 2, 2, 1], range(9)
    reports["status"][2:4] = blindrx.Status.FAILED, blindrx.Status.SHED
    statistics = blindrx.packet_statistics(link, window=4)
    top.connect(blocks.vector_source_b(reports.view("u1"), vlen=link.report_size), statistics)
    sinks = [blocks.vector_sink_f(size) for size in (1, 1, 1, 10)]
    for port, sink in enumerate(sinks):
        top.connect((statistics, port), sink)
    run_to_end(top, max_items)
    copies = [np.reshape(sink.data(), (2, 16, -1)) for sink in sinks]
    assert all((each == each[:, :1]).all() for each in copies)
    per, passes, snr, shares = (each[:, 0].ravel().tolist() for each in copies)
    assert (per, passes, snr) == ([0.5, 0], [2.75, 2], [1.5, 5.5])
    assert shares == [0.25, 0.5, *[0] * 7, 0.25, 0, 0, 1, *[0] * 7]
