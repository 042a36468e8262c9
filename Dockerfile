FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path . --root /out

FROM debian:bookworm-slim
# bubblewrap is for `tools.exec`, and git for an agent's `project`.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /data subthread \
    && install -d -o subthread -g subthread -m 700 /data
COPY --from=build /out/bin/subthread /usr/local/bin/subthread
USER 10001:10001
# This makes /data/subthread the default `data_dir`.
ENV XDG_DATA_HOME=/data
VOLUME ["/data"]
WORKDIR /config
ENTRYPOINT ["subthread"]
CMD ["run"]
