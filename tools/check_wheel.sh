#!/usr/bin/env bash
# Builds a wheel from the last commit's git URL, installs it in a new environment, and uses it
# outside the checkout. The system packages must be there: `./run` installs them.
set -euo pipefail
root=$(readlink -f "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$root/run" python -m venv --system-site-packages env
env/bin/pip wheel -q --no-deps "git+file://$root@$(git -C "$root" rev-parse HEAD)"
env/bin/pip install -q ./*.whl -c "$root/tools/constraints.txt"
export GRC_BLOCKS_PATH=$scratch/env/share/gnuradio/grc/blocks
env/bin/blindrx doctor
env/bin/blindrx demo
env/bin/python "$(command -v grcc)" -o . env/share/gnuradio/examples/blindrx/*.grc
