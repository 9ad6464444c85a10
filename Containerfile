# An image of `catalog`, for running a shared gate. docs/shared-gate.md has a whole deployment.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 --mode 700 /state
COPY --from=build /source/target/release/catalog /usr/local/bin/catalog
USER 10001:10001
ENV CATALOG_STATE_DIR=/state
VOLUME /state
# Mount the catalog here, read-only.
WORKDIR /catalog
EXPOSE 8080
ENTRYPOINT ["catalog"]
CMD ["gate", "--help"]
