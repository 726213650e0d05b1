package egressconfig_test

import (
	"context"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

// A fixture is a started Egress on an in-memory network, with an HTTP server at 10.0.0.1:80.
type fixture struct {
	*egressconfig.Egress
	network netutiltest.Network

	mu      sync.Mutex
	log     strings.Builder
	loads   []egressconfig.LoadResult
	changes int
}

func (f *fixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(p)
}

func (f *fixture) logged() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.String()
}

func (f *fixture) recordLoad(result egressconfig.LoadResult) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loads = append(f.loads, result)
}

// start must be called inside a synctest bubble.
func start(t *testing.T, config egressconfig.Config) *fixture {
	f := &fixture{}
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	listener := f.network.Listen("10.0.0.1:80")
	go func() { _ = server.Serve(listener) }()

	var err error
	f.Egress, err = config.New(&egressconfig.Options{
		Dialer:            netutil.Options{Resolver: &netutiltest.Resolver{}, Connect: f.network.Connect},
		Logger:            slog.New(slog.NewTextHandler(f, nil)),
		OnLoad:            f.recordLoad,
		ClientIdleTimeout: time.Minute,
	})
	require.NoError(t, err)
	f.OnChange(func() { f.changes++ })

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- f.Start(ctx) }()
	t.Cleanup(func() {
		cancel()
		require.NoError(t, <-stopped)
		server.Close()
	})
	return f
}

func (f *fixture) get(scope string) error {
	resp, err := f.Client(scope).Get("http://10.0.0.1/")
	if err == nil {
		resp.Body.Close()
	}
	return err
}

// rewrite changes a file and waits until it has been reloaded.
func rewrite(t *testing.T, path, content string) {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	time.Sleep(3 * time.Second)
	synctest.Wait()
}

func TestTheZeroConfigRefusesEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, egressconfig.Config{})
		require.ErrorIs(t, f.get("team-a"), netutil.ErrDenied)
		require.Empty(t, f.network.Attempts())
		require.Contains(t, f.logged(), "refuses every destination")
		require.Contains(t, f.logged(), "decision.scope=team-a")
		require.False(t, f.NeedLeaderElection())
		require.Empty(t, f.loads)
	})
}

func TestReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := writeFile(t, "posture: AllowlistOnly")
		f := start(t, egressconfig.Config{PolicyFile: path, Cluster: netutil.Cluster{Domain: "cluster.local"}})
		require.ErrorIs(t, f.get(""), netutil.ErrDenied)

		rewrite(t, path, "allow: 10.0.0.1")
		require.NoError(t, f.get(""))
		require.Equal(t, 1, f.changes)

		rewrite(t, path, "alow: 10.0.0.1")
		require.NoError(t, f.get(""), "the last good policy stays")
		require.ErrorContains(t, f.loads[len(f.loads)-1].Err, "alow")
		require.Contains(t, f.logged(), "Not reloaded")

		rewrite(t, path, "allow: 10.0.0.2\ntests: [{allow: '10.0.0.1:80'}]")
		require.ErrorIs(t, f.loads[len(f.loads)-1].Err, policyfile.ErrTestFailed)

		rewrite(t, path, "allow: [10.0.0.1] # the same rules")
		require.Equal(t, egressconfig.LoadResult{Path: path}, f.loads[len(f.loads)-1])
		require.Equal(t, 1, f.changes)

		rewrite(t, path, "allow: 10.0.0.2")
		require.ErrorIs(t, f.get(""), netutil.ErrDenied, "the pooled connection is closed")
		require.Equal(t, 2, f.changes)
		require.Equal(t, "cluster.local", f.Dialer().Policy().Cluster.Domain)
	})
}

func TestWarningsAreLoggedOnceForEachPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, egressconfig.Config{Policy: netutil.Policy{Posture: netutil.PublicOnly(), Allow: allowlist.MustParse("private")}})
		require.Equal(t, 1, strings.Count(f.logged(), "warning="), "a policy from flags")

		path := writeFile(t, "posture: PublicOnly\nallow: private")
		f = start(t, egressconfig.Config{PolicyFile: path})
		rewrite(t, path, "posture: PublicOnly\nallow: private # no change")
		require.Equal(t, 1, strings.Count(f.logged(), "warning="))
		rewrite(t, path, "posture: PublicOnly\nallow: [private, a.test]")
		require.Equal(t, 2, strings.Count(f.logged(), "warning="))
	})
}

func TestCandidate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := writeFile(t, "allow: 10.0.0.2")
		f := start(t, egressconfig.Config{CandidateFile: path})
		require.Equal(t, []egressconfig.LoadResult{{Path: path, Candidate: true}}, f.loads)
		require.ErrorIs(t, f.get(""), netutil.ErrDenied)
		require.NotContains(t, f.logged(), "disagrees")

		rewrite(t, path, "allow: 10.0.0.1")
		require.Equal(t, "10.0.0.1", f.Candidate().Allow.String())
		require.ErrorIs(t, f.get(""), netutil.ErrDenied)
		require.Contains(t, f.logged(), "The candidate policy disagrees")

		require.Error(t, f.SetCandidate(&netutil.Policy{UnlistedPorts: []uint16{0}}))
		require.NoError(t, f.SetCandidate(nil))
		require.Nil(t, f.Candidate())
		require.Equal(t, 2, f.changes)
	})
}

func TestAGrantSurvivesAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := writeFile(t, "posture: AllowlistOnly")
		f := start(t, egressconfig.Config{PolicyFile: path})
		grant := allowlist.MustParse("10.0.0.1")
		require.Error(t, f.SetScope("", grant))
		require.NoError(t, f.SetScope("team-a", grant))
		require.NoError(t, f.SetScope("team-a", grant))
		require.Equal(t, 1, f.changes)

		rewrite(t, path, "scopes: {team-a: 10.0.0.2}")
		require.NoError(t, f.get("team-a"))
		require.ErrorIs(t, f.get("team-b"), netutil.ErrDenied)
		require.Equal(t, 2, f.Policy().Scopes["team-a"].Len())

		require.NoError(t, f.SetScope("team-a", allowlist.List{}))
		require.ErrorIs(t, f.get("team-a"), netutil.ErrDenied)
		require.NoError(t, f.Dialer().Scope("team-a").Check(t.Context(), "10.0.0.2:80"), "the file's grant stays")
	})
}

func TestSetScopesReplacesEveryGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := writeFile(t, "scopes: {from-file: 10.0.0.1}")
		f := start(t, egressconfig.Config{PolicyFile: path})
		grant := allowlist.MustParse("10.0.0.1")
		grants := map[string]allowlist.List{"team-a": grant, "team-b": grant, "empty": {}}
		require.NoError(t, f.SetScopes(grants))
		require.NoError(t, f.SetScopes(grants))
		require.Equal(t, 1, f.changes)

		delete(grants, "team-a")
		rewrite(t, path, "scopes: {from-file: 10.0.0.1, other: 10.0.0.2}")
		require.NoError(t, f.get("team-a"), "the map was copied, and its grants survive a reload")
		require.Error(t, f.SetScopes(map[string]allowlist.List{"": grant}))
		require.NoError(t, f.get("team-a"), "an error keeps the old grants")

		// The last Service of team-a is deleted, and its ClusterIP goes to team-b.
		require.NoError(t, f.SetScopes(grants))
		require.ErrorIs(t, f.get("team-a"), netutil.ErrDenied)
		require.NoError(t, f.get("team-b"))

		require.NoError(t, f.SetScopes(nil))
		require.ErrorIs(t, f.get("team-b"), netutil.ErrDenied)
		require.NoError(t, f.get("from-file"))
		require.NoError(t, f.SetScope("team-a", grant))
		require.NoError(t, f.get("team-a"))
	})
}

// docs/network-policy.md gives this flag for tenants that dial their Services by name.
func TestTheEmptyPostureLetsANameReachAGrantedAddress(t *testing.T) {
	web := netip.MustParseAddrPort("10.96.0.7:80")
	for args, want := range map[string]bool{"": false, "--egress-posture={}": true} {
		var config egressconfig.Config
		flags := flag.NewFlagSet("test", flag.ContinueOnError)
		config.BindFlags(flags, "egress")
		require.NoError(t, flags.Parse(strings.Fields(args)))
		egress, err := config.New(&egressconfig.Options{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		require.NoError(t, egress.SetScopes(map[string]allowlist.List{"team-a": allowlist.MustParse(web.String())}))
		require.Equal(t, want, egress.Policy().Scope("team-a").Decide("web.team-a.svc", web).Allowed, args)
		require.False(t, egress.Policy().Scope("team-b").Decide("web.team-a.svc", web).Allowed, args)
	}
}

func TestClientsAreCachedUntilIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, egressconfig.Config{Policy: netutil.Policy{Allow: allowlist.MustParse("10.0.0.1")}})
		busy, idle := f.Client("busy"), f.Client("idle")
		require.NoError(t, f.get("idle"))
		for range 2 {
			require.NoError(t, f.get("busy"))
			time.Sleep(35 * time.Second)
		}
		require.Len(t, f.network.Attempts(), 2, "one connection for each scope")
		require.Same(t, busy, f.Client("busy"))
		require.NotSame(t, idle, f.Client("idle"))

		resp, err := idle.Get("http://10.0.0.1/")
		require.NoError(t, err, "a dropped client still works")
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		require.Len(t, f.network.Attempts(), 3, "its idle connection was closed")
	})
}

func TestTheProxyIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, egressconfig.Config{
			Policy: netutil.Policy{Allow: allowlist.MustParse("10.0.0.1")},
			Proxy:  netutil.Proxy{URL: "http://10.0.0.9:3128"},
		})
		require.Error(t, f.get(""))
		require.Equal(t, []string{"10.0.0.9:3128"}, f.network.Attempts())
	})
}
