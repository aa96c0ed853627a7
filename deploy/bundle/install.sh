#!/bin/sh
# Install this bundle with no network and no root: install.sh [FOLDER]
set -eu
python=${PYTHON:-python3.11}
venv=${1:-$HOME/fedmarker/venv}
bundle=$(cd "$(dirname "$0")" && pwd)

fail() {
    echo "Error: $*" >&2
    exit 1
}

(cd "$bundle" && sha256sum --check --quiet SHA256SUMS) ||
    fail "The bundle is damaged. Copy and unpack it again."
wanted=$(cat "$bundle/PLATFORM")
found=$("$python" -c 'import sys, sysconfig; print(sys.implementation.cache_tag, sysconfig.get_platform())') ||
    fail "$python does not run. Set PYTHON to an interpreter for $wanted."
[ "$found" = "$wanted" ] ||
    fail "The bundle is for $wanted, and $python is $found. Set PYTHON, or build a bundle for this machine."

# pip runs from its own wheel, because Debian and Ubuntu need root to add Python's ensurepip.
"$python" -m venv --without-pip "$venv"
set -- "$bundle"/wheels/pip-*.whl
PIP_CONFIG_FILE=/dev/null "$venv/bin/python" "$1/pip" --isolated install --quiet --no-index \
    --force-reinstall "$bundle"/wheels/*.whl
echo "Compiling the radiomics kernels for this processor."
"$venv/bin/python" -m fedmarker.features.warm_up
echo "Installed $venv/bin/fedmarker"
