global:
  scrape_interval: 15s

scrape_configs:
  - job_name: fedmarker
    static_configs:
      - targets: ["fedmarker:9464"]  # the coordinator's or the site's container
