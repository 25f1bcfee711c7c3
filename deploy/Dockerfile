# From the repository's root: docker build -f deploy/Dockerfile -t branchd:local .
# For both architectures: docker buildx build --platform linux/amd64,linux/arm64 -f deploy/Dockerfile -t REGISTRY/branchd --push .
# Go cross-compiles, and nothing runs in the last stage, so that needs no emulator.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /branchd ./cmd/branchd

# BusyBox has the sleep and the tar that `kubectl debug` and `kubectl cp` need.
FROM busybox:stable
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /branchd /usr/bin/branchd
ENTRYPOINT ["/usr/bin/branchd"]
CMD ["--help"]
