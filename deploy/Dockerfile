# From the top of the repository: docker build -f deploy/Dockerfile -t klogq .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock build.rs LICENSE README.md ./
COPY python python
COPY src src
COPY queries queries
# Cargo refuses a manifest whose test is missing.
COPY tests/integration/main.rs tests/integration/main.rs
RUN cargo build --locked --release --features cluster

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/target/release/klogq /usr/local/bin/
USER 65534
ENTRYPOINT ["klogq"]
