"""Dependencies point the way that docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("language", "folder", "dependency"),
    [
        ("Python", "python/blindrx", r"^ *from \.\.(\w+)"),
        ("C++", "lib", r'^#include [<"](?:gnuradio/blindrx/)?(\w+)/'),
    ],
)
def test_no_folder_depends_on_a_later_or_equal_one(language, folder, dependency):
    layers = re.search(rf"^{re.escape(language)}: +(.*)", PAGE, re.M)[1].split(" -> ")
    level = {name: i for i, layer in enumerate(layers) for name in layer.split(", ")}
    sources = [
        path for path in (ROOT / folder).glob("*/**/*.*") if path.suffix in (".py", ".h", ".cc")
    ]
    upwards = {
        (str(path.relative_to(ROOT)), other)
        for path in sources
        for other in re.findall(dependency, path.read_text("utf-8"), re.M)
        if other != (own := path.relative_to(ROOT / folder).parts[0])
        and level.get(other, len(layers)) <= level[own]
    }
    assert not upwards
