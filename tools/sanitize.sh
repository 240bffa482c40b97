#!/usr/bin/env bash
# sanitize.sh SANITIZERS PYTEST_ARGS...: runs tests on a build with, say, address,undefined.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$PWD/build-${1%%,*}
python=$(./run python -c 'import sys; print(sys.executable)')

cmake -S . -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX="$build/prefix" \
    -DPYTHON_EXECUTABLE="$python" -DGR_PYTHON_DIR="$build/python" \
    -DCMAKE_CXX_FLAGS="-O1 -g1 -fsanitize=$1 -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS" \
    >/dev/null
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >"$build/log" ||
    { cat "$build/log" && exit 1; }
cmake --install "$build" >/dev/null

# Python itself is not instrumented, so the runtime must load first. Python never frees all.
runtime=$(c++ -print-file-name="lib${1:0:1}san.so"):$(c++ -print-file-name=libstdc++.so)
export GRC_BLOCKS_PATH=$build/prefix/share/gnuradio/grc/blocks
run=(setarch -R env LD_PRELOAD="$runtime" PYTHONPATH="$build/python" OPENBLAS_NUM_THREADS=1
    ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1
    "$python")
"${run[@]}" -c "from gnuradio.blindrx import blindrx_python as m; assert '$build' in m.__file__"
"${run[@]}" -m pytest -q --capture=sys "${@:2}"
