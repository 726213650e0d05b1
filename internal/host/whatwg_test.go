package host

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/internal/testutil/testenv"
)

// readCases reads a file of web-platform-tests, whose strings are comments.
func readCases[T any](t *testing.T, name string) []T {
	var items []json.RawMessage
	require.NoError(t, json.Unmarshal(testenv.Conformance(t, name), &items))
	var cases []T
	for _, item := range items {
		if item[0] == '{' {
			var c T
			require.NoError(t, json.Unmarshal(item, &c))
			cases = append(cases, c)
		}
	}
	return cases
}

// spelled returns h as WHATWG writes a host, apart from the form of IPv6.
func spelled(h Host) string {
	if h.Rooted {
		return h.Name + "."
	}
	return h.String()
}

const ordinaryName = `([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.){0,3}[a-z]([a-z0-9-]{0,61}[a-z0-9])?`

func TestWHATWGHosts(t *testing.T) {
	ordinary := regexp.MustCompile(`^` + ordinaryName + `$`)
	accepted := 0
	for _, c := range readCases[struct {
		Input  string
		Output *string
	}](t, "toascii.json") {
		h, err := Parse(c.Input)
		if err != nil {
			// Rare characters that became legal after the Unicode version of Go's tables may be refused.
			latin := !strings.ContainsFunc(c.Input, func(r rune) bool { return r > 0x17f })
			if c.Output != nil && latin && ordinary.MatchString(*c.Output) {
				t.Errorf("%+q is the ordinary host %q, and is refused: %v", c.Input, *c.Output, err)
			}
			continue
		}
		accepted++
		if c.Output == nil || *c.Output != spelled(h) {
			t.Errorf("%+q: we read %q, and WHATWG does not", c.Input, spelled(h))
		}
	}
	require.Greater(t, accepted, 15)
}

func TestWHATWGURLs(t *testing.T) {
	ordinary := regexp.MustCompile(`^(https?|wss?)://` + ordinaryName + `(:[1-9]\d{0,3})?(/[\w/.-]*)?$`)
	accepted := 0
	for _, c := range readCases[struct {
		Input, Hostname, Port string
		Failure               bool
	}](t, "urltestdata.json") {
		_, target, err := ParseURL(c.Input)
		if err != nil {
			if !c.Failure && ordinary.MatchString(c.Input) {
				t.Errorf("the ordinary URL %q is refused: %v", c.Input, err)
			}
			continue
		}
		accepted++
		want := c.Hostname
		if addr, err := netip.ParseAddr(strings.Trim(want, "[]")); err == nil {
			want = addr.Unmap().String()
		}
		if c.Failure || want != spelled(target.Host) || c.Port != "" && c.Port != strconv.Itoa(int(target.Port)) {
			t.Errorf("%+q: we read %s, and WHATWG %+v", c.Input, target, c)
		}
	}
	require.Greater(t, accepted, 100)
}
