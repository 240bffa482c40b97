"""What a newcomer types first."""

import re
import subprocess
import sys


def test_the_demo(cli, tmp_path):
    output = cli("demo", "--packets", 500).stdout
    rows = re.findall(r"^ *(\S+) +(0\.\d+) +(\d\.\d+) ", output, re.M)
    per, passes = ({row[0]: float(row[column]) for row in rows} for column in (1, 2))
    assert per["fixed:0"] > per["branch"] > per["cascade"] == per["fixed:8"] > 0
    assert per["adaptive"] < per["cascade"] + 0.01
    assert 1 < passes["adaptive"] < passes["cascade"] < passes["branch"] < passes["fixed:8"]
    assert "found: (512, 280), 5g" in output
    assert int(re.search(r"right: (\d+) of 199", output)[1]) > 180
    assert "NR DCI, RNTI 0x4601" in output
    assert "Payloads decoded right: 100 of 100" in output
    assert (tmp_path / "blindrx-demo.png").read_bytes().startswith(b"\x89PNG")


def test_help_loads_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "gnuradio.blindrx", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "recognize" in done.stdout
    assert not re.search(r"\b(numpy|torch|blindrx_python)\b", done.stderr)
