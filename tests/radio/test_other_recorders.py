"""Recordings as other programs write them, each written by that program's own library."""

import gzip
import json
import os
import tarfile
import wave

import numpy as np
import pmt
import pytest
import sigmf
import soundfile
from gnuradio import blocks, gr
from gnuradio.blindrx.io.recording import Recording
from radio import air
from radio.air import META, records


@pytest.fixture
def iq(rng):
    return rng.uniform(-0.9, 0.9, (2, 20_000)).astype(np.float32).view(np.complex64)


def read(path, *span):
    """The samples and their rate. What the file does not say is 3 antennas at 1 Hz."""
    recording = Recording.open([path], 1, 3)
    return np.hstack([np.array(chunk) for chunk in recording.chunks(*span)]), recording.sample_rate


def edit(path, change):
    metadata = json.loads(path.read_text())
    change(metadata)
    path.write_text(json.dumps(metadata))


@pytest.mark.parametrize(
    ("container", "subtype", "antennas", "step"),
    [
        ("WAV", "PCM_U8", 1, 2**-7),
        ("WAV", "PCM_16", 1, 2**-15),
        ("WAVEX", "PCM_24", 2, 2**-22),
        ("RF64", "PCM_32", 1, 2**-22),
        ("WAV", "FLOAT", 2, 0),
        ("W64", "DOUBLE", 1, 0),
    ],
)
def test_wav_files(tmp_path, iq, container, subtype, antennas, step):
    parts = np.ascontiguousarray(iq[:antennas].T).view(np.float32)
    soundfile.write(tmp_path / "a.dat", parts, 2_048_000, subtype, format=container)
    samples, rate = read(tmp_path / "a.dat")
    assert rate == 2.048e6
    assert np.abs(samples - iq[:antennas]).max() <= 1.5 * step


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_wav_file_with_a_chunk_after_its_samples_or_no_length(tmp_path, rng, was_killed):
    parts = rng.integers(-30_000, 30_000, 2000, np.int16)
    with wave.open(str(path := tmp_path / "SDRSharp_IQ.WAV"), "wb") as file:
        file.setparams((2, 2, 2_400_000, 0, "NONE", ""))
        file.writeframes(parts.tobytes())
    stored = path.read_bytes()
    unfinished = stored[:4] + bytes(4) + stored[8:40] + bytes(4) + stored[44:]
    path.write_bytes(unfinished if was_killed else stored + b"auxi\x08\0\0\0trailing")
    assert np.array_equal(read(path)[0][0].view(np.float32), parts / 32768)


def test_the_name_of_a_gqrx_file_gives_its_rate(tmp_path, iq):
    iq[0].tofile(path := tmp_path / "gqrx_20260314_091502_2450000000_2400000_fc.raw")
    samples, rate = read(path)
    assert rate == 2.4e6
    assert np.array_equal(samples, iq[:1])


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize("antennas", [1, 2])
def test_a_file_meta_sink_s_segments_tags_and_overflow(tmp_path, iq, detached, antennas):
    def tag(offset, key, value):
        return gr.python_to_tag({"offset": offset, "key": pmt.intern(key), "value": value})

    def time(fraction):
        return pmt.make_tuple(pmt.from_uint64(1_800_000_000), pmt.from_double(fraction))

    tags = [
        tag(0, "rx_time", time(0.25)),
        tag(1500, "rx_freq", pmt.from_double(2e9)),
        tag(7000, "rx_time", time(0.25 + 7300 / 2e6)),
    ]
    top, path = gr.top_block(), tmp_path / "a.dat"
    about = 2e6, 1, blocks.GR_FILE_FLOAT, True, 4000, pmt.make_dict(), detached
    sink = blocks.file_meta_sink(8 * antennas, str(path), *about)
    top.connect(blocks.vector_source_c(iq[:antennas].T.ravel(), False, antennas, tags), sink)
    top.run()
    sink.close()
    samples, rate = read(path)
    assert rate == 2e6
    assert np.array_equal(samples, np.insert(iq[:antennas], [7000] * 300, 0, axis=1))


@pytest.mark.parametrize("layout", ["objects", "pairs"])
def test_a_collection_s_streams_are_antennas_lined_up_by_their_global_index(tmp_path, iq, layout):
    for antenna, first in enumerate((0, 700)):
        path = air.write(tmp_path / f"rx.{antenna}.sigmf-meta", iq[antenna, None, first:], 5e6)
        edit(path, lambda it, n=first: it["captures"][0].update({"core:global_index": 10**12 + n}))
    names = ["rx.0.sigmf-meta", "rx.1.sigmf-meta"]
    sigmf.SigMFCollection(names, base_path=tmp_path).tofile(tmp_path / "both")
    if layout == "pairs":
        streams = {"core:streams": [["rx.0", "hash"], ["elsewhere/rx.1", "hash"]]}
        edit(tmp_path / "both.sigmf-collection", lambda it: it["collection"].update(streams))
    for name in "both.sigmf-collection", "both":
        assert np.array_equal(read(tmp_path / name)[0], iq[:, 700:])


@pytest.mark.parametrize("first", [0, 2999, 3200, 3500, 9000])
def test_headers_between_captures_are_skipped_and_lost_samples_are_zeros(tmp_path, iq, first):
    air.write(path := tmp_path / META, iq[:1], 1e6, label={"core:offset": 50})
    path.with_suffix(".sigmf-data").write_bytes(
        b"one" + iq[0, :3000].tobytes() + b"second" + iq[0, 3000:].tobytes()
    )
    captures = [
        {"core:sample_start": 50, "core:header_bytes": 3, "core:global_index": 100},
        {"core:sample_start": 3050, "core:header_bytes": 6, "core:global_index": 3600},
    ]
    edit(path, lambda it: it.update(captures=captures))
    assert np.array_equal(read(path, first)[0][0], np.insert(iq[0], [3000] * 500, 0)[first:])


@pytest.mark.parametrize("aligned", [(), ("--aligned",)])
@pytest.mark.parametrize("more", [0, 19_200 * 10**9])
def test_lte_keeps_its_subframe_numbers_across_a_gap(run, send, save, tmp_path, aligned, more):
    _, iq = send(3000, "--link", "lte-1.4mhz")
    cut, lost = 9 * 1920 + 500, 3 * 1920 - 500
    save(np.delete(iq, np.s_[cut : cut + lost], axis=1))
    later = {"core:sample_start": cut, "core:global_index": cut + lost + more}
    edit(tmp_path / META, lambda it: it["captures"].append(later))
    done = run("rx", META, "--link", "lte-1.4mhz", "--json", *aligned)
    found = [(each["sample"], each["subframe"]) for each in records(done) if each["crc_ok"]]
    kept = [n for n in range(iq.shape[1] // 1920) if not 9 <= n < 12]
    assert [subframe for _, subframe in found] == [n % 10 for n in kept]
    starts = [1920 * n - lost * (n > 9) for n in kept]
    assert [sample for sample, _ in found] == pytest.approx(starts, abs=1)
    assert f"1 overflows lost {lost + more:,} samples" in done.stderr


def test_an_archive_of_two_recordings_is_refused(tmp_path, iq):
    with tarfile.open(tmp_path / "two.sigmf", "w") as archive:
        for name in "ab":
            path = air.write(tmp_path / f"{name}.sigmf-meta", iq, 1e6)
            for each in path, path.with_suffix(".sigmf-data"):
                archive.add(each, each.name)
    with pytest.raises(ValueError, match="holds 2 recordings"):
        read(tmp_path / "two.sigmf")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b"{}", ".json files are not read"),
        ("a.iq", b'{"global": {"core:datatype": "cf32_le"}}', "is text"),
        ("a.dat", "\ufeffI;Q (µV)\r\n0,1;0,2\r\n".encode(), "is text"),
        ("a.bin", b"TDSm\x0e\0\0\0" + os.urandom(99), "is a TDMS file"),
        ("a.cf32", gzip.compress(bytes(99)), "is compressed"),
        ("a.wav", b"RIFF", "not a WAV file"),
        ("a.sigmf", b"half an archive", "not a SigMF archive"),
        ("a.sigmf-collection", b'{"collection": {"core:streams": [7]}}', "not a SigMF collection"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_not_samples_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / name)


def test_mono_audio_is_refused_but_a_quiet_dongle_is_not_text(tmp_path, rng):
    soundfile.write(tmp_path / "a.wav", np.zeros(99), 48_000)
    with pytest.raises(ValueError, match="holds audio"):
        read(tmp_path / "a.wav")
    rng.integers(124, 127, 6000, np.uint8).tofile(tmp_path / "a.cu8")
    assert read(tmp_path / "a.cu8")[0].shape == (3, 1000)


def test_a_wav_file_whose_length_has_wrapped_is_read_to_its_end(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.zeros((100, 2)), 10_000_000, "PCM_16")
    os.truncate(path, path.stat().st_size + 2**32)
    assert Recording.open([path], 1, 1).length == 100 + 2**30
