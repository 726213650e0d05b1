package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/dialfence/dialfence/cmd/dialfence-vet/analyzer"
)

// serveGoVet answers the calls that go vet makes to a -vettool, and reports whether args was one.
func serveGoVet(args []string) bool {
	switch {
	case len(args) == 0:
		return false
	case args[0] == "-V=full":
		// A new build ID for each run keeps go vet from using cached results, which can hide findings:
		// Go 1.26 records a package that it analyzed only as a dependency as having none, and its
		// cache does not depend on the baseline file.
		fmt.Printf("dialfence-vet version devel buildID=%s\n", rand.Text())
	case args[0] == "-flags" || strings.HasSuffix(args[len(args)-1], "vet.cfg"):
		unitchecker.Main(analyzer.New())
	default:
		return false
	}
	return true
}
