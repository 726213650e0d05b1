package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNetworkProgram(t *testing.T) {
	for line, want := range map[string]string{
		"git":                         "git",
		"git,,x":                      "git", // a subcommand that is not constant
		"/usr/bin/git,fetch":          "git",
		"git,-C,,-c,a=b,fetch":        "git",
		"git,-C,,rev-parse,HEAD":      "",
		"helm.exe,template":           "helm",
		"helm,version":                "",
		"curl,--version":              "",
		"bash,-ec,ls | wc; wget -q ":  "wget",
		"sh,-c,echo curl && git init": "",
		"sh,-c,":                      "sh",
		"sh":                          "",
		"tar,xf":                      "",
		"":                            "",
	} {
		require.Equal(t, want, NetworkProgram(strings.Split(line, ",")), line)
	}
}
