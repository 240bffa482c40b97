"""A simulated USRP for the tests. device.cpp lists its arguments."""

import fcntl
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / "build" / "simulated_usrp"


def device(**arguments):
    """UHD arguments. The type keeps UHD from broadcasting in search of radios, so never omit it.

    The clock is patient unless `patient=0` is given, so that a busy machine fails no test.
    """
    given = {"patient": 1} | arguments
    return ",".join(["type=simulated", *(f"{name}={value}" for name, value in given.items())])


@cache
def environment():
    """For a process in which UHD loads the device. It is compiled once for each source and UHD."""
    found = subprocess.run(["pkg-config", "--modversion", "uhd"], capture_output=True)
    if found.returncode:
        pytest.skip("UHD's headers are not installed")
    sources = b"".join(path.read_bytes() for path in sorted(HERE.glob("*.[ch]*")))
    plug_in = CACHE / f"{hashlib.sha256(sources + found.stdout).hexdigest()[:16]}.so"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not plug_in.exists():
            flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "uhd"], text=True)
            compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-shared", "-fPIC"]
            draft = CACHE / "draft"
            subprocess.run(
                [*compiler, HERE / "device.cpp", "-o", draft, *flags.split()], check=True
            )
            draft.rename(plug_in)
    return {**os.environ, "UHD_MODULE_PATH": str(plug_in)}
