# Two replicas behind nginx on PostgreSQL. See docs/deployment.md.
name: toolsift

x-password: &password ${POSTGRES_PASSWORD:?choose a password for the database}

x-gateway: &gateway
  build: .
  init: true  # Reaps what a server's wrapper script leaves behind.
  restart: unless-stopped
  stop_grace_period: 35s  # More than http.drain_delay and http.drain_timeout together.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    PGPASSWORD: *password
    OTEL_EXPORTER_OTLP_ENDPOINT:
  volumes:
    # The folder: a mounted file would not follow an editor that replaces it.
    - ./deploy:/etc/toolsift:ro
  depends_on:
    db: {condition: service_healthy}

services:
  gateway-1: *gateway
  gateway-2: *gateway

  balancer:
    image: nginx:1.28-alpine
    user: nginx
    command: [nginx, -p, /tmp, -c, /etc/nginx/nginx.conf, -e, stderr, -g, "daemon off;"]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]  # Plain HTTP. Open it further only behind TLS.
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      gateway-1: {condition: service_healthy}
      gateway-2: {condition: service_healthy}

  db:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolsift
      POSTGRES_PASSWORD: *password
    volumes:
      - db:/var/lib/postgresql
    healthcheck:
      # Over TCP, as the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, toolsift]
      interval: 2s
      retries: 30

volumes:
  db:
