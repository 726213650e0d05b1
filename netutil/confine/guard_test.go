package confine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A decisionLog collects the lines of a JSON log.
type decisionLog struct{ bytes.Buffer }

func (l *decisionLog) logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(l, &slog.HandlerOptions{Level: level}))
}

// decisions returns "host addr port reason" for each line, and empties the log.
func (l *decisionLog) decisions(t *testing.T) (lines []string) {
	defer l.Reset()
	for text := range strings.Lines(l.String()) {
		var line struct {
			Decision *struct {
				Host, Addr, Reason string
				Port               int
			}
		}
		require.NoError(t, json.Unmarshal([]byte(text), &line))
		require.NotNil(t, line.Decision, text)
		d := line.Decision
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(d.Host, d.Addr, d.Port, d.Reason)), " "))
	}
	return lines
}

func newDialer(t *testing.T, policy string) *netutil.Dialer {
	p, err := policyfile.Parse([]byte(policy))
	require.NoError(t, err)
	dialer, err := netutil.NewDialer(p, nil)
	require.NoError(t, err)
	return dialer
}

// testGuard has a pod's search list. It does no network I/O.
func testGuard(t *testing.T, policy, hosts string, audit bool) (*guard, *decisionLog) {
	log := &decisionLog{}
	g := newGuard(newDialer(t, policy), &Options{Audit: audit, Logger: log.logger(slog.LevelInfo)})
	g.files.resolvConf, g.files.hosts = filepath.Join(t.TempDir(), "resolv.conf"), filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(g.files.resolvConf, []byte("search old\r\nsearch ops.svc.cluster.local. SVC.cluster.local cluster.local # a comment\r\n"), 0o600))
	require.NoError(t, os.WriteFile(g.files.hosts, []byte(hosts), 0o600))
	return g, log
}

func (g *guard) resolved(query, addr string, at time.Time) {
	_, l := g.decideQuery(query)
	g.remember(l, netip.MustParseAddr(addr), 30*time.Second, at)
}

func (g *guard) reaches(dest string) bool { return g.permits(netip.MustParseAddrPort(dest)) }

func TestQueries(t *testing.T) {
	for policy, queries := range map[string]map[string]bool{
		"{posture: AllowlistOnly, allow: 'api.test:443, rooted.test.:443, db:5432, web.shop.svc:80, 10.0.0.0/8'}": {
			"api.test": true, "api.test.svc.cluster.local": true, "db.ops.svc.cluster.local": true, "web.shop.svc.cluster.local": true,
			"rooted.test": true, "rooted.test.cluster.local": false,
			"secret.api.test": false, "api.test.evil.test": false, "api.test.old": false, "api.test.cluster.local.cluster.local": false,
			"10.0.0.1.cluster.local": false, "1.0.0.10.in-addr.arpa": false, "": false,
		},
		"{posture: PublicOnly, deny: 'evil.test, vault.infra.svc, mail.test:25'}": {
			"any.test": true, "mail.test": true, "evil.test": false, "evil.test.svc.cluster.local": false, "vault.infra.svc.cluster.local": false,
		},
	} {
		g, _ := testGuard(t, policy, "", false)
		for query, want := range queries {
			d, _ := g.decideQuery(query)
			require.Equal(t, want, d.Allowed, "%q under %s", query, policy)
		}
	}
}

func TestOneLineForARefusedNameAndNoneForASearchStep(t *testing.T) {
	g, log := testGuard(t, "{posture: AllowlistOnly, allow: 'web.shop.svc.cluster.local, api.test', deny: '*.ops.svc.cluster.local, bad.test'}", "", false)
	for _, name := range []string{"web.shop", "api.test", "bad.test"} {
		for _, suffix := range []string{".ops.svc.cluster.local", ".svc.cluster.local", ".cluster.local"} {
			if d, _ := g.decideQuery(name + suffix); !d.Allowed {
				g.logRefusedQuery(name+suffix, d)
			}
		}
	}
	lines := log.decisions(t)
	require.Contains(t, lines, "bad.test 0 deny_listed")
	for _, line := range lines {
		require.Contains(t, line, "bad.test")
	}
}

func TestAnAddressIsPermittedByItsNames(t *testing.T) {
	g, _ := testGuard(t, "{posture: PublicOnly, allow: 'db.test:5432, alias.test:80, 127.0.0.1:81', deny: 'mail.test:25, blocked.test, localhost'}",
		"10.0.0.2 other Alias.test. # a comment\n8.8.4.4 blocked.test\n", false)
	require.False(t, g.reaches("10.0.0.1:5432"), "before the lookup")
	g.resolved("db.test.svc.cluster.local", "10.0.0.1", time.Now())
	g.resolved("db.test", "169.254.169.254", time.Now())
	g.resolved("mail.test", "8.8.8.8", time.Now())
	for dest, want := range map[string]bool{
		"10.0.0.1:5432": true, "10.0.0.1:22": false, "169.254.169.254:5432": false,
		"8.8.8.8:443": true, "8.8.8.8:25": false, "1.1.1.1:25": true,
		"10.0.0.2:80": true, "10.0.0.2:81": false, "8.8.4.4:443": false, "127.0.0.1:81": true, "127.0.0.1:82": false,
	} {
		require.Equal(t, want, g.reaches(dest), dest)
	}
	require.NoError(t, g.dialer.SetPolicy(netutil.Policy{}))
	require.False(t, g.reaches("10.0.0.1:5432"), "after a change of policy")
}

func TestAnAddressOutlastsItsTTLUntilTheNameMoves(t *testing.T) {
	g, _ := testGuard(t, "{posture: AllowlistOnly, allow: db.test}", "", false)
	lastYear := time.Now().AddDate(-1, 0, 0)
	g.resolved("db.test", "10.0.0.1", lastYear)
	require.True(t, g.reaches("10.0.0.1:1"))
	g.resolved("db.test", "10.0.0.2", lastYear.Add(formerAddrGrace))
	require.True(t, g.reaches("10.0.0.1:1"))
	g.resolved("db.test", "10.0.0.2", time.Now())
	require.False(t, g.reaches("10.0.0.1:1"), "it may be another tenant's pod by now")
	require.True(t, g.reaches("10.0.0.2:1"))
}

func TestAFloodOfNamesIsBoundedAndSparesListedOnes(t *testing.T) {
	g, _ := testGuard(t, "{posture: PublicOnly, allow: db.test}", "", false)
	g.resolved("db.test", "10.0.0.1", time.Now())
	for i := range 3 * maxListedLookups {
		g.resolved(fmt.Sprintf("n%d.test", i), fmt.Sprintf("10.0.%d.%d", i/256%80, i%256), time.Now())
	}
	for i := range 2 * maxLookupsPerAddr {
		g.resolved(fmt.Sprintf("n%d.test", i), "10.0.0.1", time.Now())
	}
	require.True(t, g.reaches("10.0.0.1:1"))
	require.Len(t, g.lookups(netip.MustParseAddr("10.0.0.1")), 1+maxLookupsPerAddr)
	require.LessOrEqual(t, len(g.unlisted.recent)+len(g.unlisted.older), 2*defaultCacheLimit)
	require.LessOrEqual(t, len(g.answered.recent)+len(g.answered.older), 2*defaultCacheLimit)
}

func TestAuditLogsEachDestinationOnceUnderItsLatestName(t *testing.T) {
	g, log := testGuard(t, "{posture: AllowlistOnly, allow: a.test}", "", true)
	for _, name := range []string{"a.test", "b.test", "a.test", "b.test"} {
		g.resolved(name, "10.0.0.1", time.Now())
		require.True(t, g.reaches("10.0.0.1:443"))
	}
	require.Contains(t, log.String(), `"audit":true`)
	require.Equal(t, []string{"a.test 10.0.0.1 443 name_listed", "b.test 10.0.0.1 443 name_not_listed"}, log.decisions(t))
}
