import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import turbo_model as model
from gnuradio import blindrx
from hypothesis import given
from hypothesis import strategies as st

TurboCode = blindrx.TurboCode
CRC24A = blindrx.kernels.crc.named("crc24a")


def send(code, blocks, eb_n0_db, rng, sent=True):
    bits = rng.integers(0, 2, (blocks, code.payload_size), np.uint8)
    return bits, model.awgn(code.encode(bits), eb_n0_db, rng, sent)


def mixed(code, blocks, rng):
    """Blocks that pass at once, late or never, at any gain, some of them punctured."""
    masks = [True, model.puncturing(code.block_size, 3)]
    soft = [send(code, 1, rng.uniform(-1, 4), rng, masks[i % 2])[1][0] for i in range(blocks)]
    return np.array(soft) * 10 ** rng.uniform(-3, 3, (blocks, 1, 1)).astype("f4")


@pytest.mark.parametrize("size", model.QPP)
def test_encoder_equals_the_model(size, rng):
    bits = rng.integers(0, 2, (9, size), np.uint8)
    assert np.array_equal(TurboCode(size).encode(bits), model.encode(bits, model.interleaver(size)))


def test_encoder_matches_srsran(vectors):
    data = vectors("turbo.npz")
    for size in data["K_list"]:
        assert np.array_equal(TurboCode(size).encode(data[f"K{size}_in"]), data[f"K{size}_d"])


def test_every_size_interleaves_by_a_quadratic_permutation():
    steps = [(40, 512, 8), (512, 1024, 16), (1024, 2048, 32), (2048, 6145, 64)]
    assert TurboCode.block_sizes == tuple(size for step in steps for size in range(*step))
    for size in TurboCode.block_sizes:
        # Block b carries bit b of each position. Undoing the second encoder spells out the order.
        digits = TurboCode(size).encode(np.arange(size) >> np.arange(13)[:, None] & 1)[:, 2, :size]
        order, (a, b, c) = [], (0, 0, 0)
        for parity in (2 ** np.arange(13) @ digits).tolist():
            fed = parity ^ a ^ c
            order.append(fed ^ b ^ c)
            a, b, c = fed, a, b
        assert sorted(order) == list(range(size))
        assert not (np.diff(order, 3) % size).any()


def test_every_size_corrects_errors_and_stops_early(target, rng):
    for size in TurboCode.block_sizes:
        code = TurboCode(size, "crc16")
        bits, soft = send(code, 3, 6 if size < 200 else 3, rng)
        found = code.decode_checked(soft)
        assert np.array_equal(found.bits, bits), size
        assert found.crc_ok.all(), size
        assert found.iterations.max() < 6, size
        assert np.array_equal(TurboCode(size).decode(soft)[:, :-16], bits), size


@pytest.mark.parametrize("size", [40, 136, 272, 528, 2016, 3136])
def test_targets_agree_exactly(size, target, rng):
    def results():
        code = TurboCode(size, "crc24b")
        plain = TurboCode(size).decode(soft)
        return [*code.decode_checked(soft), code.posterior(soft, 3), code.decode(small), plain]

    soft = mixed(TurboCode(size, "crc24b"), 37, rng)
    small = np.clip(soft, -128, 127).astype(np.int8)
    found = results()
    blindrx.use_vector_target(blindrx.vector_targets()[0])
    assert all(map(np.array_equal, found, results()))


@given(st.sampled_from(TurboCode.block_sizes), st.integers(1, 40), st.integers(1, 7))
def test_a_block_does_not_depend_on_its_batch(size, blocks, iterations):
    code = TurboCode(size, "crc24a")
    soft = mixed(code, blocks, np.random.default_rng(size))
    alone = [code.decode_checked(block, iterations) for block in soft]
    assert all(map(np.array_equal, code.decode_checked(soft, iterations), zip(*alone, strict=True)))
    alone = [code.posterior(block, iterations) for block in soft]
    assert np.array_equal(code.posterior(soft, iterations), alone)


@given(
    st.sampled_from([40, 272, 1056]),
    st.lists(st.floats(width=32), min_size=1, max_size=20),
    st.integers(1, 30),
)
def test_any_floats_harm_only_their_own_block(size, values, spacing):
    code = TurboCode(size, "crc24a")
    bits, soft = send(code, 3, 8, np.random.default_rng(size))
    flat = soft[1].ravel()
    flat[::spacing] = np.resize(np.array(values, "f4"), len(flat[::spacing]))
    found = code.decode_checked(soft)
    assert found.crc_ok[0]
    assert found.crc_ok[2]
    assert np.array_equal(found.bits[::2], bits[::2])
    assert np.array_equal(found.bits[1], code.decode(soft[1]))


@given(st.sampled_from(TurboCode.block_sizes), st.integers(-90, 115))
def test_a_power_of_two_changes_no_bit(size, exponent):
    code = TurboCode(size)
    _, soft = send(code, 2, 0, np.random.default_rng(size))
    assert np.array_equal(code.decode(np.ldexp(soft, exponent)), code.decode(soft))


@pytest.mark.parametrize("gain", [1e-30, 1e-3, 1e5, 1e36])
def test_any_scale(gain, rng):
    code = TurboCode(512)
    bits, soft = send(code, 50, 2, rng)
    assert np.array_equal(code.decode(soft * np.float32(gain)), bits)


@pytest.mark.parametrize("gain", [1, 10, 60])
def test_int8_of_any_scale(gain, rng):
    code = TurboCode(512)
    bits, soft = send(code, 50, 3, rng)
    small = np.clip(np.rint(soft * gain), -128, 127).astype(np.int8)
    assert np.array_equal(code.decode(small), bits)


@pytest.mark.parametrize("certain", [np.inf, 1e9, 1e3])
def test_known_bits_do_not_drown_the_rest(certain, target, rng):
    code = TurboCode(512)
    bits, soft = send(code, 50, 2, rng)
    soft[:, 0, :56] = np.where(bits[:, :56], certain, -certain)
    soft[:, 1, 100:130] = np.nan
    assert np.array_equal(code.decode(soft), bits)


@pytest.mark.parametrize("size", [40, 272, 6144])
@pytest.mark.parametrize("erased", [0, np.nan])
def test_zeros_pass_the_crc_only_on_evidence(size, erased):
    soft = np.full((5, 3, size + 4), erased, "f4")
    soft[1, 0, :8] = -np.inf
    soft[2, 1, ::3] = -1
    soft[3, 0, : size // 2] = -1
    soft[4] = -1
    found = TurboCode(size, "crc24a").decode_checked(soft)
    assert not found.bits.any()
    assert found.crc_ok.tolist() == [False, False, False, False, True]


@pytest.mark.parametrize("crc", blindrx.kernels.crc.names())
def test_each_crc_is_appended_and_checked(crc, rng):
    code = TurboCode(104, crc)
    bits, soft = send(code, 5, 6, rng)
    blocks = TurboCode(104).decode(soft)
    assert np.array_equal(code.decode(soft), bits)
    assert not any(map(blindrx.kernels.crc.named(crc).of_bits, blocks))
    assert code.decode_checked(soft).crc_ok.all()
    blocks[:, 7] ^= 1
    assert not code.decode_checked(2.0 * TurboCode(104).encode(blocks) - 1).crc_ok.any()


@pytest.mark.parametrize("size", [40, 272, 1024, 2048, 5824])
def test_a_crc_over_two_blocks_stops_both(size, rng):
    bits = rng.integers(0, 2, (21, 2 * size), np.uint8)
    for packet in bits:
        packet[-24:] = CRC24A.of_bits(packet[:-24]) >> np.arange(23, -1, -1) & 1
    soft = model.awgn(TurboCode(size).encode(bits.reshape(21, 2, size)), 5, rng)
    soft[3, 0] = soft[8, 1] = rng.normal(size=soft.shape[2:])
    found = blindrx.kernels.turbo_codec(size).decode_jobs(soft, 4, CRC24A, crc_span=2)
    good = ~np.isin(np.arange(21), [3, 8])
    assert np.array_equal(found["crc_ok"].T, [good, good])
    assert np.array_equal(found["bytes"].reshape(21, -1)[good], np.packbits(bits[good], 1))
    assert np.array_equal(found["posterior"][3, 1, 0, :size] > 0, bits[3, size:])


def test_decoding_resumes_from_its_state(rng):
    codec = blindrx.kernels.turbo_codec(320)
    _, soft = send(TurboCode(320), 200, 3, rng, model.puncturing(320, 4))
    state = np.zeros((200, codec.state_size), np.int8)
    first, *_, last = (codec.decode_jobs(soft, 1, state=state)["bytes"] for _ in range(4))
    assert np.array_equal(first, codec.decode_jobs(soft, 1)["bytes"])
    whole = codec.decode_jobs(soft, 4)["bytes"]
    assert (first == whole).all(1).mean() < 0.5
    assert (last == whole).all(1).mean() > 0.95


@pytest.mark.parametrize(
    ("size", "period", "eb_n0_db"), [(40, 1, 0), (272, 3, 1.5), (1056, 3, 1.5)]
)
def test_posterior_follows_the_float_model(size, period, eb_n0_db, rng):
    code = TurboCode(size)
    _, soft = send(code, 40, eb_n0_db, rng, model.puncturing(size, period))
    expected = model.posterior(soft, 1)
    error = np.abs(np.clip(code.posterior(soft, 1), -10, 10) - np.clip(expected, -10, 10))
    assert error[..., :size].mean((0, 2)).max() < 0.25
    assert error[..., size:].mean(0).max() < 0.3


def test_shapes_and_types(rng):
    code = TurboCode(40)
    bits = rng.integers(0, 2, (2, 5, 40))
    soft = 2.0 * code.encode(bits) - 1
    assert soft.shape == (2, 5, 3, 44)
    for same in soft, soft.reshape(2, 5, 132), np.asfortranarray(soft), soft.astype(int).tolist():
        assert np.array_equal(code.decode(same), bits)
    assert np.array_equal(code.encode(bits[0, 0].astype(bool)), soft[0, 0] > 0)
    assert code.decode(soft[0, :0]).shape == (0, 40)
    assert code.encode(bits[0, :0]).shape == (0, 3, 44)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TurboCode(1000), "block_size 1000.*992 and 1008"),
        (lambda: TurboCode(6208), "block_size must be 40 to 6144"),
        (lambda: TurboCode(40, "crc7"), "unknown crc"),
        (lambda: TurboCode(40).encode(np.zeros(48)), r"shape \(..., 40\), not \(48,\)"),
        (lambda: TurboCode(40).encode(np.full(40, 2, np.uint8)), "0 or 1"),
        (lambda: TurboCode(40).encode(np.full(40, 256)), "0 or 1"),
        (lambda: TurboCode(40).decode(np.zeros((44, 3))), r"shape \(..., 3, 44\)"),
        (lambda: TurboCode(40).decode(np.zeros(132, np.uint8)), "signed"),
        (lambda: TurboCode(40).decode(np.zeros(132, complex)), "real"),
        (lambda: TurboCode(40).decode(np.zeros(132), 0), "iterations"),
        (lambda: TurboCode(40).decode_checked(np.zeros(132)), "crc"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_threads_share_a_code_and_processes_can_receive_it(rng):
    code = pickle.loads(pickle.dumps(TurboCode(1056, "crc24b")))
    bits, soft = send(code, 800, 2.5, rng)
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(np.vstack(list(pool.map(code.decode, np.split(soft, 8)))), bits)


@pytest.mark.parametrize("crc", ["crc6", "crc11"])
def test_a_short_crc_does_not_stop_at_a_wrong_block(crc, rng):
    code = blindrx.TurboCode(256, crc)
    bits = rng.integers(0, 2, (2000, code.payload_size), np.uint8)
    found = code.decode_checked(model.awgn(code.encode(bits), 2.2, rng))
    assert (found.iterations == 6).all()
    assert (found.bits != bits).any(axis=1).sum() <= 4
    assert found.crc_ok.mean() > 0.995
