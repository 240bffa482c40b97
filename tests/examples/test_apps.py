import re
import subprocess
import sys
from pathlib import Path

APPS = Path(__file__).parents[2] / "apps"


def run(app, *options):
    command = [sys.executable, APPS / app, *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_routed_link_runs_without_a_window():
    printed = run("routed_link.py", "--thousands", "2")
    per, passes = map(float, re.search(r"PER (\S+), (\S+) passes", printed).groups())
    assert 0.01 < per < 0.15
    assert 1 < passes < 2


def test_a_briefly_trained_demapper_comes_near_the_built_in_one():
    printed = run("learned_demapper.py", "--steps", "400", "--packets", "150")
    ours, learned = map(float, re.findall(r"back-off .* 16 dB: PER (\S+)", printed))
    assert 0.2 < ours < 0.5
    assert abs(learned - ours) < 0.1


def test_an_undisclosed_code_gives_up_its_bits():
    printed = run("undisclosed_code.py", "--seed", "3")
    assert int(re.search(r"(\d+) of 1000 words", printed)[1]) > 950
