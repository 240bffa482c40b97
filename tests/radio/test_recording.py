import json
import os
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import sigmf
from gnuradio.blindrx.io.formats import COMMON_FORMATS, SampleFormat
from gnuradio.blindrx.io.recorder import open_recorder
from gnuradio.blindrx.io.recording import Recording
from gnuradio.blindrx.io.streams import open_output
from gnuradio.blindrx.radio.monitor import ClipMeter, Monitor


@pytest.fixture
def iq(rng):
    return rng.uniform(-0.9, 0.9, (2, 140_002)).astype(np.float32).view(np.complex64)


def write(paths, iq, format=None):
    with open_recorder(paths, format, len(iq), 1.92e6, "paper") as recorder:
        recorder.write(iq)


def read(paths, *span):
    return np.hstack([np.array(chunk) for chunk in Recording.open(paths, 1e6, 2).chunks(*span)])


@pytest.mark.parametrize("format", [*COMMON_FORMATS, "ci16_be", "ci32_le", "cu16_le", "cf64_be"])
def test_the_sigmf_library_reads_what_we_write_and_so_do_we(tmp_path, iq, format):
    path = tmp_path / "a.b.sigmf-meta"
    write([path], iq, format)
    step = max(1e-6, 2.0 ** (1 - 8 * SampleFormat.named(format).part.itemsize))
    theirs = sigmf.fromfile(path)
    theirs.validate()
    assert np.abs(theirs.read_samples().reshape(-1, 2).T - iq).max() < 1.5 * step
    assert np.abs(read([path]) - iq).max() < 0.71 * step


def test_every_name_of_a_recording_opens_it(tmp_path, iq):
    write([tmp_path / "a.sigmf-meta"], iq)
    sigmf.fromfile(tmp_path / "a.sigmf-meta").archive(tmp_path / "b.sigmf")
    for name in "a", "a.sigmf-data", "b.sigmf":
        assert np.array_equal(read([tmp_path / name]), iq)


def test_one_file_an_antenna_ends_with_the_shortest(tmp_path, iq):
    paths = [tmp_path / "0.cf32", tmp_path / "1.cf32"]
    write(paths, iq)
    os.truncate(paths[1], 8 * 70_000 - 3)
    assert np.array_equal(read(paths), iq[:, :69_999])
    assert np.array_equal(read(paths, 5, 66_000), iq[:, 5:66_005])


def test_a_pipe_that_splits_samples_reads_the_same(tmp_path, iq):
    os.mkfifo(pipe := tmp_path / "pipe")
    raw = iq[:, :900].T.tobytes()

    def trickle():
        with pipe.open("wb", buffering=0) as file:
            for start in range(0, len(raw), 37):
                file.write(raw[start : start + 37])

    threading.Thread(target=trickle, daemon=True).start()
    assert np.array_equal(read([pipe], 11), iq[:, 11:900])


def test_a_header_and_a_trailer_are_skipped_and_a_bom_too(tmp_path, iq):
    (tmp_path / "odd.bin").write_bytes(b"head!" + iq[0].tobytes() + bytes(16))
    about = {"core:datatype": "cf32_le", "core:dataset": "odd.bin", "core:trailing_bytes": 16}
    text = json.dumps({"global": about, "captures": [{"core:header_bytes": 5}]}, indent=1)
    (tmp_path / "a.sigmf-meta").write_text(text, "utf-8-sig", newline="\r\n")
    assert np.array_equal(read([tmp_path / "a.sigmf-meta"]), iq[:1])


def test_nulls_and_a_stale_data_name_are_passed_over(tmp_path, iq):
    iq[0].tofile(tmp_path / "a.sigmf-data")
    about = {"core:datatype": "CF32_LE", "core:dataset": "old.sigmf-data", "core:sample_rate": None}
    text = json.dumps({"global": about, "captures": None, "annotations": None})
    (tmp_path / "a.sigmf-meta").write_text(text)
    assert np.array_equal(read([tmp_path / "a"]), iq[:1])


@pytest.mark.parametrize("format", COMMON_FORMATS[1:])
def test_integers_saturate(format):
    samples = SampleFormat.named(format)
    parts, limits = samples.encode([np.complex64([7 - 7j])]), np.iinfo(samples.part)
    assert parts.tolist() == [limits.max, limits.min]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not JSON"),
        ("[1]", "not SigMF metadata"),
        ('{"global": {}}', "lack 'core:datatype'"),
        ('{"global": {"core:datatype": "rf32_le"}}', "not complex"),
        ('{"global": {"core:datatype": "ci8", "core:num_channels": 0}}', "core:num_channels"),
        ('{"global": {"core:datatype": "ci8", "core:num_channels": 9}}', "9 channels"),
        ('{"global": {"core:datatype": "ci8", "core:sample_rate": "x"}}', "core:sample_rate"),
    ],
)
def test_bad_metadata_name_the_cause(tmp_path, text, cause):
    (tmp_path / "a.sigmf-meta").write_text(text)
    (tmp_path / "a.sigmf-data").touch()
    with pytest.raises(ValueError, match=cause):
        read([tmp_path / "a.sigmf-meta"])


def test_an_output_that_is_not_whole_never_gets_the_real_name(tmp_path):
    for content in b"1", b"2", b"3":
        with open_output(tmp_path / "a.bin") as output:
            output.file.write(content)
            output.whole = False
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert found == {"a.partial.bin": b"1", "a.partial1.bin": b"2", "a.partial2.bin": b"3"}


def test_both_files_of_a_partial_recording_get_one_name(tmp_path):
    (tmp_path / "a.partial.sigmf-data").touch()
    with open_recorder([tmp_path / "a.sigmf-meta"], None, 1, 1e6, "paper") as recorder:
        recorder.whole = False
    assert {path.stem for path in tmp_path.glob("*meta")} == {"a.partial1"}
    assert (tmp_path / "a.partial1.sigmf-data").exists()


@pytest.mark.parametrize("gain", [1e-3, 300])
def test_clipping_of_floats_shows_at_any_scale(rng, gain):
    values = rng.normal(size=4000).astype(np.float32)
    for limit, share in (9, 0), (1.645, 0.1):
        meter = ClipMeter(has_full_scale=False)
        meter.add([(gain * values.clip(-limit, limit)).astype(np.float32).view(np.complex64)])
        assert meter.share == pytest.approx(share, abs=0.015)


def test_a_time_tag_is_an_overflow_only_if_samples_are_missing():
    monitor = Monitor(1000, has_full_scale=True)
    for offset, time in (0, (10**9, 0.9)), (200, (10**9 + 1, 0.1)), (300, (10**9 + 1, 0.25)):
        monitor.add_tag(SimpleNamespace(key="rx_time", offset=offset, value=time))
    assert (monitor.overflows, monitor.lost_samples) == (1, 50)
