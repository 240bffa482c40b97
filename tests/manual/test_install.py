"""`./run` installs into its environment by classic CMake, so that serves as a private prefix."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from gnuradio import blindrx

ROOT = Path(__file__).parents[2]


def test_programs_link_through_find_package(tmp_path):
    prefixes = f"-DCMAKE_PREFIX_PATH={sys.prefix};{sys.base_prefix}"
    python = f"-DPYTHON_EXECUTABLE={sys.executable}"
    subprocess.run(
        ["cmake", "-GNinja", ROOT / "tests/manual/cpp", prefixes, python], cwd=tmp_path, check=True
    )
    subprocess.run(["ninja", "-j1"], cwd=tmp_path, check=True)

    def output(program):
        return subprocess.check_output(tmp_path / program, text=True, timeout=120).splitlines()

    assert output("turbo_round_trip") == ["Kernels need no flowgraph."]
    text, figures = output("decode_subframe")
    assert text == "A subframe needs no flowgraph."
    sample, hertz, _ = map(float, re.findall(r"[\d.]+", figures))
    assert (sample, hertz) == (pytest.approx(1000, abs=10), pytest.approx(2000, abs=100))
    delivered, *refusals = output("flowgraphs")
    assert delivered == "111"
    causes = "fft_size", "tbs", "does not fit the cell", "lie apart"
    assert all(cause in line for cause, line in zip(causes, refusals, strict=True))


def test_installed_headers_need_no_others():
    for header in (ROOT / "include").rglob("*.h"):
        assert '#include "' not in header.read_text(), header


def test_the_library_has_the_version_in_its_name():
    assert list(Path(sys.prefix).glob(f"lib*/**/libgnuradio-blindrx.so.{blindrx.__version__}"))
