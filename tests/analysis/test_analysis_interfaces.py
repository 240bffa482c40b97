"""`blindrx analyze`, `rx` without a table, its advice, and the block."""

import json

import numpy as np
import pmt
import pytest
from cell.uplink import air, cell, rows_of
from gnuradio import blindrx, blocks, gr
from scipy import signal

KEYS = {"cell_id": 301, "delta_ss": 7, "group_hopping": True}
GRANTS = blindrx.GrantTable.random(cell(15, user=[{"rnti": 70}, {"rnti": 4711}], **KEYS), 30, 1)
PAYLOADS = {each.payload for each in GRANTS.random_contents()}
RNTIS = "--rnti", "70", "--rnti", "0x1267"


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def payloads(result):
    return {bytes.fromhex(each["payload"]) for each in records(result) if each["crc_ok"]}


@pytest.fixture
def capture(tmp_path):
    air(GRANTS, lead=1000, hertz=3000)[0].tofile(tmp_path / "cell.cf32")
    return tmp_path / "cell.cf32"


def test_the_saved_files_are_those_that_rx_takes(cli, capture):
    saved = "--save-link", "a.toml", "--save-grants", "a.csv", "--plot", "a.png", "--csv", "m.csv"
    result = cli("analyze", capture, *RNTIS, *saved)
    for text in "Cell 301: 15 resource blocks, group hopping", "3.84 Msps", "A CRC confirms":
        assert text in result.stdout
    assert (
        payloads(cli("rx", capture, "--link", "a.toml", "--grants", "a.csv", "--json")) == PAYLOADS
    )
    assert payloads(cli("rx", capture, "--link", "a.toml", "--json")) == PAYLOADS
    assert {
        bytes.fromhex(row["payload"][2:]) for row in rows_of(capture.with_name("m.csv"))
    } == PAYLOADS
    assert capture.with_name("a.png").read_bytes().startswith(b"\x89PNG")


def test_json_has_the_transmissions_alone_and_null_for_what_is_unknown(cli, capture):
    result = cli("analyze", capture, "--json", "--rate", 3.84e6)
    found = records(result)
    assert [(each["prb_start"], each["prb_count"]) for each in found] == [
        (grant["prb_start"][0], grant["prb_count"]) for grant in GRANTS.grants
    ]
    assert {(e["rnti"], e["tti"], e["tbs"], e["rv"], e["payload"]) for e in found} == {(None,) * 5}
    assert all(len(each["evm_by_subcarrier"]) == 12 * each["prb_count"] for each in found)
    assert "the cell id is assumed" in result.stderr


def test_any_sample_rate_and_a_signal_off_centre(cli, capture):
    iq = signal.resample_poly(np.fromfile(capture, np.complex64), 125, 48)
    iq = iq * np.exp(2j * np.pi * 0.11 * np.arange(len(iq)))
    iq.conj().astype(np.complex64).tofile(capture)
    result = cli(
        "analyze", capture, *RNTIS, "--json", "--rate", 10e6, "--mirror", "--freq-offset", 1.1e6
    )
    assert payloads(result) == PAYLOADS
    first = records(result)[0]
    assert first["sample"] == pytest.approx(1000 * 125 / 48, abs=12)
    assert first["freq_offset"] == pytest.approx(1.103e6, abs=50)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (("--rate", 7.68e6), 1, "no LTE uplink found"),
        (("--rate", 1e5), 1, "too slow"),
        (("--rnti", "70000"), 2, "not in the range"),
        (("--rnti", "abc"), 2, "not a decimal"),
        (("--save-grants", "a.csv"), 2, "needs an --rnti"),
        (("--rnti", 5, "--save-grants", "a.csv"), 1, "no table to save"),
        (("--csv", "cell.cf32"), 1, "already an input"),
        (("--plot", "a.txt"), 1, ".png"),
        (("--json", "--csv", "-"), 2, "only one"),
    ],
)
def test_bad_input_gets_a_message(cli, capture, options, status, cause):
    result = cli("analyze", capture, *options, status=status)
    assert cause in result.stderr
    assert [path.name for path in capture.parent.iterdir()] == ["cell.cf32"]


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ("cell_id = 12", "its cell_id is 11, not 12"),
        ("group_hopping = true", "its group_hopping is false, not true"),
        ("prb_start = 3", "its prb_start is 4, not 3"),
        ("prb_count = 6", "its prb_count is 8, not 6"),
        ("mcs = 9", "its mcs is 7, not 9"),
        ("rnti = 65", "no block decodes for rnti 65"),
    ],
)
def test_rx_says_which_setting_of_a_link_is_wrong(cli, tmp_path, change, advice):
    lines = {"frame": '"lte"', "bandwidth_prb": 15, "cell_id": 11, "group_hopping": "false"}
    lines |= {"prb_start": 4, "prb_count": 8, "[[user]]\nrnti": 64, "mcs": 7}
    path, capture = tmp_path / "link.toml", tmp_path / "link.cf32"
    path.write_text("".join(f"{key} = {value}\n" for key, value in lines.items()))
    link = blindrx.Link.load(path)
    iq = link.transmit(link.random_payloads(20, np.random.default_rng(1)))
    blindrx.Channel(link, "awgn", 1).apply(iq, 25).tofile(capture)

    name = change.split()[0]
    kept = (
        change if line.startswith(f"{name} =") else line for line in path.read_text().splitlines()
    )
    path.write_text("\n".join(kept))
    result = cli("rx", capture, "--link", path, "--channels", 1, status=1)
    assert advice in result.stderr
    assert "; " not in result.stderr


def test_rx_says_which_setting_of_a_cell_is_wrong(cli, capture):
    blindrx.Cell.load(GRANTS.cell, delta_ss=8).save(capture.with_name("a.toml"))
    GRANTS.save(capture.with_name("a.csv"))
    for table in (), ("--grants", "a.csv"):
        assert (
            "its delta_ss is 7, not 8"
            in cli("rx", capture, "--link", "a.toml", *table, status=1).stderr
        )


def test_the_block_delivers_to_the_end_of_each_run():
    iq = air(GRANTS, antennas=2)
    graph, receiver = gr.top_block(), blindrx.blind_receiver(GRANTS.cell, 2)
    sources, store = [blocks.vector_source_c(row) for row in iq], blocks.message_debug()
    for antenna, source in enumerate(sources):
        graph.connect(source, (receiver, antenna))
    graph.msg_connect(receiver, "pdus", store, "store")
    for runs in range(1, 6):
        for source in sources:
            source.rewind()
        graph.run()
        assert store.num_messages() == runs * len(PAYLOADS)
    pdus = [store.get_message(i) for i in range(len(PAYLOADS))]
    assert {bytes(pmt.u8vector_elements(pmt.cdr(pdu))) for pdu in pdus} == PAYLOADS
    assert {pmt.to_python(pmt.car(pdu))["rnti"] for pdu in pdus} == {70, 4711}
