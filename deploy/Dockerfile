# From the repository's root: docker build -f deploy/Dockerfile -t branchd:local .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /branchd ./cmd/branchd

# BusyBox has the sleep and the tar that `kubectl debug` and `kubectl cp` need.
FROM busybox:stable
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /branchd /usr/bin/branchd
ENTRYPOINT ["/usr/bin/branchd"]
CMD ["--help"]
