"""Checkpoints and data sets that were damaged or edited, and a disk that fills."""

import json
import resource
import signal

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.experiments.dataset import ChunkFolder, DataSet
from gnuradio.blindrx.experiments.sweep import Sweep
from gnuradio.blindrx.files import load_checkpoint, save_checkpoint
from routing_signals import arrays_in

DATASET = "dataset", "-o", "a.npz", "--packets", 60, "--snr", "8,20", "--workers", 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:40],
        lambda text: "[1]",
        lambda text: "null",
        lambda text: "[" * 50_000,
        lambda text: text.replace("77", "78"),
    ],
)
def test_a_damaged_checkpoint_counts_as_none(tmp_path, damage):
    content = {"settings": {"seed": [1]}, "points": [{"errors": 77}]}
    save_checkpoint(path := tmp_path / "partial", content)
    assert load_checkpoint(path, {"seed": (1,)}) == content
    assert load_checkpoint(path, {"seed": (2,)}) is None
    path.write_text(damage(path.read_text()))
    assert load_checkpoint(path, {"seed": (1,)}) is None


def test_a_sweep_with_an_empty_checkpoint_is_redone(run, tmp_path, monkeypatch):
    (checkpoint := tmp_path / "empty").touch()
    monkeypatch.setattr(Sweep, "checkpoint", lambda *_: checkpoint)
    (foreign := tmp_path / "a.json.partial").write_text("not ours")
    run("simulate", "--snr", 10, "--max-packets", 20, "-o", "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["points"][0]["packets"] == 20
    assert not checkpoint.exists()
    assert foreign.read_text() == "not ours"


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[:-99],
        lambda b: b[:999] + b[999:][::-1],
        lambda b: b[:5000] + bytes(99) + b[5099:],
    ],
)
def test_a_damaged_chunk_is_redone_and_foreign_files_stay(run, tmp_path, monkeypatch, damage):
    def kill(*_):
        raise OSError("killed")

    run(*DATASET)
    whole = arrays_in(tmp_path / "a.npz")
    with monkeypatch.context() as patch:
        patch.setattr(ChunkFolder, "finish", kill)
        run(*DATASET, status=1)
    (chunk,) = (tmp_path / "a.npz.partial").iterdir()
    chunk.write_bytes(damage(chunk.read_bytes()))
    (notes := chunk.with_name("notes.npz")).write_text("mine")
    run(*DATASET)
    np.testing.assert_equal(arrays_in(tmp_path / "a.npz"), whole)
    assert list(notes.parent.iterdir()) == [notes]


def with_note(**changes):
    return lambda arrays: {"note": json.dumps(json.loads(str(arrays["note"])) | changes)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: {"decoded": a["decoded"][:9]}, "'decoded' must be numbers of shape"),
        (lambda a: {"pilot": a["pilot"][..., :3]}, "'pilot' must be numbers of shape"),
        (lambda a: {"pilot": a["pilot"] * np.nan}, "not finite"),
        (lambda a: {"passes": a["passes"] + 9}, "between 1 and 9"),
        (lambda a: {"snr_db": a["snr_db"].astype(str)}, "must be numbers"),
        (lambda a: {"traces": None}, "no array 'traces'"),
        (lambda a: {name: a[name][:0] for name in a if name != "note"}, "no packet"),
        (lambda a: {"note": '{"format": 1}'}, "note lacks"),
        (with_note(antennas="two"), "antennas must be"),
        (with_note(link_settings=7), "a.npz"),
    ],
)
def test_an_edited_data_set_gets_one_line(run, tmp_path, change, cause):
    run(*DATASET)
    arrays = arrays_in(tmp_path / "a.npz")
    edited = {name: each for name, each in (arrays | change(arrays)).items() if each is not None}
    np.savez(tmp_path / "a.npz", **edited)
    (line,) = run("evaluate", "a.npz", "--model", "max-min", status=1).stderr.splitlines()
    assert cause in line


def test_other_number_types_read_the_same(run, tmp_path):
    run(*DATASET)
    arrays = arrays_in(tmp_path / "a.npz")
    floats = {name: each.astype(float) for name, each in arrays.items() if name != "note"}
    np.savez(tmp_path / "b.npz", **(arrays | floats))
    edited = DataSet.open(tmp_path / "b.npz")
    for name in floats:
        np.testing.assert_array_equal(edited[name], arrays[name], strict=True)


def test_a_full_disk_gets_one_line(cli, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert len(cli(*DATASET, preexec_fn=limit, status=1).stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_number_in_place_of_a_name_is_a_value_error():
    with pytest.raises(ValueError, match="profile must be one of"):
        blindrx.Channel(blindrx.Link.load("paper"), profile=0.7)
