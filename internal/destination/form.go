// Package destination finds the hosts and ports that a field of a resource names,
// in Go and in CEL, with the same result. A [Form] says how the field may write
// them. The syntax of a host and of a URL is that of package host.
//
// form.go is the parser, and cel.go takes the same steps with the same patterns.
package destination

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

// A Form says how a field writes a destination. validate.Form documents the options.
type Form struct {
	URL, HostPort, Host, SCP bool

	Schemes                               []string
	UserInfo, Template, Path, List, Empty bool
	PortField                             string
	DefaultPort                           uint16

	MaxItems int // of a List; 0 for no limit

	// Discovery lets an item start with dns+, dnssrv+ or dnssrvnoa+, as in Thanos. The
	// name that follows is the destination; its DNS records say where the client goes.
	Discovery bool

	// NoGit says that git is never the client, so host:5000/path names only that port.
	NoGit bool
}

// Any returns the form that reads every way of writing a destination. It is for
// a field whose form is not known.
func Any() Form {
	return Form{URL: true, HostPort: true, Host: true, SCP: true, UserInfo: true, Template: true, Path: true, List: true, Discovery: true}
}

// A Destination is one place that a value may make a client connect to.
type Destination struct {
	Scheme string // in lower case; "" unless it is a URL
	Target host.Target
	Tail   string // the path, query and fragment, as written
}

const (
	defaultHostPort = 443
	sshPort         = 22
)

// The patterns are for an item in lower case.
const (
	discoveryPattern = `^dns(srv(noa)?)?\+`

	// headPattern finds all that precedes the path, query and fragment.
	headPattern = `^([a-z][a-z\d+.-]*://)?[^/?#]*`

	// hostPathPattern is a host with an optional path. The host must have a dot or
	// a port, or registry clients go to Docker Hub. The only @ is that of an image's digest.
	hostPathPattern = `^[^/?#@]*([.:][^/?#@]*(/[\w.~:+-]+)+(@sha256:\w+$)?)?/?$`

	// scpPattern is git's user@host:path.
	scpPattern = `^\w[\w.+-]*@[\w.-]+:(/?([\w.~+-]|%20))+/?$`

	// scpAuthorityPattern finds the host in host:path, with a number that some clients take for a port.
	scpAuthorityPattern = `^[^:]*(:\d+$)?`

	// twoPortsPattern matches host:5000/path and user@host:5000. For git the number
	// starts the path and the port is 22. For other clients it is the port.
	twoPortsPattern = `^[^/]*(:\d+/.|@[^/]*:\d+/?$)`

	// listPattern matches a list in which a client that does not split it finds no other
	// host. Clients of databases and brokers read settings in a query, and take all that
	// precedes the first slash for hosts. So after their URL, each item must have a port, or
	// a scheme that is no domain name.
	listPattern = `^(http|ws)s?://|^[^/,]*(,|/[^/])|^[^?,]*(, ?([a-z\d+]+://|[^?,/]*:\d+/)[^?,]*|, ?[^?,/]*:\d+)*$`

	// soleURLPattern matches a second URL after one whose clients expect no list of them.
	// For pgx, its scheme is one more host, and git decodes it.
	soleURLPattern = `^(git|ssh|postgres|mongodb|mysql)[a-z+]*://.*://`
)

var (
	schemeName   = host.LazyRegexp(`^[a-z][a-z\d+.-]*$`)
	discovery    = host.LazyRegexp(discoveryPattern)
	findHead     = host.LazyRegexp(headPattern)
	hostPath     = host.LazyRegexp(hostPathPattern)
	scp          = host.LazyRegexp(scpPattern)
	scpAuthority = host.LazyRegexp(scpAuthorityPattern)
	twoPorts     = host.LazyRegexp(twoPortsPattern)
	list         = host.LazyRegexp(listPattern)
	soleURL      = host.LazyRegexp(soleURLPattern)
	noList       = host.LazyRegexp(host.NoListPattern)
)

// Validate reports options that do not fit together.
func (f Form) Validate() error {
	switch {
	case !f.URL && !f.HostPort && !f.Host && !f.SCP:
		return errors.New("the Form accepts nothing; set URL, HostPort or Host")
	case !f.URL && (len(f.Schemes) > 0 || f.UserInfo || f.Template):
		return errors.New("only a URL has Schemes, UserInfo or a Template")
	case f.Path && !f.HostPort && !f.Host:
		return errors.New("the option Path is for a Host or a HostPort; a URL can always have one")
	case f.PortField != "" && !f.Host:
		return errors.New("the option PortField is for a Host")
	}
	for _, scheme := range f.Schemes {
		if !schemeName().MatchString(scheme) {
			return fmt.Errorf(`%s is not a scheme; write it in lower case, without "://"`, text.Quote(scheme))
		}
	}
	if f.PortField != "" {
		return fieldpath.CheckName(f.PortField)
	}
	return nil
}

// Describe returns text such as "a URL or host:port".
func (f Form) Describe() string {
	var forms []string
	if f.URL {
		url := "a URL"
		if len(f.Schemes) > 0 {
			url += " with the scheme " + strings.Join(f.Schemes, " or ")
		}
		if !f.UserInfo {
			url += " (no user info)"
		}
		forms = append(forms, url)
	}
	if f.SCP {
		forms = append(forms, "user@host:path")
	}
	if f.HostPort {
		forms = append(forms, "host:port")
	}
	if f.Host {
		forms = append(forms, "a host without a port")
	}
	if last := len(forms) - 1; last > 1 {
		forms = []string{strings.Join(forms[:last], ", "), forms[last]}
	}
	description := strings.Join(forms, " or ")
	switch {
	case f.List && f.MaxItems > 0:
		return fmt.Sprintf("%s (up to %d, separated by commas)", description, f.MaxItems)
	case f.List:
		return description + " (or several, separated by commas)"
	}
	return description
}

// Overlaps reports whether some value can be in both forms.
func (f Form) Overlaps(other Form) bool {
	sharesScheme := len(f.Schemes) == 0 || len(other.Schemes) == 0 ||
		slices.ContainsFunc(f.Schemes, func(scheme string) bool { return slices.Contains(other.Schemes, scheme) })
	return f.URL && other.URL && sharesScheme || f.HostPort && other.HostPort || f.Host && other.Host || f.SCP && other.SCP
}

func (f Form) mismatch() error { return errors.New("must be " + f.Describe()) }

// mayGoToGit reports whether git may be the client of a value without a scheme.
func (f Form) mayGoToGit() bool { return !f.NoGit && (f.SCP || f.URL && f.HostPort && f.Path) }

// Parse returns the destinations in value: one for each item, and then a second
// for each item that git reads with another port. portField is the value of the
// field f.PortField, or nil. The errors never quote the value.
func (f Form) Parse(value string, portField any) ([]Destination, error) {
	if f.Empty && value == "" {
		return nil, nil
	}
	// This is checked even if no item uses it: an operator that appends the field to
	// "db.example:5432" would connect elsewhere if it were "@other.example".
	hostPort, err := f.portOfHost(portField)
	if err != nil {
		return nil, err
	}
	items, err := f.split(value)
	if err != nil {
		return nil, err
	}
	var destinations, overSSH []Destination
	for i, item := range items {
		d, err := f.parseItem(item, hostPort)
		if err != nil && len(items) > 1 {
			return nil, fmt.Errorf("item %d of the comma list: %w; within a URL, write a comma as %%2C", i+1, err)
		} else if err != nil {
			return nil, err
		}
		destinations = append(destinations, d)
		if f.mayGoToGit() && twoPorts().MatchString(item) {
			overSSH = append(overSSH, Destination{Target: host.Target{Host: d.Target.Host, Port: sshPort}})
		}
	}
	if s := host.LowerASCII(value); len(items) > 1 && (!list().MatchString(s) || soleURL().MatchString(s)) {
		return nil, errors.New("a client may read this comma list as one URL with other hosts; write one URL, or give each item a port and no query")
	}
	return append(destinations, overSSH...), nil
}

// split returns the items of value. With Template, a value is one URL if it can
// be. A list then has no placeholder, which could expand to another item.
func (f Form) split(value string) ([]string, error) {
	switch {
	case !f.List, f.Template && noList().MatchString(host.LowerASCII(value)):
		return []string{value}, nil
	case f.Template && (strings.Contains(value, "{") || strings.Contains(value, "$(")):
		return nil, errors.New("a comma list cannot have a placeholder; within a URL, write a comma as %2C")
	case f.MaxItems > 0 && strings.Count(value, ",") >= f.MaxItems:
		return nil, fmt.Errorf("must have at most %d destinations", f.MaxItems)
	}
	return strings.Split(strings.ReplaceAll(value, ", ", ","), ","), nil
}

// parseItem parses one item. hostPort is the port of a host that has none.
func (f Form) parseItem(item string, hostPort uint16) (d Destination, err error) {
	if f.Discovery {
		item = item[len(discovery().FindString(item)):]
	}
	s := host.LowerASCII(item)
	head := findHead().FindString(s)
	authority := head[strings.LastIndexAny(head, "/@")+1:]
	d.Tail = item[len(head):]

	switch scheme, _, isURL := strings.Cut(head, "://"); {
	case isURL:
		d.Scheme = scheme
		d.Target, err = f.parseURL(s, scheme, head, authority)
	case f.SCP && scp().MatchString(s):
		d.Target, err = parseAuthority(scpAuthority().FindString(authority), sshPort)
	default:
		d.Target, err = f.parseBare(s, head, hostPort)
	}
	return d, err
}

func (f Form) parseURL(s, scheme, head, authority string) (host.Target, error) {
	switch {
	case !f.URL || len(f.Schemes) > 0 && !slices.Contains(f.Schemes, scheme):
		return host.Target{}, f.mismatch()
	case len(f.Schemes) == 0 && host.IsLocalScheme(scheme):
		return host.Target{}, host.ErrLocalScheme
	case !f.UserInfo && strings.Contains(head, "@"):
		return host.Target{}, host.ErrUserInfo
	case f.Template && strings.ContainsAny(head, "${"):
		return host.Target{}, errors.New("the host and the user info cannot have a placeholder; in a password, write $ as %24")
	case !f.Template && strings.ContainsAny(s, "{}"):
		return host.Target{}, errors.New("must not have braces; percent-encode them")
	}
	target, err := parseAuthority(authority, cmp.Or(host.DefaultPort(scheme), f.DefaultPort))
	if errors.Is(err, host.ErrNoPort) {
		return target, host.ErrNoDefaultPort
	} else if err != nil {
		return target, err
	}
	return target, host.CheckURL(s)
}

// parseBare parses a host or host:port, which may have a path.
func (f Form) parseBare(s, head string, hostPort uint16) (host.Target, error) {
	switch {
	case strings.Contains(head, "@") || !f.Path && s != head || !f.HostPort && !f.Host:
		return host.Target{}, f.mismatch()
	case s == head || hostPath().MatchString(s):
	case hostPath().MatchString(head+"."+s[len(head):]) && head != "":
		return host.Target{}, host.ErrRegistry
	default:
		return host.Target{}, f.mismatch()
	}
	if !f.HostPort && strings.Count(head, ":") > 1 && !strings.HasPrefix(head, "[") {
		head = "[" + head + "]" // with no port to confuse it with, an IPv6 address needs no brackets
	}
	target, err := parseAuthority(head, hostPort)
	hasPort := strings.Contains(head, ":") && !strings.HasSuffix(head, "]")
	if err == nil && (hasPort && !f.HostPort || !hasPort && !f.Host) {
		err = f.mismatch()
	}
	return target, err
}

func (f Form) portOfHost(portField any) (uint16, error) {
	if portField == nil || portField == "" || portField == int64(0) {
		return cmp.Or(f.DefaultPort, defaultHostPort), nil
	}
	switch portField.(type) {
	case string, int64:
		if port, err := host.ParsePort(fmt.Sprint(portField)); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("needs a port from 1 to 65535 in the field %s", f.PortField)
}

func parseAuthority(s string, defaultPort uint16) (host.Target, error) {
	target, err := host.ParseAuthority(s, defaultPort)
	if err != nil {
		return host.Target{}, err
	}
	return target, RequireASCII(s, target.Host)
}

// Refusal returns the reason why policy refuses a host:port in a namespace, or "". A nil policy refuses nothing.
func Refusal(policy *netutil.Policy, namespace, target string) string {
	if policy == nil {
		return ""
	}
	err := policy.Scope(namespace).Check(target)
	if denied, ok := errors.AsType[*netutil.DeniedError](err); ok {
		return denied.Decision.Reason.String()
	} else if err != nil {
		return netutil.ReasonInvalid.String()
	}
	return ""
}

// RequireASCII refuses an international name, which package host converts but CEL cannot.
func RequireASCII(written string, parsed host.Host) error {
	if host.IsASCII(written) && !strings.Contains(written, "%") {
		return nil
	}
	return fmt.Errorf("the host must be ASCII; write an international name in its xn-- form, %s", text.Safe(parsed.String(), 64))
}
