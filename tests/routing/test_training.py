"""Data sets, training, evaluation and the paper's experiments, through their commands."""

import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from gnuradio import blindrx
from gnuradio.blindrx.cli import blindrx as root
from gnuradio.blindrx.experiments import dataset, traffic, training
from gnuradio.blindrx.experiments.routing_paper import Experiment
from gnuradio.blindrx.experiments.workers import workers
from routing_signals import R34, arrays_in, labelled, mixed

OWN_NETWORK = """
from torch import nn

class Tiny(nn.Sequential):
    input = "blind"

    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(9 * 12, 9))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """In this process, which has Torch loaded, and with chunks of about 250 packets."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(traffic, "_CHUNK_SAMPLES", 1 << 17)

    def invoke(line, status=0):
        done = CliRunner().invoke(root, line.split(), catch_exceptions=False)
        assert done.exit_code == status, done.output
        records = [json.loads(text) for text in done.output.splitlines() if text.startswith("{")]
        return records if "--json" in line else done.output

    return invoke


def content(path):
    return {name: each.tobytes() for name, each in arrays_in(path).items()}


def test_labels_say_what_each_receiver_does():
    iq = mixed(R34, (8,), 600)
    decoded = labelled(R34, iq)["decoded"]
    for k in 0, 1, 3, 8:
        assert np.array_equal(decoded[:, k], blindrx.Receiver(R34, f"fixed:{k}").decode(iq).crc_ok)


def test_a_data_set_does_not_depend_on_the_workers_or_on_a_kill(run, tmp_path, monkeypatch):
    line = "dataset --packets 1000 --varied --input raw --input blind"
    run(f"{line} -o one.npz --workers 1")
    simulate, made = dataset.simulate_chunk, []

    def failing_once(*args):
        made.append(args[-1])
        if len(made) == 3:
            raise OSError("killed")
        return simulate(*args)

    monkeypatch.setattr(dataset, "simulate_chunk", failing_once)
    run(f"{line} -o two.npz --workers 1", status=1)
    assert not (tmp_path / "two.npz").exists()
    run(f"{line} -o two.npz --workers 3")

    assert made.count(0) == 1
    assert content("one.npz") == content("two.npz")
    assert arrays_in("two.npz")["raw"].shape == (1000, 2, 128)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one.npz", "two.npz"]


def test_a_cluster_makes_the_same_data_set(run):
    distributed = pytest.importorskip("distributed")
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        host="127.0.0.1",
        protocol="tcp://",
        processes=False,
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs=no_dashboard,
    ) as cluster:
        run(f"dataset --packets 600 -o far.npz --scheduler {cluster.scheduler_address}")
    run("dataset --packets 600 -o near.npz")
    assert content("far.npz") == content("near.npz")


def test_own_channels(run, rng):
    (flat,), (spread,) = (
        run(
            f"dataset -o a.npz --packets 600 --snr 11 --json --delays-ns {delays} --powers-db 0,0,0"
        )
        for delays in ("0,0,0", "0,1500,3000")
    )
    assert flat["decoded"][8] + 0.03 < spread["decoded"][8]

    responses = np.zeros((2, 2, 2, 3), complex)
    responses[0, :, :, 1], responses[1, 0, 0, 0] = 1e-4 * np.eye(2), 1e-4
    np.save("h.npy", responses)
    run("dataset -o b.npz --packets 200 --snr 14 --responses h.npy")
    made = arrays_in("b.npz")
    assert np.array_equal(made["decoded"][:, 0], made["realisation"] == 0)
    # Their power is 3 in 8 paths; the first has 2 in 4.
    assert made["isnr_db"][made["realisation"] == 0].mean() == pytest.approx(14 + 1.25, abs=0.2)
    assert "needs 5 channel realisations" in run("train b.npz -o b.safetensors", status=1)


def test_a_recording_is_labelled_by_its_crc(run, cli, tmp_path):
    iq = mixed(R34, (8,), 600).copy()
    iq[7] = 0
    iq.swapaxes(1, 2).copy().tofile("aligned.cf32")
    run("dataset -o a.npz --link paper-r34 --recording aligned.cf32 --aligned")
    made = arrays_in("a.npz")
    assert np.array_equal(made["decoded"], labelled(R34, iq)["decoded"])
    assert np.array_equal(np.unique(made["realisation"]), np.arange(10))

    (tmp_path / "file").write_bytes(bytes(3000))
    cli("tx", "file", "--link", "paper", "-o", "bursts.sigmf-meta")
    (bursts,) = run("dataset -o b.npz --recording bursts.sigmf-meta --json")
    assert bursts["packets"] > 3000 / 64
    assert bursts["decoded"][0] == 1
    np.zeros(50_000, np.complex64).tofile("silence.cf32")
    assert "no packet" in run("dataset -o c.npz --recording silence.cf32", status=1)
    assert not list(tmp_path.glob("c.*"))


def test_train_and_evaluate(run, tmp_path):
    run("dataset -o train.npz --link paper-r34 --snr 6:16:2 --packets 4000")
    run("dataset -o test.npz --link paper-r34 --snr 8,12 --packets 1500 --seed 1")
    (tmp_path / "own_network.py").write_text(OWN_NETWORK)
    run("train train.npz -o pilot.safetensors --epochs 6 --device cpu")
    tiny = "--network own_network:Tiny --epochs 2 --device cpu"
    for name in "own", "again":
        run(f"train train.npz -o {name}.safetensors {tiny}")
    assert (tmp_path / "own.safetensors").read_bytes() == (
        tmp_path / "again.safetensors"
    ).read_bytes()

    records = run("evaluate test.npz --model pilot.safetensors --loss 0.01 --json")
    accuracy = {r["predictor"]: r for r in records if r.get("receiver") == 0}
    low, high = accuracy["pilot.safetensors"]["accuracy_interval"]
    assert accuracy["commoner class"]["accuracy"] + 0.1 < low < high < 0.97
    passes = {(r["policy"], r["router"]): r["passes"] for r in records if "policy" in r}
    ours = passes["adaptive, loss 0.01", "pilot.safetensors"]
    assert passes["oracle", ""] < ours < 0.7 * passes["cascade", ""]

    assert "--network" in run("evaluate test.npz --model own.safetensors", status=1)
    own = "--model own.safetensors --network own_network:Tiny"
    assert "1500 packets" in run(f"evaluate test.npz {own}")
    assert "750 packets" in run("evaluate test.npz --snr 8")
    assert "trained on these" in run(f"evaluate train.npz {own}")
    assert "--input raw" in run("train train.npz -o x.safetensors --network paper", status=1)
    assert "already an input" in run("train train.npz -o train.npz", status=1)
    blindrx.packet_router(R34, 2, "own.safetensors", network="own_network:Tiny")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_training_on_cuda():
    model = training.train(labelled(R34, mixed(R34, (8,), 600)), device="cuda")
    assert model.note["held_out"]["accuracy_r8"] > 0.75


def test_no_realisation_is_both_learned_and_held_out(rng):
    realisations = rng.integers(50, size=2000)
    held = training.held_out(realisations, seed=0)
    assert len(set(realisations[held])) == 10
    assert not set(realisations[held]) & set(realisations[~held])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train junk -o m.safetensors", "not a whole data set"),
        ("evaluate empty", "not a whole data set"),
        ("evaluate array.npy", "not a whole data set"),
        ("evaluate missing.npz", "No such file"),
        ("dataset -o d.npz --responses junk", "not an array"),
        ("dataset -o d.npz --responses array.npy", "must have shape"),
        ("dataset -o d.npz --profile nowhere", "profile must be"),
        ("dataset -o d.npz --delays-ns 0,1 --powers-db 0", "one power for each"),
        ("dataset -o nowhere/d.npz", "folder does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, cause, run, tmp_path):
    (tmp_path / "junk").write_text("junk" * 50)
    (tmp_path / "empty").touch()
    np.save("array.npy", np.ones(3))
    output = run(line, status=1)
    assert cause in output
    assert output.count("\n") == 1
    assert len(list(tmp_path.iterdir())) == 3


def test_the_papers_classes_are_two_to_one_and_the_hard_packets_weaker():
    with workers(1) as pool:
        raw, easy = Experiment(6, training_packets=900).training_set(pool)
    power = (raw**2).mean((1, 2))
    assert easy.sum() == 600
    assert power.min() > 0
    assert power[~easy].mean() < 0.95 * power[easy].mean()


def test_reproduce_draws_the_figures_and_resumes(run, tmp_path, monkeypatch):
    line = "reproduce routing --scale 0.001 --set 2 --set 7 --keep-data --json"
    records = run(line)
    for record in records:
        assert [point["snr_db"] for point in record["points"]] == list(range(8, 31, 2))
        assert np.sum(record["overall"]["confusion"]) == 2400
        for point in record["points"]:
            assert point["accuracy"] + point["type_1"] + point["type_2"] == pytest.approx(1)
            assert point["routed_per"] >= 1 - point["success"][8]
    assert arrays_in("routing-7.npz")["raw"].shape == (600, 2, 128)
    assert (tmp_path / "routing-figures.png").stat().st_size > 50_000
    monkeypatch.delattr(Experiment, "run")
    assert run(line) == records
