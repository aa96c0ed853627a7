#!/bin/sh
# Install the last commit as a user would, from a wheel and from a git URL, and run the demo from each.
# Usage: check.sh PYTHON...
# Each Python gets an environment without the dev extras. Set VENVS to a folder to keep them there.
set -eu
[ $# -gt 0 ] || { echo "Name one Python or more, as in: $0 python3.11 python3.12" >&2; exit 2; }
for python; do
    "$python" -c '' || { echo "$python does not run. Give its full path." >&2; exit 2; }
done
repository=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
unset PYTHONPATH
git clone --quiet "$repository" "$work/source"

pip() { "$venv/bin/python" -m pip --quiet --disable-pip-version-check "$@"; }

# In an empty folder and with an empty cache, so that only the installed files can serve.
as_new_user() (
    cd "$(mktemp -d "$work/user.XXXXXX")"
    PATH="$venv/bin:$PATH" FEDMARKER_CACHE="$PWD/cache" sh -euc "$1"
)

for python; do
    version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    "$python" -m venv "${VENVS:-$work}/$version"
    venv=$(cd "${VENVS:-$work}/$version" && pwd)
    [ -d "$work/dist" ] || pip wheel --no-deps --wheel-dir "$work/dist" "$work/source"
    for source in "$work"/dist/*.whl "git+file://$work/source"; do
        echo "Python $version, from $source"
        pip uninstall --yes fedmarker 2> /dev/null
        pip install -c "$work/source/constraints.txt" "$source"
        pip check
        as_new_user 'fedmarker demo; test -s fedmarker-demo/report.html'
    done
done

echo "Every module, every recipe's plan, and one recipe's run"
as_new_user '
    python -c "
import importlib, pkgutil
for name in \"fedmarker fedmarker_client fedmarker_server fedmarker_simulation\".split():
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + \".\"):
        if not module.name.endswith(\"__main__\"):
            importlib.import_module(module.name)"
    recipes=$(python -c "from fedmarker_simulation.recipes.names import RecipeName; print(*RecipeName)")
    for recipe in radiomics $recipes; do fedmarker study new "$recipe" --out "$recipe.yaml"; done
    fedmarker demo liver-pd1 --tiny --out liver
    test -s liver/report.html'
echo "Every install works."
