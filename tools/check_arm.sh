#!/usr/bin/env bash
# Cross-compiles every kernel for 64-bit Arm, and checks its answers against this machine's.
# Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/apt.sh
apt_install g++-aarch64-linux-gnu qemu-user
build=build-arm

./run python -c ''
cmake -S tests/arm -B $build -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ "$@" >/dev/null
cmake --build $build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >$build/log ||
    { cat $build/log && exit 1; }
c++ -std=c++20 -Iinclude -Ilib tests/arm/known_answers.cpp -o $build/native \
    -Lbuild/lib -lgnuradio-blindrx -Wl,-rpath,"$PWD/build/lib"

$build/native >$build/native.txt
# The Cortex-A72 is the Raspberry Pi 4's.
qemu-aarch64 -cpu cortex-a72 $build/known_answers | diff $build/native.txt -
