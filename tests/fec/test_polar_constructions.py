import numpy as np
import pytest
from gnuradio.blindrx import PolarCode
from gnuradio.blindrx.phy.constructions import CONSTRUCTIONS, reliability_order


@pytest.mark.parametrize("name", CONSTRUCTIONS)
def test_every_construction_gives_the_same_code_of_length_8(name):
    assert PolarCode.design(8, 4, name).info_positions.tolist() == [3, 5, 6, 7]


@pytest.mark.parametrize("name", ["ga", "bec", "rm", "pw"])
@pytest.mark.parametrize(("length", "snr_db"), [(64, 2), (32768, -10), (32768, 2), (4096, 8)])
def test_order_respects_the_universal_partial_order(name, length, snr_db):
    rank, index = np.argsort(reliability_order(length, name, snr_db)), np.arange(length)
    for bit in 2 ** np.arange(length.bit_length() - 1):
        assert (rank[index | bit] >= rank).all()
        movable = index[index & 3 * bit == bit]
        if 2 * bit < length:
            assert (rank[movable + bit] > rank[movable]).all()


def test_5g_sequence_is_nested():
    order = reliability_order(1024, "5g")
    assert order[:12].tolist() == [0, 1, 2, 4, 8, 16, 32, 3, 5, 64, 9, 6]
    assert order[-4:].tolist() == [1019, 1021, 1022, 1023]
    assert (reliability_order(128, "5g") == order[order < 128]).all()


def test_rm_takes_the_heaviest_rows():
    expected = [i for i in range(128) if i.bit_count() >= 4]
    assert PolarCode.design(128, 64, "rm").info_positions.tolist() == expected


def test_bec_follows_the_plain_recursion():
    z = np.array([np.exp(-0.5 * 10**0.2)])
    for _ in range(6):
        z = np.column_stack([2 * z - z**2, z**2]).ravel()
    assert (reliability_order(64, "bec") == np.argsort(-z)).all()


def test_ga_ranks_as_simulated_channels_do(rng):
    llr = rng.normal(2, 2, (40_000, 1, 32))
    while llr.shape[-1] > 1:
        a, b = np.split(llr, 2, axis=-1)
        worse = np.logaddexp(0, a + b) - np.logaddexp(a, b)
        llr = np.stack([worse, a + b], axis=2).reshape(len(llr), -1, a.shape[-1])
    errors = (llr[..., 0] < 0).mean(axis=0)[reliability_order(32, "ga", -3, rate=1)]
    assert np.diff(errors).max() < 0.01


@pytest.mark.parametrize(
    ("args", "cause"),
    [((64, "gauss"), "choose from"), ((2048, "5g"), "1024"), ((64, "ga", np.nan), "design_snr_db")],
)
def test_bad_requests_are_named(args, cause):
    with pytest.raises(ValueError, match=cause):
        reliability_order(*args)
