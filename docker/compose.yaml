# A server that grades each pull request in containers of its own. See docs/guides/containers.md.
services:
  server:
    image: gpugrade-server
    restart: unless-stopped
    init: true
    command:
      - serve
      - --course=/course/course.toml
      - --data=/data
      - --listen=0.0.0.0:8080
      - --sandbox=docker
      - --image=${GPUGRADE_IMAGE:-gpugrade-cpu}
    environment:
      GPUGRADE_WEBHOOK_SECRET: ${GPUGRADE_WEBHOOK_SECRET:?}
      GPUGRADE_GITHUB_TOKEN: ${GPUGRADE_GITHUB_TOKEN:-}
      GPUGRADE_APP_ID: ${GPUGRADE_APP_ID:-}
      GPUGRADE_APP_KEY: ${GPUGRADE_APP_KEY:-}
      GPUGRADE_CLIENT_ID: ${GPUGRADE_CLIENT_ID:-}
      GPUGRADE_CLIENT_SECRET: ${GPUGRADE_CLIENT_SECRET:-}
      GPUGRADE_PUBLIC_URL: ${GPUGRADE_PUBLIC_URL:-}
      GPUGRADE_ADMIN_TOKEN: ${GPUGRADE_ADMIN_TOKEN:-}
      GPUGRADE_GITHUB_API: ${GPUGRADE_GITHUB_API:-}
      GPUGRADE_GIT_URL: ${GPUGRADE_GIT_URL:-}
    ports:
      - ${GPUGRADE_LISTEN:-127.0.0.1:8080}:8080
    volumes:
      - ${GPUGRADE_COURSE:?the folder that holds course.toml}:/course:ro
      - ${GPUGRADE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - data:/data

volumes:
  data:
