# The least that Prometheus needs to watch one program. See docs/guides/systemd.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: gst-jit
    static_configs:
      - targets: ["127.0.0.1:9464"]
