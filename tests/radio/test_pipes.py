"""Standard input and output: slow, closed, and live."""

import fcntl
import os
import shlex
import signal
import subprocess
import sys
import termios

import numpy as np
import pytest
from radio import air
from radio.air import COMMAND, META, wait_for


@pytest.mark.parametrize(
    "args", [("rx", META, "-o", "-"), ("rx", META, "--json"), ("tx", "sent", "-o", "-")]
)
def test_stopping_and_continuing_on_a_full_pipe_loses_nothing(cli, send, tmp_path, args):
    send(20_000)
    env = {**os.environ, "PYTHONUNBUFFERED": "1"}
    reader, writer = os.pipe()
    room = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with subprocess.Popen([*COMMAND, *args], cwd=tmp_path, env=env, stdout=writer) as run:
        os.close(writer)
        got = b""
        for _ in range(2):
            wait_for(lambda: waiting_bytes(reader) > room // 2)
            run.send_signal(signal.SIGSTOP)
            os.waitpid(run.pid, os.WUNTRACED)
            run.send_signal(signal.SIGCONT)
            got += os.read(reader, room)
        with os.fdopen(reader, "rb") as rest:
            got += rest.read()
    assert run.returncode == 0
    assert got == cli(*args, text=False).stdout


def waiting_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rx - <&-", "stdin or stdout is closed"),
        ("tx - -o new <&-", "stdin or stdout is closed"),
        (f"rx {META} -o - >&-", "stdin or stdout is closed"),
        (f"rx {META} --json >&-", "stdin or stdout is closed"),
        (f"rx {META} --json >/dev/full", "No space left"),
        ("--help >&-", "stdin or stdout is closed"),
        (f"rx {META} -o got <&- >&- 2>&-", None),
    ],
)
def test_a_closed_stream_is_an_error_only_if_it_is_used(send, tmp_path, line, cause):
    content, _ = send(100)
    command = f"{shlex.join(COMMAND)} {line}"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == bool(cause)
    if cause:
        assert done.stderr.splitlines()[-1].startswith("Error: ")
        assert cause in done.stderr
        assert "Traceback" not in done.stderr
    else:
        assert (tmp_path / "got").read_bytes() == content


@pytest.mark.parametrize(
    "options",
    [
        ("--link", "paper"),
        ("--link", "lte-1.4mhz"),
        ("--link", "paper-1layer", "--format", "ci8", "--rate", "2e6"),
    ],
    ids=" ".join,
)
def test_each_line_crosses_before_the_next_is_written(options):
    pipe = subprocess.PIPE
    with (
        subprocess.Popen([*COMMAND, "tx", "-", "-o", "-", *options], stdin=pipe, stdout=pipe) as tx,
        subprocess.Popen(
            [*COMMAND, "rx", "-", "-o", "-", *options], stdin=tx.stdout, stdout=pipe
        ) as rx,
    ):
        try:
            for line in b"hello\n", 50 * b"long " + b"\n", b"\n":
                os.write(tx.stdin.fileno(), line)
                wait_for(lambda line=line: waiting_bytes(rx.stdout) >= len(line))
                assert os.read(rx.stdout.fileno(), 999) == line
        finally:
            tx.stdin.close()
    assert (tx.returncode, rx.returncode) == (0, 0)


def test_a_hackrf_s_samples_reach_an_rtl_sdr(run, cli, tmp_path, rng):
    """The manual's options. Between them: 100 ppm of carrier error, DC, and the dongle's 8 bits."""
    (tmp_path / "sent").write_bytes(content := rng.bytes(3000))
    link = "--link", "paper-1layer"
    run("tx", "sent", *link, "--format", "ci8", "--rate", 8e6, "-o", "hackrf.iq")
    sent = np.fromfile(tmp_path / "hackrf.iq", np.int8).astype(np.float32).view(np.complex64)
    heard = air.shift(air.load(link[1]), air.resample(sent[None], 1.92 / 8 * 1.0001), 43e3) + 3
    dongle = (
        (heard.view(np.float32) + rng.normal(127.5, 1, 2 * heard.size)).round().astype(np.uint8)
    )
    options = "--format", "cu8", "--max-offset", 100e3, "-o", "-"
    assert cli("rx", "-", *link, *options, input=dongle.tobytes(), text=False).stdout == content
