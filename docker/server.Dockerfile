# The server. It starts its sandboxes through the engine's socket, so it needs no driver itself.
# The executables are built beforehand, on a system whose C library is no newer than the base's.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
COPY docker/install-missing docker/server.packages /usr/local/share/gpugrade/
RUN xargs /usr/local/share/gpugrade/install-missing </usr/local/share/gpugrade/server.packages
ARG PROFILE=release
COPY target/${PROFILE}/gpugrade target/${PROFILE}/gpugrade-runner /usr/local/bin/
EXPOSE 8080
ENTRYPOINT ["gpugrade"]
