package clients

import (
	"crypto/ed25519"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitclient "github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/go-git/go-git/v5/storage/memory"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
)

// guardGoGit replaces go-git's transports, which are global. Call it once, at start-up.
func guardGoGit(dialer *netutil.Dialer) {
	if dialer.Enforces() {
		clear(gitclient.Protocols) // git:// and file:// have no hook
	}
	for _, scheme := range []string{"http", "https", "ssh"} {
		gitclient.InstallProtocol(scheme, guardedGit{dialer})
	}
	// The SSH transport has no dial hook, but it takes a proxy, so the Dialer poses as one.
	proxy.RegisterDialerType("dialfence", func(u *url.URL, _ proxy.Dialer) (proxy.Dialer, error) {
		scoped := dialer.Scope(u.Query().Get("scope"))
		if tenantProxy := u.Query().Get("proxy"); tenantProxy != "" {
			return scoped.Via(tenantProxy, nil)
		}
		if !dialer.Enforces() {
			return proxy.FromEnvironmentUsing(scoped), nil // go-git follows ALL_PROXY
		}
		return scoped, nil
	})
}

// scopedAuth is the Auth of a clone, fetch or push for a tenant. Auth is the only
// option that reaches the transport for submodules too. AuthMethod may be nil.
type scopedAuth struct {
	transport.AuthMethod
	scope string
}

type guardedGit struct{ dialer *netutil.Dialer }

// route returns the transport for one session and its own Auth. It moves the endpoint's proxy to the Dialer.
func (g guardedGit) route(e *transport.Endpoint, auth transport.AuthMethod) (transport.Transport, transport.AuthMethod, error) {
	scope := ""
	if scoped, ok := auth.(scopedAuth); ok {
		scope, auth = scoped.scope, scoped.AuthMethod
	}
	tenantProxy, err := e.Proxy.FullURL()
	if err != nil {
		return nil, nil, err
	}
	e.Proxy = transport.ProxyOptions{}
	if e.Protocol == "ssh" {
		e.Proxy.URL = "dialfence://?" + url.Values{"scope": {scope}, "proxy": {tenantProxy.String()}}.Encode()
		return gitssh.DefaultClient, auth, nil
	}
	dialer := g.dialer.Scope(scope)
	if tenantProxy.String() != "" {
		if dialer, err = dialer.Via(tenantProxy.String(), nil); err != nil {
			return nil, nil, err
		}
	}
	return githttp.NewClient(&http.Client{Transport: dialer.Transport(nil)}), auth, nil
}

func (g guardedGit) NewUploadPackSession(e *transport.Endpoint, auth transport.AuthMethod) (transport.UploadPackSession, error) {
	next, auth, err := g.route(e, auth)
	if err != nil {
		return nil, err
	}
	return next.NewUploadPackSession(e, auth)
}

func (g guardedGit) NewReceivePackSession(e *transport.Endpoint, auth transport.AuthMethod) (transport.ReceivePackSession, error) {
	next, auth, err := g.route(e, auth)
	if err != nil {
		return nil, err
	}
	return next.NewReceivePackSession(e, auth)
}

// A gitServer serves one repository with the real git program, over HTTPS and SSH.
type gitServer struct {
	https, ssh listener
	ca         *testcert.CA
	auth       transport.AuthMethod
}

// startGit starts the servers. If submoduleURL is not empty, the repository has such a submodule.
func startGit(t *testing.T, submoduleURL string) *gitServer {
	protocols := maps.Clone(gitclient.Protocols)
	t.Cleanup(func() { gitclient.Protocols = protocols })
	gitssh.DefaultSSHConfig = nil // do not read the user's ~/.ssh/config

	program, err := exec.LookPath("git")
	if err != nil {
		testenv.Missing(t, "git is not installed")
	}
	dir := createRepository(t, submoduleURL)
	s := &gitServer{ca: testcert.NewCA(t), ssh: listen(t)}
	s.https = serveHTTP(t, s.ca, &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Root: "/repo", Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	})

	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	hostKey, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	s.auth = &gitssh.Password{User: "git", HostKeyCallbackHelper: gitssh.HostKeyCallbackHelper{HostKeyCallback: ssh.FixedHostKey(hostKey.PublicKey())}}
	server := &sshserver.Server{HostSigners: []sshserver.Signer{hostKey}, Handler: func(session sshserver.Session) {
		cmd := exec.CommandContext(session.Context(), program, "upload-pack", dir)
		cmd.Stdin, cmd.Stdout = session, session
		_ = cmd.Run() // the client reports a failure
	}}
	t.Cleanup(func() { server.Close() })
	go func() { _ = server.Serve(s.ssh) }()
	return s
}

func createRepository(t *testing.T, submoduleURL string) (dir string) {
	dir = t.TempDir()
	run := func(args ...string) {
		output, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	run("init")
	if submoduleURL != "" {
		require.NoError(t, os.WriteFile(filepath.Join(dir, ".gitmodules"), []byte("[submodule \"sub\"]\npath = sub\nurl = "+submoduleURL+"\n"), 0o600))
		run("add", ".gitmodules")
		run("update-index", "--add", "--cacheinfo", "160000,1111111111111111111111111111111111111111,sub")
	}
	run("commit", "--allow-empty", "--message", "first")
	return dir
}

func clone(t *testing.T, opts git.CloneOptions) error {
	_, err := git.CloneContext(t.Context(), memory.NewStorage(), memfs.New(), &opts)
	return err
}

func TestGoGitOverHTTPS(t *testing.T) {
	server := startGit(t, "")
	testRecipe(t, server.https.as(listedName), func(dialer *netutil.Dialer, address string) error {
		guardGoGit(dialer)
		return clone(t, git.CloneOptions{URL: "https://" + address + "/repo", CABundle: server.ca.PEM})
	})
}

func TestGoGitOverSSH(t *testing.T) {
	server := startGit(t, "")
	testRecipe(t, server.ssh.as(listedName), func(dialer *netutil.Dialer, address string) error {
		guardGoGit(dialer)
		return clone(t, git.CloneOptions{URL: "ssh://git@" + address + "/repo", Auth: server.auth})
	})
}

func TestGoGitHasAScopeForEachTenant(t *testing.T) {
	submodule := startSink(t)
	server := startGit(t, "ssh://git@"+submodule.as(listedName)+"/repo")
	dialer := listingDialer(t)
	require.NoError(t, dialer.SetScope("a", allowlist.MustParse(server.https.as(listedName)+","+server.ssh.as(listedName)+","+submodule.as(listedName))))
	guardGoGit(dialer)
	overSSH := "ssh://git@" + server.ssh.as(listedName) + "/repo"
	for url, auth := range map[string]transport.AuthMethod{"https://" + server.https.as(listedName) + "/repo": nil, overSSH: server.auth} {
		require.NoError(t, clone(t, git.CloneOptions{URL: url, CABundle: server.ca.PEM, Auth: scopedAuth{auth, "a"}}))
		require.ErrorIs(t, clone(t, git.CloneOptions{URL: url, CABundle: server.ca.PEM, Auth: scopedAuth{auth, "b"}}), netutil.ErrDenied)
		require.ErrorIs(t, clone(t, git.CloneOptions{URL: url, CABundle: server.ca.PEM, Auth: auth}), netutil.ErrDenied)
	}
	require.NotErrorIs(t, clone(t, git.CloneOptions{URL: overSSH, Auth: scopedAuth{server.auth, "a"}, RecurseSubmodules: 1}), netutil.ErrDenied)
	require.Equal(t, 1, submodule.connections(t), "a submodule has the scope too")
}

func TestGoGitKeepsItsSchemesAndProxiesInTheModeOff(t *testing.T) {
	server, tenantProxy := startGit(t, ""), startSink(t)
	guardGoGit(offDialer(t))
	require.NoError(t, clone(t, git.CloneOptions{URL: createRepository(t, "")}))
	viaProxy := transport.ProxyOptions{URL: "socks5://" + tenantProxy.as(listedName)}
	require.Error(t, clone(t, git.CloneOptions{URL: "https://" + server.https.as(listedName) + "/repo", ProxyOptions: viaProxy}))
	require.Error(t, clone(t, git.CloneOptions{URL: "ssh://git@" + server.ssh.as(listedName) + "/repo", Auth: server.auth, ProxyOptions: viaProxy}))
	require.Equal(t, 2, tenantProxy.connections(t))
}

func TestGoGitPushesAreGuarded(t *testing.T) {
	server, other := startGit(t, ""), startSink(t)
	guardGoGit(listingDialer(t, server.ssh.as(listedName)))
	repository, err := git.CloneContext(t.Context(), memory.NewStorage(), nil, &git.CloneOptions{URL: "ssh://git@" + server.ssh.as(listedName) + "/repo", Auth: server.auth})
	require.NoError(t, err)
	require.ErrorIs(t, repository.PushContext(t.Context(), &git.PushOptions{RemoteURL: "ssh://git@" + other.as(unlistedName) + "/repo", Auth: server.auth}), netutil.ErrDenied)
	require.ErrorIs(t, repository.PushContext(t.Context(), &git.PushOptions{RemoteURL: "https://" + other.as(unlistedName) + "/repo"}), netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}

func TestGoGitRedirect(t *testing.T) {
	server, other := startGit(t, ""), startSink(t)
	listed := serveHTTP(t, server.ca, redirect("https://"+other.as(unlistedName))).as(listedName)
	guardGoGit(listingDialer(t, listed))
	require.ErrorIs(t, clone(t, git.CloneOptions{URL: "https://" + listed + "/repo", CABundle: server.ca.PEM}), netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}

func TestGoGitTrapSubmodulesIgnoreProxyOptions(t *testing.T) {
	other := startSink(t)
	server := startGit(t, "ssh://git@"+other.as(unlistedName)+"/repo")
	opts := git.CloneOptions{URL: "ssh://git@" + server.ssh.as(listedName) + "/repo", Auth: server.auth, RecurseSubmodules: git.DefaultSubmoduleRecursionDepth}
	guardGoGit(listingDialer(t, server.ssh.as(listedName)))
	require.ErrorIs(t, clone(t, opts), netutil.ErrDenied)
	require.Zero(t, other.connections(t))

	gitclient.InstallProtocol("ssh", gitssh.DefaultClient)
	opts.ProxyOptions.URL = "dialfence://"
	require.Error(t, clone(t, opts))
	require.NotZero(t, other.connections(t))
}

func TestGoGitTrapAProxyHidesTheTarget(t *testing.T) {
	server, tenantProxy := startGit(t, ""), startSink(t)
	dialer := listingDialer(t, tenantProxy.as(listedName))
	opts := git.CloneOptions{URL: "https://" + server.https.as(unlistedName) + "/repo", ProxyOptions: transport.ProxyOptions{URL: "http://" + tenantProxy.as(listedName)}}
	guardGoGit(dialer)
	require.ErrorIs(t, clone(t, opts), netutil.ErrDenied)
	require.Zero(t, tenantProxy.connections(t))

	gitclient.InstallProtocol("https", githttp.NewClient(&http.Client{Transport: dialer.Transport(nil)}))
	require.ErrorIs(t, clone(t, opts), netutil.ErrDenied, "net/http has a hook for the tunnel of an HTTP proxy")
	opts.ProxyOptions.URL = "socks5://" + tenantProxy.as(listedName)
	require.NotErrorIs(t, clone(t, opts), netutil.ErrDenied)
	require.NotZero(t, tenantProxy.connections(t))
}

func TestGoGitTrapOtherSchemesHaveNoHook(t *testing.T) {
	other := startSink(t)
	startGit(t, "")
	require.Error(t, clone(t, git.CloneOptions{URL: "git://" + other.as(unlistedName) + "/repo"}))
	require.NotZero(t, other.connections(t))

	guardGoGit(listingDialer(t))
	for _, url := range []string{"git://" + other.as(unlistedName) + "/repo", createRepository(t, "")} {
		require.ErrorContains(t, clone(t, git.CloneOptions{URL: url}), "unsupported scheme")
	}
	require.ErrorIs(t, clone(t, git.CloneOptions{URL: "http://" + other.as(unlistedName) + "/repo"}), netutil.ErrDenied)
	require.Zero(t, other.connections(t))
}

func TestGoGitTrapACABundleNeedsAnHTTPTransport(t *testing.T) {
	server := startGit(t, "")
	gitclient.InstallProtocol("https", githttp.NewClient(listingDialer(t, server.https.as(listedName)).Client(nil)))
	require.ErrorContains(t, clone(t, git.CloneOptions{URL: "https://" + server.https.as(listedName) + "/repo", CABundle: server.ca.PEM}), "expected underlying client transport")
}
