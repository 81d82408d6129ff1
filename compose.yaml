# Secrets and any LOOKALIKE_* settings go in .env beside this file: see docs/deployment.md.
name: lookalike

x-image: &image
  build:
    context: .
    args: [EXTRAS, PIP_EXTRA_INDEX_URL]
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *image
  env_file: [{ path: .env, required: false }]
  environment:
    LOOKALIKE_ADMIN_TOKEN: ${LOOKALIKE_ADMIN_TOKEN:?put a long random value in .env}
    LOOKALIKE_DATA_DIR: /data
    LOOKALIKE_DATABASE_URL: postgresql://lookalike@postgres/lookalike
    # Outside the URL, a password may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?put a long random value in .env}
  volumes:
    - data:/data
    - ${PHOTOS:-no-photos}:/photos:ro
  networks: [default, s3, dask]
  # A group that may read the photos, if not everyone may.
  group_add: ["${PHOTOS_GID:-1000}"]
  depends_on:
    postgres: { condition: service_healthy }
    s3: { condition: service_healthy, required: false }
  stop_grace_period: 30s

services:
  api:
    <<: *service
    command: lookalike serve --host 0.0.0.0 --no-worker ${PHOTOS:+/photos}
    ports: ["${LISTEN:-127.0.0.1:8000}:8000"]

  worker:
    <<: *service
    command: lookalike worker
    # Not `disable`, on which `up --wait` fails before Compose 5.0.2.
    healthcheck: { test: [CMD, lookalike, status], interval: 30s, timeout: 30s }

  postgres:
    image: pgvector/pgvector:pg18
    command: postgres -c shared_buffers=512MB -c maintenance_work_mem=1GB -c max_wal_size=4GB
    # A parallel index build takes its memory from here.
    shm_size: 1536m
    environment:
      POSTGRES_USER: lookalike
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a long random value in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the first start runs a temporary server on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lookalike]
      interval: 3s
      start_period: 2m
    restart: unless-stopped

  s3:
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    # Without keys it would be open to all. Its other ports have none, and stay on loopback, but
    # for the gRPC port that comes with S3's: so only the holders of the keys share its network.
    networks: [s3]
    entrypoint: [sh, -ec]
    command:
      - >-
        : "$${AWS_ACCESS_KEY_ID:?set LOOKALIKE_S3_ACCESS_KEY in .env}"
        "$${AWS_SECRET_ACCESS_KEY:?set LOOKALIKE_S3_SECRET_KEY in .env}";
        exec weed server -dir=/data -ip=127.0.0.1 -master.peers=none -master.telemetry=false
        -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ${LOOKALIKE_S3_ACCESS_KEY:-}
      AWS_SECRET_ACCESS_KEY: ${LOOKALIKE_S3_SECRET_KEY:-}
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 3s
      start_period: 1m
    restart: unless-stopped

  dask-scheduler:
    <<: *image
    profiles: [dask]
    command: dask scheduler --host dask-scheduler --no-dashboard --dashboard-address 127.0.0.1:0
    networks: [dask]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('dask-scheduler', 8786))"]

  dask-worker:
    <<: *image
    profiles: [dask]
    command: >-
      dask worker tcp://dask-scheduler:8786 --worker-port 8790
      --no-dashboard --dashboard-address 127.0.0.1:0
    networks: [dask]
    healthcheck:
      test: [CMD, python, -c, "import socket as s; s.create_connection((s.gethostname(), 8790))"]
    volumes: ["dask:/data"] # compiled kernels and downloaded models
    depends_on: [dask-scheduler]

networks:
  dask:
  s3: { internal: true }

volumes:
  dask:
  data:
  no-photos:
  postgres:
  s3:
