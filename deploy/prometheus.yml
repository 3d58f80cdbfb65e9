global:
  scrape_interval: 15s
scrape_configs:
  - job_name: arbiter
    static_configs:
      - targets: ["arbiter:7701"]
