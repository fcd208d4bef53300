#!/usr/bin/env bash
# Builds the wheel, and uses it as someone without ROS would: in a clean environment, elsewhere.
# There .python-version does not apply, so this runs on the computer's default Python, or on $PYTHON.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# From a copy, so that no build folder stays behind and no stale one gets in.
mkdir "$scratch/source"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$scratch/source"
cd "$scratch"
unset PYTHONPATH
"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir dist ./source
rm -rf source
venv/bin/pip install --quiet dist/*.whl

venv/bin/pf-localization simulate --out drive --duration 20
venv/bin/pf-localization replay drive/bag --map drive/map.yaml --reference drive/reference.tum \
  --out result
test -s result/trajectory.tum
test -s result/report.html
echo "The wheel works without ROS, on $(venv/bin/python --version)."
