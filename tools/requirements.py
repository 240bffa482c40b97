"""Print the pip requirements of a checkout's environment, for `./run`."""

from pathlib import Path

import numpy
import tomli

project = tomli.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [name for extra in project["optional-dependencies"].values() for name in extra]
# GNU Radio only imports with the major version of NumPy that it was built against.
same_numpy = f"numpy=={numpy.__version__.split('.')[0]}.*"
print(*project["dependencies"], *extras, same_numpy, sep="\n")
