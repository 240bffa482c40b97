"""Cells through the commands and in flowgraphs."""

import json
import shutil
import subprocess

import pmt
import pytest
from cell.uplink import air, cell, sent
from gnuradio import blindrx, blocks, gr

CELL = "--link", "cell.toml"
TABLE = *CELL, "--grants", "grants.csv"


@pytest.fixture
def grants(cli, tmp_path):
    (tmp_path / "cell.toml").write_text('frame = "lte"\nbandwidth_prb = 25\ncell_id = 9\n')
    options = "--packets", 40, "--save-grants", "grants.csv", "--rate", 5.76e6, "--format", "ci16"
    cli("tx", *CELL, *options, "-o", "cell.sigmf-meta")
    return blindrx.GrantTable.load(tmp_path / "cell.toml", tmp_path / "grants.csv")


def test_rx_gives_what_tx_sent(cli, grants, tmp_path):
    done = cli("rx", "cell.sigmf-meta", *TABLE, "--json", "--annotate")
    records, contents = [*map(json.loads, done.stdout.splitlines())], sent(grants)
    assert [(each["packet"], each["rnti"]) for each in records] == list(contents)
    for each, (payload, *control) in zip(records, contents.values(), strict=True):
        assert (each["payload"], each["ack"], each["ri"], each["cqi"]) == (payload.hex(), *control)
        assert each["sample"] == pytest.approx(
            5760 * (each["packet"] - grants.first_subframe), abs=5
        )
        assert (each["cell_id"], each["subframe"], each["repeat"]) == (
            9,
            each["tti"] % 10,
            each["rv"] > 0,
        )
    marks = json.loads((tmp_path / "cell.sigmf-meta").read_text())["annotations"]
    assert len(marks) == len(grants)

    part = cli("rx", "cell.sigmf-meta", *TABLE, "--json", "--start", 0.0195, "--duration", 0.0055)
    first = grants.first_subframe
    wanted = [each["sample"] for each in records if 20 <= each["packet"] - first < 25]
    assert [json.loads(line)["sample"] for line in part.stdout.splitlines()] == pytest.approx(
        wanted, abs=3
    )
    assert "lie outside" in part.stderr


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_wireshark_reads_the_pcap(cli, grants, tmp_path):
    cli("rx", "cell.sigmf-meta", *TABLE, "--pcap", "cell.pcap")
    fields = "rnti", "sfn", "subframe", "length", "direction"
    command = [
        "tshark",
        "-n",
        "-r",
        "cell.pcap",
        "-T",
        "fields",
        *(f"-emac-lte.{name}" for name in fields),
    ]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    new = grants.grants[grants.grants["rv"] == 0]
    assert [tuple(map(int, line.split())) for line in lines.splitlines()] == [
        (rnti, *divmod(subframe % 10240, 10), tbs // 8, 0)
        for rnti, subframe, tbs in new[["rnti", "subframe", "tbs"]].tolist()
    ]


def test_what_goes_wrong_gets_one_line(cli, grants, tmp_path):
    blindrx.GrantTable.random(grants.cell, 40, seed=1).save(tmp_path / "other.csv")
    text = (tmp_path / "grants.csv").read_text()
    (tmp_path / "rnti.csv").write_text(
        text.replace(",61,", ",71,").replace(",62,", ",72,").replace(",63,", ",73,")
    )
    for options, status, cause in [
        (("--grants", "other.csv", "--pcap", "out.pcap"), 1, "fits nowhere"),
        (("--grants", "rnti.csv"), 1, "no block decodes for rnti 71 or 72 or 73"),
        (("--grants", "grants.csv", "--pcap", "grants.csv"), 1, "grants.csv"),
        (("--grants", "grants.csv", "--policy", "branch"), 1, "cascade, adaptive or fixed"),
        ((), 2, "or give --grants"),
    ]:
        done = cli("rx", "cell.sigmf-meta", *CELL, *options, status=status)
        assert cause in done.stderr.splitlines()[-1]
        assert status == 2 or len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.glob("out*"))
    assert (tmp_path / "grants.csv").read_text() == text


@pytest.mark.parametrize(("name", "size"), [("5", 384), ("10", 768), ("15", 1024), ("20", 1536)])
def test_links_take_srsrans_rates_too(cli, rng, tmp_path, name, size):
    link = blindrx.Link.load(f"lte-{name}mhz", fft_size=size)
    link.transmit(link.random_payloads(3, rng)).tofile(tmp_path / "iq.cf32")
    assert (
        "3 delivered"
        in cli("rx", "iq.cf32", "--link", link.name, "--rate", link.sample_rate).stderr
    )


def test_simulate_takes_a_table_or_makes_one(cli, grants):
    for table in TABLE, CELL:
        done = cli(
            "simulate",
            *table,
            "--snr",
            "0,30",
            "--max-packets",
            80,
            "--power-db",
            "0,-3,-6",
            "--json",
        )
        low, high = map(json.loads, done.stdout.splitlines())
        assert 0.3 < low["per"] < 0.95
        assert high["per"] < 0.02
        assert high["packets"] > 100
        assert low["undetected"] == high["undetected"] == 0


def run(source, grants, runs=1):
    top, receiver = gr.top_block(), blindrx.cell_receiver(grants)
    stores = {port: blocks.message_debug() for port in ("pdus", "reports")}
    top.connect(source, receiver)
    for port, store in stores.items():
        top.msg_connect(receiver, port, store, "store")
    for _ in range(runs):
        top.run()
    return [
        [pmt.to_python(store.get_message(i)) for i in range(store.num_messages())]
        for store in stores.values()
    ]


def test_the_block_gives_what_numpy_does():
    grants = blindrx.GrantTable.random(cell(15), 80, seed=3)
    iq = air(grants, 10, "eva", lead=1234, hertz=3000)
    found = blindrx.decode_cell(iq, grants)
    pdus, reports = run(blocks.vector_source_c(iq[0]), grants)
    assert [bytes(data) for _, data in pdus] == [
        e.payload for e in found if e.crc_ok and not e.repeat
    ]
    assert 0.3 < len(pdus) / len(reports) < 0.9
    for (fields, _), each in zip(reports, found, strict=True):
        bits = {
            key: "".join(map(str, fields[key])) for key in ("ack", "ri", "cqi") if key in fields
        }
        assert fields | bits == {
            k: v for k, v in each._asdict().items() if v is not None and k != "payload"
        }


def test_a_second_run_gives_the_same_blocks():
    grants = blindrx.GrantTable.random(cell(6), 30, seed=3, highest_mcs=15)
    pdus, _ = run(blindrx.cell_source(grants), grants, runs=2)
    new = [
        each.payload
        for each, rv in zip(grants.random_contents(), grants.grants["rv"], strict=True)
        if rv == 0
    ]
    assert [bytes(data) for _, data in pdus] == 2 * new
