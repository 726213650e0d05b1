package netutil_test

import (
	"bytes"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
)

func TestRefusalsExplainThemselves(t *testing.T) {
	for _, c := range []struct{ policy, target, answer, cause, suggestion string }{
		{`posture: PublicOnly`, "10.0.0.1:443", "", "is Private", "10.0.0.1:443"},
		{`posture: PublicOnly`, "db.svc:5432", "10.0.0.1", "at 10.0.0.1: the address is Private", "db.svc:5432"},
		{`posture: PublicOnly`, "db.svc:80", "::1", "is Loopback", "[::1]:80"},
		{`posture: PublicOnly, allow: 169.254.0.0/16`, "[64:ff9b::a9fe:a9fe]:80", "", "is Metadata", "169.254.169.254:80"},
		{`posture: PublicOnly, unlistedPorts: 443`, "a.example:25", "", "UnlistedPorts", "a.example:25"},
		{`posture: PublicOnly, deny: 8.8.0.0/16`, "a.example:53", "8.8.8.8", `deny entry "8.8.0.0/16"; Deny always wins`, ""},
		{`posture: AllowlistOnly, allow: "gnb.svc:8001"`, "GNB.svc:22", "", "not listed on this port", "gnb.svc:22"},
		{`posture: AllowlistOnly, allow: gnb.svc, namesWithin: 10.1.0.0/16`, "gnb.svc:1", "10.2.0.1", "outside NamesWithin", "10.2.0.1:1"},
		{`posture: {listedNamesOnly: true}`, "gnb.svc:1", "", `allow "gnb.svc:1" and the addresses`, ""},
		{`posture: PublicOnly`, "a.example:1", "198.18.1.20", `or "198.18.0.0/15" if a DNS proxy`, "198.18.1.20:1"},
		{`posture: PublicOnly`, "localhost:1", "", "no address", "localhost:1"},
		{`posture: PublicOnly`, "a.localhost:1", "", "no address", "127.0.0.1:1"},
		{`posture: PublicOnly, deny: loopback`, "localhost:1", "", "Deny covers its addresses", ""},
		{`posture: Unrestricted, deny: private`, "10.0.0.1:1", "", `"private"; that word refuses a class`, ""},
		{`posture: PublicOnly, deny: "*.dev.svc"`, "go.dev:1", "", `allow "go.dev.", with the dot`, ""},
		{`allow: gnb.svc`, "gnb.svc:1", "", "while Posture.Named is empty", ""},
		{`posture: AllowlistOnly`, "10.0.0.x:1", "", "mistyped address", ""},
		{`posture: PublicOnly`, "1.2.3.4a:1", "10.0.0.1", "is Private", "10.0.0.1:1"},
	} {
		l := newLab(t, policy(t, c.policy))
		name, _, _ := strings.Cut(c.target, ":")
		l.dns.Set(name, strings.Fields(c.answer)...)
		err := dialErr(t, l.Dialer, c.target)
		denied, ok := errors.AsType[*netutil.DeniedError](err)
		require.True(t, ok, "%v", err)
		require.ErrorIs(t, err, netutil.ErrDenied)
		require.ErrorContains(t, err, c.cause)
		require.Equal(t, c.suggestion, denied.Suggestion)
		require.ErrorContains(t, err, c.suggestion)
	}
}

func TestASuggestionKeepsTheTrailingDot(t *testing.T) {
	closed := newLab(t, policy(t, `posture: AllowlistOnly`))
	public := newLab(t, policy(t, `posture: PublicOnly`))
	public.dns.Set("db.svc", "10.0.0.1")
	p := closed.Policy()
	_, givenErr := public.DialAddrs(t.Context(), "tcp", "db.svc.", []netip.AddrPort{addrPort("10.0.0.1:80")})
	for name, err := range map[string]error{
		"Check":             p.Check("DB.svc.:80"),
		"CheckURL":          p.CheckURL("http://db.svc./"),
		"before the lookup": dialErr(t, closed.Dialer, "db.svc.:80"),
		"after the lookup":  dialErr(t, public.Dialer, "db.svc.:80"),
		"DialAddrs":         givenErr,
	} {
		denied, ok := errors.AsType[*netutil.DeniedError](err)
		require.True(t, ok, "%s: %v", name, err)
		require.Equal(t, "db.svc.:80", denied.Suggestion, name)
	}
}

func TestDecisionLogs(t *testing.T) {
	p := policy(t, `posture: AllowlistOnly, scopes: {team: "*.svc"}`)
	d := p.Scope("team").Decide("gnb.svc", addrPort("10.0.0.1:8001"))
	d.Candidate = &netutil.Decision{Reason: netutil.ReasonClass}
	var out bytes.Buffer
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "d", d)
	require.Contains(t, out.String(), "d.allowed=true d.reason=name_listed d.host=gnb.svc d.addr=10.0.0.1 d.class=Private "+
		"d.port=8001 d.entry=*.svc d.scope=team d.candidate.allowed=false d.candidate.reason=class")
	require.Equal(t, `permitted gnb.svc:8001 at 10.0.0.1 for scope "team": it matches the allow entry "*.svc"`, d.String())
	require.NotContains(t, p.Decide("a\nb", addrPort("10.0.0.1:1")).String(), "\n")
}

func TestReasonsAreValidMetricLabels(t *testing.T) {
	seen := map[string]bool{}
	for r := netutil.ReasonInvalid; r <= netutil.ReasonUnresolved+1; r++ {
		require.Regexp(t, `^[a-z_]+$`, r.String())
		require.False(t, seen[r.String()])
		seen[r.String()] = true
	}
}
