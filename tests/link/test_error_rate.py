"""Packet error rates. The lower limits catch a simulator that is too kind."""

import pytest
from gnuradio import blindrx
from gnuradio.blindrx.experiments.scenario import Scenario
from gnuradio.blindrx.experiments.sweep import Sweep
from gnuradio.blindrx.experiments.workers import workers


def simulate(link, profile, snr_db, packets, policy="cascade", **options):
    scenario = Scenario(blindrx.Link.load(link), (profile,), seed=2027)
    with workers(1) as pool:
        [point] = Sweep(scenario, [policy], [snr_db], packets, packets, **options).run(pool)
    return point.summary()


@pytest.mark.parametrize(
    ("profile", "policy", "snr_db"),
    [
        ("epa", "fixed:0", 26.3),
        ("eva", "fixed:0", 19.7),
        ("etu", "fixed:0", 17.4),
        ("epa", "fixed:1", 17.6),
        ("eva", "fixed:1", 13.7),
        ("etu", "fixed:1", 12.3),
    ],
)
def test_short_receivers_reach_one_percent(profile, policy, snr_db):
    assert 0.003 < simulate("paper", profile, snr_db, 20_000, policy)["per"] < 0.0115


@pytest.mark.parametrize(("profile", "snr_db"), [("epa", 18.7), ("eva", 13.6), ("etu", 12.1)])
def test_the_loop_reaches_one_percent(profile, snr_db):
    assert 0.006 < simulate("paper-r34", profile, snr_db, 80_000)["per"] < 0.01


def test_the_true_channel_is_better_but_not_by_much():
    estimated = simulate("paper-r34", "etu", 10, 6000)["per"]
    assert 0.5 < simulate("paper-r34", "etu", 10, 6000, true_channel=True)["per"] / estimated < 0.85


@pytest.mark.parametrize("profile", ["epa", "eva", "etu"])
def test_no_floor(profile):
    assert simulate("paper-r34", profile, 40, 30_000)["per"] < 1e-4


@pytest.mark.parametrize(("snr_db", "least", "most"), [(-6.1, 0.3, 0.5), (-1.9, 0.7, 0.86)])
def test_frc_a3_2_is_met_two_db_early(snr_db, least, most):
    assert least < simulate("lte-frc-a3-2", "epa", snr_db, 2500)["throughput"] < most
