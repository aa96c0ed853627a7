# The coordinator, with Prometheus and Grafana. See docs/deploy.md.
name: fedmarker-coordinator
include: [monitoring/compose.yaml]
services:
  coordinator:
    extends: {file: compose.common.yaml, service: fedmarker}
    build: {target: coordinator}
    ports: ["${FEDMARKER_PORT:-8443}:${FEDMARKER_PORT:-8443}"]
