#!/usr/bin/env bash
# .ci/api.sh check   fails if the exported API breaks the baseline, or adds to it without a new one
# .ci/api.sh write   records the exported API as the baseline, unless that would hide a break
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
baseline=.ci/api-baseline.apidiff

# changes [FLAG] prints the differences from the baseline.
changes() { apidiff -m "$@" "$baseline" "$module" 2> >(grep -v '^Ignoring internal package' >&2); }

if [ -e "$baseline" ]; then
	broken=$(changes -incompatible)
	if [ -n "$broken" ]; then
		printf '%s\nthese changes would break programs that import the module\n' "$broken"
		exit 1
	fi
fi

if [ "${1:-}" = write ]; then
	# -trimpath keeps the checkout's path out of the file.
	GOFLAGS="$(go env GOFLAGS) -trimpath" apidiff -m -w "$baseline" "$module"
	exit
fi
added=$(changes)
if [ -n "$added" ]; then
	printf '%s\nrun make api-baseline, so that the additions are protected too\n' "$added"
	exit 1
fi
echo "the API matches the baseline"
