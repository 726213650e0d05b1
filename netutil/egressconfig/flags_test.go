package egressconfig_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/netutil/egressconfig"
	"github.com/dialfence/dialfence/netutil/netutiltest"
	"github.com/dialfence/dialfence/netutil/policyfile"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A flagCase expects the policy in want, or an error that contains wantErr.
type flagCase struct {
	args          []string
	want, wantErr string
}

func (tt flagCase) run(t *testing.T, config *egressconfig.Config, bind func(*flag.FlagSet, string), name string) {
	t.Helper()
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	bind(fs, name)
	var got netutil.Policy
	err := fs.Parse(tt.args)
	if err == nil {
		got, _, err = config.Load()
	}
	if tt.wantErr != "" {
		require.ErrorContains(t, err, tt.wantErr, "%q", tt.args)
		require.NotContains(t, err.Error(), "hunter2")
		return
	}
	require.NoError(t, err, "%q", tt.args)
	want, err := policyfile.Parse([]byte(tt.want))
	require.NoError(t, err)
	require.True(t, want.Equal(got), "%q gave %+v", tt.args, got)
}

func TestBindFlags(t *testing.T) {
	file := "--egress-policy-file=" + writeFile(t, "posture: PublicOnly")
	for _, tt := range []flagCase{
		{want: "posture: AllowlistOnly"},
		{args: []string{"--egress-allow="}, want: "posture: AllowlistOnly"},
		{args: []string{"--egress-allow=a.test", "--egress-allow=b.test"}, want: "{posture: AllowlistOnly, allow: [a.test, b.test]}"},
		{args: []string{"--egress-posture=PublicOnly", "--egress-scope=a=a.test"}, want: "{posture: PublicOnly, scopes: {a: a.test}}"},
		{args: []string{file, "--egress-allow= "}, want: "posture: PublicOnly"},
		{args: []string{"--egress-policy-file=", "--egress-deny=a.test"}, want: "{posture: AllowlistOnly, deny: a.test}"},
		{args: []string{file, "--egress-deny=a.test"}, wantErr: "--egress-deny, not both"},
		{args: []string{"--egress-posture=AllowlistOnly", file}, wantErr: "--egress-posture, not both"},
		{args: []string{"--egress-cluster-domain=cluster.local"}, want: "{posture: AllowlistOnly, cluster: {domain: cluster.local}}"},
		{args: []string{file, "--egress-cluster-ranges=240.240.0.0/16"}, want: "{posture: PublicOnly, cluster: {ranges: 240.240.0.0/16}}"},
		{args: []string{"--egress-policy-file", writeFile(t, "cluster: {domain: a.local}"), "--egress-cluster-domain=b.local"}, wantErr: `domain is "a.local"`},
		{args: []string{file, file}, wantErr: "repeated"},
		{args: []string{"--egress-policy-file="}, wantErr: "--egress-policy-file is blank"},
		{args: []string{"--egress-policy-file=missing.yaml"}, wantErr: "missing.yaml"},
		{args: []string{"--egress-candidate-policy-file=missing.yaml"}, wantErr: "missing.yaml"},
		{args: []string{"--egress-proxy=ftp://user:hunter2@proxy.test"}, wantErr: "scheme"},
		{args: []string{"--egress-proxy=proxy.test:3128", "--egress-proxy-from-environment"}, wantErr: "not both"},
		{args: []string{"--egress-proxy-mode=fast"}, wantErr: "ByAddress"},
	} {
		var config egressconfig.Config
		tt.run(t, &config, config.BindFlags, "egress")
	}
}

func TestBindAllowlistFlags(t *testing.T) {
	file := "--policy-file=" + writeFile(t, "posture: PublicOnly")
	for _, tt := range []flagCase{
		{want: "posture: Unrestricted"},
		{args: []string{"--hosts= "}, want: "posture: Unrestricted"},
		{args: []string{"--hosts=a.test", "--hosts=", "--hosts=b.test"}, want: "{posture: AllowlistOnly, allow: [a.test, b.test]}"},
		{args: []string{"--hosts=", file}, want: "posture: PublicOnly"},
		{args: []string{"--hosts=# a.test"}, wantErr: "no entry"},
		{args: []string{"--hosts=https://a.test/"}, wantErr: "https://a.test/"},
		{args: []string{"--hosts=a.test", file}, wantErr: "not both"},
		{args: []string{"--policy-file="}, wantErr: "is blank"},
		{args: []string{file, "--policy-file="}, wantErr: "repeated"},
	} {
		config := egressconfig.Config{Policy: netutil.Policy{Posture: netutil.Unrestricted()}}
		tt.run(t, &config, config.BindAllowlistFlags, "hosts")
	}
}

func TestFlagsKeepTheProgramsDefaults(t *testing.T) {
	config := egressconfig.Config{Policy: netutil.Policy{Posture: netutil.PublicOnly()}}
	flagCase{want: "posture: PublicOnly"}.run(t, &config, config.BindFlags, "fetch")

	config = egressconfig.Config{PolicyFile: "default.yaml"}
	flagCase{args: []string{"--policy-file", writeFile(t, "deny: a.test")}, want: "deny: a.test"}.run(t, &config, config.BindFlags, "")
}

func TestFlagsWorkWithPflagAndPrintHelp(t *testing.T) {
	var config egressconfig.Config
	var help strings.Builder
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	config.BindFlags(fs, "egress")
	fs.SetOutput(&help)
	fs.PrintDefaults()
	require.Contains(t, help.String(), "(default AllowlistOnly)")
	require.NotContains(t, help.String(), "panic")

	pfs := pflag.NewFlagSet("", pflag.ContinueOnError)
	pfs.AddGoFlagSet(fs)
	require.NoError(t, pfs.Parse([]string{"--egress-allow=a.test", "--egress-proxy-from-environment", "--egress-no-proxy=.svc", "--egress-proxy-mode=InsecureSendName"}))
	require.Equal(t, "a.test", config.Policy.Allow.String())
	require.Equal(t, netutil.Proxy{FromEnvironment: true, NoProxy: ".svc", Mode: netutil.InsecureProxySendName}, config.Proxy)
}

func TestAdviceToLeaveAFlagBlankSaysIfThatPermitsEverything(t *testing.T) {
	for posture, want := range map[netutil.Posture]string{
		netutil.Unrestricted(): "to permit every destination",
		netutil.PublicOnly():   "to use the default policy",
	} {
		config := egressconfig.Config{Policy: netutil.Policy{Posture: posture}}
		var flags flag.FlagSet
		config.BindAllowlistFlags(&flags, "hosts")
		require.ErrorContains(t, flags.Set("hosts", "# api.example.com"), "no entry")
		require.NoError(t, flags.Set("policy-file", ""))
		require.ErrorContains(t, config.Validate(), want)
	}
}

func parse(t *testing.T, preset egressconfig.Config, args string) *egressconfig.Config {
	t.Helper()
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	preset.BindFlags(fs, "egress")
	require.NoError(t, fs.Parse(strings.Fields(args)))
	require.NoError(t, preset.Validate(), args)
	return &preset
}

func TestAPolicyTurnsAPresetOffIntoEnforce(t *testing.T) {
	for args, want := range map[string]egressconfig.Mode{
		"":                               egressconfig.Off,
		"--egress-allow= --egress-mode=": egressconfig.Off,
		"--egress-cluster-domain=k.local --egress-proxy=proxy.test": egressconfig.Off,
		"--egress-allow=a.test":                            egressconfig.Enforce,
		"--egress-policy-file=p":                           egressconfig.Enforce,
		"--egress-candidate-policy-file=c":                 egressconfig.Audit,
		"--egress-candidate-policy-file=c --egress-deny=a": egressconfig.Enforce,
		"--egress-deny=a --egress-candidate-policy-file=c": egressconfig.Enforce,
		"--egress-mode=audit --egress-policy-file=p":       egressconfig.Audit,
		"--egress-allow=a.test --egress-mode=OFF":          egressconfig.Off,
		"--egress-mode=enforce":                            egressconfig.Enforce,
	} {
		require.Equal(t, want, parse(t, egressconfig.Config{Mode: egressconfig.Off}, args).Mode, args)
	}
	require.Equal(t, egressconfig.Audit, parse(t, egressconfig.Config{Mode: egressconfig.Audit}, "--egress-allow=a.test").Mode)
}

func TestAFlagOverridesThePreset(t *testing.T) {
	for _, c := range []struct{ preset, args, want string }{
		{"posture: Unrestricted", "--egress-allow=a", "posture: AllowlistOnly, allow: a"},
		{"posture: Unrestricted", "--egress-deny=a", "posture: Unrestricted, deny: a"},
		{"posture: Unrestricted", "--egress-posture=Unrestricted --egress-allow=a", "posture: Unrestricted, allow: a"},
		{"posture: Unrestricted", "--egress-allow=a --egress-posture=Unrestricted", "posture: Unrestricted, allow: a"},
		{"posture: PublicOnly, allow: a, deny: b", "--egress-allow=c --egress-allow=d --egress-deny=e", "posture: PublicOnly, allow: c d, deny: b e"},
		{"posture: PublicOnly, allow: a, unlistedPorts: 80", "--egress-allow= --egress-unlisted-ports=443", "posture: PublicOnly, allow: a, unlistedPorts: 443"},
	} {
		preset, err := policyfile.Parse([]byte("{" + c.preset + "}"))
		require.NoError(t, err)
		config := egressconfig.Config{Policy: preset}
		flagCase{args: strings.Fields(c.args), want: "{" + c.want + "}"}.run(t, &config, config.BindFlags, "egress")
	}

	fromEnvironment, byURL := netutil.Proxy{FromEnvironment: true}, netutil.Proxy{URL: "proxy.test"}
	require.Equal(t, byURL, parse(t, egressconfig.Config{Proxy: fromEnvironment}, "--egress-proxy=proxy.test").Proxy)
	require.Equal(t, fromEnvironment, parse(t, egressconfig.Config{Proxy: fromEnvironment}, "--egress-proxy=").Proxy)
	require.Equal(t, fromEnvironment, parse(t, egressconfig.Config{Proxy: byURL}, "--egress-proxy-from-environment").Proxy)
	require.Empty(t, parse(t, egressconfig.Config{PolicyFile: "preset.yaml"}, "--egress-allow=a").PolicyFile)
}

func TestTheHelpShowsThePreset(t *testing.T) {
	config := egressconfig.Config{
		Mode: egressconfig.Off, PolicyFile: "preset.yaml", TenantProxyMode: netutil.InsecureProxySendName,
		Proxy:   netutil.Proxy{URL: "http://user:hunter2@proxy.test", Mode: netutil.InsecureProxyResolves},
		Policy:  netutil.Policy{NamesWithin: new(allowlist.MustParse("10.0.0.0/8"))},
		Cluster: netutil.Cluster{Ranges: allowlist.MustParse("240.240.0.0/16")},
	}
	var help strings.Builder
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	config.BindFlags(fs, "egress")
	fs.SetOutput(&help)
	fs.PrintDefaults()
	pfs := pflag.NewFlagSet("", pflag.ContinueOnError)
	pfs.AddGoFlagSet(fs)
	for _, text := range []string{help.String(), pfs.FlagUsages()} {
		for _, want := range []string{"off", "preset.yaml", "InsecureSendName", "InsecureResolves", "...@proxy.test", "10.0.0.0/8", "240.240.0.0/16"} {
			require.Contains(t, text, "(default "+want+")")
		}
		require.NotContains(t, text, "hunter2")
	}
}

func TestAFlagOverridesAPresetInOptions(t *testing.T) {
	proxy := newProxy(t, newSite(t, false).addr)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	for _, c := range []struct{ args, tenantProxy, want string }{
		{"", "", "CONNECT a.test:443"},
		{"--egress-proxy-mode=ByAddress", "", "CONNECT 8.8.8.8:443"},
		{"--egress-no-proxy=a.test", "", "direct"},
		{"--egress-proxy-from-environment=false", "", "direct"},
		{"", proxy.URL, "CONNECT a.test:443"},
		{"--egress-tenant-proxy-mode=ByAddress", proxy.URL, "CONNECT 8.8.8.8:443"},
	} {
		var dns netutiltest.Resolver
		dns.Set("a.test", "8.8.8.8")
		var network netutiltest.Network
		egress, _ := newEgress(t, *parse(t, egressconfig.Config{}, c.args), "posture: Unrestricted", egressconfig.Options{Dialer: netutil.Options{
			Resolver: &dns, Connect: onlyTo(proxy.addr, &network),
			Proxy: &netutil.Proxy{FromEnvironment: true, Mode: netutil.InsecureProxySendName}, TenantProxyMode: netutil.InsecureProxySendName,
		}})
		dialer, err := egress.DialerFor(egressconfig.Resource{Proxy: c.tenantProxy})
		require.NoError(t, err)
		if conn, err := dialer.Dial("tcp", "a.test:443"); err == nil {
			conn.Close()
		}
		require.Contains(t, proxy.requests.take()+strings.Repeat("direct", len(network.Attempts())), c.want, c.args)
	}
}
