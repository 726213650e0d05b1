# Build from the repository's root:
#   docker build -f deploy/proxy/Dockerfile -t registry.example.com/dialfence:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /dialfence ./cmd/dialfence

FROM scratch
# The roots for an https upstream proxy.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /dialfence /dialfence
USER 65532:65532
ENTRYPOINT ["/dialfence"]
