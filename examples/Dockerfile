# Build from the repository's root, which holds the library:
#   docker build -f examples/Dockerfile -t ntn-controller:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY examples/go.mod examples/go.sum examples/
RUN go -C examples mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go -C examples build -trimpath -ldflags=-s -o /ntn-controller ./ntn-controller

FROM scratch
# The roots for a TLS endpoint whose Secret has no ca.crt.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /ntn-controller /ntn-controller
USER 65532:65532
ENTRYPOINT ["/ntn-controller"]
