# One arbiter with its database and monitoring. Run `deploy/make-secrets deploy/secrets` first.
name: arbiter

services:
  arbiter:
    image: arbiter:0.1.0
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, --config, /etc/arbiter/arbiter.toml]
    env_file: secrets/arbiter.env
    volumes:
      - ./arbiter.toml:/etc/arbiter/arbiter.toml:ro
      # The folder and not its files, so that a replaced tokens file is seen.
      - ./secrets/server:/etc/arbiter-secrets:ro
      - ${GAMES_DIR:-./games}:/games:ro
      - scratch:/var/lib/arbiter
    tmpfs: [/tmp]
    ports: ["${PUBLISH_ON:-127.0.0.1}:7700:7700"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 2g
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:15-bookworm
    env_file: secrets/postgres.env
    environment: { POSTGRES_USER: arbiter, POSTGRES_DB: arbiter }
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, arbiter]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    env_file: secrets/grafana.env
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/arbiter.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/arbiter.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped
    depends_on: [prometheus]

volumes:
  scratch:
  postgres:
  prometheus:
  grafana:
