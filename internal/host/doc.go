// Package host parses hosts, ports, dial targets and URLs. List entries, dial
// targets and validators all go through it, so they cannot read the same text in
// different ways. Its errors never quote their input, which may hold a secret.
package host
