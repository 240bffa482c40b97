#!/usr/bin/env bash
# Brings .venv up to date with the checkout: system packages, Python packages, build, install.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/apt.sh
venv=$PWD/.venv

make_environment() {
    local python=/usr/bin/python3 constraints=(-c tools/constraints.txt)
    if [[ ${CONDA_PREFIX-} ]] && "$CONDA_PREFIX/bin/python" -c 'import gnuradio.gr' 2>/dev/null; then
        python=$CONDA_PREFIX/bin/python
    else
        apt_install gnuradio gnuradio-dev pybind11-dev libhwy-dev libuhd-dev libfftw3-dev \
            libeigen3-dev cmake ninja-build g++ python3-dev python3-venv gir1.2-gtk-3.0
        # For USRPs: the udev rule and the downloader of firmware.
        apt_install uhd-host
    fi
    echo "Installing Python packages into .venv"
    [[ -x $venv/bin/python ]] || "$python" -m venv --system-site-packages "$venv"
    # A Torch that is already there, with or without CUDA, stays.
    ! "$venv/bin/python" -c 'import torch' 2>/dev/null || constraints=()
    "$venv/bin/python" -m pip install -q tomli
    "$venv/bin/python" tools/requirements.py >build/requirements.txt
    "$venv/bin/python" -m pip install -q -r build/requirements.txt "${constraints[@]}"
    touch "$venv/ready"
}

mkdir -p build
exec {lock}>build/setup.lock
flock "$lock"
touch build/started
[[ $venv/ready -nt pyproject.toml ]] || make_environment

site=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
base=$("$venv/bin/python" -c 'import sys; print(sys.base_prefix)')
if [[ ! -f build/build.ninja ]]; then
    echo "Building gr-blindrx"
    cmake -S . -B build -G Ninja -DCMAKE_INSTALL_PREFIX="$venv" -DCMAKE_PREFIX_PATH="$base" \
        -DPYTHON_EXECUTABLE="$venv/bin/python" -DGR_PYTHON_DIR="$site" >build/configure.log
fi
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
# Files that left the checkout must leave the install too.
rm -rf "$site/gnuradio/blindrx" "$venv/share/gnuradio" "$venv/include/gnuradio"
cmake --install build >/dev/null
mv build/started "$venv/installed"
