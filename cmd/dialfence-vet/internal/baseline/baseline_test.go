package baseline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestReadsWhatEditorsSave(t *testing.T) {
	entries := []Entry{
		{"a", "Client.Get", "http.Get", `if a || b { http.Get("ü|" + u) }`},
		{"b", "clone", "exec.Command of git", "# not a comment"},
	}
	name := filepath.Join(t.TempDir(), "vet.baseline")
	require.NoError(t, Write(name, []Entry{entries[1], entries[0]}))
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	text := string(data)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)

	for kind, saved := range map[string]string{
		"as written":       text,
		"byte-order mark":  "\uFEFF" + text,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"indented":         strings.ReplaceAll(text, "\n", " \n\n\t"),
		"no final newline": strings.TrimSpace(text),
	} {
		require.NoError(t, os.WriteFile(name, []byte(saved), 0o666))
		got, err := Read(name)
		require.NoError(t, err, kind)
		require.Equal(t, entries, got, kind)
	}
}

func TestMatch(t *testing.T) {
	old := Entry{"a", "Probe", "http.Get", "http.Get(u)"}
	for name, test := range map[string]struct {
		found    []Entry
		accepted []bool
		unused   int
	}{
		"unchanged":        {[]Entry{old}, []bool{true}, 0},
		"function renamed": {[]Entry{{"a", "Check", "http.Get", "http.Get(u)"}}, []bool{true}, 0},
		"line edited":      {[]Entry{{"a", "Probe", "http.Get", "http.Get(url)"}}, []bool{true}, 0},
		"new one above":    {[]Entry{{"a", "Probe", "http.Get", "http.Get(v)"}, old}, []bool{false, true}, 0},
		"copied":           {[]Entry{{"a", "Check", "http.Get", "http.Get(u)"}, old}, []bool{false, true}, 0},
		"repeated":         {[]Entry{old, old}, []bool{true, false}, 0},
		"another subject":  {[]Entry{{"a", "Probe", "net.Dial", "http.Get(u)"}}, []bool{false}, 1},
		"fixed":            {nil, []bool{}, 1},
	} {
		accepted, unused := match([]Entry{{"other", "Probe", "http.Get", "http.Get(u)"}, old}, "a", test.found)
		require.Equal(t, test.accepted, accepted, name)
		require.Len(t, unused, test.unused, name)
	}
}

func TestMatchesStoredAzureDevOpsConnection(t *testing.T) {
	stored := []Entry{{"a", "New", "azuredevops.NewPatConnection", "c := azuredevops.NewPatConnection(u, token)"}}
	for subject, want := range map[string]bool{"azuredevops.Connection.GetClientByUrl": true, "git.NewClient": true, "http.Get": false} {
		accepted, _ := match(stored, "a", []Entry{{"a", "New", subject, "code"}})
		require.Equal(t, []bool{want}, accepted, subject)
	}
}
