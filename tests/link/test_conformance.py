"""Against srsRAN's output."""

import numpy as np
import pytest
from gnuradio import blindrx
from srsran import case_parameters, link_settings

CASES = range(6)


def test_gold_sequence(vectors):
    data = vectors("crc_gold.npz")
    for c_init, expected in zip(data["gold_c_init"], data["gold_seq"], strict=True):
        assert blindrx.kernels.gold_sequence(c_init, len(expected)) == expected.tolist()


def test_rate_matching(vectors):
    data = vectors("turbo.npz")
    for size, sent, rv in data["rm_cases"]:
        table = blindrx.kernels.rate_matching(size, 0, sent, rv)
        assert (data[f"K{size}_d"].ravel()[table] == data[f"rm_K{size}_E{sent}_rv{rv}"]).all()


@pytest.mark.parametrize("case", CASES)
def test_transmitter(vectors, target, case):
    data = vectors("pusch_open.npz")
    link, wanted = blindrx.Link(link_settings(data, case)), case_parameters(data, case)
    assert link.block_sizes() == [wanted["cb_size"]] * wanted["n_cb"]
    np.testing.assert_allclose(link.pilots()[0], data[f"c{case}_dmrs_exact"], atol=1e-5)

    exact = f"c{case}_iq_exact_dmrs" in data
    expected = data[f"c{case}_iq{'_exact_dmrs' * exact}"] / data[f"c{case}_gain"]
    sent = link.transmit(data[f"c{case}_payload"][None])[0, 0]
    sent *= np.sqrt(link.subcarriers / link.fft_size)
    assert np.linalg.norm(sent - expected) < (1e-4 if exact else 3e-3) * np.linalg.norm(expected)


@pytest.mark.parametrize("gain", [1e-20, 1, 3e12])
@pytest.mark.parametrize("case", CASES)
def test_receiver_at_any_gain(vectors, target, rng, case, gain):
    data = vectors("pusch_open.npz")
    link, iq = blindrx.Link(link_settings(data, case)), data[f"c{case}_iq"]
    noise = rng.normal(size=(len(iq), 2)) @ [1, 1j] * iq.std() * 10 ** (-26 / 20) / np.sqrt(2)
    for received in (iq, iq + noise):
        result = blindrx.Receiver(link).decode(gain * received[None, None])
        assert result.crc_ok.all()
        assert (result.payloads[0] == data[f"c{case}_payload"]).all()


@pytest.mark.parametrize("power_db", [(0, 0), (0, -10), (-10, 0)])
@pytest.mark.parametrize("pair", [0, 1])
def test_two_users_through_fading(vectors, pair, power_db):
    data, cases = vectors("pusch_pairs_open.npz"), (2 * pair, 2 * pair + 1)
    link = blindrx.Link(link_settings(data, *cases))
    sent = np.array([[data[f"c{c}_iq"] / data[f"c{c}_iq"].std() / np.sqrt(2) for c in cases]])
    channel = blindrx.Channel(
        link, "eva", power_db=power_db, delay_us=(0.6, -0.5), offset_hz=(200, -150)
    )
    receiver = blindrx.Receiver(link)
    for realisation in range(20):
        result = receiver.decode(channel.apply(sent, 32, realisation))
        assert result.crc_ok.all()
        for user, case in enumerate(cases):
            payload = result.payloads[0, user, : link.user_bytes[user]]
            assert (payload == data[f"c{case}_payload"]).all()
