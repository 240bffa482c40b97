import numpy as np
import pytest
from cell.uplink import cell
from gnuradio import blindrx

CELL = cell(
    25, user=[{"rnti": 70}, {"rnti": 4711, "max_modulation": "16qam", "beta_ack": 9}, {"rnti": 3}]
)
HEADER = "tti,rnti,prb_start,prb_count,mcs,rv,dci_cyclic_shift,shortened"
CLEAN = f"{HEADER}\n10239,70,0,6,22,0,0,1\n10239,4711,6,4,22,0,0,1\n7,70,3,5,22,2,0,0\n"


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "grants.csv").write_bytes(text.encode(encoding))
        return blindrx.GrantTable.load(CELL, tmp_path / "grants.csv")

    return from_text


def test_sizes_devices_and_the_wrap(load):
    grants = load(CLEAN).grants
    assert grants["subframe"].tolist() == [10239, 10239, 10247]
    assert grants["first_subframe"].tolist() == [10239] * 3
    assert grants["tbs"].tolist() == [2792, 1864, 2792]
    assert grants["bits_per_symbol"].tolist() == [6, 4, 6]
    assert grants["initial_elements"].tolist() == [72 * 11, 48 * 11, 72 * 11]
    assert grants["beta"][:, 0].tolist() == [6, 9, 6]


def reordered(text):
    return "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "Uplink grants,,\n\n" + CLEAN.replace(",", " , ") + ",,,,\n",
        CLEAN.upper().replace("_", " "),
        reordered(CLEAN),
        CLEAN.replace(",70,", ",0x46,").replace(",4711,", ",0X1267,"),
        CLEAN.replace(",70,", ",0046,").replace(",4711,", ",1267,"),
        CLEAN.replace(",22,", ",22.0,").replace("10239", '"10,239"').replace(",1\n", ",TRUE\n"),
        CLEAN.replace(",0,0\n", ",,\n")
        .replace("shortened", "shortened,note")
        .replace(",1\n", ',1,"a, b"\n'),
        CLEAN.replace("22,2,", "30,,"),
        "\n".join(np.array(CLEAN.splitlines())[[0, 1, 3, 2]]),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(load, text):
    assert (load(text).grants == load(CLEAN).grants).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("prb_count", "width"), "column prb_count is missing"),
        (CLEAN.replace("mcs", "x"), "column mcs is missing"),
        (CLEAN.replace("shortened", "shortend"), "did you mean shortened"),
        (CLEAN.replace("shortened", "rv"), "rv stands twice"),
        (HEADER, "no grants"),
        ("", "no line names the columns"),
        (CLEAN + "8,70,0,7,1,0,0,0", "row 5: prb_count must be a product"),
        (CLEAN + "8,70,20,6,1,0,0,0", "row 5: prb_start 20 and prb_count 6 exceed"),
        (CLEAN + "8,70,0,6,32,0,0,0", "row 5: mcs must be 0 to 31"),
        (CLEAN + "8,70,0,6,,0,0,0", "row 5: give mcs"),
        (CLEAN + "8,70,0,6,29,2,0,0", "row 5: mcs 29 does not go with rv 2"),
        (CLEAN + "8,71,0,6,1,0,0,0", "row 5: rnti 71 is no"),
        (CLEAN + "8,seventy,0,6,1,0,0,0", "row 5: rnti must be a number"),
        (CLEAN + "8,70,-1,6,1,0,0,0", "row 5: prb_start must be a whole number"),
        (CLEAN + "4.000,70,0,6,1,0,0,0", "row 5: tti must be a whole number"),
        (CLEAN + ",70,0,6,1,0,0,0", "row 5: tti is empty"),
        (CLEAN + "8,70,0,6,1,0,0,0,9", "row 5 has more values"),
        (CLEAN + "7,70,10,2,1,0,0,0", "row 4 and row 5 give one RNTI two grants in tti 7"),
        (CLEAN + "7,3,7,2,1,0,0,0", "row 4 and row 5 overlap"),
        (CLEAN + "7,3,3,5,1,0,0,0", "row 4 and row 5 .*pilots collide"),
        (CLEAN + "7,3,3,5,1,0,1,0\n7,4711,3,5,1,0,2,0", "row 6: .*two users at most"),
    ],
)
def test_a_bad_table_gets_one_line_with_its_cause(load, text, cause):
    with pytest.raises(ValueError, match=f"^[^\n]*grants.csv: [^\n]*{cause}[^\n]*$"):
        load(text)


def test_a_saved_table_reads_back(tmp_path):
    grants = blindrx.GrantTable.random(CELL, 300, seed=5, highest_mcs=28, pairing=0.3)
    grants.save(tmp_path / "saved.csv")
    again = blindrx.GrantTable.load(CELL, tmp_path / "saved.csv")
    assert all(
        (again.grants[name] == grants.grants[name]).all() for name in grants.grants.dtype.names
    )
    assert 0.05 < np.mean(grants.grants["rv"] > 0) < 0.25


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"user": [{"rnti": 1}, {"rnti": 1}]}, "listed twice"),
        ({"user": [{}]}, "rnti is missing"),
        ({"beta_cqi": 1}, "beta_cqi must be"),
        ({"user": [{"rnti": 1, "mcs": 3}]}, "without mcs"),
    ],
)
def test_a_bad_cell_is_named(keys, cause):
    with pytest.raises(ValueError, match=cause):
        cell(**keys)
