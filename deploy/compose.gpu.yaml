# Add to compose.site.yaml on a host with NVIDIA's container toolkit.
services:
  site:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
