// Package host parses hosts, ports, dial targets and URLs. List entries, dial
// targets and validators all go through it, so they cannot read the same text in
// different ways. grammar.go says which URLs other clients read as it does.
// Its errors never quote their input, which may hold a secret.
package host
