import json

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.experiments import sweep
from gnuradio.blindrx.experiments.point import Point, wilson_interval
from gnuradio.blindrx.experiments.scenario import Scenario
from gnuradio.blindrx.experiments.workers import workers
from scipy import stats

SWEEP = sweep.Sweep(Scenario(blindrx.Link.load("paper"), ("eva", "etu")), ["cascade"], [12], 100)


def points(*pool, **options):
    with workers(*pool) as running:
        return list(SWEEP.run(running, **options))


def test_the_command(cli, tmp_path):
    options = ["--snr", "6:10:4", "--policy", "fixed:0", "--policy", "cascade", "--seed", 5]
    done = cli("simulate", *options, "--json", "-o", "per.json", "--plot", "per.png")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    saved = json.loads((tmp_path / "per.json").read_text())
    assert [p["per"] for p in saved["points"]] == [p["per"] for p in lines]
    assert (saved["settings"]["seed"], saved["settings"]["version"]) == (5, blindrx.__version__)
    linear_6, linear_10, loop_6, loop_10 = lines
    assert linear_6["per"] > linear_10["per"] > 2 * loop_10["per"]
    assert linear_6["per"] > loop_6["per"] > loop_10["per"]
    assert all(p["errors"][0] >= 200 or p["packets"] == 100_000 for p in lines)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["per.json", "per.png"]


@pytest.mark.parametrize(
    ("options", "status", "named"),
    [
        (["--link", "nowhere.toml"], 1, "presets"),
        (["--policy", "fixed:9"], 1, "fixed:9"),
        (["--snr", "9:3"], 2, "--snr"),
        (["--profile", "tdl"], 1, "profile"),
        (["--plot", "no/folder.png"], 1, "folder"),
        (["--plot", "per.pgn"], 1, "pgn"),
    ],
)
def test_a_failed_run_keeps_the_last_result(cli, tmp_path, options, status, named):
    (tmp_path / "per.json").write_text("earlier")
    assert named in cli("simulate", "--snr", 5, *options, "-o", "per.json", status=status).stderr
    assert (tmp_path / "per.json").read_text() == "earlier"


def test_a_full_disk_is_one_line(cli):
    done = cli("simulate", "--snr", 5, "-o", "/dev/full", status=1)
    assert done.stderr == "Error: /dev/full: No space left on device\n"


def test_results_do_not_depend_on_the_workers():
    distributed = pytest.importorskip("distributed")
    alone = points(1)
    assert points(3) == alone
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert points(None, cluster.scheduler_address) == alone


def test_a_killed_sweep_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "_CHECKPOINT_SECONDS", -1)
    output, progress = tmp_path / "per.json", []
    (foreign := tmp_path / "per.json.partial").write_text("not ours")

    def kill(done):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        points(1, output=output, on_progress=kill)
    assert points(2, output=output, on_progress=progress.append) == points(1)
    assert progress[0] > 0
    assert foreign.read_text() == "not ours"


@pytest.mark.parametrize(("errors", "trials"), [(0, 50), (7, 1000), (30, 30)])
def test_intervals(errors, trials):
    expected = stats.binomtest(errors, trials).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson_interval(errors, trials), expected, atol=1e-5)


def test_errors_that_come_together_widen_the_interval():
    both_users = Point("cascade", 0, 1000, 1000, 0, 1000, 4 * 50, [50, 50], [1000, 1000])
    np.testing.assert_allclose(both_users.summary()["per_interval"], wilson_interval(50, 1000))
