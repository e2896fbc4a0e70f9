# Settings and secrets come from .env beside this file. See docs/deploying.md.
name: avboard

x-service: &service
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-avboard: &avboard
  <<: *service
  build: .
  user: "10001"
  env_file:
    - path: .env
      required: false
  environment:
    AVBOARD_PUBLIC_URL: ${AVBOARD_PUBLIC_URL:?Set it in .env to the address of your TLS proxy}
    AVBOARD_SECRET_KEY: ${AVBOARD_SECRET_KEY:?Set it in .env, from openssl rand -hex 32}
    AVBOARD_LOG_FORMAT: ${AVBOARD_LOG_FORMAT:-json}
    DATABASE_URL: postgres://avboard:${POSTGRES_PASSWORD:?Set it in .env, from openssl rand -hex 32}@postgres:5432/avboard
    REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env, from openssl rand -hex 32}@redis:6379/0
  volumes:
    - data:/data
    - cache:/cache
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, "find /tmp/alive -mmin -2 | grep -q ."]
    start_period: 2m

# bubblewrap cannot make its namespaces under Docker's default filters.
x-runs-bundles: &runs-bundles
  <<: *avboard
  command: [avboard, worker, --queue, gpu, --alive-file, /tmp/alive]
  security_opt: [no-new-privileges:true, seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  mem_limit: ${BUNDLE_WORKER_MEMORY:-16g}
  pids_limit: 4096

services:
  web:
    <<: *avboard
    command: [avboard, web, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:${WEB_PORT:-8000}:8000"]
    stop_grace_period: 40s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health/', timeout=20)"]
      start_period: 2m

  reaper:
    <<: *avboard
    command: [avboard, reaper, --alive-file, /tmp/alive]

  worker-short:
    <<: *avboard
    command: [avboard, worker, --queue, short, --alive-file, /tmp/alive]

  worker-cpu:
    <<: *avboard
    command: [avboard, worker, --queue, cpu, --alive-file, /tmp/alive]

  worker-gpu-on-cpu:
    <<: *runs-bundles
    deploy:
      replicas: ${GPU_WORKERS_ON_CPU:-1}

  # NVIDIA's toolkit covers part of /proc, which keeps bubblewrap from starting. It then runs only judges.
  worker-gpu:
    <<: *runs-bundles
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: avboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    shm_size: 256m
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, avboard]
      interval: 5s
      start_period: 1m

  redis:
    <<: *service
    image: redis:7
    user: redis
    # It holds nothing that the reaper would not put back.
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

volumes:
  data:
  cache:
  postgres:
