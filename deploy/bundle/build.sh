#!/bin/sh
# Build dist/fedmarker-offline.tar, which installs with no network on a machine like this one.
set -eu
python=${PYTHON:-python3.11}
cd "$(dirname "$0")/../.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/fedmarker-offline
"$python" -m pip wheel --quiet --wheel-dir "$bundle/wheels" -c constraints.txt . pip
cp -R deploy/bundle/install.sh deploy/systemd docs "$bundle"
"$python" -c 'import sys, sysconfig; print(sys.implementation.cache_tag, sysconfig.get_platform())' \
    > "$bundle/PLATFORM"
(cd "$bundle" && sha256sum install.sh PLATFORM systemd/* wheels/* > SHA256SUMS)

mkdir -p dist
tar -cf dist/fedmarker-offline.tar --owner=0 --group=0 -C "$work" fedmarker-offline
sha256sum dist/fedmarker-offline.tar
