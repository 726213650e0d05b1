package host

import "strings"

// serviceSuffix ends the short spelling of a Kubernetes Service's name.
const serviceSuffix = ".svc"

// ShortServiceName returns "x.ns.svc" for both "x.ns.svc" and
// "x.ns.svc.<domain>". Case and a trailing dot do not matter, and the result
// keeps the case of name. ok is false for any other name, and for an empty
// domain. It does not allocate.
func ShortServiceName(name, domain string) (short string, ok bool) {
	if domain == "" {
		return "", false
	}
	short = strings.TrimSuffix(name, ".")
	if rest, found := cutSuffixFold(short, strings.TrimSuffix(domain, ".")); found {
		if rest, found = strings.CutSuffix(rest, "."); found && isShortServiceName(rest) {
			return rest, true
		}
	}
	if !isShortServiceName(short) {
		return "", false
	}
	return short, true
}

// ServiceNames returns both spellings of a Service's name, "x.ns.svc" and
// "x.ns.svc.<domain>", in lower case and without a trailing dot. ok is as for
// [ShortServiceName].
func ServiceNames(name, domain string) (short, full string, ok bool) {
	if short, ok = ShortServiceName(name, domain); !ok {
		return "", "", false
	}
	full = strings.ToLower(short + "." + strings.TrimSuffix(domain, "."))
	return full[:len(short)], full, true
}

func isShortServiceName(name string) bool {
	rest, found := cutSuffixFold(name, serviceSuffix)
	return found && rest != ""
}

// cutSuffixFold is strings.CutSuffix without regard to case.
func cutSuffixFold(s, suffix string) (before string, found bool) {
	end := len(s) - len(suffix)
	if end < 0 || !strings.EqualFold(s[end:], suffix) {
		return s, false
	}
	return s[:end], true
}
