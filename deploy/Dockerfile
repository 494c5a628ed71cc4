# Build from the project's root:  docker build -f deploy/Dockerfile -t mhui-stream:0.1.0 .
FROM python:3.11-slim AS base
ENV PATH=/opt/mhui-stream/bin:$PATH NUMBA_CACHE_DIR=/opt/mhui-stream/kernels

# Numba files compiled code under the CPU's model. Naming a baseline instead lets the kernels that are
# compiled here load on every host.
FROM base AS base-amd64
ENV NUMBA_CPU_NAME=x86-64-v2 NUMBA_CPU_FEATURES=""
FROM base AS base-arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=""

# hadolint ignore=DL3006
FROM base-${TARGETARCH} AS build
# Such as [registry], for Avro.
ARG EXTRAS=""
COPY pyproject.toml constraints.txt README.md /source/
COPY mhui_stream /source/mhui_stream
RUN python -m venv /opt/mhui-stream \
    && pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS}" \
    && mhui-stream compile --all

# hadolint ignore=DL3006
FROM base-${TARGETARCH}
COPY --from=build /opt/mhui-stream /opt/mhui-stream
RUN useradd --uid 10001 --no-log-init --home-dir /var/lib/mhui-stream --create-home mhui
USER 10001:10001
WORKDIR /var/lib/mhui-stream
EXPOSE 8480
ENTRYPOINT ["mhui-stream"]
CMD ["worker", "--job=/etc/mhui-stream/job.toml", "--data-dir=/var/lib/mhui-stream/state", "--http=0.0.0.0:8480"]
