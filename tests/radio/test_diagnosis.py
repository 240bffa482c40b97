"""When nothing decodes, `rx` fails and its advice works."""

import numpy as np
import pytest
from radio import air
from radio.air import META, load

AS_FLOATS, AS_LINK = {"core:datatype": "cf32_le"}, {"core:sample_rate": 1.92e6}


@pytest.mark.parametrize(
    ("name", "stored", "label", "advice"),
    [
        ("paper", {"format": "ci16_le"}, AS_FLOATS, "--format ci16_le"),
        ("paper", {}, {"core:datatype": "ci16_le"}, "--format cf32_le"),
        ("paper", {"format": "ci16_be"}, {"core:datatype": "ci16_le"}, "--format ci16_be"),
        ("paper", {}, {"core:num_channels": 1}, "--channels 2"),
        ("lte-1.4mhz", {}, {"core:num_channels": 1}, "--channels 2"),
        ("paper", {}, {"core:sample_rate": 2e6}, "--rate 1.92e+06"),
        ("paper", {"rate": 3.84e6}, AS_LINK, "--rate 3.84e+06"),
        ("lte-1.4mhz", {"rate": 3.84e6}, AS_LINK, "--rate 3.84e+06"),
        ("paper", {"mirror": True}, {}, "--mirror"),
        ("paper", {"mirror": True, "rate": 2.4e6}, {}, "--mirror"),
        ("lte-1.4mhz", {"format": "ci16_le", "rate": 2.4e6}, AS_FLOATS, "--format ci16_le"),
        ("paper", {"offset": 1e5}, {}, "--freq-offset 100000"),
        ("lte-1.4mhz", {"offset": 9e4}, {}, "--freq-offset 90000"),
        ("paper", {"offset": -2e6, "rate": 8e6}, {}, "--freq-offset -2000000"),
        (
            "lte-1.4mhz",
            {"format": "cu8", "rate": 2.048e6, "mirror": True, "offset": 8e4},
            AS_FLOATS | AS_LINK,
            "--format cu8 --rate 2.048e+06 --mirror --freq-offset 80000",
        ),
    ],
    ids=str,
)
def test_the_advice_is_one_line_and_brings_the_file(
    run, send, save, tmp_path, name, stored, label, advice
):
    """The signal starts later than the first part that is searched ends."""
    content, iq = send(1500, "--link", name)
    iq = air.fade(load(name), np.pad(iq, ((0, 0), (60_000, 500))), 30, "epa", antennas=2)
    rate = stored.get("rate", 1.92e6)
    iq = air.resample(iq, rate / 1.92e6)
    iq = iq * np.exp(2j * np.pi * stored.get("offset", 0) / rate * np.arange(iq.shape[1]))
    save(iq.conj() if stored.get("mirror") else iq, rate, stored.get("format", "cf32_le"), label)
    (line,) = run("rx", META, "--link", name, status=1).stderr.splitlines()
    assert line.endswith(f": give {advice}")
    run("rx", META, "--link", name, "-o", "got", *advice.split())
    assert (tmp_path / "got").read_bytes() == content


def test_a_pipe_gets_advice_too(cli):
    samples = cli("tx", "--test-pattern", "--packets", 40, "-o", "-", "--format", "cu8", text=False)
    assert b"give --format cu8" in cli("rx", "-", input=samples.stdout, text=False, status=1).stderr


def test_aligned_is_advised_both_ways(run, send, save, rng):
    send(100)
    assert "no --aligned" in run("rx", META, "--aligned", status=1).stderr
    save(np.hstack(load("paper").transmit(load("paper").random_payloads(9, rng))))
    assert "give --aligned" in run("rx", META, status=1).stderr


def test_noise_and_too_little_of_a_sound_recording_get_no_advice(run, send, save, rng):
    failure = "s, no packets\nError: the input gave no packet that passes its CRC\n"
    send(100)
    assert run("rx", META, "--duration", 1e-5, status=1).stderr == f"0.000 {failure}"
    save(air.noise(rng, (2, 9600)))
    assert run("rx", META, "--json", status=1).stderr == f"0.005 {failure}"


def test_strong_pilots_and_no_crc_name_the_likely_cause(run, send, tmp_path):
    send(100, "--link", "paper-r34")
    assert "--link paper-r34" in run("rx", META, status=1).stderr
    assert "--link paper-r34" in run("rx", (tmp_path / "a.sigmf-data").rename("b"), status=1).stderr
    text = 'frame = "lte"\nbandwidth_prb = 6\n[[user]]\nmcs = 5\nrnti = '
    (tmp_path / "1.toml").write_text(text + "1")
    (tmp_path / "2.toml").write_text(text + "2")
    send(100, "--link", "1.toml")
    assert "rnti" in run("rx", META, "--link", "2.toml", status=1).stderr
