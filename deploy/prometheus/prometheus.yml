global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [/etc/prometheus/rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ['alertmanager:9093']

scrape_configs:
  # Each instance reports its own numbers, so name them all and not their balancer.
  - job_name: shop
    authorization: { credentials_file: /run/secrets/spillway-admin-token }
    static_configs:
      - targets: ['shop-1:3000', 'shop-2:3000']
