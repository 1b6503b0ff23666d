# Postgres and the four services. docs/install.md explains it.
#
#   docker compose up --build --wait
#   docker compose exec gateway cat /var/lib/runnel/admin-password

name: runnel

x-build: &build
  context: .
  args: [BASE_IMAGE, BUILDER_IMAGE, PREBUILT]

x-container: &container
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 1m

x-service: &service
  <<: *container
  # The gateway builds it for all four.
  image: localhost/runnel
  pull_policy: never
  init: true
  depends_on:
    postgres: {condition: service_healthy}
  volumes:
    - master-key:/var/lib/runnel
    - database-login:/var/lib/runnel-login:ro
  # Any other setting can go in this file.
  env_file: [{path: .env, required: false}]
  environment:
    DATABASE_URL: postgres://runnel@postgres/runnel
    PGPASSFILE: /var/lib/runnel-login/pgpass
    RUNNEL_LISTEN: 0.0.0.0:8080
    RUNNEL_PUBLIC_URL: ${RUNNEL_PUBLIC_URL:-http://127.0.0.1:8080}
    RUNNEL_PLANNER_URL: http://planner:8080
    RUNNEL_PROVISIONER_URL: http://provisioner:8080
    RUNNEL_DEPLOYER_URL: http://deployer:8080

services:
  postgres:
    <<: *container
    build: {<<: *build, target: database}
    shm_size: 256m
    volumes:
      - database:/var/lib/runnel-database
      - database-login:/var/lib/runnel-login
    healthcheck:
      test: [CMD, /usr/lib/postgresql/15/bin/pg_isready, --host, 127.0.0.1]
      interval: 3s
      start_period: 2m

  gateway:
    <<: *service
    build: {<<: *build, target: runnel}
    command: [serve, gateway]
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]

  planner:
    <<: *service
    command: [serve, planner]

  provisioner:
    <<: *service
    command: [serve, provisioner]

  deployer:
    <<: *service
    command: [serve, deployer]
    # Playbooks are confined with namespaces and mounts, which Docker's own two profiles forbid.
    security_opt:
      - no-new-privileges:true
      - seccomp=./deploy/container/seccomp.json
      - apparmor=unconfined

volumes:
  database:
  database-login:
  master-key:
