package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNetworkProgram(t *testing.T) {
	// Commas separate the words, and ? is what is not a constant.
	for line, want := range map[string]string{
		"git":                         "git",
		"git,?,x":                     "git",
		"git,log?":                    "git",
		"/usr/bin/git,fetch":          "git",
		"git,-C,?,-c,a=b,fetch":       "git",
		"git,-C,log,fetch":            "git",
		"git,-C":                      "git",
		"git,-C,?,rev-parse,HEAD":     "",
		"git,--git-dir,?,status":      "",
		"git,--git-dir=?,status":      "",
		"git,--no-pager,log":          "",
		"git,checkout,?":              "git",
		"git,remote,add,origin,?":     "",
		"git,remote,add,-f,origin,?":  "git",
		"git,remote,update":           "git",
		"helm.exe,template":           "helm",
		"helm,version":                "",
		"curl,--version":              "",
		"psql,?":                      "psql",
		"timeout,30,git,clone,?":      "git",
		"timeout,30,git,status":       "",
		"env,A=b,sh,-c,?":             "sh",
		"bash,-ec,ls | wc; wget -q ?": "wget",
		"bash,-o,pipefail,-c,curl x":  "curl",
		"sh,-c,echo curl && git init": "",
		"sh,-c,A=b git clone $1":      "git",
		"sh,-c,exec git clone $1":     "git",
		"sh,-c,if curl x; then :; fi": "curl",
		"sh,-c,x=$(git status)":       "",
		"sh,-c,?":                     "sh",
		"sh,-c,?,sh,x":                "sh",
		"sh,-c,cd ?":                  "sh",
		"sh,-c,ls $1,sh,?":            "",
		"sh,-e,?":                     "",
		"sh":                          "",
		"tar,xf":                      "",
		"?":                           "",
	} {
		require.Equal(t, want, NetworkProgram(strings.Split(strings.ReplaceAll(line, "?", Unknown), ",")), line)
	}
}
