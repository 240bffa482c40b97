"""A user's stages in the real loop."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from gnuradio import blindrx

PAPER = blindrx.Link.load("paper")
MIXED = blindrx.Link.load("lte-1.4mhz", user=[{"mcs": 7}, {"mcs": 12, "dci_cyclic_shift": 1}])
MANUAL = (Path(__file__).parents[2] / "docs/research.md").read_text("utf-8")
SOFT_PIC = re.search(r"cat > my_stages.py <<'END'\n(.*?)^END", MANUAL, re.M | re.S)[1]
UNCHANGED = {
    "estimator": lambda channel, noise: (channel, noise),
    "equalizer": lambda symbols, error: (symbols, error),
    "demapper": lambda llrs: llrs,
}


def received(link, count, snr_db, **options):
    payloads = link.random_payloads(count, np.random.default_rng(count))
    return payloads, blindrx.Channel(link, **options).apply(link.transmit(payloads), snr_db)


@pytest.mark.parametrize(
    ("link", "count", "snr_db", "options"),
    [
        (PAPER, 1000, 8, {}),
        (PAPER, 300, 40, {"doppler_hz": 1400}),
        (MIXED, 100, 9, {}),
        (blindrx.Link.load("paper-1layer"), 300, 5, {"antennas": 1}),
    ],
)
def test_the_manuals_equalizer_matches_the_built_in_one(link, count, snr_db, options):
    assert len(SOFT_PIC.splitlines()) < 40
    exec(SOFT_PIC, names := {})
    _, iq = received(link, count, snr_db, **options)
    ours = blindrx.Receiver(link).decode(iq).crc_ok
    theirs = blindrx.Receiver(link, equalizer=names["soft_pic"]).decode(iq).crc_ok
    assert 0.4 < ours.mean() < 1
    assert np.mean(ours != theirs) <= 0.01


@pytest.mark.parametrize("link", [PAPER, MIXED, blindrx.Link.load("paper-polar")])
@pytest.mark.parametrize("policy", ["cascade", "fixed:3"])
def test_stages_that_change_nothing_change_nothing(target, link, policy):
    _, iq = received(link, 70, 7)
    iq[3], iq[4] = np.nan, iq[4] * 3e4
    expected = blindrx.Receiver(link, policy).decode(iq).reports
    exact = {name: UNCHANGED[name] for name in ("equalizer", "demapper")}
    assert (blindrx.Receiver(link, policy, **exact).decode(iq).reports == expected).all()
    # The channel is rounded on its way through an array.
    rounded = blindrx.Receiver(link, policy, **UNCHANGED).decode(iq).reports
    assert np.mean(rounded["status"] != expected["status"]) < 0.02


def test_an_estimator_that_knows_the_channel_is_the_true_channel():
    _, iq = received(MIXED, 60, 8)
    truth = blindrx.Channel(MIXED).truth(60, 8)
    oracle = blindrx.Receiver(MIXED, estimator=lambda numbers: [each[numbers] for each in truth])
    result, expected = oracle.decode(iq), blindrx.Receiver(MIXED).decode(iq, truth=truth)
    assert (result.reports[["payload", "evm"]] == expected.reports[["payload", "evm"]]).all()


def test_every_input_is_what_the_stages_give_on_their_own():
    payloads, iq = received(MIXED, 30, 9)
    calls = []
    result = blindrx.Receiver(MIXED, observer=lambda **seen: calls.append(seen)).decode(
        iq, sent=payloads
    )
    seen = {name: np.concatenate([c[name] for c in calls]) for name in calls[0] if name != "link"}
    numbers, first = seen["numbers"], seen["iteration"] == 0
    stages = blindrx.Stages(MIXED, numbers)
    assert (np.bincount(numbers) == result.passes[:, 0]).all()
    assert (seen["grid"] == stages.demodulate(iq[numbers])).all()
    assert (seen["pilots"] == stages.pilots(len(numbers))).all()
    np.testing.assert_allclose(
        seen["channel"][first], stages.estimate(seen["grid"])[0][first], atol=1e-4
    )
    assert not seen["feedback"][first].any()

    inputs = (seen[name] for name in ("grid", "channel", "noise", "mean", "variance"))
    wanted = seen["llrs"].any(axis=(3, 4))
    np.testing.assert_allclose(
        stages.equalize(*inputs)[0][wanted], seen["symbols"][wanted], atol=1e-3
    )
    bits = stages.interleave(stages.coded_bits(payloads[numbers]))
    cancelled = seen["variance"] == 0
    assert cancelled.any()
    assert ((seen["feedback"] > 0) == bits)[cancelled].all()
    counted = result.scores["coded_errors"][numbers, :, seen["iteration"]]
    wrong = ((seen["llrs"] > 0) != bits).sum(axis=(1, 3, 4))
    assert (counted == wrong)[wanted[:, 0]].all()


def test_the_scores_of_a_pass_are_those_of_a_receiver_that_stops_there():
    payloads, iq = received(PAPER, 200, 7)
    scores = blindrx.Receiver(PAPER).decode(iq, sent=payloads).scores
    for k in (0, 2, 8):
        result = blindrx.Receiver(PAPER, f"fixed:{k}").decode(iq)
        assert (scores["crc_ok"][:, k] == result.crc_ok).all()
        wrong = np.unpackbits(result.payloads ^ payloads, axis=1).sum(axis=1)
        assert (scores["payload_errors"][:, k] == wrong).all()


class QpskDemapper(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.tensor(-(8**0.5)))
        self.dropout = torch.nn.Dropout(0.9)

    def forward(self, symbols, error):
        parts = torch.stack([symbols.real, symbols.imag], 3)
        return self.dropout(self.slope * parts / error[..., None, None])


@pytest.mark.parametrize(("policy", "options"), [("cascade", {}), ("adaptive", {"budget": 1.5})])
def test_a_torch_module(policy, options):
    _, iq = received(PAPER, 300, 8)
    theirs = blindrx.Receiver(PAPER, policy, demapper=QpskDemapper, **options).decode(iq).crc_ok
    assert np.mean(theirs != blindrx.Receiver(PAPER, policy, **options).decode(iq).crc_ok) < 0.02


def test_certain_bits_and_erased_symbols_are_allowed():
    payloads, iq = received(PAPER, 20, 30)
    erased = np.array([[np.inf, 1], [1, 1], [1, 1]])
    for stage in (
        {"demapper": lambda llrs: np.copysign(np.inf, llrs)},
        {"equalizer": lambda symbols, error: (symbols, error * erased)},
    ):
        assert (blindrx.Receiver(PAPER, **stage).decode(iq).payloads == payloads).all()


@pytest.mark.parametrize(
    ("stage", "named"),
    [
        (
            {"equalizer": lambda mean, variance: (mean[..., 1:], variance)},
            r"symbols must have shape .* not \(5, 3, 2, 71\)",
        ),
        ({"equalizer": lambda mean: mean}, r"return the pair \(symbols, error\)"),
        ({"equalizer": lambda mean, variance: (mean, -variance)}, "error is a variance"),
        ({"equalizer": lambda mean, variance: (mean + np.inf, variance)}, "symbols holds infinity"),
        ({"estimator": lambda channel, noise: (channel, noise * np.nan)}, "noise holds NaN"),
        ({"estimator": lambda channel, noise: (channel, noise + 0j)}, "noise must be real"),
        ({"demapper": lambda llrs: llrs * np.nan}, "demapper <lambda>: llrs holds NaN"),
        ({"demapper": lambda llrs: None}, "llrs must have shape"),
        ({"demapper": lambda symbol: None}, "did you mean 'symbols'"),
        ({"estimator": lambda llrs: None}, "cannot fill"),
        ({"demapper": torch.nn.Linear(2, 2)}, "parameter 'input'"),
        ({"demapper": "no_such_module:f"}, "No module named"),
        ({"demapper": 5}, "not a function"),
    ],
)
def test_a_faulty_stage_is_named(stage, named):
    with pytest.raises(ValueError, match=named):
        blindrx.Receiver(PAPER, **stage).decode(received(PAPER, 5, 10)[1])


def test_an_exception_comes_through_and_leaves_the_receiver_whole():
    _, iq = received(PAPER, 100, 7)
    divisors = [1, 1, 0]

    def demapper(llrs):
        return llrs * (1 / (divisors.pop(0) if divisors else 1))

    receiver = blindrx.Receiver(PAPER, demapper=demapper)
    with pytest.raises(ZeroDivisionError):
        receiver.decode(iq)
    assert (receiver.decode(iq).reports == blindrx.Receiver(PAPER).decode(iq).reports).all()
