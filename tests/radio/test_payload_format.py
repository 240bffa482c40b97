import io

import numpy as np
import pytest
from gnuradio.blindrx.io.streams import Output, open_output
from gnuradio.blindrx.radio.pattern_score import PatternScore
from gnuradio.blindrx.radio.payload_format import Kind, Manifest, PayloadFormat
from gnuradio.blindrx.radio.reassembly import FileCollector
from hypothesis import given
from hypothesis import strategies as st


def send(payload_format, content):
    file = io.BytesIO(content)
    return np.concatenate(list(payload_format.file_payloads(file, Manifest.of_file(file))))


def collect(payload_format, *batches):
    """The best transfer and its contents. A batch is payloads, or payloads and which arrive."""
    with FileCollector(payload_format) as collector:
        for batch in batches:
            payloads, arrive = batch if isinstance(batch, tuple) else (batch, True)
            collector.add(payloads, np.broadcast_to(arrive, payloads.shape[:2]))
        best = collector.best()
        return best, best and b"".join(best.contents())


def data_rows(payload_format, payloads):
    return np.flatnonzero(payload_format.unpack(payloads[:, 0], 0)["kind"] == Kind.DATA)


@given(
    sizes=st.lists(st.integers(7, 120), min_size=1, max_size=2),
    length=st.integers(0, 6000),
    cuts=st.integers(1, 9),
    seed=st.integers(0, 99),
)
def test_any_file_survives_any_order_and_batching(sizes, length, cuts, seed):
    rng = np.random.default_rng(seed)
    payload_format, content = PayloadFormat(sizes), rng.bytes(length)
    payloads = send(payload_format, content)
    assert len(data_rows(payload_format, payloads)) == -(-length // (sum(sizes) - 6 * len(sizes)))
    transfer, received = collect(payload_format, *np.array_split(rng.permutation(payloads), cuts))
    assert transfer.whole
    assert received == content


def test_the_format_is_fixed():
    payloads = send(PayloadFormat([14]), b"12345678")
    # Version 5, data, sequence 0; the SHA-256 begins ef79; SplitMix64's first output from seed 0.
    whitened = int.from_bytes(b"12345678", "little") ^ 0xE220A8397B1DCDAF
    assert bytes(payloads[10, 0]) == bytes.fromhex("a0000000ef79") + whitened.to_bytes(8, "little")


def test_missing_packets_are_listed_and_the_rest_kept(rng):
    payload_format, content = PayloadFormat([64]), rng.bytes(58 * 20 + 5)
    payloads = send(payload_format, content)
    lost = data_rows(payload_format, payloads)[[0, 7, 8, 20]]
    transfer, received = collect(payload_format, np.delete(payloads, lost, axis=0))
    assert not transfer.whole
    assert transfer.missing() == [(0, 0), (7, 8), (20, 20)]
    assert received == bytes(58) + content[58:406] + bytes(116) + content[522:1160] + bytes(5)


def test_repeats_are_merged_for_each_user(rng):
    payload_format, content = PayloadFormat([30, 50]), rng.bytes(9000)
    payloads = send(payload_format, content)
    arrive = rng.random(payloads.shape[:2]) < 0.5
    assert not collect(payload_format, (payloads, arrive))[0].whole
    assert collect(payload_format, (payloads, arrive), (payloads, ~arrive))[1] == content


def test_a_wrong_packet_fails_the_hash_until_a_repeat_mends_it(rng):
    payload_format, content = PayloadFormat([64]), rng.bytes(1000)
    payloads = send(payload_format, content)
    wrong = payloads.copy()
    wrong[data_rows(payload_format, payloads)[3], 0, 20] ^= 1
    transfer, _ = collect(payload_format, wrong)
    assert (transfer.whole, transfer.missing()) == (False, [])
    assert collect(payload_format, wrong, payloads)[1] == content


def test_the_tail_of_another_file_does_not_mix_in(rng):
    payload_format, content = PayloadFormat([64]), rng.bytes(1000)
    assert (
        collect(
            payload_format, send(payload_format, rng.bytes(1000))[9:], send(payload_format, content)
        )[1]
        == content
    )


@pytest.mark.parametrize("cuts", [1, 200])
def test_a_whole_file_wins_over_any_number_of_broken_ones(rng, cuts):
    payload_format, content = PayloadFormat([64]), rng.bytes(5000)
    broken = [np.delete(send(payload_format, rng.bytes(600)), 5, axis=0) for _ in range(24)]
    heard = np.concatenate([*broken[:12], send(payload_format, content), *broken[12:]])
    assert collect(payload_format, *np.array_split(heard, cuts))[1] == content


@given(
    sizes=st.lists(st.integers(7, 120), min_size=1, max_size=2),
    chunks=st.lists(st.binary(max_size=300) | st.sampled_from([b"", b"\x80\0", bytes(9000)])),
)
def test_a_stream_is_passed_on_up_to_each_pause_and_proved_at_its_end(sizes, chunks):
    payload_format, output, taken = PayloadFormat(sizes), Output(io.BytesIO(), None), []

    def source():
        for chunk in chunks:
            taken.append(chunk)
            yield chunk

    with FileCollector(payload_format) as files:
        for batch in payload_format.stream_payloads(source()):
            files.add(batch, np.ones(batch.shape[:2], bool))
            files.forward(output)
            assert len(batch) or output.file.getvalue() == b"".join(taken)
        files.best().write(output)
    assert output.whole
    assert output.file.getvalue() == b"".join(chunks)


def test_a_stream_s_lost_packet_is_zeros_and_is_listed(rng):
    payload_format, content = PayloadFormat([64]), rng.bytes(58 * 4 + 9)
    payloads = np.concatenate(list(payload_format.stream_payloads(iter([content]))))
    transfer, received = collect(
        payload_format, np.delete(payloads, data_rows(payload_format, payloads)[1], 0)
    )
    assert (transfer.whole, transfer.missing()) == (False, [(1, 1)])
    assert received == content[:58] + bytes(58) + content[116:]


def test_data_are_kept_when_every_manifest_is_lost(rng):
    payload_format, content = PayloadFormat([64]), rng.bytes(580)
    payloads = send(payload_format, content)
    transfer, received = collect(payload_format, payloads[data_rows(payload_format, payloads)])
    assert not transfer.whole
    assert received == content


def test_foreign_payloads_make_no_file(rng):
    assert collect(PayloadFormat([64]), rng.integers(0, 256, (50_000, 1, 64), np.uint8))[0] is None


def test_a_manifest_beyond_the_limit_is_ignored():
    payload_format = PayloadFormat([64])
    absurd = Manifest(payload_format.max_length + 1, bytes(32))
    assert (
        collect(payload_format, next(payload_format.file_payloads(io.BytesIO(), absurd)))[0] is None
    )


def test_the_longest_file_that_a_header_may_claim_takes_no_space(tmp_path):
    payload_format = PayloadFormat([64])
    claim = Manifest(payload_format.max_length, bytes(32))
    payloads = payload_format.file_payloads(io.BytesIO(b"x" * 58 * 64), claim)
    with FileCollector(payload_format) as files, open_output(tmp_path / "got") as output:
        for batch in next(payloads), next(payloads):
            files.add(batch, np.ones((len(batch), 1), bool))
        files.best().write(output)
        assert files.best().missing() == [(64, 2**27 - 1)]
    assert output.path.stat().st_size == payload_format.max_length
    assert output.path.stat().st_blocks < 10_000


def test_a_payload_must_have_room_for_a_body():
    with pytest.raises(ValueError, match="6 bytes has no room"):
        PayloadFormat([64, 6])


def test_a_file_that_shrinks_is_an_error():
    with pytest.raises(OSError, match="changed its length"):
        list(PayloadFormat([64]).file_payloads(io.BytesIO(bytes(10)), Manifest(100, bytes(32))))


def test_the_pattern_tells_missed_from_failed_and_wrong():
    payload_format = PayloadFormat([64])
    payloads = np.delete(
        np.concatenate(list(payload_format.pattern_payloads(100))), [10, 11, 50], 0
    )
    delivered = np.ones((97, 1), bool)
    delivered[[0, 30]] = False
    payloads[60, 0, 9] ^= 4
    score = PatternScore(payload_format)
    for part in np.split(np.arange(97), [10, 48]):
        score.add(payloads[part], delivered[part])
    assert (score.sent, score.missed, score.wrong) == (100, 3, 1)
    assert score.per == pytest.approx(0.06)
