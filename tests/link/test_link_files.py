"""Link files: what they describe, and how bad ones are refused."""

import pickle

import numpy as np
import pytest
from gnuradio import blindrx

LTE = """\
frame = "lte"
bandwidth_prb = 25   # 5 MHz – a comment that is not ASCII
cell_id = 301
prb_start = 11
prb_count = 2

[[user]]
rnti = 61
mcs = 4
rv = 2
"""  # noqa: RUF001


def lte(*users, **cell):
    return {"frame": "lte", "bandwidth_prb": 6, "user": list(users) or [{"mcs": 4}], **cell}


def paper(**changes):
    return {"frame": "paper", "payload_bytes": 64, **changes}


@pytest.mark.parametrize("name", blindrx.Link.presets())
def test_every_preset_decodes_itself(name, rng):
    link = blindrx.Link.load(name)
    payloads = link.random_payloads(3, rng)
    sent = link.transmit(payloads)
    assert np.sum(np.mean(np.abs(sent) ** 2, axis=(0, 2))) == pytest.approx(1, abs=0.05)
    result = blindrx.Receiver(link).decode(sent)
    assert result.crc_ok.all()
    assert (result.payloads == payloads).all()


@pytest.mark.parametrize(("name", "block_size"), [("paper", 272), ("paper-r34", 320)])
def test_the_papers_sizes(name, block_size):
    link = blindrx.Link.load(name)
    assert (link.block_sizes(), link.sent_bits) == ([block_size] * 2, 2 * 432)
    assert (link.sample_rate, link.subcarriers) == (1.92e6, 72)


@pytest.mark.parametrize(
    "saved",
    [
        LTE.replace("\n", "\r\n").encode("utf-8-sig"),
        LTE.rstrip().encode(),
        LTE.replace(" = ", "\t=\t").replace('"lte"', "'LTE'").encode(),
        LTE.replace("[[user]]", "[user]").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "clean.toml").write_text(LTE, encoding="utf-8")
    (tmp_path / "saved.toml").write_bytes(saved)
    clean = blindrx.Link.load(tmp_path / "clean.toml")
    assert blindrx.Link.load(tmp_path / "saved.toml").settings == clean.settings
    assert clean.payload_bytes == 15


@pytest.mark.parametrize(
    ("saved", "named"),
    [(LTE.encode("utf-16"), "UTF-8"), (b"frame = lte", "line 1"), (b"", "frame")],
)
def test_unreadable_files(tmp_path, saved, named):
    (tmp_path / "link.toml").write_bytes(saved)
    with pytest.raises(ValueError, match=f"link.toml: .*{named}"):
        blindrx.Link.load(tmp_path / "link.toml")


def test_an_unknown_preset_lists_the_presets():
    with pytest.raises(ValueError, match="paper-r34"):
        blindrx.Link.load("papper")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (lte(cellid=3), "'cellid'; did you mean 'cell_id'"),
        (lte({"msc": 4}), "user 0: unknown key 'msc'"),
        (lte(cell_id=504), "cell_id"),
        (lte(cell_id="7"), "cell_id"),
        (lte(bandwidth_prb=7), "bandwidth_prb"),
        (lte(bandwidth_prb=25, prb_count=7), "prb_count"),
        (lte(prb_start=4, prb_count=3), "prb_start"),
        (lte(fft_size=200), "fft_size"),
        (lte(format=2), "newer"),
        (lte(user=[]), "user"),
        (lte({"mcs": 29}), "mcs"),
        (lte({"mcs": 4, "rv": 4}), "rv"),
        (lte({"mcs": 4, "tbs": 600}), "not both"),
        (lte({"tbs": 601, "modulation": "qpsk"}), "tbs"),
        (lte({"tbs": 6000, "modulation": "qpsk"}), "tbs is too high"),
        (lte({"mcs": 4}, {"mcs": 9}), "pilots collide"),
        (paper(modulation="8psk"), "modulation"),
        (paper(payload_bytes=200), "payload_bytes"),
        (paper(subcarriers=70), "subcarriers"),
        (paper(code="polar"), "power of two"),
        (paper(cell_id=1), "cell_id"),
    ],
)
def test_bad_fields_are_named(settings, named):
    with pytest.raises(ValueError, match=named):
        blindrx.Link(settings)


def test_a_link_travels_to_another_process():
    link = blindrx.Link.load("lte-5mhz-2users", cell_id=17)
    assert (pickle.loads(pickle.dumps(link)).pilots() == link.pilots()).all()
