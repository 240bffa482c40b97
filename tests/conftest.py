import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from gnuradio import blindrx
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

VECTORS = Path(__file__).parents[2] / "shared" / "vectors"


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture(params=blindrx.vector_targets())
def target(request):
    """Runs the test once on each instruction set of this machine."""
    blindrx.use_vector_target(request.param)
    yield request.param
    blindrx.use_vector_target(blindrx.vector_targets()[0])


@pytest.fixture
def vectors():
    """Opens a file of other projects' outputs, which are not part of this repository."""

    def load(name):
        if not (VECTORS / name).exists():
            pytest.skip(f"reference vectors {name} are not beside the checkout")
        return files.enter_context(np.load(VECTORS / name, allow_pickle=False))

    with ExitStack() as files:
        yield load


@pytest.fixture
def cli(tmp_path):
    """Runs `blindrx` in the test's folder, and checks its exit status and that it did not crash."""

    def run(*args, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "gnuradio.blindrx", *map(str, args)],
            **{"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300, **options},
        )
        assert "Traceback" not in str(done.stderr), done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
