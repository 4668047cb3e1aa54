# The image for `admitctl serve`, which infra/chart runs.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package admitctl

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/admitctl /usr/local/bin/admitctl
# By number, or the kubelet cannot tell that it is not root.
USER 65532:65532
EXPOSE 9443
ENTRYPOINT ["/usr/local/bin/admitctl"]
CMD ["serve", "--address=0.0.0.0", "--ca-out=/tmp/admitctl-ca.crt"]
