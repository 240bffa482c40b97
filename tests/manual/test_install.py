"""`./run` installs into its environment by classic CMake, so that serves as a private prefix."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_program_links_through_find_package(tmp_path):
    prefixes = f"-DCMAKE_PREFIX_PATH={sys.prefix};{sys.base_prefix}"
    python = f"-DPYTHON_EXECUTABLE={sys.executable}"
    subprocess.run(
        ["cmake", "-GNinja", ROOT / "examples/cpp", prefixes, python], cwd=tmp_path, check=True
    )
    subprocess.run(["ninja"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "turbo_round_trip") == b"Kernels need no flowgraph.\n"
