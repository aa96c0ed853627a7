#!/bin/sh
# Validate these files with their own tools. It needs no Docker engine and starts nothing.
# Usage: check.sh VENV
set -eu
venv=$(cd "$1" && pwd)
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

compose() {
    if command -v docker-compose > /dev/null; then docker-compose "$@"; else docker compose "$@"; fi
}

echo "Compose files"
export FEDMARKER_USER=1000:1000 FEDMARKER_DIR="$work" FEDMARKER_DATA="$work" GRAFANA_PASSWORD=unused
compose -f compose.yaml config --quiet
compose -f compose.site.yaml config --quiet
compose -f compose.site.yaml -f compose.gpu.yaml config --quiet

echo "Prometheus' settings, and the dashboard's queries"
promtool check config monitoring/prometheus.yml
"$venv/bin/python" - > "$work/queries.json" <<'PYTHON'
import json

panels = json.load(open("monitoring/dashboard.json"))["panels"]
queries = [target["expr"] for panel in panels for target in panel["targets"]]
rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
print(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
PYTHON
promtool check rules "$work/queries.json"

echo "systemd units"
mkdir "$work/fedmarker"
ln -s "$venv" "$work/fedmarker/venv"
# Without --recursive-errors, a misspelt setting is only a warning.
HOME=$work XDG_RUNTIME_DIR=$work systemd-analyze --user verify --recursive-errors=no systemd/*.service

echo "Shell scripts"
shellcheck check.sh bundle/*.sh
