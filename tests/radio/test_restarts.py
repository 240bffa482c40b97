"""The radio's Python blocks survive `lock()` and `unlock()`, and a second run."""

import time

import numpy as np
import pytest
from flowgraph import Sink, run_to_end
from gnuradio import blindrx, blocks, gr
from radio import air
from radio.air import META, load, wait_for


@pytest.fixture
def link():
    return load("paper")


@pytest.fixture
def reports(link, tmp_path, rng):
    """A new random file, and one report for each of its packets."""

    def make():
        (tmp_path / "sent").write_bytes(content := rng.bytes(3000))
        payloads = np.uint8(played(blindrx.file_packet_source(link, tmp_path / "sent"), 1)[0])
        made = np.zeros(len(payloads) // 64, link.report_dtype)
        made["payload"], made["passes"] = payloads.reshape(-1, 64), 1
        return content, made

    return make


def played(source, runs, kind=blocks.vector_sink_b, ports=1):
    top, sinks, results = gr.top_block(), [kind() for _ in range(ports)], []
    for port, sink in enumerate(sinks):
        top.connect((source, port), sink)
    for _ in range(runs):
        sinks[0].reset()
        run_to_end(top)
        results.append(sinks[0].data())
    return results


def report_source(link, reports):
    return blocks.vector_source_b(reports.view(np.uint8), False, link.report_size)


def test_the_sources_play_again_in_each_run(link, tmp_path, rng):
    (tmp_path / "sent").write_bytes(rng.bytes(500))
    first, *later = played(blindrx.file_packet_source(link, tmp_path / "sent"), 3)
    assert len(first) == 13 * 64
    assert later == [first, first]
    air.write(tmp_path / META, iq := air.noise(rng, (2, 5000)), 1.92e6)
    source = blindrx.recording_source(link, tmp_path / META, mirror=True)
    assert np.array_equal(played(source, 3, blocks.vector_sink_c, 2), [iq[0].conj()] * 3)


def test_a_source_goes_on_where_it_was_locked(link):
    """GNU Radio empties its buffers on unlocking, so some packets are lost, but none repeats."""
    top, sink = gr.top_block(), blocks.vector_sink_b()
    top.connect(source := blindrx.file_packet_source(link, "", 60), sink)
    top.start()
    wait_for(lambda: source.nitems_written(0) and sink.nitems_read(0))
    top.lock()
    top.unlock()
    top.wait()
    top.start()
    top.wait()
    once = bytes(played(blindrx.file_packet_source(link, "", 60), 1)[0])
    got = bytes(sink.data())
    assert got.count(once[:64]) == 2
    assert got.endswith(once)


def test_the_file_sink_collects_across_locks(link, reports, tmp_path):
    content, made = reports()
    top, sink = gr.top_block(), blindrx.file_packet_sink(link, tmp_path / "got")
    endless = blocks.vector_source_b(made[:20].view(np.uint8), True, link.report_size)
    top.connect(endless, sink)
    top.start()
    wait_for(lambda: sink.nitems_read(0) >= 20)
    for _ in range(3):
        top.lock()
        top.unlock()
    top.lock()
    top.disconnect(endless, sink)
    top.connect(report_source(link, made[20:]), sink)
    top.unlock()
    top.wait()
    assert {path.name for path in tmp_path.iterdir()} == {"sent", "got"}
    assert (tmp_path / "got").read_bytes() == content


def test_the_file_sink_fills_holes_in_a_second_run_and_takes_a_new_file_in_a_third(
    link, reports, tmp_path
):
    (content, made), (other, again) = reports(), reports()
    top, sink = gr.top_block(), blindrx.file_packet_sink(link, tmp_path / "got")
    top.connect(source := report_source(link, made), sink)
    for part, expected in (made[::2], None), (made[1::2], content), (again, other):
        source.set_data(np.ascontiguousarray(part).view(np.uint8))
        run_to_end(top)
        assert sink.whole == bool(expected) != (tmp_path / "got.partial").exists()
        assert not expected or (tmp_path / "got").read_bytes() == expected


def test_statistics_start_a_new_window_in_each_run(link, reports):
    made = reports()[1][:15]
    top, sink = gr.top_block(), blocks.vector_sink_f()
    top.connect(source := report_source(link, made), blindrx.packet_statistics(link, 10), sink)
    for status in blindrx.Status.FAILED, blindrx.Status.DELIVERED:
        made["status"] = status
        source.set_data(made.view(np.uint8))
        run_to_end(top)
    assert sink.data() == [1] * 16 + [0] * 16


def test_the_timer_starts_a_new_train_after_a_lock_and_forgets_the_time_after_a_run(link):
    epoch = 1e9
    top, timer = gr.top_block(), blindrx.burst_timer(link, lambda: epoch + time.monotonic())
    sink = blocks.tag_debug(8, "", "tx_time")
    sink.set_display(False)
    sink.set_save_all(True)
    top.connect(source := blocks.null_source(8), (timer, 0), sink)
    top.connect(source, (timer, 1), blocks.null_sink(8))
    top.start()
    wait_for(lambda: len(sink.current_tags()))
    top.lock()
    top.unlock()
    wait_for(lambda: sink.nitems_read(0) and 0 in [tag.offset for tag in sink.current_tags()[1:]])
    top.stop()
    top.wait()
    epoch, earlier = 0, len(sink.current_tags())
    top.start()
    wait_for(lambda: len(sink.current_tags()) > earlier)
    top.stop()
    top.wait()
    assert gr.tag_to_python(sink.current_tags()[earlier]).value[0] < 1e9


def locked_thrice(top, sink):
    top.start()
    for _ in range(3):
        wait_for(lambda before=sink.received: sink.received != before)
        top.lock()
        top.unlock()
    top.wait()


def test_statistics_count_the_reports_that_wait_at_a_lock(link):
    made = np.zeros(20_000, link.report_dtype)
    made["snr_db"] = np.arange(len(made)) // 10
    top, sink = gr.top_block(), Sink(gr.sizeof_float, pause=0.02)
    statistics = blindrx.packet_statistics(link, 10)
    top.connect(report_source(link, made), statistics)
    for port in range(2):
        top.connect((statistics, port), blocks.null_sink(gr.sizeof_float))
    top.connect((statistics, 2), sink)
    locked_thrice(top, sink)
    assert np.array_equal(np.frombuffer(sink.received, np.float32)[::16], range(2000))


def test_the_timer_sends_the_samples_that_wait_at_a_lock():
    link = load("lte-1.4mhz")
    counting = np.arange(1, 1 + 1000 * link.burst_samples, dtype=np.complex64)
    top, sink = gr.top_block(), Sink(gr.sizeof_gr_complex)
    timer = blindrx.burst_timer(link, time.monotonic, lead=0.02)
    top.connect(blocks.vector_source_c(counting), timer, sink)
    locked_thrice(top, sink)
    sent = np.frombuffer(sink.received, np.complex64)
    assert np.array_equal(sent[sent != 0], counting)


def test_a_file_crosses_a_link_that_is_locked_again_and_again(link, tmp_path, rng):
    """Each lock comes while every buffer on the way holds items."""
    (tmp_path / "sent").write_bytes(content := rng.bytes(400_000))
    top, sink = gr.top_block(), blindrx.file_packet_sink(link, tmp_path / "got")
    transmitter, receiver = blindrx.transmitter(link), blindrx.receiver(link)
    top.connect(blindrx.file_packet_source(link, tmp_path / "sent"), transmitter)
    for antenna in range(2):
        top.connect((transmitter, antenna), (receiver, antenna))
    top.connect((receiver, 1), sink)
    top.start()
    for _ in range(8):
        wait_for(lambda: sink.whole or sink.nitems_read(0) > 100)
        top.lock()
        top.unlock()
    top.wait()
    assert {path.name for path in tmp_path.iterdir()} == {"sent", "got"}
    assert (tmp_path / "got").read_bytes() == content
