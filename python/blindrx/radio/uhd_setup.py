"""What a USB USRP needs of this machine. Only files are read: no radio is sought."""

import grp
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

_B210_IMAGES = "usrp_b200_fw.hex", "usrp_b210_fpga.bin"
_RULE_FOLDERS = "/etc/udev/rules.d", "/lib/udev/rules.d", "/usr/lib/udev/rules.d"
# A line of a udev rule for Ettus Research's B200 and B210.
_B210_RULE = re.compile(r'^[^#\n]*idVendor\}=="2500".*idProduct\}=="0020".*', re.MULTILINE)


def firmware(uhd_prefix: str) -> str:
    """Where a B210's images are. UHD looks only in the first of its folders that exists."""
    given = filter(None, os.environ.get("UHD_IMAGES_DIR", "").split(os.pathsep))
    prefixes = uhd_prefix, sys.base_prefix, "/usr/local", "/usr"
    folders = [*map(Path, given), *(Path(prefix, "share/uhd/images") for prefix in prefixes)]
    if not (folder := next(filter(Path.is_dir, folders), None)):
        raise OSError("there is no folder of images, so UHD would find no B2xx")
    if missing := [name for name in _B210_IMAGES if not (folder / name).is_file()]:
        raise OSError(f"{folder} lacks {' and '.join(missing)}")
    return f"{folder} has a B210's images"


def usb_permission(rule_folders: Sequence[str | Path] = _RULE_FOLDERS) -> str:
    """Which udev rule lets this user open a B210."""
    complaint = "no udev rule opens a B2xx to users"
    for path in (each for folder in rule_folders for each in sorted(Path(folder).glob("*.rules"))):
        text = path.read_text(errors="replace") if os.access(path, os.R_OK) else ""
        for rule in _B210_RULE.findall(text):
            group = re.search(r'GROUP:?="([^"]+)"', rule)
            if re.search(r'MODE:?="0?666"|uaccess', rule) or (group and _is_member(group[1])):
                return f"{path} opens a B2xx to you"
            if group:
                complaint = f"{path} opens a B2xx only to the group {group[1]}"
    raise OSError(complaint)


def _is_member(name: str) -> bool:
    ours = {os.getgid(), *os.getgroups()}
    return any(group.gr_name == name and group.gr_gid in ours for group in grp.getgrall())
