#!/usr/bin/env bash
# .ci/api.sh check   fails if the exported API differs from the baseline
# .ci/api.sh write   records the exported API as the baseline, and lists what that breaks
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
baseline=.ci/api-baseline.apidiff

# changes [FLAG] prints the differences from the baseline.
changes() { apidiff -m "$@" "$baseline" "$module" 2> >(grep -v '^Ignoring internal package' >&2); }

if [ "${1:-}" = write ]; then
	broken=$(changes -incompatible)
	[ -z "$broken" ] || printf '%s\nif the docs showed any of these, give the upgrade step in CHANGELOG.md\n' "$broken"
	# -trimpath keeps the checkout's path out of the file.
	GOFLAGS="$(go env GOFLAGS) -trimpath" apidiff -m -w "$baseline" "$module"
	exit
fi
changed=$(changes)
if [ -n "$changed" ]; then
	printf '%s\nif these changes to the API are intended, run make api-baseline\n' "$changed"
	exit 1
fi
echo "the API matches the baseline"
