#!/usr/bin/env bash
# .ci/release.sh [FLAG...] builds the release VERSION into dist/, and passes the flags to goreleaser.
# It signs and publishes nothing. Set DIST if those flags make goreleaser write to another folder.
set -euo pipefail
cd "$(dirname "$0")/.."

VERSION=${VERSION:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-dev)}
export VERSION
# A semantic version without "+build", which an image's tag cannot hold.
if [[ ! $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "the version is \"$VERSION\"; want one like v1.2.3 or v1.2.3-rc.1" >&2
	exit 2
fi
dist=${DIST:-$PWD/dist}

goreleaser release --snapshot --clean --timeout 2h "$@"
CGO_ENABLED=0 go -C examples run ./internal/mkimage -name "ghcr.io/dialfence/dialfence:$VERSION" -o "$dist/image.tar" "$dist"/dialfence_linux_*/dialfence
helm package deploy/chart --version "${VERSION#v}" --app-version "$VERSION" --destination "$dist"
