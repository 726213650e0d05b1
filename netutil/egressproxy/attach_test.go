package egressproxy_test

import (
	"crypto/tls"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/testutil/testcert"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressproxy"
)

// command returns a program with none of this machine's settings. The targets in
// these tests are loopback addresses, so a program that ignored the proxy would
// reach the decoy, and would look nothing up.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		testenv.Missing(t, name+" is not installed")
	}
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "no_proxy=*", "NO_PROXY=127.0.0.1"}
	return cmd
}

func runAttached(t *testing.T, dialer *netutil.Dialer, cmd *exec.Cmd) (string, error) {
	t.Helper()
	server, err := egressproxy.Attach(cmd, dialer, &egressproxy.Options{Logger: discard})
	require.NoError(t, err)
	defer server.Close()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestAttachSetsTheEnvironment(t *testing.T) {
	dialer := newDialer(t, netutil.Policy{}, netutil.Options{})
	attach := func() map[string]string {
		cmd := &exec.Cmd{Env: []string{"KEPT=1", "GOPROXY=off", "Https_Proxy=http://old", "http_proxy=http://old", "No_Proxy=*", "no_grpc_proxy=*"}}
		server, err := egressproxy.Attach(cmd, dialer, nil)
		require.NoError(t, err)
		defer server.Close()
		env := map[string]string{}
		for _, entry := range cmd.Env {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		return env
	}
	env := attach()
	for _, name := range []string{"http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"} {
		require.Equal(t, env["HTTP_PROXY"], env[name], name)
	}
	require.Subset(t, env, map[string]string{"KEPT": "1", "GOPROXY": "off", "NO_PROXY": "", "no_proxy": "", "NODE_USE_ENV_PROXY": "1"})
	for _, name := range []string{"Https_Proxy", "No_Proxy", "no_grpc_proxy"} {
		require.NotContains(t, env, name)
	}
	first, err := url.Parse(env["HTTP_PROXY"])
	require.NoError(t, err)
	require.NotContains(t, attach()["HTTP_PROXY"], first.User.String(), "each command gets its own credential")

	_, err = egressproxy.Attach(&exec.Cmd{}, dialer, &egressproxy.Options{TLS: &tls.Config{}})
	require.ErrorContains(t, err, "its own credential")
}

func TestCurl(t *testing.T) {
	ca, decoy := testcert.NewCA(t), startOrigin(t, hello)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, ca.PEM, 0o600))
	mux := http.NewServeMux()
	mux.HandleFunc("/", hello)
	mux.Handle("/moved", http.RedirectHandler(decoy.URL, http.StatusFound))
	plain, secure := startOrigin(t, mux.ServeHTTP), httptest.NewUnstartedServer(mux)
	secure.TLS = ca.ServerConfig(t, "127.0.0.1")
	secure.StartTLS()
	defer secure.Close()

	grant := allowlist.MustParse(plain.Listener.Addr().String() + "," + secure.Listener.Addr().String())
	dialer := newDialer(t, netutil.Policy{Scopes: map[string]allowlist.List{"team-a": grant}}, netutil.Options{})
	curl := func(scope, url string) (string, error) {
		return runAttached(t, dialer.Scope(scope), command(t, "curl", "-sSfL", "--cacert", caFile, url))
	}
	for _, url := range []string{plain.URL, secure.URL} {
		output, err := curl("team-a", url)
		require.NoError(t, err, output)
		require.Equal(t, "hello", output)
	}
	for _, tt := range [][2]string{
		{"team-b", plain.URL}, {"team-a", decoy.URL}, {"team-a", "https://" + decoy.Listener.Addr().String()}, {"team-a", secure.URL + "/moved"},
	} {
		output, err := curl(tt[0], tt[1])
		require.Error(t, err, tt)
		require.Contains(t, output, "403")
	}
	require.Zero(t, decoy.conns.Load())
}

func TestGit(t *testing.T) {
	root, decoy := t.TempDir(), startOrigin(t, http.NotFound)
	git := func(repository string, args ...string) string {
		cmd := command(t, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir = filepath.Join(root, repository)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	mux := http.NewServeMux()
	mux.Handle("/", &cgi.Handler{Path: command(t, "git").Path, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}})
	mux.Handle("/moved/", http.RedirectHandler(decoy.URL+"/library/info/refs?service=git-upload-pack", http.StatusFound))
	server := startOrigin(t, mux.ServeHTTP)

	git("", "init", "library")
	git("library", "commit", "--allow-empty", "-m", "Start")
	for repository, submodule := range map[string]string{"honest": server.URL + "/library", "hostile": decoy.URL + "/library"} {
		git("", "init", repository)
		git(repository, "config", "-f", ".gitmodules", "submodule.library.path", "library")
		git(repository, "config", "-f", ".gitmodules", "submodule.library.url", submodule)
		git(repository, "add", ".gitmodules")
		git(repository, "update-index", "--add", "--cacheinfo", "160000,"+git("library", "rev-parse", "HEAD")+",library")
		git(repository, "commit", "-m", "Add the library")
	}

	dialer := newDialer(t, allow(server.Listener.Addr().String()), netutil.Options{})
	clone := func(repository string) (dir, output string, err error) {
		dir = t.TempDir()
		output, err = runAttached(t, dialer, command(t, "git", "clone", "--recurse-submodules", server.URL+"/"+repository, dir))
		return dir, output, err
	}
	dir, output, err := clone("honest")
	require.NoError(t, err, output)
	require.FileExists(t, filepath.Join(dir, "library", ".git"))
	for _, repository := range []string{"hostile", "moved"} {
		_, output, err := clone(repository)
		require.Error(t, err, repository)
		require.Contains(t, output, "403")
	}
	require.Zero(t, decoy.conns.Load())

	// Without the proxy, both would have led git to the decoy.
	for _, repository := range []string{"hostile", "moved"} {
		before := decoy.conns.Load()
		require.Error(t, command(t, "git", "clone", "--recurse-submodules", server.URL+"/"+repository, t.TempDir()).Run())
		require.Greater(t, decoy.conns.Load(), before, repository)
	}
}

func TestGitRefusesTheProtocolsThatIgnoreProxies(t *testing.T) {
	decoy, dialer := startOrigin(t, http.NotFound), newDialer(t, netutil.Policy{}, netutil.Options{})
	git := func(variable string, args ...string) (string, error) {
		cmd := command(t, "git", args...)
		cmd.Env = append(cmd.Env, variable)
		return runAttached(t, dialer, cmd)
	}
	const setting = "GIT_CONFIG_PARAMETERS='protocol.ssh.allow=always' 'user.name=kept'"
	for _, variable := range []string{"A=1", "GIT_CONFIG_PARAMETERS=", "GIT_ALLOW_PROTOCOL=git:https:ssh", setting} {
		for _, scheme := range []string{"ssh", "git+ssh", "git"} {
			output, err := git(variable, "ls-remote", scheme+"://"+decoy.Listener.Addr().String()+"/r")
			require.Error(t, err)
			require.Contains(t, output, "not allowed", "%s with %s", scheme, variable)
		}
	}
	config := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(config, []byte("[http]\nproxy = "+decoy.URL), 0o600))
	output, err := git("GIT_CONFIG_GLOBAL="+config, "ls-remote", decoy.URL+"/r")
	require.Error(t, err)
	require.Contains(t, output, "403", "a configured proxy must not replace ours")
	require.Zero(t, decoy.conns.Load())

	output, err = git(setting, "config", "user.name")
	require.NoError(t, err, output)
	require.Equal(t, "kept\n", output)
	local := t.TempDir()
	require.NoError(t, command(t, "git", "init", local).Run())
	output, err = git("A=1", "clone", local, t.TempDir())
	require.NoError(t, err, output)
}
