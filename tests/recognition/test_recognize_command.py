"""`blindrx recognize`, and the files that it reads."""

import gc
import json
import warnings
from contextlib import ExitStack
from tempfile import TemporaryFile

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from gnuradio import blindrx
from gnuradio.blindrx.cli import blindrx as group
from gnuradio.blindrx.experiments.polar_streams import over_awgn, random_bits
from gnuradio.blindrx.recognition import soft_text
from gnuradio.blindrx.recognition.soft_files import read_soft
from scipy.io import savemat

CODE = blindrx.PolarCode.design(64, 32, "5g", "crc11")
RNG = np.random.default_rng(11)
BITS = random_bits(RNG, 80, CODE.payload_bits)
WORDS = over_awgn(CODE.encode(BITS), 6, RNG)
STREAM = WORDS.ravel()


def run(*args, status=0):
    done = CliRunner().invoke(group, ["recognize", *map(str, args)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def sigmf(path, values, datatype):
    about = {"core:datatype": datatype, "core:version": "1.0.0"}
    path.write_text(json.dumps({"global": about, "captures": [], "annotations": []}))
    values.tofile(path.with_suffix(".sigmf-data"))


FILES = {
    "words.npy": (lambda path: np.save(path, WORDS), []),
    "wrapped.npy": (lambda path: np.save(path, STREAM.reshape(-1, 16)), []),
    "columns.mat": (lambda path: savemat(path, {"llr": WORDS.T, "snr": 6}), []),
    "two.mat": (lambda path: savemat(path, {"a": BITS, "b": STREAM}), ["--select", "b"]),
    "sink.bin": (lambda path: path.write_bytes(STREAM.tobytes() + b"\x01"), []),
    "hard.bin": (lambda path: (STREAM > 0).tofile(path), []),
    "soft.i8": (lambda path: (STREAM * 2).astype("i1").tofile(path), []),
    "bytes": (lambda path: np.packbits(STREAM > 0).tofile(path), ["--format", "packed"]),
    "real.sigmf-meta": (lambda path: sigmf(path, STREAM, "rf32_le"), []),
    "byte.sigmf-meta": (lambda path: sigmf(path, (STREAM * 2 + 128).astype("u1"), "ru8"), []),
    "qpsk.sigmf-meta": (lambda path: sigmf(path, STREAM, "cf32_le"), ["--iq", "both"]),
    "column.dat": (lambda path: np.savetxt(path, -STREAM), ["--invert"]),
    "table.csv": (lambda path: np.savetxt(path, WORDS, "%.3f", ",", encoding="utf-16"), []),
    "offset.u8": (lambda path: (STREAM * 2 + 128).astype("u1").tofile(path), []),
    "low.packed": (
        lambda path: np.packbits(STREAM > 0, bitorder="little").tofile(path),
        ["--lsb-first"],
    ),
    "words.hex": (
        lambda path: np.savetxt(path, np.packbits(WORDS > 0, axis=1), "0x%02X", ", "),
        [],
    ),
    "mono.wav": (lambda path: soundfile.write(path, STREAM / 64, 9600), []),
    "stereo.wav": (
        lambda path: soundfile.write(path, STREAM.reshape(-1, 2)[:, ::-1] / 64, 9600),
        [],
    ),
    "turned.cf32": (lambda path: (STREAM.view("c8") * 1j).astype("c8").tofile(path), []),
    "q.cf32": (
        lambda path: (STREAM * 1j + 9 * STREAM[::-1]).astype("c8").tofile(path),
        ["--iq", "q"],
    ),
    "pairs.bin": (lambda path: np.c_[STREAM, STREAM[::-1]].tofile(path), ["--iq", "i"]),
    "dongle.cu8": (lambda path: (STREAM * 2 + 128).astype("u1").tofile(path), []),
    "gaps.f32": (
        lambda path: (
            np.where(np.arange(STREAM.size) % 97, STREAM, np.nan).astype("f4").tofile(path)
        ),
        [],
    ),
    "bits.txt": (lambda path: np.savetxt(path, WORDS > 0, "%d", ""), []),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_payload(tmp_path, name):
    write, options = FILES[name]
    write(tmp_path / name)
    printed = run(tmp_path / name, *options, "-o", tmp_path / "out.npy", "--max-length", 128)
    assert "(64, 32), 5g" in printed
    assert "crc11 holds in 80" in printed
    assert np.array_equal(np.load(tmp_path / "out.npy"), BITS)


def test_json_plot_and_standard_input(cli, tmp_path):
    args = "recognize", "-", "--json", "--plot", "e.png", "-o", "out.bits"
    found = json.loads(cli(*args, input=STREAM[3:].tobytes(), text=False).stdout)
    assert (found["detected"], found["length"], found["offset"]) == (True, 64, 61)
    assert found["info_positions"] == CODE.info_positions.tolist()
    assert (found["payload"]["crc"], found["payload"]["failed_words"]) == ("crc11", [])
    assert (tmp_path / "out.bits").read_bytes() == BITS[1:].tobytes()
    assert (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")


def test_no_code_is_an_answer_and_destroys_nothing(tmp_path, rng):
    noise, earlier = tmp_path / "noise.npy", tmp_path / "out.txt"
    np.save(noise, rng.standard_normal(3000))
    earlier.write_text("earlier")
    assert "no polar code found" in run(noise, "--plot", tmp_path / "e.png")
    assert "was not written" in run(noise, "-o", earlier, status=1)
    assert earlier.read_text() == "earlier"
    assert "already an input" in run(noise, "-o", noise, status=1)


def test_starts_from_a_file(tmp_path):
    np.save(tmp_path / "gaps.npy", np.hstack([WORDS, WORDS[::-1, :9]]).ravel())
    np.savetxt(tmp_path / "starts.txt", np.arange(80) * 73, "%d")
    run(tmp_path / "gaps.npy", "--starts", tmp_path / "starts.txt", "-o", tmp_path / "out.csv")
    assert np.array_equal(np.loadtxt(tmp_path / "out.csv", delimiter=","), BITS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npy", b"", "empty"),
        ("a.npy", b"junk" * 99, "not a NumPy file"),
        ("a.mat", b"junk" * 99, "not a MATLAB file"),
        ("a.sigmf-meta", b"{", "not a SigMF recording"),
        ("a.xlsx", b"PK", "as CSV"),
        ("a.f32", (STREAM * 2).astype("i1").tobytes(), "--format"),
        ("a.f32", STREAM.astype("f8").tobytes() + STREAM.tobytes(), "--format"),
        ("a.f32", np.r_[STREAM, np.float32("inf")].tobytes(), "non-finite"),
        ("a.wav", b"junk" * 99, "not a WAV file"),
        ("a.hex", b"12ab\n12ag\n", "line 2: 'g'"),
        ("a.u8", np.packbits(np.tile(STREAM[1:], 9) > 0).tobytes(), "unpack"),
        ("a.bits", b"\x00\x07" * 99, "other than 0 and 1"),
        ("a.txt", b"1\n-1\n", "too short"),
    ],
    ids=range(13),
)
def test_a_bad_file_gets_one_line(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    (line,) = run(tmp_path / name, status=1).splitlines()
    assert cause in line


@pytest.mark.parametrize("name", ["a.f32", "a.txt"])
def test_no_file_is_left_to_the_garbage_collector(tmp_path, name):
    STREAM.tofile(tmp_path / name, "\n" * name.endswith("txt"))
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        run(tmp_path / name)
        gc.collect()
    assert not caught


def test_missing_sigmf_data(tmp_path):
    sigmf(tmp_path / "a.sigmf-meta", STREAM, "rf32_le")
    (tmp_path / "a.sigmf-data").unlink()
    assert len(run(tmp_path / "a.sigmf-meta", status=1).splitlines()) == 1


VALUES = [1.5, -0.25, 3, -12.125] * 4


def lines(form, header="", decimal="."):
    cells = (f"{value:g}".replace(".", decimal) for value in VALUES)
    return header + "".join(form.format(i=i, x=cell) for i, cell in enumerate(cells))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        lines("{x}\r\n", "LLR in \u00b5V\r\n"),
        lines("{x}\n", decimal=","),
        lines('"{x}"\n', "llr\n", ","),
        lines("{i};{x};\r\n", "sep=;\r\nCapture 3 of 2026;;\r\n;;\r\nn;llr;\r\n", ","),
        lines("{i},{x}\n", ",llr\n") + ",\n\n",
        lines("\t{x}\t\n", "# made by hand\n"),
        lines("{i} {x}\r", decimal=","),
        lines("{i},{x},checked\n", "n,llr,note\n"),
        "[" + lines("{x}, ")[:-2] + "]",
        lines("{x} ", decimal=","),
    ],
    ids=range(10),
)
def test_text_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    with ExitStack() as files:
        assert read_soft(tmp_path / "a.csv", files)[:].tolist() == VALUES


def parse_text(text, *choices, **named):
    with TemporaryFile() as scratch:
        return soft_text.parse_text(text.splitlines(), scratch, *choices, **named)[:]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("row", [0, 5])
def test_an_empty_cell_is_an_erasure_and_drops_no_word(delimiter, row):
    cells = WORDS[:20].round(2).astype(str)
    cells[row, 0] = cells[7, 9] = cells[8, -1] = ""
    values = parse_text("\n".join(map(delimiter.join, cells))).reshape(20, 64)
    assert np.array_equal(np.isnan(values), cells == "")
    assert np.allclose(values[cells != ""], WORDS[:20][cells != ""], atol=0.01)


@pytest.mark.parametrize(("column", "margin"), [(0, ""), (9, ""), (63, ""), (9, ",")])
def test_an_empty_column_is_a_bit_that_is_always_erased(column, margin):
    cells = WORDS[:20].round(2).astype(str)
    cells[:, column] = ""
    values = parse_text("\n".join(margin + ",".join(row) + margin for row in cells))
    assert np.array_equal(np.isnan(values).reshape(20, 64), cells == "")


def test_a_choice_settles_ambiguous_text():
    assert parse_text(lines("{x},1\n", "llr,gain\n"), "LLR").tolist() == VALUES
    assert parse_text("1,5\n2,5\n", decimal=",").tolist() == [1.5, 2.5]
    assert parse_text("1,5\n2,5\n", "2", ".").tolist() == [5, 5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5\n2,5\n", "--decimal"),
        (lines("{x},1\n", "llr,gain\n"), r"--select one \(llr, gain\)"),
        ("1.5\n#N/A\n2\n", "line 2: '#N/A' is not a number"),
        ("1;1.234,5\n", "line 1: '1.234,5' is not a number"),
        ("0 1\n1\n", "line 2 has 1 values"),
        ("llr\n", "no line of numbers"),
    ],
)
def test_ambiguous_or_broken_text_gets_a_message(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_text(text)
