# Targets:
#   source    (the default) compiles Nacelle
#   prebuilt  takes the binaries in bin, and needs no base image; `make image` builds this
#   worker    is the node of compose.yaml
#
# Docker's classic builder runs every stage above its target, so the order matters.

ARG GO_IMAGE=golang:1.26
ARG WORKER_BASE=debian:bookworm-slim
# The target from which the worker takes its binary.
ARG WORKER_BINARY=source

FROM scratch AS runtime
COPY LICENSE /usr/share/doc/nacelle/
# A new volume takes its owner from this directory.
COPY --chown=65532:65532 deploy/docker/empty /var/lib/nacelle
ENV PATH=/usr/local/bin NACELLE_DATA_DIR=/var/lib/nacelle NACELLE_LISTEN=:6443
USER 65532:65532
VOLUME /var/lib/nacelle
EXPOSE 6443
HEALTHCHECK --interval=5s --timeout=15s --start-period=2m CMD ["nacelle", "status"]
ENTRYPOINT ["nacelle"]
CMD ["server"]

FROM runtime AS prebuilt
ARG BIN_DIR=bin
# The pattern and the empty directory let the classic builder pass here when there is no binary.
COPY deploy/docker/empty ${BIN_DIR}/nacell[e] ${BIN_DIR}/nacelle-operato[r] /usr/local/bin/

# Cross-compiling is many times faster than emulating. The classic builder sets no platform.
FROM --platform=${BUILDPLATFORM:-linux} ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY deploy/charts deploy/charts
COPY pkg pkg
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=linux GOARCH=${TARGETARCH} go build -trimpath -buildvcs=false \
    -ldflags="-s -w -X github.com/nacelle-k8s/nacelle/pkg/internal/version.release=${VERSION}" \
    -o /out/ ./cmd/...

FROM runtime AS source
COPY --from=build /out/ /usr/local/bin/

FROM ${WORKER_BINARY} AS worker-binary

FROM ${WORKER_BASE} AS worker
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates containerd containernetworking-plugins dnsmasq-base iptables kmod runc \
    && rm -rf /var/lib/apt/lists
COPY deploy/docker/worker /
COPY --from=worker-binary /usr/local/bin/nacelle /usr/local/bin/
ENTRYPOINT ["run-worker"]

FROM source
