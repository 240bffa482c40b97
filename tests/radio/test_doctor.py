import os

from radio.air import records


def test_each_fault_is_named_with_its_remedy(cli, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('no libtorch')")
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "GRC_BLOCKS_PATH": ""}
    found = {each["check"]: each for each in records(cli("doctor", "--json", env=env, status=1))}
    for name in "GNU Radio", "NumPy match", "pybind11 match", "Vector target":
        assert (found[name]["status"], found[name]["remedy"]) == ("ok", None)
    assert found["Torch"]["status"] == "failed"
    assert "no libtorch" in found["Torch"]["found"]
    folder = found["Block path"]["remedy"].split("=")[1].split(",")[0]
    assert (tmp_path / folder / "blindrx_burst_sync.block.yml").exists()


def test_it_runs_where_numpy_does_not_load(cli, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('compiled using NumPy 1.x')")
    report = cli("doctor", env={**os.environ, "PYTHONPATH": str(tmp_path)}, status=1).stdout
    assert "pip install 'numpy<2'" in report
    assert "skipped pybind11 match" in report


def test_this_installation_is_sound(cli):
    assert {each["status"] for each in records(cli("doctor", "--json"))} == {"ok"}
