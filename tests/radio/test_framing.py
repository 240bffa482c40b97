import io

import numpy as np
import pytest
from gnuradio.blindrx.io.streams import Output, open_output
from gnuradio.blindrx.radio.framing import Framing, Kind, Manifest
from gnuradio.blindrx.radio.pattern_score import PatternScore
from gnuradio.blindrx.radio.reassembly import FileCollector
from hypothesis import given
from hypothesis import strategies as st


def send(framing, content):
    file = io.BytesIO(content)
    return np.concatenate(list(framing.file_payloads(file, Manifest.of_file(file))))


def collect(framing, *batches):
    """The best transfer and its contents. A batch is payloads, or payloads and which arrive."""
    with FileCollector(framing) as collector:
        for batch in batches:
            payloads, arrive = batch if isinstance(batch, tuple) else (batch, True)
            collector.add(payloads, np.broadcast_to(arrive, payloads.shape[:2]))
        best = collector.best()
        return best, best and b"".join(best.contents())


def data_rows(framing, payloads):
    return np.flatnonzero(framing.unpack(payloads[:, 0], 0)["kind"] == Kind.DATA)


@given(
    sizes=st.lists(st.integers(7, 120), min_size=1, max_size=2),
    length=st.integers(0, 6000),
    cuts=st.integers(1, 9),
    seed=st.integers(0, 99),
)
def test_any_file_survives_any_order_and_batching(sizes, length, cuts, seed):
    rng = np.random.default_rng(seed)
    framing, content = Framing(sizes), rng.bytes(length)
    payloads = send(framing, content)
    assert len(payloads) == framing.file_packets(length)
    transfer, received = collect(framing, *np.array_split(rng.permutation(payloads), cuts))
    assert transfer.whole
    assert received == content


def test_the_format_is_fixed():
    payloads = send(Framing([14]), b"12345678")
    # Version 5, data, sequence 0; the SHA-256 begins ef79; SplitMix64's first output from seed 0.
    whitened = int.from_bytes(b"12345678", "little") ^ 0xE220A8397B1DCDAF
    assert bytes(payloads[10, 0]) == bytes.fromhex("a0000000ef79") + whitened.to_bytes(8, "little")


def test_missing_packets_are_listed_and_the_rest_kept(rng):
    framing, content = Framing([64]), rng.bytes(58 * 20 + 5)
    payloads = send(framing, content)
    lost = data_rows(framing, payloads)[[0, 7, 8, 20]]
    transfer, received = collect(framing, np.delete(payloads, lost, axis=0))
    assert not transfer.whole
    assert transfer.missing() == [(0, 0), (7, 8), (20, 20)]
    assert received == bytes(58) + content[58:406] + bytes(116) + content[522:1160] + bytes(5)


def test_repeats_are_merged_for_each_user(rng):
    framing, content = Framing([30, 50]), rng.bytes(9000)
    payloads = send(framing, content)
    arrive = rng.random(payloads.shape[:2]) < 0.5
    assert not collect(framing, (payloads, arrive))[0].whole
    assert collect(framing, (payloads, arrive), (payloads, ~arrive))[1] == content


def test_a_wrong_packet_fails_the_hash_until_a_repeat_mends_it(rng):
    framing, content = Framing([64]), rng.bytes(1000)
    payloads = send(framing, content)
    wrong = payloads.copy()
    wrong[data_rows(framing, payloads)[3], 0, 20] ^= 1
    transfer, _ = collect(framing, wrong)
    assert (transfer.whole, transfer.missing()) == (False, [])
    assert collect(framing, wrong, payloads)[1] == content


def test_the_tail_of_another_file_does_not_mix_in(rng):
    framing, content = Framing([64]), rng.bytes(1000)
    assert (
        collect(framing, send(framing, rng.bytes(1000))[9:], send(framing, content))[1] == content
    )


@pytest.mark.parametrize("cuts", [1, 200])
def test_a_whole_file_wins_over_any_number_of_broken_ones(rng, cuts):
    framing, content = Framing([64]), rng.bytes(5000)
    broken = [np.delete(send(framing, rng.bytes(600)), 5, axis=0) for _ in range(24)]
    heard = np.concatenate([*broken[:12], send(framing, content), *broken[12:]])
    assert collect(framing, *np.array_split(heard, cuts))[1] == content


@given(
    sizes=st.lists(st.integers(7, 120), min_size=1, max_size=2),
    chunks=st.lists(st.binary(max_size=300) | st.sampled_from([b"", b"\x80\0", bytes(9000)])),
)
def test_a_stream_is_passed_on_up_to_each_pause_and_proved_at_its_end(sizes, chunks):
    framing, output, taken = Framing(sizes), Output(io.BytesIO(), None), []

    def source():
        for chunk in chunks:
            taken.append(chunk)
            yield chunk

    with FileCollector(framing) as files:
        for batch in framing.stream_payloads(source()):
            files.add(batch, np.ones(batch.shape[:2], bool))
            files.forward(output)
            assert len(batch) or output.file.getvalue() == b"".join(taken)
        files.best().write(output)
    assert output.whole
    assert output.file.getvalue() == b"".join(chunks)


def test_a_stream_s_lost_packet_is_zeros_and_is_listed(rng):
    framing, content = Framing([64]), rng.bytes(58 * 4 + 9)
    payloads = np.concatenate(list(framing.stream_payloads(iter([content]))))
    transfer, received = collect(framing, np.delete(payloads, data_rows(framing, payloads)[1], 0))
    assert (transfer.whole, transfer.missing()) == (False, [(1, 1)])
    assert received == content[:58] + bytes(58) + content[116:]


def test_data_are_kept_when_every_manifest_is_lost(rng):
    framing, content = Framing([64]), rng.bytes(580)
    payloads = send(framing, content)
    transfer, received = collect(framing, payloads[data_rows(framing, payloads)])
    assert not transfer.whole
    assert received == content


def test_foreign_payloads_make_no_file(rng):
    assert collect(Framing([64]), rng.integers(0, 256, (50_000, 1, 64), np.uint8))[0] is None


def test_a_manifest_beyond_the_limit_is_ignored():
    framing = Framing([64])
    absurd = Manifest(framing.max_length + 1, bytes(32))
    assert collect(framing, next(framing.file_payloads(io.BytesIO(), absurd)))[0] is None


def test_the_longest_file_that_a_header_may_claim_takes_no_space(tmp_path):
    framing = Framing([64])
    claim = Manifest(framing.max_length, bytes(32))
    payloads = framing.file_payloads(io.BytesIO(b"x" * 58 * 64), claim)
    with FileCollector(framing) as files, open_output(tmp_path / "got") as output:
        for batch in next(payloads), next(payloads):
            files.add(batch, np.ones((len(batch), 1), bool))
        files.best().write(output)
        assert files.best().missing() == [(64, 2**27 - 1)]
    assert output.path.stat().st_size == framing.max_length
    assert output.path.stat().st_blocks < 10_000


def test_a_payload_must_have_room_for_a_body():
    with pytest.raises(ValueError, match="6 bytes has no room"):
        Framing([64, 6])


def test_a_file_that_shrinks_is_an_error():
    with pytest.raises(OSError, match="changed its length"):
        list(Framing([64]).file_payloads(io.BytesIO(bytes(10)), Manifest(100, bytes(32))))


def test_the_pattern_tells_missed_from_failed_and_wrong():
    framing = Framing([64])
    payloads = np.delete(np.concatenate(list(framing.pattern_payloads(100))), [10, 11, 50], 0)
    delivered = np.ones((97, 1), bool)
    delivered[[0, 30]] = False
    payloads[60, 0, 9] ^= 4
    score = PatternScore(framing)
    for part in np.split(np.arange(97), [10, 48]):
        score.add(payloads[part], delivered[part])
    assert (score.sent, score.missed, score.wrong) == (100, 3, 1)
    assert score.per == pytest.approx(0.06)
