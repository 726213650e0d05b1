package validate

// This file parses a Form in Go. rule_destination_cel.go takes the same steps in
// CEL, with the same patterns.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/host"
)

// A destination is one parsed value of a [Form], or one item of its list.
type destination struct {
	scheme string // in lower case; "" unless it is a URL
	target host.Target
	tail   string // the path, query and fragment, as written
}

const defaultHostPort = 443

// The patterns for the parts of scheme://head/tail, where head is [userinfo@]host[:port].
const (
	schemePattern = `^[A-Za-z][A-Za-z0-9+.-]*://`

	// userInfoPattern leaves out the characters at which some parser ends the
	// user info or starts another host. With a template, "$" starts a placeholder.
	userInfoPattern         = `^([\w.~!$&'()*+=:%-]*@)?[^@]*$`
	templateUserInfoPattern = `^([\w.~!&'()*+=:%-]*@)?[^@]*$`

	tailPattern         = `^[^\x00-\x20\x7f{}]*$`
	templateTailPattern = `^([^\x00-\x20\x7f]|\{[^\x00-\x1f\x7f{}]*\})*$`
	secondURLPattern    = `, ?[A-Za-z][A-Za-z0-9+.-]*://`

	// barePathPattern is for a value without a scheme. It has no "@" but that of an
	// image's digest, since a database client would read what precedes it as user info.
	barePathPattern = `^(/[\w.~:+-]+)*(/|@sha256:[0-9a-f]{64})?$`

	// localSchemePattern matches the schemes whose authority is not the machine that is dialed.
	localSchemePattern = `(^|\+)(file|unix[a-z-]*|npipe|fd|dns|passthrough|xds|sqlite3?)($|\+)`

	// otherHostPattern matches a tail from which the client of a database or a
	// broker may take another host, as in postgres://a/db?host=b or mongodb://a?@b.
	otherHostPattern = `(?i)[?&;](hosts?|hostaddr|port|addr|address|server|service|(unix_?)?socket)=|[?&;][^=&;]*%|[?#].*@|[,{]|\$\(`
)

// plainSchemes are those whose clients take the host from the authority alone.
var plainSchemes = []string{"http", "https", "ws", "wss", "oci", "ssh", "git"}

var (
	schemePrefix     = lazyRegexp(schemePattern)
	userInfo         = lazyRegexp(userInfoPattern)
	templateUserInfo = lazyRegexp(templateUserInfoPattern)
	plainTail        = lazyRegexp(tailPattern)
	templateTail     = lazyRegexp(templateTailPattern)
	secondURL        = lazyRegexp(secondURLPattern)
	barePath         = lazyRegexp(barePathPattern)
	localScheme      = lazyRegexp(localSchemePattern)
	otherHost        = lazyRegexp(otherHostPattern)
)

// parse returns the destinations in value. portField is the value of f.PortField.
// Its errors never quote the value.
func (f Form) parse(value string, portField any) ([]destination, error) {
	if f.Empty && value == "" {
		return nil, nil
	}
	// This is checked even if no item uses it: an operator that appends the field to
	// "db.example:5432" would connect elsewhere if it were "@other.example".
	hostPort, err := f.portOfHost(portField)
	if err != nil {
		return nil, err
	}
	items := []string{value}
	if f.List {
		items = strings.SplitN(strings.ReplaceAll(value, ", ", ","), ",", maxDestinations+1)
	}
	if len(items) > maxDestinations {
		return nil, fmt.Errorf("must have at most %d destinations", maxDestinations)
	}
	destinations := make([]destination, len(items))
	for i, item := range items {
		if destinations[i], err = f.parseItem(item, hostPort); err != nil && len(items) > 1 {
			return nil, fmt.Errorf("item %d of the comma list: %w; within a URL, write a comma as %%2C", i+1, err)
		} else if err != nil {
			return nil, err
		}
	}
	return destinations, nil
}

// parseItem parses one destination. hostPort is the port of a host that has none.
func (f Form) parseItem(item string, hostPort uint16) (destination, error) {
	prefix := schemePrefix().FindString(item)
	head, tail := item[len(prefix):], ""
	if i := strings.IndexAny(head, "/?#"); i >= 0 {
		head, tail = head[:i], head[i:]
	}
	d := destination{scheme: lowerASCII(strings.TrimSuffix(prefix, "://")), tail: tail}

	var err error
	if d.scheme == "" {
		d.target, err = f.parseBare(head, tail, hostPort)
	} else {
		d.target, err = f.parseURL(d.scheme, head, tail)
	}
	return d, err
}

func (f Form) parseURL(scheme, head, tail string) (host.Target, error) {
	validHead := userInfo()
	if f.Template {
		validHead = templateUserInfo()
	}
	switch {
	case !f.URL || len(f.Schemes) > 0 && !slices.Contains(f.Schemes, scheme):
		return host.Target{}, errors.New("must be " + f.describe())
	case len(f.Schemes) == 0 && localScheme().MatchString(scheme):
		return host.Target{}, errors.New("must have a scheme in which the host is the machine that is dialed")
	case !f.UserInfo && strings.Contains(head, "@"):
		return host.Target{}, errors.New("user info (user:password@) is not allowed")
	case !validHead.MatchString(head):
		return host.Target{}, errors.New("the user info has a character on which URL parsers disagree; percent-encode it")
	}
	target, hasPort, err := parseAuthority(head[strings.LastIndexByte(head, '@')+1:])
	if err != nil {
		return host.Target{}, err
	}
	if !hasPort {
		target.Port = cmp.Or(host.DefaultPort(scheme), f.DefaultPort)
	}
	if target.Port == 0 {
		return host.Target{}, errors.New("the URL's scheme has no default port; write scheme://host:port")
	}
	return target, f.checkTail(scheme, tail)
}

func (f Form) checkTail(scheme, tail string) error {
	switch {
	case f.Template && !templateTail().MatchString(tail):
		return errors.New("must not have control characters, or spaces outside a placeholder; write a space as %20")
	case !f.Template && !plainTail().MatchString(tail):
		return errors.New("must not have spaces, control characters or braces; percent-encode them")
	case !f.neverSplit && secondURL().MatchString(tail):
		return errors.New("must be one URL, not a list; within a URL, write a comma as %2C")
	case !slices.Contains(plainSchemes, scheme) && otherHost().MatchString(tail):
		return errors.New("has text after its host that a client may read as another host; remove any host or port parameter and any placeholder, and percent-encode each comma and @")
	}
	return nil
}

// parseBare parses a value that has no scheme.
func (f Form) parseBare(head, tail string, hostPort uint16) (host.Target, error) {
	errForm := errors.New("must be " + f.describe())
	validTail := tail == "" || f.Path && barePath().MatchString(tail)
	if !validTail || !f.HostPort && !f.Host {
		return host.Target{}, errForm
	}
	if !f.HostPort && strings.Count(head, ":") > 1 && !strings.HasPrefix(head, "[") {
		head = "[" + head + "]" // with no port to confuse it with, an IPv6 address needs no brackets
	}
	target, hasPort, err := parseAuthority(head)
	switch {
	case err != nil:
		return host.Target{}, err
	case hasPort && !f.HostPort, !hasPort && !f.Host:
		return host.Target{}, errForm
	case !hasPort:
		target.Port = hostPort
	}
	return target, nil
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

// parseAuthority parses host[:port]. Without a port, the caller is to set target.Port.
func parseAuthority(s string) (target host.Target, hasPort bool, err error) {
	hasPort = strings.Contains(s, ":") && !strings.HasSuffix(s, "]")
	if !hasPort {
		s += ":1"
	}
	if target, err = host.ParseTarget(s); err != nil {
		return host.Target{}, false, err
	}
	return target, hasPort, requireASCIIHost(s, target.Host)
}
