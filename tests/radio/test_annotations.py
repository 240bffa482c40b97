"""`rx --annotate` adds to a recording's metadata, and loses nothing of them."""

import json

import pytest
import sigmf
from radio.air import BURST, META, PREAMBLE


@pytest.fixture
def edit(tmp_path):
    """Changes the global object, and returns all the metadata."""

    def call(**changes):
        metadata = json.loads((tmp_path / META).read_text())
        metadata["global"] |= {f"core:{name}": value for name, value in changes.items()}
        (tmp_path / META).write_text(json.dumps(metadata))
        return metadata

    return call


def test_start_duration_and_annotations(run, send, tmp_path):
    send()
    metadata = json.loads((tmp_path / META).read_text())
    metadata["annotations"] = [{"core:sample_start": 5000, "core:comment": "mine"}]
    (tmp_path / META).write_text(json.dumps(metadata))
    for _ in range(2):
        run("rx", META, "--start", 0.002, "--duration", 0.00175, "--annotate")
    recording = sigmf.fromfile(tmp_path / META)
    recording.validate()
    marks = [
        (each["core:sample_start"], each.get("blindrx:status"))
        for each in recording.get_annotations()
    ]
    assert marks == [(4709, "delivered"), (5000, None), (5596, "delivered"), (6483, "delivered")]


@pytest.mark.parametrize(("start", "duration"), [(0, 0.002), (0.00195, 0.004), (0.01, 9)])
def test_a_part_of_the_recording_keeps_the_marks_of_the_whole(run, send, edit, start, duration):
    """The part's ends cut through packets, which then fail."""
    _, iq = send()
    run("rx", META, "--annotate")
    run("rx", META, "--annotate", "--start", start, "--duration", duration)
    marks = [(each["core:sample_start"], each["blindrx:status"]) for each in edit()["annotations"]]
    assert marks == [(first, "delivered") for first in range(PREAMBLE, iq.shape[1], BURST)]


@pytest.mark.parametrize("wrong", [("--link", "paper-r34"), ("--format", "ci8"), ("--start", 9)])
def test_a_run_that_fails_changes_nothing(run, send, tmp_path, wrong):
    send(100)
    run("rx", META, "--annotate")
    before = (tmp_path / META).read_bytes()
    run("rx", META, "--annotate", *wrong, status=1)
    assert (tmp_path / META).read_bytes() == before


def test_an_old_object_of_extensions_and_the_mode_are_kept(run, send, edit, tmp_path):
    send(100)
    edit(extensions={"antenna": "optional"}, version="0.0.2")
    (tmp_path / META).chmod(0o600)
    run("rx", META, "--annotate")
    assert (tmp_path / META).stat().st_mode & 0o777 == 0o600
    assert edit()["global"]["core:extensions"] == {"antenna": "optional", "blindrx": "1.0.0"}
    assert edit()["global"]["core:version"] == "0.0.2"


@pytest.mark.parametrize("offset", [None, 5000])
def test_marks_count_from_the_offset(run, send, edit, offset):
    send(100)
    edit(offset=offset, extensions=None)
    run("rx", META, "--annotate")
    assert edit()["annotations"][0]["core:sample_start"] == (offset or 0) + PREAMBLE
