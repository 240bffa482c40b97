import grp
import os
from contextlib import nullcontext

import pytest
from gnuradio.blindrx.radio.uhd_setup import usb_permission
from radio.air import records


def test_each_fault_is_named_with_its_remedy(cli, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('no libtorch')")
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "GRC_BLOCKS_PATH": ""}
    env["UHD_IMAGES_DIR"] = str(tmp_path)
    found = {each["check"]: each for each in records(cli("doctor", "--json", env=env, status=1))}
    for name in "GNU Radio", "NumPy match", "pybind11 match", "Vector target":
        assert (found[name]["status"], found[name]["remedy"]) == ("ok", None)
    assert found["Torch"]["status"] == "failed"
    assert "no libtorch" in found["Torch"]["found"]
    assert found["USRP firmware"]["found"].startswith(f"{tmp_path} lacks usrp_b200_fw.hex")
    assert "uhd_images_downloader" in found["USRP firmware"]["remedy"]
    folder = found["Block path"]["remedy"].split("=")[1].split(",")[0]
    assert (tmp_path / folder / "blindrx_burst_sync.block.yml").exists()


def test_it_runs_where_numpy_does_not_load(cli, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('compiled using NumPy 1.x')")
    report = cli("doctor", env={**os.environ, "PYTHONPATH": str(tmp_path)}, status=1).stdout
    assert "pip install 'numpy<2'" in report
    assert "skipped pybind11 match" in report


def test_this_installation_is_sound(cli, tmp_path):
    for name in "usrp_b200_fw.hex", "usrp_b210_fpga.bin":
        (tmp_path / name).touch()
    found = records(cli("doctor", "--json", env={**os.environ, "UHD_IMAGES_DIR": str(tmp_path)}))
    assert {each["status"] for each in found if each["check"] != "USB permission"} == {"ok"}


@pytest.mark.parametrize(
    ("grant", "verdict"),
    [
        ('MODE:="0666"', None),
        (f'MODE:="0660", GROUP="{grp.getgrgid(os.getgid()).gr_name}"', None),
        ('MODE:="0660", GROUP="strangers"', "only to the group strangers"),
        ('MODE:="0600"', "no udev rule"),
    ],
)
def test_a_udev_rule_must_admit_this_user(tmp_path, grant, verdict):
    rule = 'SUBSYSTEMS=="usb", ATTRS{idVendor}=="2500", ATTRS{idProduct}=="0020", '
    (tmp_path / "60-uhd.rules").write_text(f'#{rule}MODE:="0666"\n{rule}{grant}\n')
    with pytest.raises(OSError, match=verdict) if verdict else nullcontext():
        assert "60-uhd.rules" in usb_permission([tmp_path / "absent", tmp_path])
