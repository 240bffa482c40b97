"""The shipped models' scores, and which models a link gets."""

import json
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import routing_signals as signals
import torch
from gnuradio import blindrx
from gnuradio.blindrx.experiments import evaluation
from gnuradio.blindrx.routing import networks
from gnuradio.blindrx.routing.model import SHIPPED, Model
from routing_signals import R34, SNRS, labelled, mixed
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

PILOT_FILE = SHIPPED / "general.pilot.safetensors"


def scores(router, data):
    return evaluation.accuracy_of(router.estimate(data[router.input]), data["decoded"], 1)


@cache
def independent():
    return signals.block_fading(R34, 4000, np.random.default_rng(3))


@pytest.mark.parametrize(
    ("name", "least", "most"), [("pilot", 0.965, 0.98), ("blind", 0.95, 0.965)]
)
def test_accuracy_lies_in_its_band_and_chances_are_calibrated(name, least, most):
    score = scores(blindrx.Router.load(R34, name), labelled(R34, mixed(R34, SNRS, 18_000)))
    assert least < score["accuracy_r0"] < most
    assert score["calibration_error"] < 0.006


@pytest.mark.parametrize(
    "spoil",
    [lambda link, iq, rng: iq, signals.filtered, signals.off_frequency, signals.with_neighbour],
)
def test_models_hold_on_an_independent_channel(spoil, rng):
    data = labelled(R34, spoil(R34, independent(), rng))
    for name, least in ("pilot", 0.955), ("blind", 0.935):
        router = blindrx.Router.load(R34, name)
        score = scores(router, data)
        assert score["accuracy_r0"] > least, name
        assert score["calibration_error"] < 0.02, name
        passes = evaluation.adaptive(data, router, None, 0.005)
        assert (data["decoded"][:, -1] - evaluation.delivered(data, passes)).mean() < 0.0075


@pytest.mark.parametrize("name", ["pilot", "blind", "max-min"])
def test_predict_names_the_first_likely_receiver_at_any_gain(name):
    router, iq = blindrx.Router.load(R34, name), mixed(R34, (8,), 600).copy()
    iq[0], iq[1, 0, 20] = 0, np.nan
    predicted, chosen = router.probabilities(iq), router.predict(iq)
    assert np.all(np.diff(predicted[2:]) >= 0)
    assert chosen.tolist() == [next(iter(np.flatnonzero(row > 0.5)), -1) for row in predicted]
    assert {-1, 0, 1} <= set(chosen[2:])
    assert chosen[:2].tolist() == [-1, -1]
    np.testing.assert_allclose(router.probabilities(iq * 3e-7), predicted, atol=2e-3)
    assert router.predict(iq[:0]).shape == (0,)


@pytest.mark.parametrize("preset", blindrx.Link.presets())
def test_every_preset_has_models_that_know_this_receiver(preset):
    """It fails when the receiver's numerics have changed: run tools/build_models.py."""
    link = blindrx.Link.load(preset)
    routers = [blindrx.Router.load(link, name) for name in ("pilot", "blind")]
    snrs_db = routers[1].model.note["data"]["snrs_db"][1:11:2]
    data = labelled(
        link, mixed.__wrapped__(link, tuple(snrs_db), 30 + 400_000 // link.packet_samples)
    )
    assert routers[1].model.note["test"]["accuracy_r0"] > 0.9
    for router in routers:
        assert np.abs(router.estimate(data[router.input]) - data["decoded"]).mean() < 0.17


def test_the_papers_network_is_that_of_its_table():
    router = blindrx.Router.load("paper", "paper")
    assert [p.numel() for p in router.network.parameters()] == [12, 3, 384, 2]
    assert set(router.predict(mixed(router.link, SNRS, 240))) == {0, 8}


def test_cell_and_rnti_do_not_matter():
    link = blindrx.Link.load("lte-5mhz", cell_id=77, user=[{"rnti": 9, "mcs": 16}])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert blindrx.Router.load(link, "blind").name == "blind"


@pytest.mark.parametrize(
    ("link", "antennas"),
    [
        (blindrx.Link.load("paper", payload_bytes=40), 2),
        (blindrx.Link.load("paper", modulation="16qam", payload_bytes=140), 2),
        (blindrx.Link.load("paper"), 3),
    ],
)
def test_other_links_get_the_pilot_model_and_are_told(link, antennas, rng):
    sent = link.transmit(link.random_payloads(1500, rng))
    snr_db = {40: 3, 140: 14, 64: 3}[link.payload_bytes]
    iq = blindrx.Channel(link, "epa", antennas).apply(sent, snr_db)
    with pytest.warns(UserWarning, match="pilot model"):
        adaptive = blindrx.Receiver(link, "adaptive", model="blind", loss=0.005).decode(iq)
    full = blindrx.Receiver(link).decode(iq)
    assert adaptive.passes.mean() < 0.75 * full.passes.mean()
    assert full.crc_ok.mean() - adaptive.crc_ok.mean() < 0.008


def rewritten(path, **changes):
    with safe_open(PILOT_FILE, "numpy") as stored:
        header = json.loads(stored.metadata()["blindrx"])
    save_file(load_file(PILOT_FILE), path, {"blindrx": json.dumps(header | changes)})


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no file"),
        (lambda path: path.write_bytes(b""), "cannot be used"),
        (lambda path: path.write_bytes(PILOT_FILE.read_bytes()[:-9]), "cannot be used"),
        (lambda path: path.write_bytes(PILOT_FILE.read_bytes()[:-1] + b"\x7f"), "checksum"),
        (lambda path: torch.save({}, path), "cannot be used"),
        (lambda path: save_file({"a": np.zeros(1)}, path), "not made by"),
        (lambda path: rewritten(path, format=2), "format 2"),
        (lambda path: rewritten(path, network="blind"), "do not fit"),
        (lambda path: rewritten(path, network="this:s"), "never imports code"),
        (lambda path: Model.load(SHIPPED / "paper.blind.safetensors").save(path), "payload_bytes"),
    ],
)
def test_bad_models_are_refused_when_a_receiver_is_made(write, cause, tmp_path, capsys):
    path = tmp_path / "model.safetensors"
    write(path)
    for make in blindrx.Receiver, blindrx.packet_receiver:
        with pytest.raises(ValueError, match=cause) as refusal:
            make(R34, policy="adaptive", model=path)
        assert str(path) in str(refusal.value)
        assert "\n" not in str(refusal.value)
    assert not capsys.readouterr().out


def test_a_file_or_a_router_serves_only_its_own_antennas_and_link():
    router = blindrx.Router.load(R34, SHIPPED / "paper-r34.blind.safetensors")
    with pytest.raises(ValueError, match="antennas 2, not 1"):
        router.predict(mixed(R34, (8,), 600)[:, :1])
    with pytest.raises(ValueError, match="another link"):
        blindrx.Receiver("paper", "branch", model=router)


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        ("nowhere:Net", "No module named"),
        ("json:JSONDecoder", "not a torch.nn.Module"),
        (torch.nn.Linear(3, 9), "fails on an input"),
        (torch.nn.Flatten(), "must give"),
    ],
)
def test_a_network_that_cannot_work_is_refused(network, cause):
    with pytest.raises(ValueError, match=cause):
        blindrx.Router(R34, network)


def test_the_convolution_is_torchs():
    ours, theirs = networks.PilotNetwork().bands, torch.nn.Conv1d(10, 8, 2, stride=2)
    theirs.load_state_dict(
        {"weight": ours.weight.view(8, 2, 10).transpose(1, 2), "bias": ours.bias}
    )
    x = torch.randn(5, 10, 8)
    torch.testing.assert_close(ours(x.transpose(1, 2)), theirs(x).relu().transpose(1, 2))


def test_a_model_with_weights_that_are_not_numbers_loses_no_packet():
    model = Model.load(PILOT_FILE)
    broken = replace(model, weights={name: w * np.nan for name, w in model.weights.items()})
    router, iq = blindrx.Router.load(R34, broken), mixed(R34, (8,), 600)
    cascade = blindrx.Receiver(R34).decode(iq)
    for policy, limits in ("branch", {}), ("adaptive", {"loss": 0.01}):
        result = blindrx.Receiver(R34, policy, model=router, **limits).decode(iq)
        assert np.array_equal(result.crc_ok, cascade.crc_ok)
