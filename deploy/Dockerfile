# From the root of the repository: docker build -f deploy/Dockerfile -t arbiter .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin arbiter \
    && install -s target/release/arbiter /arbiter

# A game that runs as a process may need a shell or a runtime, so there is a distribution to add to.
FROM debian:bookworm-slim
COPY --from=build /arbiter /usr/local/bin/arbiter
RUN install -d -o 65532 -g 65532 /var/lib/arbiter
USER 65532:65532
WORKDIR /var/lib/arbiter
EXPOSE 7700 7701
ENTRYPOINT ["/usr/local/bin/arbiter"]
CMD ["serve"]
