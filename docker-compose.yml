# docker compose up --build
# docker compose exec shop cat /data/secrets/SPILLWAY_ADMIN_TOKEN /data/secrets/SAMPLE_PASSWORD
name: spillway

services:
  shop:
    build: .
    init: true
    ports: ['127.0.0.1:3000:3000']
    environment:
      REDIS_URL: redis://redis:6379
      QUEUE_REDIS_URL: redis://queue-redis:6379
    volumes: ['shop:/data']
    depends_on: [redis, queue-redis]
    # Longer than the drain, which takes 30 s at most.
    stop_grace_period: 35s

  # Limits and the cache. Losing its data resets counters, so it never waits for a disk.
  redis:
    image: redis:8-alpine
    command: [redis-server, --save, '']

  # Deferred orders. A 202 is a promise, so each write reaches the disk first.
  queue-redis:
    image: redis:8-alpine
    command: [redis-server, --save, '', --appendonly, 'yes', --appendfsync, always]
    volumes: ['queue:/data']

volumes:
  shop:
  queue:
