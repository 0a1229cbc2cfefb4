# A farm on one machine. It takes four secrets from .env: see docs/deployment.md.
name: furrow

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-checked: &checked
  interval: 5s
  timeout: 3s
  retries: 6
  start_period: 30s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: furrow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a secret in .env}
    shm_size: 256m
    volumes: [database:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host=127.0.0.1, --username=furrow]

  coordinator:
    <<: *confined
    build: { context: ., target: coordinator }
    environment:
      FURROW_DATABASE_URL: postgres://furrow@postgres:5432/furrow
      PGPASSWORD: ${POSTGRES_PASSWORD:?put a secret in .env}
      FURROW_ADMIN_TOKEN: ${FURROW_ADMIN_TOKEN:?put a secret in .env}
      FURROW_AGENT_TOKEN: ${FURROW_AGENT_TOKEN:?put a secret in .env}
      # Its traffic stays on this machine.
      FURROW_ALLOW_HTTP: "true"
    ports: ["127.0.0.1:7420:7420"]
    volumes: [files:/var/lib/furrow]
    tmpfs: [/tmp]
    networks: [database, farm]
    depends_on:
      postgres: { condition: service_healthy }
    stop_grace_period: 15s
    healthcheck:
      <<: *checked
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7420/readyz"]

  agent:
    <<: *confined
    build:
      context: .
      target: agent
      args: { JDK: "${JDK:-25}" }
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID]
    environment:
      FURROW_FARM: http://coordinator:7420
      FURROW_ALLOW_HTTP: "true"
      FURROW_TOKEN: ${FURROW_AGENT_TOKEN:?put a secret in .env}
      FURROW_WORKERS: ${AGENT_WORKERS:-2}
    # Without a name, each replica gets a volume of its own.
    volumes: [/var/lib/furrow]
    # Tests load native libraries from there.
    tmpfs: ["/tmp:exec,mode=1777"]
    networks: [farm]
    depends_on:
      coordinator: { condition: service_healthy }
    deploy:
      replicas: 2
    # An agent ends its running classes before it stops.
    stop_grace_period: 10m
    healthcheck:
      <<: *checked
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7421/healthz"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./dashboards/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus
    networks: [farm, monitoring]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a secret in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./dashboards/grafana/datasource.yml:/etc/grafana/provisioning/datasources/furrow.yml:ro
      - grafana:/var/lib/grafana
    tmpfs: [/tmp]
    networks: [monitoring]
    depends_on: [prometheus]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

# Tests share no network with Postgres or Grafana.
networks:
  database: { internal: true }
  farm:
  monitoring:

volumes:
  database:
  files:
  grafana:
  metrics:
