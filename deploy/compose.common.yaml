# What the coordinator's and a site's containers share.
services:
  fedmarker:
    build: {context: .., dockerfile: deploy/Dockerfile}
    # Prometheus reaches this port on the project's own network. It is not published.
    command: [start, --metrics, "0.0.0.0:9464"]
    user: "${FEDMARKER_USER:?set it to the owner of FEDMARKER_DIR, as UID:GID}"
    volumes:
      - type: bind
        source: "${FEDMARKER_DIR:?set it to the folder for settings, keys and results}"
        target: /fedmarker
        bind: {create_host_path: false}
    networks:
      default: {aliases: [fedmarker]}
    init: true
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
