import subprocess

import pytest
from gnuradio.blindrx.cli import blindrx as group
from radio import air
from radio.air import META


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """As `cli`, but in this process, which saves starting Python."""
    monkeypatch.chdir(tmp_path)

    def call(*args, status=0):
        with pytest.raises(SystemExit) as ended:
            group.main([*map(str, args)])
        done = subprocess.CompletedProcess(args, ended.value.code, *capfd.readouterr())
        assert done.returncode == status, done.stderr
        return done

    return call


@pytest.fixture
def send(run, tmp_path, rng):
    """Writes a random file, and returns it with the samples that `tx` makes of it."""

    def call(length=2000, *options):
        (tmp_path / "sent").write_bytes(content := rng.bytes(length))
        run("tx", "sent", "-o", META, *options)
        return content, air.read(tmp_path / META)

    return call


@pytest.fixture
def save(tmp_path):
    return lambda iq, rate=1.92e6, *more: air.write(tmp_path / META, iq, rate, *more)
