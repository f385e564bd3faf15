# From the top of the repository: docker build -f packaging/containers/Dockerfile -t wasmcron .

FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package wasmcron

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/wasmcron /usr/local/bin/
RUN useradd --uid 10001 --home-dir /var/lib/wasmcron --no-create-home wasmcron \
    && install -d -o wasmcron -m 700 /var/lib/wasmcron /var/cache/wasmcron \
    && mkdir /jobs
USER 10001
WORKDIR /var/lib/wasmcron
ENV WASMCRON_CACHE_DIR=/var/cache/wasmcron/handlers
EXPOSE 7766
ENTRYPOINT ["wasmcron"]
CMD ["run", "/jobs"]
