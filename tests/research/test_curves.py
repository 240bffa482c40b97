"""The figures of a sweep, its files and its plots."""

import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from gnuradio import blindrx
from gnuradio.blindrx.cli import blindrx as command
from gnuradio.blindrx.experiments.exit_chart import gaussian_llrs, mutual_information
from gnuradio.blindrx.experiments.point import Point, wilson_interval
from routing_signals import arrays_in
from scipy.integrate import trapezoid
from scipy.io import loadmat


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def simulate(options, status=0):
        done = CliRunner().invoke(
            command, f"simulate --max-packets 100 {options}", catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done.output

    return simulate


def rows(path="a.csv"):
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_the_figures_are_those_of_the_packets():
    curves = blindrx.simulate("paper", ebn0_db=3, max_packets=400, min_errors=400)
    [point], scenario = curves.points, curves.sweeps[0].scenario
    assert point["snr_db"] == pytest.approx(3 + 10 * np.log10(512 / 216))
    assert point["ebn0_db"] == 3
    payloads = scenario.payloads(0, 400)
    iq = scenario.received(payloads, point["snr_db"], 0)
    for index, policy in ((0, "fixed:0"), (8, "cascade")):
        wrong = np.unpackbits(
            blindrx.Receiver("paper", policy).decode(iq).payloads ^ payloads, axis=1
        )
        assert point["pass_ber"][index] == wrong.mean()
        assert point["pass_per"][index] == pytest.approx(wrong.any(axis=1).mean(), abs=0.01)
    assert (point["per"], point["ber"]) == (point["pass_per"][8], point["pass_ber"][8])
    assert point["throughput_mbps"] == pytest.approx((1 - point["per"]) * 512 * 1.92 / 549)
    llrs, _ = blindrx.equalize(scenario.link, iq)
    bits = blindrx.Stages("paper").coded_bits(payloads)
    assert point["coded_ber"] == np.mean((llrs > 0) != bits) > point["pass_coded_ber"][8]


def test_links_antennas_and_stages_make_one_table_and_one_plot(run, tmp_path):
    (tmp_path / "=$x$.toml").write_text('frame = "lte"\nbandwidth_prb = 6\n[[user]]\nmcs = 4')
    (tmp_path / "curve_stages.py").write_text("def hard(llrs):\n    return (llrs > 0) * 4.0 - 2")
    stages = "--demapper builtin --demapper curve_stages:hard --snr 6,9 --profile tdl-c:300"
    printed = run(
        f"--link paper --link =$x$.toml --antennas 2,4 {stages} -o a.csv --plot a.svg --each-pass"
    )
    assert "TDL-C:300" in printed
    table = {(row["curve"], row["snr_db"]): row for row in rows()}
    assert len(table) == 16
    assert {row["link"] for row in table.values()} == {"paper", "'=$x$"}
    per = [
        float(table[f"paper, {curve}", "6.0"]["per"])
        for curve in (
            "4 antennas, built-in demapper",
            "2 antennas, built-in demapper",
            "2 antennas, demapper curve_stages:hard",
        )
    ]
    assert per[0] < per[1] < per[2]
    assert "paper, 4 antennas, demapper curve_stages:hard" in (tmp_path / "a.svg").read_text()


def test_the_output_follows_its_suffix(tmp_path):
    curves = blindrx.simulate("paper", [6, 9], policy=["fixed:0", "cascade"], max_packets=100)
    for suffix in ("CSV", "json", "jsonl", "npz", "mat"):
        curves.save(tmp_path / f"a.{suffix}")
    expected = curves["ber"].ravel().tolist()
    assert [float(row["ber"]) for row in rows(tmp_path / "a.CSV")] == expected
    assert [p["ber"] for p in json.loads((tmp_path / "a.json").read_text())["points"]] == expected
    assert [
        json.loads(line)["ber"] for line in (tmp_path / "a.jsonl").read_text().splitlines()
    ] == expected
    assert arrays_in(tmp_path / "a.npz")["ber"].tolist() == expected
    assert loadmat(tmp_path / "a.mat")["ber"].ravel().tolist() == expected


def test_your_own_channels(run):
    np.save("straight.npy", np.eye(2)[None, :, :, None])
    np.save("r.npy", np.array([[1, 0.95j], [-0.95j, 1]]))
    run(
        "--snr 8 --responses straight.npy --delays-ns 0,900 --powers-db 0,-3 "
        "--profile awgn -o a.csv"
    )
    found = {row["profile"]: float(row["coded_ber"]) for row in rows()}
    assert found["straight"] == pytest.approx(found["awgn"])
    assert found["2 paths over 900 ns"] > 2 * found["awgn"]
    per = []
    for correlation in ("0", "r.npy", "'1,0.95j;-0.95j,1'"):
        run(f"--snr 10 --correlation {correlation} -o a.csv")
        per.append(float(rows()[0]["per"]))
    assert 2 * per[0] < per[1] == per[2]


@pytest.mark.parametrize(
    ("options", "status", "named"),
    [
        ("-o a.xlsx", 1, ".csv"),
        ("--snr 3 --ebn0 3", 2, "one of"),
        ("--plot a.png --panels fer", 1, "coded_ber"),
        ("--antennas 2,5", 2, "--antennas"),
        ("--equalizer mine", 1, "module:name"),
        ("--backoff-db nan", 1, "backoff_db"),
        ("--profile tdl-a:-5", 1, "delay spread"),
        ("--link paper --link paper-1layer --power-db 0,3", 1, "power_db"),
    ],
)
def test_bad_options_are_named(run, options, status, named):
    assert named in run(options, status)


def two_users(packets, both):
    return Point("cascade", 0, packets, packets, 0, packets, 4 * both, [both] * 2, [packets] * 2)


def test_two_users_without_an_error_are_not_twice_the_trials():
    assert two_users(1000, 0).summary()["per_interval"] == wilson_interval(0, 1000)


@pytest.mark.parametrize("expected_failures", [0.5, 2.5, 5, 20])
def test_intervals_cover_the_rate_of_users_that_fail_together(rng, expected_failures):
    rate = expected_failures / 500
    found = [
        two_users(500, both).summary()["per_interval"] for both in rng.binomial(500, rate, 1000)
    ]
    assert np.mean([low <= rate <= high for low, high in found]) > 0.9


@pytest.mark.parametrize("scale", [1, 4])
def test_mutual_information_is_the_capacity_of_bpsk_at_any_scale(rng, scale):
    bits = rng.integers(0, 2, 200_000)
    # Rate 1/2 needs an Eb/N0 of 0.187 dB.
    llrs = gaussian_llrs(bits, np.sqrt(4 * 10**0.0187), rng)
    assert mutual_information(scale * llrs, bits) == pytest.approx(0.5, abs=0.006)


def test_the_exit_chart(run, tmp_path):
    np.save("h.npy", np.array([[1, 0.6], [0.6, 1]])[None, :, :, None])
    run("--responses h.npy --snr 3,8 --true-channel --exit-chart exit.png -o a.json")
    [chart] = json.loads((tmp_path / "a.json").read_text())["exit_charts"]
    given, posterior, extrinsic = chart["decoder"]
    # The area under a decoder's extrinsic curve is about 1 less its rate.
    assert trapezoid([0, *extrinsic, 1], [0, *given, 1]) == pytest.approx(1 - 536 / 864, abs=0.07)
    assert np.all(np.add(posterior, 0.01) >= extrinsic)
    (_, low), (_, high) = chart["equalizer"]
    assert np.all(np.diff([low, high]) > 0)
    # With every other symbol known, QPSK has its whole SNR.
    bits = np.zeros(200_000, int)
    bound = gaussian_llrs(bits, np.sqrt(4 * 10**0.3), np.random.default_rng(1))
    assert low[-1] == pytest.approx(mutual_information(bound, bits), abs=0.01)
    (stuck, stuck_out), (through, _) = chart["trajectory"]
    assert stuck_out[0] == pytest.approx(low[0], abs=0.01)
    assert stuck[-1] < 0.7 < 0.97 < through[-1]
    assert (tmp_path / "exit.png").stat().st_size > 10_000


def test_your_own_network_in_simulate_rx_and_the_receiver_block(run, tmp_path):
    (tmp_path / "curve_network.py").write_text(
        "from torch import nn\nclass Small(nn.Sequential):\n"
        "    def __init__(self):\n        super().__init__(nn.Flatten(), nn.LazyLinear(9))"
    )
    own = "--policy branch --model m.safetensors --network curve_network:Small"
    for line in (
        "dataset -o d.npz --packets 300",
        "train d.npz --epochs 1 --network curve_network:Small -o m.safetensors",
        "tx curve_network.py -o air",
        f"rx air -o copy {own}",
    ):
        done = CliRunner().invoke(command, line, catch_exceptions=False)
        assert done.exit_code == 0, done.output
    assert (tmp_path / "copy").read_text() == (tmp_path / "curve_network.py").read_text()
    assert "--network" in run("--snr 20 --policy branch --model m.safetensors", status=1)
    run(f"--snr 20 {own} -o a.csv")
    assert float(rows()[0]["per"]) < 0.1
    options = {"model": "m.safetensors", "network": "curve_network:Small"}
    blindrx.receiver(blindrx.Link.load("paper"), policy="branch", **options)


def test_a_cell_has_throughput_and_a_faulty_transmitter_but_no_bit_counts(run, tmp_path):
    (tmp_path / "cell.toml").write_text('frame = "lte"\nbandwidth_prb = 6')
    rates = []
    for fault in ("", "--linewidth-hz 1000"):
        run(f"--link cell.toml --snr 30 --max-packets 40 {fault} -o a.csv --plot a.png")
        [row] = rows()
        assert row["ber"] == row["ebn0_db"] == ""
        rates.append(float(row["throughput_mbps"]))
    assert rates[0] > 1.5 * rates[1]


def test_the_exit_chart_and_harq_go_through_your_stages():
    def halved(llrs):
        return llrs * (np.arange(llrs.shape[-1]) % 2)

    curves = blindrx.simulate("lte-frc-a3-2", -2, demapper=[None, halved], max_packets=128)
    assert curves["throughput"][1] < 0.8 * curves["throughput"][0]
    curves.exit_chart()
    ours, theirs = curves.exit_charts
    for name in ("equalizer", "trajectory"):
        whole, half = (getattr(chart, name)[0, 1, 0] for chart in (ours, theirs))
        assert half == pytest.approx(whole / 2, abs=0.01)
