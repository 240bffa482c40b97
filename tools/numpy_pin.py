"""Adds the NumPy that GNU Radio needs to the wheel's requirements.

GNU Radio imports only with the major version of NumPy that it was built against, and pip would
otherwise fetch a newer one for SciPy or Matplotlib.
"""

import subprocess
import sys
from typing import Any


def numpy_requirement() -> str:
    # -I looks past pip's isolation of the build, at the environment that GNU Radio is in.
    ask = [sys.executable, "-I", "-c", "import numpy; print(numpy.__version__)"]
    return f"numpy=={subprocess.check_output(ask, text=True).split('.')[0]}.*"


def dynamic_metadata(_settings: Any, _project: Any) -> dict[str, list[str]]:
    return {"dependencies": [numpy_requirement()]}
