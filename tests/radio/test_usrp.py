"""The commands through gr-uhd's real sink and source, on the simulated device."""

import re
import signal
import subprocess
import time

import numpy as np
import pytest
import sigmf
from gnuradio.blindrx.radio.clocks import clock_advice
from radio import air
from radio.air import COMMAND, records, wait_for
from simulated_usrp import device, environment

TX = "--freq", "2.45e9", "--gain", "20"
RX = "--freq", "2.45e9", "--policy", "cascade"
PAD = 192


@pytest.fixture
def usrp(cli):
    return lambda command, args, *more, **options: cli(
        command, "--usrp", args, *more, env=environment(), **options
    )


def on_air(path):
    """The first antenna's samples, as the simulated transmitter has radiated them."""
    return np.fromfile(path, np.complex64)[::2]


@pytest.mark.parametrize("name", ["paper", "lte-1.4mhz"])
def test_a_file_crosses_bit_for_bit_and_fills_the_air(usrp, cli, tmp_path, rng, name):
    """It lasts longer than the timer runs ahead."""
    (tmp_path / "sent").write_bytes(content := rng.bytes(110_000))
    usrp("tx", device(air="air"), "sent", "--link", name, *TX)
    cli("tx", "sent", "--link", name, "-o", "a.sigmf-meta")
    gapless = np.pad(air.read(tmp_path / "a.sigmf-meta")[0], PAD)
    assert len(gapless) > 0.8 * 1.92e6
    assert np.array_equal(on_air(tmp_path / "air"), gapless)
    path = device(air="air", offset=-23_000, dc=0.05)
    usrp("rx", path, "--link", name, *RX, "-o", "got", "--duration", 5)
    assert (tmp_path / "got").read_bytes() == content


def test_a_cell_is_received_under_the_default_policy(usrp, tmp_path):
    (tmp_path / "cell.toml").write_text('frame = "lte"\nbandwidth_prb = 6\n')
    cell = "--link", "cell.toml"
    usrp("tx", device(air="air"), *cell, "--packets", 100, "--save-grants", "grants.csv", *TX)
    options = *cell, "--grants", "grants.csv", "--freq", "2.45e9", "--duration", 0.3
    summary = usrp("rx", device(air="air"), *options).stderr
    grants, passed = map(int, re.search(r"(\d+) grants: (\d+) passed", summary).groups())
    assert passed >= grants - 1 > 150


def test_an_n210_carries_one_layer_at_the_rate_that_it_is_told(usrp, tmp_path, rng):
    (tmp_path / "sent").write_bytes(content := rng.bytes(3000))
    radio, link = device(model="N210", air="air"), ("--link", "paper-1layer")
    rate = re.search(r"give (--rate) (\S+)", usrp("tx", radio, "sent", *link, *TX, status=1).stderr)
    assert float(rate[2]) == pytest.approx(100e6 / 52)
    usrp("tx", radio, "sent", *link, *TX, *rate.groups())
    usrp("rx", radio, *link, *RX, *rate.groups(), "-o", "got", "--duration", 5)
    assert (tmp_path / "got").read_bytes() == content


def test_a_stream_that_pauses_is_sent_in_trains(usrp, tmp_path):
    command = [*COMMAND, "tx", "-", "--link", "lte-1.4mhz", *TX, "--usrp", device(air="air")]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdin=subprocess.PIPE) as run:
        run.stdin.write(b"first, ")
        run.stdin.flush()
        wait_for(lambda: (tmp_path / "air").exists() and (tmp_path / "air").stat().st_size)
        run.communicate(b"second", timeout=120)
    assert run.returncode == 0
    done = usrp("rx", device(air="air"), "--link", "lte-1.4mhz", *RX, "-o", "-", "--duration", 60)
    assert done.stdout == "first, second"


@pytest.mark.parametrize("patient", [1, 0])
def test_a_stalled_recorder_is_ridden_out_until_the_buffers_are_full(tmp_path, patient):
    """The pipe is not read until the device has delivered 0.35 s, or on a real clock later."""
    radio = device(progress="progress", patient=patient)
    command = [*COMMAND, "rx", "--usrp", radio, *RX, "--record", "-", "--duration", "0.8"]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    (progress := tmp_path / "progress").touch()
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), **pipes) as run:
        wait_for(lambda: max(map(int, progress.read_text().split()), default=0) > 0.35 * 1.92e6)
        time.sleep(0 if patient else 1.5)
        samples, errors = run.communicate(timeout=120)
    assert len(samples) == 16 * 0.8 * 1.92e6
    assert (b"overflows lost" in errors) != patient


def test_an_overflow_is_counted_recorded_and_costs_only_its_packets(usrp, cli, tmp_path):
    usrp("tx", device(air="air"), "--test-pattern", "--packets", 60, *TX)
    path = device(air="air", overflow_at=10_100, overflow_length=3000)
    options = (
        "--test-pattern",
        "--json",
        "--duration",
        0.1,
        "--record",
        "r.sigmf-meta",
        "--annotate",
    )
    live = usrp("rx", path, *RX, *options)
    assert "1 overflows lost 3,000 samples" in live.stderr
    assert 55 <= sum(record["crc_ok"] for record in records(live)) <= 57
    assert "of 60 sent" in live.stderr
    recording = sigmf.fromfile(tmp_path / "r.sigmf-meta")
    assert recording.get_captures()[1] == {
        "core:sample_start": 10_100,
        "core:global_index": 13_100,
        "core:frequency": 2.45e9,
    }
    assert len(recording.get_annotations()) == len(records(live))
    again = cli("rx", "r.sigmf-meta", "--json")
    assert "1 overflows lost 3,000 samples" in again.stderr
    first, second = (
        {each["payload"]: each["sample"] for each in records(done) if each["crc_ok"]}
        for done in (live, again)
    )
    assert first == second


def test_settings_reach_both_channels(usrp, tmp_path):
    more = (
        "--antenna",
        "RX2",
        "--subdev",
        "A:1 A:0",
        "--clock-source",
        "external",
        "--lo-offset",
        2e6,
    )
    usrp("rx", device(settings="log"), *RX, "--gain", 31, "--duration", 0.01, *more, status=1)
    log = dict(line.split("=") for line in (tmp_path / "log").read_text().splitlines())
    assert (log["rx_subdev_spec"], log["clock_source/value"]) == ("A:1 A:0", "external")
    for channel in "01":
        front = f"dboards/A/rx_frontends/{channel}"
        assert float(log[f"{front}/freq/value"]) == 2.452e9
        assert (float(log[f"{front}/gains/PGA/value"]), log[f"{front}/antenna/value"]) == (
            31,
            "RX2",
        )


@pytest.mark.parametrize(
    ("command", "faults", "more", "cause"),
    [
        ("rx", {"absent": 1}, (), "no such device"),
        ("tx", {"absent": 1}, (), "no such device"),
        ("rx", {"model": "X310"}, (), "1.92308 Msps, not 1.92; give --clock-rate 184.32e6"),
        ("rx", {}, ("--clock-rate", 61.44e6), "2 channels; give --clock-rate 30.72e6"),
        ("tx", {}, ("--clock-rate", 61.44e6), "2 channels; give --clock-rate 30.72e6"),
        ("tx", {}, ("--link", "lte-15mhz", "--clock-rate", 30.72e6), "give --clock-rate 46.08e6"),
        ("rx", {"no_reference": 1}, ("--clock-source", "external"), "does not lock"),
        ("tx", {"channels": 1}, (), "does not have 2 channels"),
        ("rx", {"silent_from": 0}, (), "delivered no samples"),
        ("tx", {"stuck": 1}, (), "taken no samples"),
        ("tx", {}, ("--gain", 99), "gain goes from 0 to 76"),
        ("rx", {}, ("--freq", 2450), "tunes to"),
        ("rx", {}, ("--antenna", "RX9"), "only TX/RX, RX2"),
    ],
)
def test_a_bad_device_gets_one_line(usrp, command, faults, more, cause):
    base = RX if command == "rx" else TX
    done = usrp(command, device(**faults), "--test-pattern", *base, *more, status=1)
    assert done.stderr.count("Error: ") == 1
    assert cause in done.stderr.partition("Error: ")[2].splitlines()[0]


@pytest.mark.parametrize(
    ("model", "clock", "rate", "channels", "advice"),
    [
        ("B210", 30.72e6, 23.04e6, 2, "--clock-rate 23.04e6"),
        ("B205mini", 16e6, 1.92e6, 1, "--clock-rate 61.44e6"),
        ("B210", 61.44e6, 61.44e6, 2, "30.72 Msps at most"),
        ("X310", 200e6, 23.04e6, 2, "--clock-rate 184.32e6"),
        ("n310", 125e6, 30.72e6, 2, "--clock-rate 122.88e6"),
        ("n310", 125e6, 23.04e6, 1, "--rate 31.25e6"),
        ("n320", 200e6, 1.92e6, 2, "--clock-rate 245.76e6"),
        ("N210r4", 100e6, 7.68e6, 1, "--rate 8.33333333e6"),
        ("", 64e6, 1.92e6, 1, "--rate 2e6"),
    ],
)
def test_the_clock_advice_suits_device_and_rate(model, clock, rate, channels, advice):
    assert clock_advice(model, clock, rate, channels).endswith(advice)


def test_uhd_s_own_warning_of_missing_firmware_is_shown(usrp):
    errors = usrp("rx", device(no_firmware=1), *RX, status=1).stderr
    assert "uhd_images_downloader" in errors
    assert "blindrx doctor" in errors


def test_the_internal_clock_needs_no_lock_and_clipping_gets_a_warning(usrp):
    options = "--test-pattern", "--packets", 10, "--clock-source", "internal", "--amplitude", 0.9
    assert "clip: lower --amplitude" in usrp("tx", device(), *TX, *options).stderr


def test_a_late_burst_is_counted_and_fails_the_command(usrp):
    done = usrp("tx", device(late_burst=0), "--test-pattern", "--packets", 10, *TX, status=1)
    assert " x time_error" in done.stderr


def test_transmitting_needs_an_explicit_frequency_and_gain(usrp):
    assert "--freq and --gain" in usrp("tx", device(), "--test-pattern", status=2).stderr


@pytest.mark.parametrize(
    "options", [("tx", "--test-pattern", "--repeat", *TX), ("rx", "--record", "r.sigmf-meta", *RX)]
)
def test_ctrl_c_ends_a_live_run_cleanly(tmp_path, options):
    command = [*COMMAND, *options, "--usrp", device()]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stderr=subprocess.PIPE) as run:
        while run.stderr.readline().startswith(b"0.0"):
            pass
        run.send_signal(signal.SIGINT)
        assert b"packets" in run.communicate(timeout=60)[1]
    # The receiver has heard only noise.
    assert run.returncode == (options[0] == "rx")
    if options[0] == "rx":
        assert sigmf.fromfile(tmp_path / "r.sigmf-meta").sample_count > 100_000


def test_a_sink_that_takes_a_whole_train_gets_no_gaps_either(tmp_path):
    """As in a flowgraph of the user's own, without `prepare`."""
    script = f"""
from gnuradio import blindrx, gr, uhd
link, top = blindrx.Link.load("paper-1layer"), gr.top_block()
sink = uhd.usrp_sink({device(air="air")!r}, uhd.stream_args("fc32"), "burst_length")
sink.set_samp_rate(link.sample_rate)
timer = blindrx.burst_timer(link, lambda: sink.get_time_now().get_real_secs())
top.connect(blindrx.file_packet_source(link, "", 3), blindrx.transmitter(link), timer, sink)
top.run()
"""
    subprocess.run([COMMAND[0], "-c", script], cwd=tmp_path, env=environment(), check=True)
    samples = on_air(tmp_path / "air")
    assert len(samples) > 2900 * air.BURST
    assert np.diff(np.flatnonzero(samples)).max() < 100
