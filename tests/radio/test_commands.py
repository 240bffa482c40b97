"""`tx` and `rx` on recordings and pipes."""

import json
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import sigmf
import srsran
from gnuradio.blindrx.io.formats import COMMON_FORMATS
from radio import air
from radio.air import BURST, COMMAND, META, load, records


@pytest.mark.parametrize("length", [0, 1, 9000])
@pytest.mark.parametrize(
    "name", ["paper", "paper-r34", "paper-polar", "paper-1layer", "lte-1.4mhz", "lte-5mhz-2users"]
)
def test_a_file_crosses_an_impaired_recording(run, send, save, tmp_path, name, length):
    link = load(name)
    content, iq = send(length, "--link", name)
    iq = air.fade(link, np.pad(iq, ((0, 0), (4321, 999))), 45, antennas=4)
    save(air.shift(link, air.resample(iq, 1.00002), 24_000) + 0.1, link.sample_rate)
    run("rx", META, "--link", name, "-o", "got")
    assert (tmp_path / "got").read_bytes() == content


@pytest.mark.parametrize("format", COMMON_FORMATS)
def test_the_first_and_the_last_sample_count_in_each_format(run, send, save, tmp_path, format):
    content, iq = send()
    save(iq[:, :-64], 1.92e6, format)
    found = records(run("rx", META, "-o", "got", "--json"))
    assert [record["crc_ok"] for record in found] == [True] * ((iq.shape[1]) // BURST)
    assert (tmp_path / "got").read_bytes() == content
    run("tx", "sent", "--format", format, "-o", "0.iq", "-o", "1.iq")
    run("rx", "0.iq", "1.iq", "--format", format, "-o", "again")
    assert (tmp_path / "again").read_bytes() == content


def test_a_file_crosses_pipes(cli, rng):
    content = rng.bytes(30_000)
    samples = cli("tx", "-", "-o", "-", "--format", "ci8", input=content, text=False).stdout
    assert cli("rx", "-", "-o", "-", "--format", "ci8", input=samples, text=False).stdout == content


@pytest.mark.parametrize("rate", [1.5e6, 2e6, 7.68e6, 10e6])
def test_another_rate_is_resampled_and_samples_keep_their_place(run, send, save, rate):
    _, iq = send(500)
    wide = air.resample(iq[:, :-64], rate / 1.92e6)
    hertz = (rate - 1.5e6) / 4
    save(wide * np.exp(2j * np.pi * hertz / rate * np.arange(wide.shape[1])), rate)
    found = records(run("rx", META, "--json", "--freq-offset", hertz))
    assert [record["crc_ok"] for record in found] == [True] * 13
    starts = (air.PREAMBLE + BURST * np.arange(13)) * rate / 1.92e6
    assert [record["sample"] for record in found] == pytest.approx(starts, abs=1)
    assert found[0]["freq_offset"] == pytest.approx(hertz, abs=30)


def test_missing_packets_are_listed_and_destroy_nothing(run, send, save, tmp_path):
    content, iq = send()
    save(np.delete(iq, np.s_[7 * BURST + 400 : 8 * BURST + 500], axis=1))
    holey = content[: 5 * 58] + bytes(2 * 58) + content[7 * 58 :]
    (tmp_path / "old").write_text("earlier")
    for asked, written in ("new", "new.partial"), ("old", "old.partial"):
        done = run("rx", META, "-o", asked, status=1)
        assert f"{written}: not whole: 2 of 35 packets are missing: 5-6" in done.stderr
        assert (tmp_path / written).read_bytes() == holey
    assert (tmp_path / "old").read_text() == "earlier"


def test_repeats_fill_the_holes(run, send, save, tmp_path):
    content, iq = send(2000, "--repeat", 2)
    iq[:, 3 * BURST : 20 * BURST] = iq[:, -15 * BURST :] = np.nan
    save(iq)
    run("rx", META, "-o", "got")
    assert (tmp_path / "got").read_bytes() == content


def test_the_test_pattern_gives_true_per_missed_bursts_and_clipping(run, save, tmp_path, rng):
    run("tx", "--test-pattern", "--packets", 50, "-o", META)
    iq = air.read(tmp_path / META)
    iq[:, 10 * BURST : 13 * BURST] = 0
    iq[:, 20 * BURST + 300 : 21 * BURST] = air.noise(rng, (2, BURST - 300), 0.04)
    save(np.ascontiguousarray(iq).view(np.float32).clip(-0.3, 0.3).view(np.complex64))
    summary = run("rx", META, "--test-pattern").stderr
    assert "PER 0.0800 of 50 sent, 3 bursts missed, 0 wrong" in summary
    assert 1 < float(re.search(r"clipping (.*)%", summary)[1]) < 4


def lte_link_file(path, settings):
    tables = [{**settings, "user": None}, *settings["user"]]
    texts = ("".join(f"{k} = {v!r}\n" for k, v in t.items() if v is not None) for t in tables)
    path.write_text("[[user]]\n".join(texts))


@pytest.mark.parametrize(
    ("name", "cases"),
    [*(("pusch_open", [n]) for n in range(6)), *(("pusch_pairs_open", [n, n + 1]) for n in (0, 2))],
)
def test_srsran_subframes_decode_aligned_or_not(run, save, vectors, tmp_path, rng, name, cases):
    data = vectors(f"{name}.npz")
    params = [srsran.case_parameters(data, n) for n in cases]
    lte_link_file(tmp_path / "link.toml", srsran.link_settings(data, *cases))
    iq = np.array([data[f"c{n}_iq"] / data[f"c{n}_iq"].std() for n in cases])
    iq = np.array([[1, 0.4j], [-0.3, 1]])[: len(cases), : len(cases)] @ iq
    late = np.pad(iq, ((0, 0), (3333, 100)))
    late = late * np.exp(-2j * np.pi * 21_000 / params[0]["sample_rate"] * np.arange(late.shape[1]))
    for gain, samples, options in (
        (1e-7, iq, ["--aligned"]),
        (1e7, iq, ["--aligned"]),
        (300, late, []),
    ):
        save(gain * (samples + air.noise(rng, samples.shape, 1e-3)), int(params[0]["sample_rate"]))
        found = records(run("rx", META, "--link", "link.toml", "--json", *options))
        assert [(r["packet"], r["user"], r["subframe"], r["payload"]) for r in found] == [
            (0, user, params[0]["subframe"], data[f"c{n}_payload"].tobytes().hex())
            for user, n in enumerate(cases)
        ]


def test_aligned_packets_keep_their_numbers_and_bad_ones_fail_alone(run, save, tmp_path, rng):
    link = load("lte-1.4mhz")
    payloads = link.random_payloads(25, rng)
    packets = link.transmit(payloads)
    packets[15], packets[17, 0, 900] = 0, np.nan
    save(np.hstack(packets))
    with (tmp_path / "a.sigmf-data").open("ab") as file:
        file.write(b"cut")
    found = records(run("rx", META, "--link", link.name, "--aligned", "--json", "--start", 0.0125))
    expected = [(n, None if n in (15, 17) else payloads[n].tobytes().hex()) for n in range(13, 25)]
    assert [(record["packet"], record["payload"]) for record in found] == expected


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("rx", "nowhere.sigmf-meta"), "No such file"),
        (("rx", "lonely.sigmf-meta"), "lonely.sigmf-data is missing"),
        (("rx", ".", "-o", "old"), "directory"),
        (("rx", "empty.cf32", "-o", "old"), "holds no samples"),
        (("rx", META, "--start", 9), "no samples after 9 s"),
        (("rx", "sent", "-o", "old"), "no packet"),
        (("rx", META, "--link", "lte-1.4mhz"), "give --link paper"),
        (("rx", "a.npy"), ".npy files are not read"),
        (("rx", META, "--rate", 1e6), "needs 1.35 to"),
        (("rx", META, "-o", "a.sigmf-data"), "already an input"),
        (("rx", META, "-o", "no/folder"), "no/folder: No such file"),
        (("rx", META, "-o", "/dev/full"), "No space left"),
        (("rx", META, "--record", "/dev/full"), "No space left"),
        (("rx", META, "--policy", "best"), "policy"),
        (("rx", META, "--start", 1e14, "--aligned"), "no samples after"),
        (("rx", META, "--link", "deep.toml"), "nested"),
        (("rx", "deep.sigmf-meta"), "not JSON"),
        (("rx", META, "--link", "link.toml", "-o", "link.toml"), "already an input"),
        (("tx", "sent", "--link", "link.toml", "-o", "link.toml"), "already an input"),
        (("dataset", "--link", "link.toml", "-o", "link.toml"), "already an input"),
        (("simulate", "--link", "link.toml", "-o", "link.toml"), "already an input"),
        (("tx", "sent", "-o", "old", "--rate", 1e6), "needs 1.35 to"),
        (("tx", "nowhere", "-o", "old"), "No such file"),
        (("tx", "old", "-o", "old"), "already an input"),
        (("tx", "sent", "-o", "/dev/full"), "No space left"),
        (("tx", "sent", "-o", "old", "--format", "u8"), "not complex"),
    ],
    ids=lambda each: " ".join(map(str, each)) if isinstance(each, tuple) else "",
)
def test_bad_files_get_one_line_and_destroy_nothing(run, send, tmp_path, args, cause):
    send(100)
    (tmp_path / "lonely.sigmf-meta").write_bytes((tmp_path / META).read_bytes())
    for name in "empty.cf32", "a.npy":
        (tmp_path / name).touch()
    (tmp_path / "old").write_text("earlier")
    (tmp_path / "link.toml").write_text('frame = "paper"\npayload_bytes = 64')
    (tmp_path / "deep.toml").write_text("frame = " + "[" * 50_000)
    (tmp_path / "deep.sigmf-meta").write_text("[" * 50_000)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    errors = re.findall("Error: .*", run(*args, status=1).stderr)
    assert len(errors) == 1
    assert cause in errors[0]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_keeps_what_came_through_a_stalled_pipe(send, tmp_path):
    content, iq = send()
    command = [*COMMAND, "rx", "-", "--json", "-o", "got"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as run:
        run.stdin.write(iq[:, : 12 * BURST].T.tobytes())
        run.stdin.flush()
        assert all(json.loads(run.stdout.readline())["crc_ok"] for _ in range(12))
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 1
        assert b"missing: 10-34" in run.stderr.read()
    assert (tmp_path / "got.partial").read_bytes()[:580] == content[:580]


def test_ctrl_c_leaves_a_valid_recording_and_the_earlier_one(send, tmp_path):
    _, earlier = send()
    command = [*COMMAND, "tx", "--test-pattern", "--packets", "200000", "-o", META]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as run:
        while run.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".a*data")):
            time.sleep(0.005)
        run.send_signal(signal.SIGTERM)
        assert run.wait(60) == 130
    assert np.array_equal(air.read(tmp_path / META), earlier)
    assert sigmf.fromfile(tmp_path / "a.partial.sigmf-meta", skip_checksum=True).sample_count > 0


def test_a_recording_needs_neither_torch_nor_scipy(send, tmp_path):
    send(10)
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "rx", META, "-o", "got"]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "numpy" in imports.stderr
    assert not re.search(r"\| +(torch|scipy|matplotlib)\b", imports.stderr)


@pytest.mark.parametrize("option", ["--start", "--duration", "--rate", "--freq-offset"])
def test_an_absurd_number_is_refused(run, option):
    assert "is not a number within" in run("rx", META, option, 1e305, status=2).stderr


@pytest.mark.parametrize(("name", "rate"), [("paper", 2e6), ("lte-1.4mhz", 10e6), ("paper", 1.5e6)])
def test_tx_resamples_and_keeps_every_sample_in_its_place(run, send, tmp_path, name, rate):
    content, plain = send(700, "--link", name)
    run("tx", "sent", "--link", name, "--rate", rate, "-o", META)
    fast, expected = air.read(tmp_path / META), air.resample(plain, rate / 1.92e6)
    assert fast.shape[1] == round(plain.shape[1] * rate / 1.92e6)
    assert np.std(fast[:, : expected.shape[1]] - expected) < 0.03 * np.std(expected)
    run("rx", META, "--link", name, "-o", "got")
    assert (tmp_path / "got").read_bytes() == content


def test_tx_warns_of_clipping_only_where_it_happens(run):
    pattern = "tx", "--test-pattern", "--packets", 50, "-o", "a.iq", "--format"
    assert "lower --amplitude" in run(*pattern, "ci16", "--amplitude", 0.8).stderr
    assert (
        "clip" not in run(*pattern, "ci16").stderr + run(*pattern, "cf32", "--amplitude", 1).stderr
    )
