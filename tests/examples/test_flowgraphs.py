"""The Companion's examples, compiled by grcc and run without a display."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from select import select

import numpy as np
import pytest
import yaml
from gnuradio import blindrx
from radio.air import load, tone, wait_for
from simulated_usrp import device, environment

ROOT = Path(__file__).parents[2]
FOLDERS = {"today": ROOT / "examples", "released": ROOT / "tests/released/examples"}
today_only = pytest.mark.parametrize("compiled", ["today"], indirect=True)
TUNING = "--freq", "2.45e9", "--gain", "20"


def compile_all(folder, texts):
    for name, text in texts.items():
        (folder / name).write_text(text)
    command = [sys.executable, shutil.which("grcc"), "-o", folder, *texts]
    env = {**os.environ, "GRC_BLOCKS_PATH": str(ROOT / "grc")}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module", params=FOLDERS)
def compiled(tmp_path_factory, request):
    """Every USRP in them is the simulated one, whatever the options."""
    folder = tmp_path_factory.mktemp("examples")
    examples = sorted(FOLDERS[request.param].glob("*.grc"))
    texts = {path.name: path.read_text().replace("type=b200", device()) for path in examples}
    assert all(device() in text for text in texts.values() if "uhd_usrp" in text)
    compile_all(folder, texts)
    return folder


@pytest.fixture
def drive(compiled, tmp_path):
    """The first `items` floats of a block's first output."""

    def run(example, block, items, *options, status=0):
        env = {**(environment() if "usrp" in example else os.environ), "HOME": str(tmp_path)}
        script = Path(__file__).with_name("drive.py"), compiled / f"{example}.py"
        done = subprocess.run(
            [sys.executable, *script, block, str(items), *options],
            cwd=tmp_path,
            env={**env, "QT_QPA_PLATFORM": "offscreen"},
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return (
            done.stderr if status else np.array(json.loads((tmp_path / "items.json").read_text()))
        )

    return run


@pytest.mark.parametrize(
    ("example", "block", "least", "most"),
    [
        ("simulated_link", "statistics", 0.01, 0.15),
        ("parallel_branches", "statistics", 0.005, 0.1),
        ("separate_blocks", "statistics_1", 0.001, 0.03),
    ],
)
def test_a_simulated_link_shows_its_error_rate(drive, example, block, least, most):
    assert least < drive(example, block, 64).mean() < most


@today_only
def test_the_simulated_link_shows_its_error_rate_before_iterating(drive):
    assert 0.17 < drive("simulated_link", "statistics_before", 64).mean() < 0.5


def test_an_undisclosed_code_is_found_and_its_bits_recovered(drive):
    assert drive("polar_recognition", "average", 150_000)[100_000:].max() < 0.02


def test_a_file_crosses_the_two_usrp_flowgraphs(drive, tmp_path, rng):
    (tmp_path / "sent").write_bytes(content := rng.bytes(5000))
    radio = "--args", device(air="air"), *TUNING
    drive("usrp_transmit", "timer", 3_500_000, "--file", "sent", *radio)
    assert drive("usrp_receive", "statistics", 1, *radio) < 1
    assert (tmp_path / "received.bin").read_bytes() == content


@today_only
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--freq", "2.45e9"), "explicit freq and gain"),
        (("--args", device(model="X310"), *TUNING), "runs at 1.92308 Msps"),
        (("--args", device(master_clock_rate=61.44e6), *TUNING), "--clock-rate 30.72e6"),
    ],
)
def test_the_transmitter_refuses_to_guess(drive, options, cause):
    assert cause in drive("usrp_transmit", "timer", 1, *options, status=1)


def test_a_polar_code_is_recognised_behind_a_usrp(drive, cli, tmp_path):
    cli("tx", "--test-pattern", "--link", "paper-polar", "-o", "air")
    drive("polar_recognition_usrp", "packer", 32_000, "--args", device(air="air"))
    payloads = np.fromfile(tmp_path / "recovered.bin", np.uint8)[:32_000].reshape(-1, 64)
    assert payloads[:, 2:4].copy().view(">u2").ravel().tolist() == list(range(500))


@today_only
def test_a_cell_gives_its_blocks_as_pdus(compiled):
    done = subprocess.run(
        [sys.executable, compiled / "lte_cell.py"], capture_output=True, text=True, timeout=200
    )
    grants = blindrx.GrantTable.random(blindrx.Cell({"frame": "lte", "bandwidth_prb": 25}), 20)
    assert done.stdout.count("(crc_ok . #t)") == np.sum(grants.grants["rv"] == 0)


def test_a_recording_is_decoded(compiled, cli, tmp_path, rng):
    (tmp_path / "sent").write_bytes(content := rng.bytes(5000))
    cli("tx", "sent", "-o", "capture.sigmf-meta", "--format", "ci16")
    script = compiled / "decode_recording.py"
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, timeout=200)
    assert (tmp_path / "received.bin").read_bytes() == content


@today_only
def test_udp_datagrams_cross_the_link_and_come_back(compiled, rng):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.bind(("127.0.0.1", 0))
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            address = probe.getsockname()
        command = [sys.executable, compiled / "udp_echo.py", "--port", str(address[1])]
        with subprocess.Popen([*command, "--snr-db", "40"]) as run:
            try:
                # What is sent before the flowgraph runs is lost.
                wait_for(
                    lambda: client.sendto(b"ping", address) and select([client], [], [], 0.2)[0]
                )
                client.settimeout(120)
                answers = filter(b"ping".__ne__, iter(lambda: client.recv(65536), None))
                for sent in b"?", rng.bytes(9000), b"!":
                    client.sendto(sent, address)
                    assert next(answers) == sent
            finally:
                run.terminate()


SOAPY_STAND_IN = """
import runpy, sys
from gnuradio import blocks, gr, soapy

class source(gr.hier_block2):
    def __init__(self, *_):
        super().__init__("file", gr.io_signature(0, 0, 0), gr.io_signature(1, 1, 8))
        self.connect(blocks.file_source(8, "air"), self)
        for name in "sample_rate", "gain_mode", "frequency", "frequency_correction", "gain":
            setattr(self, f"set_{name}", lambda *given, name=name: print(name, given[-1]))
        self.get_setting_info = lambda *_: []
        self.write_setting = lambda *_: None

soapy.source = source
runpy.run_path(sys.argv.pop(), run_name="__main__")
"""


@today_only
def test_the_soapy_receiver_works_with_a_file_in_place_of_its_device(compiled, cli, tmp_path, rng):
    """An RTL-SDR's crystal may be 100 ppm off, which is 43 kHz here."""
    (tmp_path / "sent").write_bytes(content := rng.bytes(2000))
    cli("tx", "sent", "--link", "paper-1layer", "-o", "air")
    iq = np.fromfile(tmp_path / "air", np.complex64)
    (iq * tone(load("paper-1layer"), len(iq), 43e3)).tofile(tmp_path / "air")
    command = [sys.executable, "-c", SOAPY_STAND_IN, compiled / "soapy_receive.py"]
    settings = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=200)
    assert "sample_rate 1920000" in settings
    assert (tmp_path / "received.bin").read_bytes() == content


@pytest.mark.parametrize("path", sorted((ROOT / "grc").glob("*.yml")), ids=lambda path: path.name)
def test_every_parameter_has_a_default_and_reaches_the_block(path):
    block = yaml.safe_load(path.read_text())
    uses = yaml.safe_dump(
        {key: block[key] for key in block if key not in ("parameters", "documentation")},
        width=10**6,
    )
    for parameter in block["parameters"]:
        assert "default" in parameter
        assert re.search(rf"\b{parameter['id']}\b", uses), parameter["id"]
