# Three hosts on PostgreSQL. The first serves the dashboard at http://127.0.0.1:7766.
#
#   export JOBS=$PWD/jobs WASMCRON_TOKEN=$(openssl rand -hex 24) STORE_PASSWORD=$(openssl rand -hex 24)
#   docker compose -f packaging/containers/compose.yaml up
name: wasmcron

x-host: &host
  build:
    context: ../..
    dockerfile: packaging/containers/Dockerfile
  environment:
    # This store has no TLS, and only these containers reach it. For one elsewhere, leave sslmode out.
    WASMCRON_STORE: postgres://wasmcron:${STORE_PASSWORD:?}@store/wasmcron?sslmode=disable
    WASMCRON_LISTEN: 0.0.0.0:7766
    WASMCRON_TOKEN: ${WASMCRON_TOKEN:?}
  volumes:
    - ${JOBS:?the absolute path of a jobs directory}:/jobs:ro
  depends_on:
    store:
      condition: service_healthy
  restart: unless-stopped
  # Longer than the host's own grace.
  stop_grace_period: 45s

services:
  first:
    <<: *host
    ports:
      - 127.0.0.1:7766:7766

  others:
    <<: *host
    deploy:
      replicas: 2

  store:
    image: postgres:15
    environment:
      POSTGRES_USER: wasmcron
      POSTGRES_PASSWORD: ${STORE_PASSWORD:?}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wasmcron]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  store:
