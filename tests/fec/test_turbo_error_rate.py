import numpy as np
import pytest
import turbo_model as model
from gnuradio import blindrx


def frames(code, blocks, rng):
    bits = rng.integers(0, 2, (blocks, code.payload_size), np.uint8)
    return bits, code.encode(bits)


def errors(found, bits):
    return int((found[:, : bits.shape[1]] != bits).any(1).sum())


def amplitude_llrs(coded, snr_db, sent, rng):
    """Sends the bits of the mask in threes, on one axis of Gray-coded 64QAM."""
    labels = np.indices((2, 2, 2)).reshape(3, 8)
    signs = 2 * labels - 1
    levels = (signs[0] * (4 + signs[1] * (2 + signs[2]))).astype("f4")
    positions = np.flatnonzero(sent)[: sent.sum() // 3 * 3]
    symbols = levels[
        coded.reshape(len(coded), -1)[:, positions].reshape(len(coded), -1, 3) @ [4, 2, 1]
    ]
    received = symbols + np.sqrt(21 / 10 ** (snr_db / 10)) * rng.standard_normal(
        symbols.shape, "f4"
    )
    distance = (received - levels[:, None, None]) ** 2
    llrs = [distance[bit == 0].min(0) - distance[bit == 1].min(0) for bit in labels]
    soft = np.zeros(coded.shape, "f4")
    soft.reshape(len(coded), -1)[:, positions] = np.stack(llrs, 2).reshape(len(coded), -1)
    return soft


# The limits lie below the rates of AFF3CT's 8-bit decoder, 3.8e-2 and 5.7e-3.
@pytest.mark.parametrize(
    ("size", "eb_n0_db", "blocks", "limit"), [(6144, 0.7, 2000, 1e-2), (512, 1.25, 50_000, 4e-3)]
)
def test_frame_error_rate_at_rate_one_third(size, eb_n0_db, blocks, limit, rng):
    def rate(db, rounds):
        lost = 0
        for _ in range(rounds):
            bits, coded = frames(code, blocks // 100, rng)
            lost += errors(code.decode(model.awgn(coded, db, rng)), bits)
        return lost / (blocks // 100 * rounds)

    code = blindrx.TurboCode(size)
    assert rate(eb_n0_db, 100) < limit < rate(eb_n0_db - 0.2, 20)


@pytest.mark.parametrize(
    ("size", "period", "channel", "db", "blocks"),
    [(320, 5, "bpsk", 2.8, 1000), (5824, 11, "64qam", 18.75, 60)],
)
def test_high_rates_are_within_a_twentieth_of_a_db_of_float(size, period, channel, db, blocks, rng):
    code, sent = blindrx.TurboCode(size), model.puncturing(size, period)
    bits, coded = frames(code, blocks, rng)

    def soft(db):
        noise = np.random.default_rng(1)
        if channel == "bpsk":
            return model.awgn(coded, db, noise, sent)
        return amplitude_llrs(coded, db, sent, noise)

    expected = errors(model.posterior(soft(db), 4)[:, 0] > 0, bits)
    assert blocks / 10 < expected < blocks * 0.9
    assert errors(code.decode(soft(db + 0.05), 4), bits) <= expected
    assert errors(code.decode(soft(db - 0.05), 4), bits) > expected


@pytest.mark.parametrize("eb_n0_db", [7, 12, 30, 90])
@pytest.mark.parametrize("period", [1, 5])
@pytest.mark.parametrize("size", [320, 6144])
def test_saturation_leaves_no_floor(size, period, eb_n0_db, rng):
    code = blindrx.TurboCode(size)
    bits, coded = frames(code, 400_000 // size, rng)
    soft = model.awgn(coded, eb_n0_db, rng, model.puncturing(size, period))
    assert errors(code.decode(soft, 20), bits) == 0


def test_wrong_bits_that_saturate_are_corrected(rng):
    code = blindrx.TurboCode(1056)
    bits, coded = frames(code, 300, rng)
    soft = model.awgn(coded, 6, rng)
    soft[:, 0, 500] = np.where(bits[:, 500], -np.inf, np.inf)
    assert errors(code.decode(soft), bits) == 0


@pytest.mark.parametrize(
    ("size", "period", "eb_n0_db", "hard", "blocks"),
    [(40, 1, 2.5, False, 20_000), (512, 1, 1, False, 2000), (104, 8, 6, True, 10_000)],
)
def test_stopping_at_convergence_loses_no_block(size, period, eb_n0_db, hard, blocks, rng):
    code = blindrx.TurboCode(size)
    bits, coded = frames(code, blocks, rng)
    soft = model.awgn(coded, eb_n0_db, rng, model.puncturing(size, period) | (period == 1))
    soft = np.sign(soft) if hard else soft
    with_all_iterations = errors(code.posterior(soft)[:, 0, :size] > 0, bits)
    assert with_all_iterations > 30
    assert errors(code.decode(soft), bits) <= with_all_iterations + 1


def test_a_block_without_a_crc_stops_once_it_has_converged(rng):
    _, coded = frames(blindrx.TurboCode(1056), 40, rng)
    soft = np.vstack([model.awgn(coded[:20], 3, rng), model.awgn(coded[20:], -1, rng)])
    *_, iterations = blindrx.kernels.turbo_codec(1056).decode_float(soft, 8, True)
    assert iterations[:20].max() <= 4
    assert (iterations[20:] == 8).all()
