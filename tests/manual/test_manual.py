"""Runs the manual's `sh` and `python` blocks in order, and checks its `console` blocks' options."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from gnuradio import blindrx
from gnuradio.blindrx import cli

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The blocks of the released manual, which must keep working.
RELEASED = sorted((ROOT / "tests/released/manual").glob("*.md"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
    return [(language, text) for language, text in found if language in languages]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + RELEASED if blocks(page, "sh", "python")],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_snippets_run(page, tmp_path):
    shell = (
        "import subprocess; subprocess.run(['bash', '-euo', 'pipefail', '-c', {!r}], check=True)"
    )
    program = [
        text if language == "python" else shell.format(text)
        for language, text in blocks(page, "sh", "python")
    ]
    (tmp_path / "page.py").write_text("\n".join(program), "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr


def console_commands():
    for page in PAGES + RELEASED:
        for _, text in blocks(page, "console"):
            for line in re.findall(r"^\$ (?:blindrx|\./run) (.*)", text.replace("\\\n", ""), re.M):
                words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
                if words[0] not in ("test", "bench", "python", "grc", "grcc", "--help"):
                    yield pytest.param(words, id=f"{page.name} {line[:40]}")


@pytest.mark.parametrize("words", list(console_commands()))
def test_long_commands_have_valid_options(words):
    command = cli.blindrx
    while isinstance(command, click.Group):
        command, words = command.get_command(None, words[0]), words[1:]
    context = click.Context(command, help_option_names=["--help"])
    _, left_over, _ = command.make_parser(context).parse_args(words)
    assert not left_over


@each_page
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(
        r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


def test_the_reference_is_whole():
    commands = (ROOT / "docs/reference.md").read_text("utf-8")
    assert not [name for name in cli.blindrx.list_commands(None) if f"`{name}" not in commands]
    listed = commands + (ROOT / "docs/blocks.md").read_text("utf-8")
    assert not [name for name in dir(blindrx) if f"`{name}" not in listed]


@pytest.mark.parametrize("name", ["CITATION.cff", "CHANGELOG.md", "packaging/conda/recipe.yaml"])
def test_versions_agree(name):
    assert f" {blindrx.__version__}\n" in (ROOT / name).read_text("utf-8")
