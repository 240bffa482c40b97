"""`--save-code`, `blindrx decode`, the exports, and what `-o` writes."""

import json
import runpy
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, fec, gr
from gnuradio.blindrx.cli import blindrx as group
from gnuradio.blindrx.experiments.polar_links import noisy
from gnuradio.blindrx.experiments.polar_streams import codewords, random_bits
from gnuradio.blindrx.recognition.framed_code import FramedCode
from gnuradio.blindrx.recognition.framing import Framing

design = blindrx.PolarCode.design
CODE = design(128, 64, "5g", "crc16")
SYNC = np.unpackbits(np.uint8([0x1A, 0xCF, 0xFC, 0x1D]))
VERSION_1 = """
format = "blindrx polar code"
version = 1

[code]
length = 32
info_positions = [13, 14, 15, 19, 21, 22, 23, 25, 26, 27, 28, 29, 30, 31]
crc = "crc6"

[framing]
period = 96
words = 2
sync = "0x1ACFFC1D"
sync_gap = 0
erased = []
reading = "as given"
"""


def run(*args, status=0):
    done = CliRunner().invoke(group, list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def record_of(done):
    (line,) = (each for each in done.stdout.splitlines() if each.startswith("{"))
    return json.loads(line)


def frames(code, bits, words):
    bodies = code.encode(bits).reshape(-1, words * code.sent_bits)
    return 2.0 * np.c_[np.tile(SYNC, (len(bodies), 1)), bodies].ravel() - 1


@pytest.mark.parametrize(
    "code", [CODE.replace(crc_mask=0xFFFF), design(104, 48, "ga", "crc8")], ids=repr
)
def test_a_saved_code_decodes_three_words_of_a_new_capture(tmp_path, rng, code):
    noisy(frames(code, random_bits(rng, 90, code.payload_bits), 3), 5, rng).tofile(
        tmp_path / "a.f32"
    )
    saved = tmp_path / "code.toml"
    run("recognize", tmp_path / "a.f32", "--save-code", saved, "--plot", tmp_path / "a.png")
    framed = blindrx.load_code(saved)
    assert (framed.code, framed.framing.words, framed.framing.sync) == (code, 3, tuple(SYNC))

    bits = random_bits(rng, 3, code.payload_bits)
    soft = -1000 * noisy(np.r_[np.zeros(20_011), frames(code, bits, 3), np.zeros(5000)], 5, rng)
    soft.tofile(tmp_path / "b.f32")
    done = run("decode", tmp_path / "b.f32", "--code", saved, "-o", tmp_path / "b.npy", "--json")
    assert np.array_equal(np.load(tmp_path / "b.npy"), bits)
    assert record_of(done)["stretch"][0] == 20_011 + 32
    assert np.array_equal(framed.decode(soft).bits, bits)


def test_a_file_of_version_1_opens(tmp_path, rng):
    (tmp_path / "code.toml").write_text(VERSION_1)
    framed, bits = blindrx.load_code(tmp_path / "code.toml"), random_bits(rng, 6, 8)
    assert np.array_equal(framed.decode(frames(framed.code, bits, 2)).bits, bits)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "version is 2"),
        ("blindrx polar code", "link", "not a saved code"),
        ("length = 32", "length = 30", "power of two"),
        ("length = 32", "lenght = 32", "lenght"),
        ("words = 2", "words = 4", "cannot hold 4 words"),
        ("words = 2", 'words = "2"', "whole"),
        ("erased = []", "erased = [32]", "out of range"),
        ('"0x1ACFFC1D"', '"sync"', "hexadecimal"),
        ("[code]", "[code", "line 5"),
    ],
)
def test_a_damaged_file_names_the_cause(tmp_path, old, new, cause):
    (tmp_path / "code.toml").write_text(VERSION_1.replace(old, new))
    with pytest.raises(ValueError, match=rf"code\.toml: .*{cause}"):
        blindrx.load_code(tmp_path / "code.toml")


def test_noise_holds_no_word_and_replaces_no_file(tmp_path, rng):
    FramedCode(CODE, Framing(128, 0, 128)).save(tmp_path / "code.toml")
    rng.standard_normal(300_000, np.float32).tofile(tmp_path / "a.f32")
    (tmp_path / "out.bits").write_text("earlier")
    arguments = tmp_path / "a.f32", "--code", tmp_path / "code.toml", "-o", tmp_path / "out.bits"
    assert "no word was decoded" in run("decode", *arguments, status=1).output
    assert (tmp_path / "out.bits").read_text() == "earlier"


def test_failed_words_are_left_out_and_counted(tmp_path, rng):
    bits = random_bits(rng, 60, 48)
    soft = noisy(2.0 * CODE.encode(bits) - 1, 6, rng)
    soft[[10, 30]] = rng.standard_normal((2, 128))
    soft.tofile(tmp_path / "a.f32")
    arguments = "recognize", tmp_path / "a.f32", "-o", tmp_path / "out.bin", "--packed"
    assert "left out 2 that failed" in run(*arguments).output
    assert (tmp_path / "out.bin").read_bytes() == np.packbits(
        np.delete(bits, [10, 30], 0)
    ).tobytes()
    record = record_of(run(*arguments, "--keep-failed", "--json"))
    assert record["payload"]["failed_words"] == [10, 30]
    assert (tmp_path / "out.bin").stat().st_size == 60 * 6


def test_memory_does_not_grow_with_the_file(tmp_path, rng):
    piece, peaks = noisy(2.0 * codewords(CODE, 4096, rng) - 1, 6, rng), []
    for copies in 2, 12:
        np.tile(piece, (copies, 1)).tofile(tmp_path / "a.f32")
        tracemalloc.start()
        run("recognize", tmp_path / "a.f32", "--length", 128, "-o", tmp_path / "out.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(np.load(tmp_path / "out.npy")) == copies * 4096
    assert peaks[1] < peaks[0] + piece.nbytes


def test_four_rows_are_not_read_by_columns_as_a_code(tmp_path, rng):
    code = blindrx.nr_polar_code("dci", 60, 432)
    np.save(tmp_path / "a.npy", noisy(2.0 * codewords(code, 4, rng) - 1, 10, rng))
    record = record_of(run("recognize", tmp_path / "a.npy", "--json"))
    assert not record["detected"] or record["sent_bits"] == 432


@pytest.mark.parametrize("bit_reversed", [False, True])
def test_exports(tmp_path, rng, bit_reversed):
    code = design(64, 32, "5g", bit_reversed=bit_reversed)
    noisy(2.0 * codewords(code, 60, rng) - 1, 6, rng).tofile(tmp_path / "a.f32")
    names = [each for name in ("a.py", "a.pc", "a.m") for each in ("--export", tmp_path / name)]
    run("recognize", tmp_path / "a.f32", *names)

    theirs, bits = runpy.run_path(tmp_path / "a.py"), random_bits(rng, 32)
    keys = "block_size", "num_info_bits", "frozen_bit_positions", "frozen_bit_values"
    encoder = fec.encoder(fec.polar_encoder.make(*map(theirs.get, keys), False), 1, 1)
    top, sink = gr.top_block(), blocks.vector_sink_b()
    top.connect(blocks.vector_source_b(bits), encoder, sink)
    run_to_end(top)
    assert np.array_equal(np.array(sink.data())[theirs["sent_order"]], code.encode(bits))

    length, _, _, ranking = (tmp_path / "a.pc").read_text().splitlines()
    assert (length, sorted(map(int, ranking.split()[:32]))) == ("64", code.info_positions.tolist())
    assert (
        f"infoPositions = {(code.info_positions + 1).tolist()};" in (tmp_path / "a.m").read_text()
    )
