package scan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dialfence/dialfence/admission"
	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/netutil"
)

// findValues returns the plain destinations in the fields that checker knows nothing of.
func findValues(object map[string]any, checker *admission.Checker) []Destination {
	w := walker{object: object, checker: checker}
	for key, value := range object {
		if key != "status" && key != "apiVersion" {
			w.enter(key, value, object)
		}
	}
	return w.found
}

// A walker visits each string of one object.
type walker struct {
	object  map[string]any
	checker *admission.Checker
	path    fieldpath.Path
	indexes []int // one for each fieldpath.EachItem of path
	found   []Destination
}

// enter visits the value at one more step. parent is the nearest mapping around it.
func (w *walker) enter(step string, value any, parent map[string]any) {
	w.path = append(w.path, step)
	switch v := value.(type) {
	case string:
		w.visit(v, parent)
	case []any:
		for i, item := range v {
			w.indexes = append(w.indexes, i)
			w.enter(fieldpath.EachItem, item, parent)
			w.indexes = w.indexes[:len(w.indexes)-1]
		}
	case map[string]any:
		for key, child := range v {
			if key == fieldpath.EachItem {
				key = "[ ]" // a key, and not a list's item
			}
			if key != "managedFields" && key != "creationTimestamp" && key != "labels" && key != "matchLabels" {
				w.enter(key, child, v)
			}
		}
	}
	w.path = w.path[:len(w.path)-1]
}

func (w *walker) visit(value string, parent map[string]any) {
	at := len(w.path) - 1
	for w.path[at] == fieldpath.EachItem {
		at--
	}
	key := w.path[at]
	var field admission.Field
	value, field.PortField = withPort(key, value, parent)
	if !strings.Contains(value, ":") || len(value) > maxValue || w.checker.Names(w.object, w.path) {
		return
	}
	// A variable or a parameter has its name beside its value.
	name, isNamed := parent["name"].(string)
	if isNamed = isNamed && key == "value"; isNamed {
		key = name
	}
	// So does an argument such as --proxy=URL.
	variable, assigned, _ := strings.Cut(value, "=")
	isAssignment := assigned != "" && !strings.ContainsAny(variable, ":/ \n")
	if isAssignment {
		key, value = variable, assigned
	}
	targets := plainTargets(strings.ToLower(key), value)
	if len(targets) == 0 {
		return
	}

	d := Destination{Path: w.concretePath(), FoundBy: "value"}
	if !isAssignment {
		field.Kind, _ = w.object["kind"].(string)
		apiVersion, _ := w.object["apiVersion"].(string)
		field.Group = apiVersion[:max(strings.IndexByte(apiVersion, '/'), 0)]
		field.Path = w.path.String()
		if isNamed {
			field.When = map[string]admission.Values{w.path.Sibling("name").String(): {name}}
		}
		d.Field = &field
	}
	for _, d.Target = range targets {
		w.found = append(w.found, d)
	}
}

// concretePath returns the path with the index of each item, as in spec.triggers[0].type.
func (w *walker) concretePath() string {
	var b strings.Builder
	indexes := w.indexes
	for _, step := range w.path {
		if step == fieldpath.EachItem {
			b.WriteString("[" + strconv.Itoa(indexes[0]) + "]")
			indexes = indexes[1:]
		} else {
			b.WriteString(fieldpath.Path{step}.Suffix())
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// hostKeys end the key of a bare host, and the key of its port: smtpHost has smtpPort.
var hostKeys = [][2]string{{"host", "port"}, {"Host", "Port"}, {"HOST", "PORT"}, {"hostname", "port"}, {"server", "port"}, {"address", "port"}}

// withPort returns host:port for a bare host that is plainly a server's, and otherwise value.
// It is if it has a port beside it, or a login, or is a Service. As in admission, the port is 443 by default.
func withPort(key, value string, parent map[string]any) (target, portField string) {
	i := slices.IndexFunc(hostKeys, func(pair [2]string) bool { return strings.HasSuffix(key, pair[0]) })
	if i < 0 {
		return value, ""
	}
	host, err := netutil.ParseHost(value)
	if err != nil {
		return value, ""
	}
	portField = strings.TrimSuffix(key, hostKeys[i][0]) + hostKeys[i][1]
	if port, _ := strconv.ParseUint(fmt.Sprint(parent[portField]), 10, 16); port != 0 {
		return netutil.Target{Host: host, Port: uint16(port)}.String(), portField
	}
	hasLogin := parent["user"] != nil || parent["username"] != nil || parent["password"] != nil
	if hasLogin || strings.Contains(value+".", ".svc.") {
		return netutil.Target{Host: host, Port: 443}.String(), ""
	}
	return value, ""
}

// maxValue is the length past which a string is a document, and not a destination.
const maxValue = 8 << 10

var (
	// plainURL has the scheme, the hosts and the rest. A template may put spaces in the user info and the path.
	plainURL = regexp.MustCompile(`^(?:jdbc:)?([a-zA-Z][\w+.-]*)://(?:[^/?#\n]*@)?([^/?#;\s]+)([/?#;](?:\S|\{\{.*?\}\})*)?$`)
	// nextURL matches what lies between two URLs of a list, and the second one's scheme.
	nextURL = regexp.MustCompile(`(?:[,;] *| +)([a-z][\w+.-]*://)`)
	gitHost = regexp.MustCompile(`^git@([\w.-]+):[\w~/.-]+$`)

	// The lower-case keys of addresses that are listened on, compared or shown to people.
	notDialedKey = regexp.MustCompile(`advertise|audience|avatar|(^|[^a-z])(bind|docs?)([^a-z]|addr|url|$)|documentation|homepage|icon|listen($|[^e])|` +
		`logo($|[^u])|no_?proxy|origins|redirect|runbook|website|(^|[^a-z])link|description|\$schema`)
	// The keys of other things that are written as word:number.
	otherKey = regexp.MustCompile(`(image|tag|version|label|selector|time|schedule|user|owner|password|secret|token|auth|credential|key)s?$`)
	// A name without a dot might be an image, as in redis:7. It needs one of these keys or ports.
	serverKey   = regexp.MustCompile(`addr|backend|broker|endpoint|host|peer|proxy|server|target|upstream|uri|url`)
	serverPorts = []uint16{80, 389, 443, 587, 636, 1433, 1883, 2181, 2379, 3000, 3100, 3128, 3306, 4222, 4317, 4318, 5432, 5672,
		6379, 8000, 8080, 8081, 8200, 8443, 9000, 9042, 9090, 9092, 9093, 9100, 9200, 9411, 11211, 27017, 50051}
)

// plainTargets returns the host:port of each destination in value, if that is
// one URL, one host:port or a list of either. It reads more URLs than admission
// accepts, since it only lists them.
func plainTargets(key, value string) (targets []string) {
	add := func(t netutil.Target) {
		if s := t.String(); !t.Addr.IsUnspecified() && !slices.Contains(targets, s) {
			targets = append(targets, s)
		}
	}
	value = strings.TrimSpace(value)
	switch {
	case strings.Contains(value, "://"):
		if strings.Count(value, "://") > 1 {
			value = nextURL.ReplaceAllString(value, "\x00$1")
		}
		for url := range strings.SplitSeq(value, "\x00") {
			match := plainURL.FindStringSubmatch(url)
			// In user:12345/6@host, what looks like a host and a port is a user and part of a password.
			if match == nil || match[1] == "docker" || strings.Contains(match[2], ":") && strings.Contains(match[3], "@") {
				return nil
			}
			for host := range strings.SplitSeq(match[2], ",") {
				if t, err := netutil.ParseURLTarget(match[1]+"://"+host, nil); err == nil {
					add(t)
				}
			}
		}
	case gitHost.MatchString(value):
		if t, err := netutil.ParseTarget(gitHost.ReplaceAllString(value, "$1:22")); err == nil {
			add(t)
		}
	case !strings.Contains(value, "/"):
		for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ';' || r == ' ' }) {
			t, err := netutil.ParseTarget(item)
			if err != nil || otherKey.MatchString(key) {
				return nil
			}
			isOneWord := t.Name != "" && !strings.Contains(t.Name, ".")
			if isOneWord && !serverKey.MatchString(key) && !slices.Contains(serverPorts, t.Port) {
				return nil
			}
			add(t)
		}
	}
	if len(targets) == 0 || notDialedKey.MatchString(key) {
		return nil
	}
	return targets
}
