"""What users stored with release 0.1.0. Its manual and its flowgraphs run beside today's."""

import json
from pathlib import Path

import numpy as np
import pytest
from gnuradio.blindrx.experiments.dataset import DataSet

RELEASED = Path(__file__).parents[1] / "released"
OWN = "--link", RELEASED / "own.toml"


def link_of(name):
    return path if (path := RELEASED / f"{name}.toml").exists() else name


@pytest.mark.parametrize("name", ["paper", "paper-polar", "polar", "cell", "own"])
def test_a_recording_decodes(cli, tmp_path, name):
    cli("rx", RELEASED / f"{name}.sigmf-meta", "--link", link_of(name), "-o", "received")
    assert (tmp_path / "received").read_bytes() == (RELEASED / "sent.txt").read_bytes()


@pytest.mark.parametrize("model", ["own", "own-blind"])
def test_a_model_routes_its_link(cli, tmp_path, model):
    options = "--policy", "adaptive", "--model", RELEASED / f"{model}.safetensors"
    cli("rx", RELEASED / "own.sigmf-meta", *OWN, *options, "-o", "received")
    assert (tmp_path / "received").read_bytes() == (RELEASED / "sent.txt").read_bytes()


def test_the_data_set_opens_whole_and_serves_old_and_new_models(cli):
    with np.load(RELEASED / "own.npz") as stored:
        opened = DataSet.open(RELEASED / "own.npz")
        assert all(np.array_equal(opened[name], stored[name]) for name in stored if name != "note")
    cli("train", RELEASED / "own.npz", "--epochs", 1, "-o", "new.safetensors")
    models = "new.safetensors", RELEASED / "own.safetensors", RELEASED / "own-blind.safetensors"
    options = [word for model in models for word in ("--model", model)]
    lines = cli("evaluate", RELEASED / "own.npz", *options, "--json").stdout.splitlines()
    accuracy = {
        each["predictor"]: each["accuracy"] for each in map(json.loads, lines) if "accuracy" in each
    }
    assert all(accuracy[str(model)] > 0.7 for model in models[1:])
