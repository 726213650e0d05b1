#!/usr/bin/env bash
# .ci/fuzz.sh TIME MODULE... runs each fuzz target of the modules for TIME, one after another.
set -euo pipefail

time=$1
shift
for module in "$@"; do
	dirs=$(cd "$module" && go list -f '{{.Dir}}' ./...)
	while read -r dir; do
		for target in $(cat "$dir"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p'); do
			echo "fuzzing $target in ${dir#"$PWD"/} for $time"
			if ! output=$(cd "$dir" && go test -run '^$' -fuzz "^$target\$" -fuzztime "$time" -fuzzminimizetime 5s . 2>&1 </dev/null); then
				echo "$output"
				exit 1
			fi
			grep '^fuzz: elapsed' <<<"$output" | tail -n 1
		done
	done <<<"$dirs"
done
