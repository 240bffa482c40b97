"""The rule and the bounds of Tu et al., against the paper's formulas in plain NumPy."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from gnuradio import blindrx
from gnuradio.blindrx.cli import reproduce_polar
from gnuradio.blindrx.experiments import polar_paper
from gnuradio.blindrx.experiments.polar_streams import codewords, over_awgn
from gnuradio.blindrx.experiments.workers import workers
from gnuradio.blindrx.recognition import bounds
from gnuradio.blindrx.recognition import threshold as rule
from gnuradio.blindrx.recognition.density import synthetic_channels
from polar_model import transform


def successive(llrs, decide, first=0):
    """Equations 4 and 5, positive for 0. `decide` gets each position's LLRs, and gives its bits."""
    if llrs.shape[1] == 1:
        return decide(first, llrs[:, 0])[:, None]
    a, b = np.split(llrs, 2, axis=1)
    left = successive(np.logaddexp(0, a + b) - np.logaddexp(a, b), decide, first)
    right = successive(b + (1 - 2 * left) * a, decide, first + a.shape[1])
    return np.hstack([left ^ right, right])


def equation_18(soft, tau, sent=None):
    information = []

    def decide(position, llrs):
        information.append(np.logaddexp(0, -llrs).mean() > math.log(2) + tau / len(llrs))
        return (information[-1] & (llrs < 0)).astype(int) if sent is None else sent[:, position]

    successive(-soft.astype(float), decide)
    return np.array(information)


@pytest.mark.parametrize("tau", [0, 2, -0.5])
@pytest.mark.parametrize("words", [1, 7, 37])
def test_both_procedures_follow_the_paper(target, rng, tau, words):
    for _ in range(5):
        bits = codewords(blindrx.PolarCode.design(16, 9), words, rng)
        soft, sent = over_awgn(bits, -2, rng), transform(bits)
        found = blindrx.recognize_polar(soft, "threshold", threshold=tau)
        assert np.array_equal(found.info_positions, np.flatnonzero(equation_18(soft, tau)))
        ideal = rule.ideal(np.tanh(soft.T / 2), sent.T.copy(), bits.T.copy(), tau)
        assert np.array_equal(ideal, equation_18(soft, tau, sent.astype(int)))


def test_priors_and_costs_give_equation_16():
    assert rule.bayes_threshold() == 0
    assert rule.bayes_threshold(0.75, 2, 3) == pytest.approx(math.log(0.75 * 2 / (0.25 * 3)))
    with pytest.raises(ValueError, match="frozen_prior"):
        rule.bayes_threshold(1)


@pytest.mark.parametrize("es_n0_db", [-3, 2])
def test_density_evolution_matches_simulated_channels(rng, es_n0_db):
    z, omega = [], []

    def decide(_, llrs):
        z.append(np.mean(1 / np.cosh(llrs / 2)))
        omega.append(np.mean(np.sqrt((1 + np.exp(-llrs)) / 2)))
        return np.zeros(len(llrs), int)

    successive(-over_awgn(np.zeros((100_000, 16)), es_n0_db, rng).astype(float), decide)
    channels = synthetic_channels(16, es_n0_db)
    assert channels.z == pytest.approx(z, abs=4e-3)
    assert channels.omega == pytest.approx(omega, abs=5e-3)


def test_density_evolution_keeps_the_extreme_channels_exact():
    assert synthetic_channels(256, -20).z[-1] == pytest.approx(math.exp(-2.56), rel=1e-4)
    mean, x = 4.0, np.linspace(-10, 10, 20_001)
    square = np.average(
        np.tanh((mean + x * (2 * mean) ** 0.5) / 2) ** 2, weights=np.exp(-x * x / 2)
    )
    assert math.log(synthetic_channels(256, 0).z_gap[0]) == pytest.approx(
        math.log(square**256 / 2), abs=0.1
    )


@pytest.mark.parametrize("es_n0_db", [-10, 0, 4])
def test_the_bounds_are_the_papers_formulas(es_n0_db):
    channels, words = synthetic_channels(64, es_n0_db), 100
    z, omega = channels.z, channels.omega
    psi = (1 - z**2) / 2**0.5 + z * np.sqrt((1 + z**2) / 2)
    assert np.all((np.sqrt((1 + z**2) / 2) <= omega + 1e-12) & (omega <= psi + 1e-12))
    for basis, least, most in ("omega", omega**2, omega), ("z", (1 + z**2) / 2, psi):
        found = bounds.error_bounds(channels, words, basis)
        lower = (1 - np.sqrt(1 - np.minimum(least, 1) ** words)) / 2
        assert found.position_lower == pytest.approx(lower, abs=1e-6)
        assert found.lower == pytest.approx(1 - np.prod(1 - lower), abs=1e-6)
        assert found.upper == pytest.approx(np.sum(most**words))


def test_what_is_needed_sits_on_the_bounds():
    channels = synthetic_channels(64, 3)
    necessary, enough = bounds.words_needed(channels, 0.01)
    for count, side in (necessary, "lower"), (enough, "upper"):
        before, at = (getattr(bounds.error_bounds(channels, n), side) for n in (count - 1, count))
        assert before > 0.01 >= at
    low, high = bounds.snr_needed(64, 100, 0.01)
    assert low < 4.5 < high < 5  # The paper's curve crosses at 4.5 dB.
    assert bounds.snr_needed(64, 5, 0.01) == (None, None)
    assert bounds.words_needed(synthetic_channels(256, -10), 0.01) == (None, None)


@pytest.mark.parametrize(("info_bits", "es_n0_db"), [(16, 2), (32, 4), (48, 0)])
def test_table_1_and_its_bounds(info_bits, es_n0_db):
    trials = 1500
    with workers(1) as pool:
        ours = polar_paper.Point(64, info_bits, 100, es_n0_db).simulate(trials, pool)
    published = polar_paper.published_table()[info_bits, es_n0_db]
    for key in "P_seq", "P_seq~", "p10", "P_pos~":
        spread = math.sqrt(published[key] * (1 - published[key]) / trials)
        assert ours[key] == pytest.approx(published[key], abs=4 * spread + 1 / trials)
    limits = polar_paper.sequence_bounds(64, 100, es_n0_db)
    assert limits["z_lower"] < ours["P_seq"] <= limits["z_upper"]


def test_the_bounds_command(cli):
    (needs,) = map(json.loads, cli("bounds", "--snr", 4, "--json").stdout.splitlines())
    assert 100 < needs["words_necessary"] < needs["words_enough"] < 1000
    each = cli("bounds", "--length", 8, "--snr", 0, "--words", 50, "--positions").stdout
    assert len(each.splitlines()) == 2 + 8
    assert "power of two" in cli("bounds", "--length", 100, status=1).stderr


def test_the_reproduce_command(tmp_path, monkeypatch):
    monkeypatch.setattr(polar_paper, "FIGURES", {n: (16, 20 * n, 3, 3.5) for n in (1, 2, 3, 4)})
    parts = ["--part", "table", "--part", "figures", "--part", "designs"]
    done = CliRunner().invoke(reproduce_polar.command, [*parts, "--trials", "2", "-o", tmp_path])
    assert done.exit_code == 0, done.output
    assert done.output.count(" paper ") == 18
    assert "0.0004745" in done.output
    assert (tmp_path / "polar-figures.png").read_bytes().startswith(b"\x89PNG")
    designs = json.loads((tmp_path / "polar-designs.json").read_text())["points"]
    assert [point["found"] for point in designs] == [2] * 8
