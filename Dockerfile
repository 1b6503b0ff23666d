# Two images: `runnel` (the default), which is any of the services, and `database`, a Postgres for Compose and Helm.

ARG BUILDER_IMAGE=rust:1.95-bookworm
# Debian 12, with a Python that is new enough for a supported ansible-core.
ARG BASE_IMAGE=python:3.13-slim-bookworm

FROM ${BUILDER_IMAGE} AS build
# A binary in the build context, to use instead of compiling one.
ARG PREBUILT=
WORKDIR /source
COPY . .
RUN if [ -z "$PREBUILT" ]; then cargo build --locked --release -p runnel; fi \
    && install "${PREBUILT:-target/release/runnel}" /runnel

FROM ${BASE_IMAGE} AS base
ENV LANG=C.UTF-8
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/runnel --no-create-home runnel \
    && install -d -o runnel -g runnel -m 700 /var/lib/runnel /var/lib/runnel-database /var/lib/runnel-login

FROM base AS database
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists/* /var/lib/postgresql/15
COPY deploy/container/database /usr/local/bin/database
USER 10001
STOPSIGNAL SIGINT
CMD ["database"]

FROM base AS runnel
# pip takes the newest of these that the image's Python can run.
ARG ANSIBLE="ansible-core>=2.19,<2.23"
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bubblewrap ca-certificates curl postgresql-client-15 \
        $(python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv) \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/ansible \
    && /opt/ansible/bin/pip install --no-cache-dir "$ANSIBLE" \
    && ln -s /opt/ansible/bin/ansible-playbook /usr/local/bin/
# pg_dump refuses a newer server, so `runnel backup` of your own Postgres needs its version here. Debian has only 15.
ARG POSTGRES_CLIENT=15
RUN if [ "$POSTGRES_CLIENT" != 15 ]; then \
        apt-get update && apt-get install -y --no-install-recommends postgresql-common gnupg \
        && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
        && apt-get install -y --no-install-recommends "postgresql-client-$POSTGRES_CLIENT" \
        && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=build /runnel /usr/local/bin/runnel
USER 10001
WORKDIR /var/lib/runnel
ENV RUNNEL_DATA_DIR=/var/lib/runnel RUNNEL_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=2m \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["runnel"]
CMD ["serve", "all"]
