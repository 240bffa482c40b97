"""Print the pip requirements of a checkout's environment, for `./run`."""

from pathlib import Path

import tomli
from numpy_pin import numpy_requirement

project = tomli.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [name for extra in project["optional-dependencies"].values() for name in extra]
print(*project["dependencies"], *extras, numpy_requirement(), sep="\n")
