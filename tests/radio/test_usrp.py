"""The commands through gr-uhd's real sink and source, on the simulated device."""

import re
import signal
import subprocess
import sys

import pytest
import sigmf
from radio.air import records
from simulated_usrp import device, environment

TX = "--freq", "2.45e9", "--gain", "20"
RX = "--freq", "2.45e9", "--policy", "cascade"


@pytest.fixture
def usrp(cli):
    return lambda command, args, *more, **options: cli(
        command, "--usrp", args, *more, env=environment(), **options
    )


@pytest.mark.parametrize("link", ["paper", "lte-1.4mhz"])
def test_a_file_crosses_bit_for_bit(usrp, tmp_path, rng, link):
    (tmp_path / "sent").write_bytes(content := rng.bytes(20_000))
    usrp("tx", device(air="air"), "sent", "--link", link, *TX)
    path = device(air="air", offset=-23_000, dc=0.05)
    usrp("rx", path, "--link", link, "--freq", "2.45e9", "-o", "got", "--duration", 5)
    assert (tmp_path / "got").read_bytes() == content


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
    assert records(cli("rx", "r.sigmf-meta", "--json")) == records(live)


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
    usrp("rx", device(settings="log"), *RX, "--gain", 31, "--duration", 0.01, *more)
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
        ("rx", {"fixed_clock": 200e6}, (), "runs at 1.92308 Msps"),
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
    (line,) = (
        line
        for line in done.stderr.splitlines()
        if not re.search(r"\d s\b.*packets|packets, ", line)
    )
    assert cause in line


def test_a_late_burst_is_counted_and_fails_the_command(usrp):
    done = usrp("tx", device(late_burst=0), "--test-pattern", "--packets", 10, *TX, status=1)
    assert "1 x time_error" in done.stderr


def test_transmitting_needs_an_explicit_frequency_and_gain(usrp):
    assert "--freq and --gain" in usrp("tx", device(), "--test-pattern", status=2).stderr


@pytest.mark.parametrize(
    "options", [("tx", "--test-pattern", "--repeat", *TX), ("rx", "--record", "r.sigmf-meta", *RX)]
)
def test_ctrl_c_ends_a_live_run_cleanly(tmp_path, options):
    command = [sys.executable, "-m", "gnuradio.blindrx", *options, "--usrp", device()]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stderr=subprocess.PIPE) as run:
        assert b"packets" in run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert b"packets" in run.communicate(timeout=60)[1]
    assert run.returncode == 0
    if options[0] == "rx":
        assert sigmf.fromfile(tmp_path / "r.sigmf-meta").sample_count > 100_000
