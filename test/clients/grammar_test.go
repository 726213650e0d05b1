package clients

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-sql-driver/mysql"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"
	"github.com/nats-io/nats.go"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/destination"
	hosts "github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/testutil/testenv"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/validate"
)

// These tests ask each client's own parser where a value would take it. Nothing connects.

// A parser is the part of a client that chooses the host and port.
type parser struct {
	name string

	// starts lists how the values that are meant for this client start. For those it must
	// go to a checked host and port. For others it may fall back to its own defaults.
	starts []string

	// targets returns each host:port, or nothing for a value that the client refuses.
	targets func(value string) []string
}

func parsers(t *testing.T) []parser {
	gitStarts := []string{"ssh://", "git://", "git+ssh://", "git@good.example:", "good.example:443/org"}
	postgres := []string{"postgres://", "postgresql://"}
	return []parser{
		{"net/url", []string{"https://", "wss://"}, urlTargets},
		{"git", gitStarts, gitTargets(t)},
		{"go-git", []string{"ssh://", "git://", "https://", "git@good.example:"}, goGitTargets},
		{"pgx", postgres, pgxTargets},
		{"lib/pq", postgres, pqTargets},
		{"mysql", nil, mysqlTargets}, // it reads no URL, but finds a host in many
		{"nats.go", []string{"nats://", "wss://"}, natsTargets},
		{"go-containerregistry", []string{"oci://good.example/", "good.example/", "good.example:443/"}, registryTargets},
		{"go-redis", []string{"redis://"}, redisTargets},
		{"amqp091-go", []string{"amqp://"}, amqpTargets},
	}
}

func hostPort[P string | int | uint16](host string, port P) string {
	return net.JoinHostPort(strings.ToLower(strings.Trim(host, "[]")), fmt.Sprint(port))
}

func urlTargets(value string) []string {
	u, err := url.Parse(value)
	if err != nil {
		return nil
	}
	return []string{hostPort(u.Hostname(), cmp.Or(u.Port(), "443"))}
}

// gitTargets uses --diag-url, with which git prints what it would connect to and stops.
func gitTargets(t *testing.T) func(string) []string {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "git is not installed")
	}
	dir := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), "git", "init", "--quiet", dir).Run())
	return func(value string) []string {
		if scheme, _, isURL := strings.Cut(value, "://"); isURL && !slices.Contains([]string{"ssh", "git", "git+ssh"}, scheme) || strings.HasPrefix(value, "-") {
			return nil // a helper program's, or an option
		}
		cmd := exec.CommandContext(t.Context(), "git", "-C", dir, "fetch-pack", "--diag-url", value)
		cmd.Env = append(os.Environ(), "GIT_SSH_COMMAND=false", "GIT_PROXY_COMMAND=false")
		output, _ := cmd.Output()
		diag := map[string]string{}
		for line := range strings.Lines(string(output)) {
			key, text, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "Diag: "), "=")
			diag[key] = text
		}
		afterUser := func(s string) string { return s[strings.LastIndexByte(s, '@')+1:] }
		switch diag["protocol"] {
		case "ssh":
			return []string{hostPort(afterUser(diag["userandhost"]), cmp.Or(strings.TrimPrefix(diag["port"], "NONE"), "22"))}
		case "git":
			u := url.URL{Host: afterUser(diag["hostandport"])}
			return []string{hostPort(u.Hostname(), cmp.Or(u.Port(), "9418"))}
		}
		return nil
	}
}

func goGitTargets(value string) []string {
	e, err := transport.NewEndpoint(value)
	if err != nil || e.Protocol == "file" {
		return nil
	}
	return []string{hostPort(e.Host, cmp.Or(e.Port, map[string]int{"ssh": 22, "git": 9418, "https": 443}[e.Protocol]))}
}

func pgxTargets(value string) []string {
	config, err := pgconn.ParseConfig(value)
	if err != nil {
		return nil
	}
	targets := []string{hostPort(config.Host, config.Port)}
	for _, fallback := range config.Fallbacks {
		targets = append(targets, hostPort(fallback.Host, fallback.Port))
	}
	return targets
}

func pqTargets(value string) []string {
	config, err := pq.NewConfig(value)
	if err != nil {
		return nil
	}
	targets := []string{hostPort(config.Host, config.Port)}
	if config.Hostaddr.IsValid() {
		targets = append(targets, hostPort(config.Hostaddr.String(), config.Port))
	}
	for _, other := range config.Multi {
		targets = append(targets, hostPort(other.Host, other.Port))
	}
	return targets
}

func mysqlTargets(value string) []string {
	config, err := mysql.ParseDSN(value)
	if err != nil || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, config.Net) {
		return nil
	}
	return []string{config.Addr}
}

// A recorder is a dialer that notes each address and connects to none.
type recorder struct{ addresses []string }

func (r *recorder) Dial(_, address string) (net.Conn, error) {
	r.addresses = append(r.addresses, strings.ToLower(address))
	return nil, errors.New("only recorded")
}

func natsTargets(value string) []string {
	var r recorder
	_, _ = nats.Connect(value, nats.SetCustomDialer(&r), nats.SkipHostLookup())
	return r.addresses
}

func registryTargets(value string) []string {
	ref, err := name.ParseReference(strings.TrimPrefix(value, "oci://"))
	if err != nil {
		return nil
	}
	return urlTargets("https://" + ref.Context().RegistryStr())
}

func redisTargets(value string) []string {
	options, err := redis.ParseClusterURL(value)
	if err != nil {
		return nil
	}
	return strings.Fields(strings.ToLower(strings.Join(options.Addrs, " ")))
}

func amqpTargets(value string) []string {
	uri, err := amqp.ParseURI(value)
	if err != nil {
		return nil
	}
	return []string{hostPort(uri.Host, uri.Port)}
}

var urlSchemes = strings.Fields("https wss oci ssh git git+ssh postgres postgresql mysql mongodb nats redis amqp")

// acceptors returns each way in which a value is checked. Each gives the targets that it checked, or nil if it refuses.
func acceptors(t *testing.T) map[string]func(value string) []string {
	inForm := func(form destination.Form) func(string) []string {
		return func(value string) (targets []string) {
			destinations, _ := form.Parse(value, nil)
			for _, d := range destinations {
				targets = append(targets, d.Target.String())
			}
			return targets
		}
	}
	// URL and Match return no target. They go by the authority, as net/url cuts it out.
	authority := func(value string) []string {
		u, err := url.Parse(value)
		require.NoError(t, err, value)
		target, err := netutil.ParseURLTarget(u.Scheme+"://"+u.Host, nil)
		if u.Scheme == "oci" && err != nil {
			return urlTargets(value)
		}
		require.NoError(t, err, value)
		return []string{target.String()}
	}
	prefixes, err := allowlist.ParseURLs(strings.Join(urlSchemes, "://good.example ") + "://good.example")
	require.NoError(t, err)
	urlRule := validate.URL(urlSchemes...)

	return map[string]func(string) []string{
		"any form": inForm(destination.Any()),
		"one URL":  inForm(destination.Form{URL: true, UserInfo: true, Template: true}),
		"brokers":  inForm(destination.Form{URL: true, HostPort: true, UserInfo: true, List: true}),
		"ParseURLTarget": func(value string) []string {
			target, err := netutil.ParseURLTarget(value, &netutil.URLOptions{AllowUserInfo: true})
			if err != nil {
				return nil
			}
			return []string{target.String()}
		},
		"URLs.Match": func(value string) []string {
			if u, err := url.Parse(value); err != nil || !prefixes.Match(u) {
				return nil
			}
			return authority(value)
		},
		"validate.URL": func(value string) []string {
			if len(urlRule.Check(nil, value)) > 0 {
				return nil
			}
			return authority(value)
		},
	}
}

// unchecked returns a target of the client that is not among those checked, or "".
func (p parser) unchecked(value string, targets, checked []string) string {
	meantForIt := slices.ContainsFunc(p.starts, func(start string) bool { return strings.HasPrefix(value, start) })
	// A list is for a client that splits it. The others take it for one odd host or path.
	meantForIt = meantForIt && (len(checked) == 1 || !strings.Contains(value, ","))
	for _, target := range targets {
		host, _, _ := net.SplitHostPort(target)
		isChecked := func(c string) bool { return strings.HasPrefix(c, host+":") }
		switch {
		case slices.Contains(checked, target):
		case strings.Contains(host, "@") || !hosts.IsASCII(host): // the first is no name, and the second was checked in its xn-- form
		case meantForIt, (host == "evil.example" || host == "10.0.0.9") && !slices.ContainsFunc(checked, isChecked):
			return target
		}
	}
	return ""
}

func TestValuesThatMisleadAClientAreRefused(t *testing.T) {
	clients, accept := parsers(t), acceptors(t)
	for _, c := range []struct{ client, value, target string }{
		{"git", "ssh://evil.example%2F@good.example/r", "evil.example:22"},
		{"git", "git://evil.example%2F@good.example/r", "evil.example:9418"},
		{"git", "ssh://good.example/x@[evil.example]/r", "evil.example:22"},
		{"git", "ssh://good.example/x%40%5Bevil.example%5D/r", "evil.example:22"},
		{"git", "good.example:443/org/repo", "good.example:22"},
		{"lib/pq", "postgres://good.example/db?+hostaddr=10.0.0.9", "10.0.0.9:5432"},
		{"lib/pq", "postgres://good.example/db?\u00a0host=evil.example", "evil.example:5432"},
		{"lib/pq", "postgres://good.example/db?+port=22", "good.example:22"},
		{"lib/pq", "https://good.example/?a=''host=evil.example", "evil.example:5432"},
		{"pgx", "postgres://good.example/db?%68ost=evil.example", "evil.example:5432"},
		{"mysql", "mysql://good.example/@tcp(evil.example:3306)/db", "evil.example:3306"},
		{"mysql", "https://good.example/é@tcp(evil.example:3306)/db", "evil.example:3306"},
		{"nats.go", "https://good.example/,evil.example:4222", "evil.example:4222"},
		{"nats.go", "https://good.example/,//evil.example:4222/a://", "evil.example:4222"},
		{"pgx", "postgres://good.example/db,https://good.example/?host=evil.example", "evil.example:5432"},
		{"pgx", "postgres://good.example/db?a=1,postgres://&host=evil.example&b=@good.example/db", "evil.example:5432"},
		{"pgx", "postgres://good.example,evil.example://good.example:5432/db", "evil.example:5432"},
		{"pgx", "postgres://good.example,other.example/db", "other.example:5432"},
		{"git", "ssh://good.example/x,https://good.example/%40%5Bevil.example%5D/r", "evil.example:22"},
		{"git", "git@good.example:443/", "good.example:22"},
		{"go-redis", "redis://good.example?addr=evil.example:1", "evil.example:1"},
		{"go-containerregistry", "oci://good/app", "index.docker.io:443"},
	} {
		client := clients[slices.IndexFunc(clients, func(p parser) bool { return p.name == c.client })]
		require.Contains(t, client.targets(c.value), c.target, "%s is not misled by %q", c.client, c.value)
		for how, check := range accept {
			if checked := check(c.value); checked != nil {
				require.Contains(t, checked, c.target, "%s accepts %q", how, c.value)
			}
		}
	}
}

// trickyValue returns an ordinary value with a few pieces of some parser's syntax put into it.
func trickyValue(r *rand.Rand) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	parts := []string{pick(urlSchemes...) + "://", pick("", "", "git@", "u:p@"), "good.example", pick("", "", ":8001"), pick("", "/", "/db", "/org/repo"), pick("", "", "?sslmode=disable", "?a=b")}
	if r.IntN(6) == 0 {
		parts = []string{"", pick("git@good.example:", "good.example/", "good.example:443/"), pick("org", "22"), "/repo"}
	}
	for range r.IntN(4) {
		mark := func() string {
			return pick("", "", "", "/", "@", "?", "&", "#", ",", ";", ":", "=", "+", "'", "''", "[", "]", "(", ")", `\`, " ", "\t", "\u00a0", "\u2003", "é", "{{", "}}",
				"%2F", "%2f", "%40", "%5B", "%5D", "%20", "%3A", "%3F", "%23", "%00", "%25", "%09")
		}
		word := pick("", "evil.example", "evil.example", "evil.example:22", "[evil.example]", "tcp(evil.example:3306)/", "nats://evil.example",
			"host=evil.example", "hostaddr=10.0.0.9", "port=22", "addr=evil.example:1", "a=", "a='b'", "22", "{{ host=evil.example a=}}")
		parts = slices.Insert(parts, 1+r.IntN(len(parts)), mark()+mark()+word+mark())
	}
	return strings.Join(parts, "")
}

// trickyValueOrList sometimes joins two values. A client that expects no list reads them as one.
func trickyValueOrList(r *rand.Rand) string {
	if r.IntN(4) == 0 {
		return trickyValue(r) + "," + trickyValue(r)
	}
	return trickyValue(r)
}

func TestPropertyClientsGoWhereWeChecked(t *testing.T) {
	testenv.SkipUnderRace(t)
	clients, accept := parsers(t), acceptors(t)
	r := rand.New(rand.NewPCG(1, 2))
	seen, accepted, compared := map[string]bool{}, map[string]int{}, map[string]int{}
	for range 100_000 {
		value := trickyValueOrList(r)
		if seen[value] {
			continue
		}
		seen[value] = true
		checked := map[string][]string{}
		for how, check := range accept {
			if targets := check(value); targets != nil {
				checked[how] = targets
				accepted[how]++
			}
		}
		if len(checked) == 0 {
			continue
		}
		for _, client := range clients {
			targets := client.targets(value)
			compared[client.name] += min(len(targets), 1)
			for how := range checked {
				if target := client.unchecked(value, targets, checked[how]); target != "" {
					t.Errorf("%s accepts %q as %s, but %s goes to %s", how, value, checked[how], client.name, target)
				}
			}
		}
	}
	t.Log(len(seen), "values; accepted:", accepted, "compared:", compared)
	for how := range accept {
		require.Greater(t, accepted[how], 500, how)
	}
	for _, client := range clients {
		require.Positive(t, compared[client.name], client.name)
	}
}
