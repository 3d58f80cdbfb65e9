global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: arbiter
    static_configs:
      - targets: ["arbiter:7701"]
