package destination

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/celexpr"
	"github.com/dialfence/dialfence/internal/host"
)

// These patterns say in CEL what host.ParseAuthority says in Go.
const (
	// Of an IPv6 address, it checks only the groups, which Kubernetes 1.31 lets have five digits; isIP does the rest.
	authorityPattern = `^((\w([\w-]{0,61}\w)?(\.|\b))+|\[[\da-f]{0,4}:([\da-f]{1,4}\b|[:.])*\])(:[1-9]\d{0,4})?$`

	// A host that matches must be an IP address.
	addressPattern = `:|(^|\.)(\d+|0x[\da-f]*)$`
)

const celHasPort = `authority.matches(':[0-9]+$')`

// CEL is [Form.Parse] as an expression. It gives a list, which has valid for each
// destination of the string value, and invalid for an item that is not in the form.
//
// valid can use the variables scheme, host, port and tail. host is in lower case,
// without brackets or a trailing dot, and is IPv4 if it was IPv4-mapped. portField is
// an expression for the value of f.PortField, or "". constant names a large constant.
func (f Form) CEL(constant func(name, expr string) string, value, portField, valid, invalid string) string {
	items, hostPort := f.celItems(value), fmt.Sprint(cmp.Or(f.DefaultPort, defaultHostPort))
	if portField == "" {
		return f.celUnlessEmpty(value, items+".map(item, "+f.celItem(constant, hostPort, valid, invalid)+")")
	}
	const written = "type(p) == string || type(p) == int || type(p) == double ? string(p) : ''"
	port := fmt.Sprintf("p in [dyn(null), dyn(''), dyn(0)] ? %s : %s && int(p) < 65536 ? int(p) : 0", hostPort, celexpr.Matches("("+written+")", `^[1-9]\d{0,4}$`))
	each := "(hostPort == 0 ? [''] : " + items + ").map(item, " + f.celItem(constant, "hostPort", valid, invalid) + ")"
	return f.celUnlessEmpty(value, celexpr.Bind("hostPort", celexpr.Bind("p", "dyn("+portField+")", port), each))
}

func (f Form) celUnlessEmpty(value, list string) string {
	if f.Empty {
		return "(" + value + " == '' ? [] : " + list + ")"
	}
	return list
}

// celItems is split. An empty item stands for an error, and git's reading of an item is one more item.
func (f Form) celItems(value string) string {
	items := "[" + value + "]"
	if f.List {
		items = value + ".replace(', ', ',').split(',')"
		if f.MaxItems > 0 {
			items = celexpr.Bind("items", items, fmt.Sprintf("size(items) > %d ? [''] : items", f.MaxItems))
		}
		if f.URL {
			misread := "!" + celexpr.Matches("s", listPattern) + " || " + celexpr.Matches("s", soleURLPattern)
			items = fmt.Sprintf("(%s.contains(',') && %s ? [''] : %s)", value, celexpr.Bind("s", value+".lowerAscii()", misread), items)
		}
		if f.Template {
			items = fmt.Sprintf("(!%s.contains(',') || %s ? [string(%[1]s)] : %[3]s ? [''] : %s)",
				value, celexpr.Matches(value+".lowerAscii()", host.NoListPattern), celexpr.Matches(value, `\{|\$\(`), items)
		}
	}
	if f.mayGoToGit() {
		items = celexpr.Bind("items", items, fmt.Sprintf("items + items.map(s, %s, %s + '%d')", celexpr.Matches("s", twoPortsPattern), celexpr.Find("s", `^[^/]*:`), sshPort))
	}
	return items
}

// celItem is parseItem, for the variable item. It gives the port 0 to an item that is not in the form.
func (f Form) celItem(constant func(name, expr string) string, hostPort, valid, invalid string) string {
	// Changing a digit makes isIP accept an IPv4-mapped address. No address has a trailing dot.
	validHost := fmt.Sprintf("%s && size(written) <= %d && (!%s || isIP(written.replace('ffff', 'fffe')) && !%s)",
		celexpr.Matches("authority", authorityPattern), host.MaxName, celexpr.Matches("written", addressPattern), celexpr.Matches("authority", `\.(:|$)`))
	if f.SCP {
		hostPort = fmt.Sprintf("(head.contains('@') ? %d : %s)", sshPort, hostPort)
	}
	port := fmt.Sprintf("!((scheme == '' ? %s : %s) && %s) ? 0 : %s ? int(authority.find('[0-9]+$')) : scheme == '' ? %s : %s",
		f.celBare(), f.celURL(), validHost, celHasPort, hostPort, f.celPortOfScheme(constant))

	result := "port > 0 && port < 65536 ? " + celexpr.Bind("host", celUnmapped, valid) + " : " + invalid
	for _, variable := range slices.Backward([][2]string{
		{"s", "item.lowerAscii()"},
		{"head", celexpr.Find("s", headPattern)},
		{"tail", "item.substring(size(head))"},
		{"scheme", "head.contains('/') ? head.find('^[^:]*') : ''"},
		{"authority", f.celAuthority()},
		{"written", "authority.startsWith('[') ? authority.find('[0-9a-f:.]+') : authority.find('^[^:]*[^:.]')"},
		{"port", port},
	}) {
		result = celexpr.Bind(variable[0], variable[1], result)
	}
	if f.Discovery {
		return celexpr.Bind("item", "item.substring(size("+celexpr.Find("item", discoveryPattern)+"))", result)
	}
	return result
}

// celUnmapped is the variable written, as IPv4 if it is IPv4-mapped. CEL refuses to
// parse such an address. So this changes one bit of its prefix, and converts the
// last two groups of the canonical text from hex.
const celUnmapped = "!written.contains(':') || isIP(written) ? written : " +
	"string(ip(written.replace('ffff', 'fffe', 1))).substring(7).split(':').map(g, ('000' + g).substring(size(g) - 1)).join('')" +
	".findAll('..').map(b, string('0123456789abcdef'.indexOf(b.charAt(0)) * 16 + '0123456789abcdef'.indexOf(b.charAt(1)))).join('.')"

func (f Form) celAuthority() string {
	authority := celexpr.Find("head", `[^/@]*$`)
	if f.SCP {
		authority = fmt.Sprintf("scheme == '' && head.contains('@') ? %s : %s", celexpr.Find(authority, scpAuthorityPattern), authority)
	}
	if !f.HostPort {
		authority = fmt.Sprintf("%s ? '[' + head + ']' : %s", celexpr.Matches("head", `^([\da-f.]*:){2}[^@]*$`), authority)
	}
	return authority
}

func (f Form) celURL() string {
	if !f.URL {
		return "false"
	}
	conditions := []string{"!" + celexpr.Matches("scheme", host.LocalSchemePattern)}
	if len(f.Schemes) > 0 {
		conditions[0] = "scheme in " + celexpr.List(f.Schemes, celexpr.Quote)
	}
	if !f.UserInfo {
		conditions = append(conditions, "!head.contains('@')")
	}
	if f.Template {
		conditions = append(conditions, "!head.contains('$')")
	} else {
		conditions = append(conditions, "!s.matches('[{}]')")
	}
	if !f.List { // celItems has seen to the commas of a list
		conditions = append(conditions, celexpr.Matches("s", host.NoListPattern))
	}
	return strings.Join(append(conditions, f.celGrammar("s", "scheme")), " && ")
}

// celGrammar returns the condition that url fits the grammar of its scheme.
func (f Form) celGrammar(url, scheme string) string {
	var condition string
	for _, g := range slices.Backward(host.URLGrammars) {
		switch fits := celexpr.Matches(url, g.Pattern); {
		case !f.uses(g):
		case condition == "":
			condition = fits
		default:
			condition = fmt.Sprintf("%s in %s ? %s : %s", scheme, celexpr.List(g.Schemes, celexpr.Quote), fits, condition)
		}
	}
	return "(" + condition + ")"
}

// CheckURLInCEL is host.CheckURL for a URL with one of schemes. It binds no
// variable, so that the API server can estimate its cost in a CRD.
func CheckURLInCEL(url string, schemes []string) string {
	url += ".lowerAscii()"
	return celexpr.Matches(url, host.NoListPattern) + " && " + Form{Schemes: schemes}.celGrammar(url, celexpr.Find(url, `^[^:]*`))
}

func (f Form) celBare() string {
	condition := "!head.contains('@') && tail == ''"
	if f.Path {
		condition = celexpr.Matches("s", hostPathPattern)
	}
	switch {
	case f.HostPort && f.Host:
	case f.HostPort:
		condition += " && " + celHasPort
	case f.Host:
		condition += " && !" + celHasPort
	default:
		condition = "false"
	}
	if f.SCP {
		condition += " || " + celexpr.Matches("s", scpPattern)
	}
	return condition
}

// celPortOfScheme returns the port of a URL that has none, or 0.
func (f Form) celPortOfScheme(constant func(name, expr string) string) string {
	if !f.URL {
		return "0"
	}
	ports := host.DefaultPorts()
	var entries []string
	for _, scheme := range slices.Sorted(maps.Keys(ports)) {
		entries = append(entries, fmt.Sprintf("%s: %d", celexpr.Quote(scheme), ports[scheme]))
	}
	return fmt.Sprintf("%s[?scheme].orValue(%d)", constant("default_ports", "{"+strings.Join(entries, ", ")+"}"), f.DefaultPort)
}

// Cost returns an upper bound on the cost of [Form.CEL] for a value of size
// characters, if its argument valid costs validCost. A List needs MaxItems.
func (f Form) Cost(size, validCost int) int {
	const (
		perItem   = 1500 // binding the variables, and checking a host of the greatest length
		splitting = 25   // for each ten characters
		portField = 200
	)
	items := 1
	if f.List {
		items = f.MaxItems
	}
	if f.mayGoToGit() {
		items *= 2
	}
	// CEL charges a quarter of a pattern's length for each ten characters, and an item meets one grammar.
	longest := len(f.celBare())
	if f.URL {
		longest = len(host.NoListPattern) + len(host.LocalSchemePattern) + f.longestGrammar()
	}
	cost := portField + (size/10+items)*(longest/4+splitting) + items*(perItem+validCost)
	if f.URL && f.List {
		cost += (size/10 + 1) * (len(listPattern+soleURLPattern)/4 + 5)
	}
	return cost
}

func (f Form) longestGrammar() (longest int) {
	for _, g := range host.URLGrammars {
		if f.uses(g) {
			longest = max(longest, len(g.Pattern))
		}
	}
	return longest
}

func (f Form) uses(g *host.URLGrammar) bool {
	return len(f.Schemes) == 0 || slices.ContainsFunc(f.Schemes, func(s string) bool { return host.GrammarOf(s) == g })
}
