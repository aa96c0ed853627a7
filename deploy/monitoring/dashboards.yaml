apiVersion: 1
providers:
  - name: fedmarker
    type: file
    options: {path: /etc/grafana/dashboards}
