# For the farm of docker-compose.yml, where a service's name resolves to all of its replicas.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: furrow-coordinator
    dns_sd_configs: [{ names: [coordinator], port: 7420, type: A }]
  - job_name: furrow-agent
    dns_sd_configs: [{ names: [agent], port: 7421, type: A }]
