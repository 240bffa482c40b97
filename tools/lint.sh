#!/usr/bin/env bash
# Formatters, linters and the type checker. Given C++ files, clang-tidy reads only those.
set -euo pipefail
cd "$(dirname "$0")/.."

./run python -m ruff format --check .
./run python -m ruff check .
./run python -m mypy
git ls-files -z '*.cc' '*.cpp' '*.h' | xargs -0 clang-format --dry-run --Werror
if (($#)); then printf '%s\0' "$@"; else git ls-files -z '*.cc'; fi |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p build \
        --extra-arg=-Wno-ignored-optimization-argument --extra-arg=-fno-caret-diagnostics
