#!/usr/bin/env bash
# Runs every test once: under the race detector where our own code runs concurrently, and
# otherwise without it, which is several times faster.
set -uo pipefail
cd "$(dirname "$0")/.."

failed=0

# run MODULE ARGUMENT... runs go test in a module.
run() {
	echo "== $1: go test ${*:2} (at $SECONDS s)"
	go -C "$1" test -timeout 40m "${@:2}" || failed=1
}

for module in . examples; do
	run "$module" -race ./...
	# These packages have property tests that testenv.SkipUnderRace has just skipped.
	mapfile -t skipped < <(go -C "$module" list -f '{{.Dir}}' ./... | while read -r dir; do
		grep -qs SkipUnderRace "$dir"/*_test.go && echo "$dir"
	done)
	[ "${#skipped[@]}" = 0 ] || run "$module" -run Property "${skipped[@]}"
done
run test/interop -race ./clients
mapfile -t others < <(go -C test/interop list ./... | grep -v '/clients$')
# -count=1, because the test cache does not see the commands and the chart that these tests build.
run test/interop -count=1 "${others[@]}"
for module in test/clients test/proxybench cmd/dialfence-vet; do
	run "$module" ./...
done
echo "== tested in $SECONDS s"
exit $failed
