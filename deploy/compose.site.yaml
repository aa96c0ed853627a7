# A hospital's site, with Prometheus and Grafana. See docs/deploy.md.
name: fedmarker-site
include: [monitoring/compose.yaml]
services:
  site:
    extends: {file: compose.common.yaml, service: fedmarker}
    build: {target: site}
    shm_size: 2gb
    volumes:
      - type: bind
        source: "${FEDMARKER_DATA:?set it to the folder with the patient table and scans}"
        target: /data
        read_only: true
        bind: {create_host_path: false}
