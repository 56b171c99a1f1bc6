# export SPILLWAY_ADMIN_TOKEN=$(openssl rand -hex 32)
# docker compose -f deploy/docker-compose.yml up --build
name: spillway-fleet

# No published port: the shops believe X-Forwarded-For, so callers must come through nginx.
x-shop: &shop
  build: ..
  init: true
  environment:
    REDIS_URL: redis://redis:6379
    QUEUE_REDIS_URL: redis://queue-redis:6379
    POLICY_FILE: /etc/spillway/policy.yaml
    TRUST_PROXY: '1'
    SPILLWAY_ADMIN_TOKEN: ${SPILLWAY_ADMIN_TOKEN:?set it, for example to the output of openssl rand -hex 32}
  volumes: ['shop:/data', '.:/etc/spillway:ro']
  depends_on: [redis, queue-redis]
  # Over enableGracefulShutdown's deadline of 25 s.
  stop_grace_period: 30s

services:
  nginx:
    image: nginx:stable-alpine
    ports: ['127.0.0.1:8080:8080']
    volumes: ['./nginx/nginx.conf:/etc/nginx/nginx.conf:ro']
    # nginx looks the shops' names up once, so it restarts when they are replaced.
    depends_on:
      shop-1: { condition: service_healthy, restart: true }
      shop-2: { condition: service_healthy, restart: true }

  shop-1: *shop
  shop-2: *shop

  redis:
    extends: { file: ../docker-compose.yml, service: redis }

  queue-redis:
    extends: { file: ../docker-compose.yml, service: queue-redis }

  prometheus:
    image: prom/prometheus:v2.42.0
    ports: ['127.0.0.1:9090:9090']
    volumes: ['./prometheus:/etc/prometheus:ro']
    secrets: [spillway-admin-token]

  alertmanager:
    image: prom/alertmanager:v0.25.0
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    volumes: ['./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro']
    secrets: [spillway-admin-token]

secrets:
  spillway-admin-token:
    environment: SPILLWAY_ADMIN_TOKEN

volumes:
  shop:
  queue:
