"""`blindrx doctor`. Each check has a process of its own, since a broken library may crash it."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import click

from .console import json_option, print_json

_BLOCK_FILE = "blindrx_burst_sync.block.yml"


@dataclass(frozen=True)
class Check:
    """`code` prints what it found, or raises. The commands work without an `optional` part."""

    name: str
    code: str
    remedy: str
    needs: str = ""
    optional: bool = False


def _block_folder() -> str:
    shares = [Path(sys.prefix), *Path(__file__).parents]
    folders = (prefix / "share/gnuradio/grc/blocks" for prefix in shares)
    found = (folder for folder in folders if (folder / _BLOCK_FILE).exists())
    return str(next(found, f"<the folder that holds {_BLOCK_FILE}>"))


def _checks() -> list[Check]:
    return [
        Check(
            "GNU Radio",
            "import importlib.util as u; assert u.find_spec('gnuradio.gr'), 'not on this Python'\n"
            "print(u.find_spec('gnuradio.gr').submodule_search_locations[0])",
            "Install GNU Radio 3.10, and make the venv from the Python that it belongs to: "
            "/usr/bin/python3 -m venv --system-site-packages .venv",
        ),
        Check(
            "NumPy match",
            "import numpy; from gnuradio import blocks, gr; blocks.vector_source_f(numpy.ones(1))\n"
            "print('NumPy', numpy.__version__, 'with GNU Radio', gr.version())",
            "A GNU Radio that was built with NumPy 1 does not load with NumPy 2: "
            "pip install 'numpy<2'",
            needs="GNU Radio",
        ),
        Check(
            "pybind11 match",
            "from gnuradio import blindrx, gr; assert issubclass(blindrx.burst_sync, gr.block)\n"
            "print('our blocks derive from those of GNU Radio')",
            "Build again with the pybind11 that built GNU Radio (Debian: pybind11-dev), after "
            "pip uninstall pybind11 and deleting the build folder",
            needs="NumPy match",
        ),
        Check(
            "Vector target",
            "from gnuradio import blindrx; import numpy; link = blindrx.Link.load('paper')\n"
            "iq = link.transmit(numpy.ones((1, link.payload_bytes), 'uint8'))\n"
            "assert blindrx.Receiver(link).decode(iq).crc_ok.all(), 'a clean packet failed'\n"
            "print(blindrx.vector_target(), 'of', *blindrx.vector_targets(), 'decodes a packet')",
            "The kernels need SSSE3 or NEON. On a machine with either, delete the build folder "
            "and build again",
            needs="pybind11 match",
        ),
        Check(
            "Torch",
            "import torch; torch.ones(1).numpy(); print(torch.__version__)",
            "Training, and routers other than pilot, need a Torch that suits this NumPy: "
            "pip install torch",
        ),
        Check(
            "Block path",
            "import inspect, pathlib; from gnuradio import gr\n"
            "from gnuradio.grc.core.Config import Config\n"
            "prefix = [gr.prefix()] * ('install_prefix' in inspect.signature(Config).parameters)\n"
            "paths = Config(gr.version(), *prefix, prefs=gr.prefs()).block_paths\n"
            f"ours = [path for path in paths if any(pathlib.Path(path).rglob({_BLOCK_FILE!r}))]\n"
            "assert ours, 'the Companion does not see our blocks'; print(ours[0])",
            f"export GRC_BLOCKS_PATH={_block_folder()}, and start the Companion with "
            f"{sys.executable} $(command -v gnuradio-companion)",
            needs="NumPy match",
            optional=True,
        ),
        Check(
            "USRP support",
            "import importlib.util as u; assert u.find_spec('gnuradio.uhd'), 'gr-uhd is missing'\n"
            "print('gr-uhd is installed; no radio was sought')",
            "Install gr-uhd (conda-forge: gnuradio-uhd)",
            needs="GNU Radio",
            optional=True,
        ),
        Check(
            "USRP firmware",
            "from gnuradio import gr; from gnuradio.blindrx.radio import uhd_setup\n"
            "print(uhd_setup.firmware(gr.prefix()))",
            "For a B2xx, run uhd_images_downloader -t b2xx, with sudo if UHD is the system's "
            "(Debian: uhd-host), or set UHD_IMAGES_DIR",
            needs="NumPy match",
            optional=True,
        ),
        Check(
            "USB permission",
            "from gnuradio.blindrx.radio import uhd_setup; print(uhd_setup.usb_permission())",
            "For a B2xx, install uhd-host or copy UHD's uhd-usrp.rules to /etc/udev/rules.d, run "
            "sudo udevadm control --reload-rules, and plug the radio in again",
            needs="GNU Radio",
            optional=True,
        ),
    ]


def _run(check: Check) -> tuple[str, str]:
    """The check's status, and the last line that it printed."""
    done = subprocess.run([sys.executable, "-c", check.code], capture_output=True, text=True)
    lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
    found = (
        re.sub("^(Assertion|OS)Error: ", "", lines[-1]) if lines else f"crashed ({done.returncode})"
    )
    return ("warning" if check.optional else "failed") if done.returncode else "ok", found


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Check the installation and say how to mend it.

    The exit status is 1 if something that the commands need is broken.
    """
    statuses = {"": "ok"}
    for check in _checks():
        can_run = statuses[check.needs] == "ok"
        status, found = _run(check) if can_run else ("skipped", f"needs: {check.needs}")
        statuses[check.name] = status
        remedy = check.remedy if status in ("warning", "failed") else None
        if as_json:
            print_json({"check": check.name, "status": status, "found": found, "remedy": remedy})
        else:
            click.echo(
                f"{status:8}{check.name:16}{found}" + (f"\n{'':24}{remedy}" if remedy else "")
            )
    sys.exit("failed" in statuses.values())
