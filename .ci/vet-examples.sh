#!/usr/bin/env bash
# Checks that dialfence-vet finds nothing in examples/, and that it does report a copy of
# examples/minimal whose guard is removed. Both are one run, because loading the Kubernetes
# libraries takes nearly all of the time.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go build -C cmd/dialfence-vet -o "$work/dialfence-vet" .
cp -R examples "$work/examples"
cd "$work/examples"
go mod edit -replace "github.com/dialfence/dialfence=$root"

cp -R minimal unguarded
sed 's/httpClient, err := r\.egress\.ClientFor(.*/httpClient, err := http.DefaultClient, error(nil)/; /restore/d' minimal/main.go >unguarded/main.go
if ! grep -q http.DefaultClient unguarded/main.go; then
	echo "examples/minimal no longer calls r.egress.ClientFor: update $0" >&2
	exit 1
fi

status=0
"$work/dialfence-vet" ./... >"$work/findings" || status=$?
if [ "$status" -gt 1 ]; then
	exit "$status"
fi
if grep -v '^unguarded/' "$work/findings" | sed 's|^|examples/|' | grep . >&2; then
	echo "examples/ has connections that are not guarded" >&2
	exit 1
fi
if [ "$status" -ne 1 ] || ! grep -q '^unguarded/main\.go:.* http\.DefaultClient is not guarded' "$work/findings"; then
	echo "dialfence-vet missed the guard that was removed from examples/minimal" >&2
	exit 1
fi
echo "dialfence-vet: examples/ is clean, and examples/minimal without its guard is not"
