package denycode

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	itext "github.com/dialfence/dialfence/internal/text"
)

// ParseRules reads rules in nginx's access syntax. A deny rule may end in a code
// from 400 to 599:
//
//	deny  192.168.1.0/24 code=511;  # the guest network
//	allow 192.168.0.0/16;
//	allow 2001:db8::/32;
//	deny  all;
//
// Rules that end with an allow rule or with "deny 0.0.0.0/0;" are an allowlist, so a
// "deny all;" is added to them, where nginx would permit the other clients. End them with
// "allow all;" for nginx's meaning.
//
// Comments, quotes and line ends are read as nginx reads them, and host bits are
// masked. A byte-order mark, UTF-16 and Unicode spaces are accepted. Unlike nginx,
// ParseRules rejects "unix:", leading zeros in an address, and a rule that has become
// part of a comment because the comment's line ends in a lone carriage return.
//
// Text without a rule is an error, so that an emptied file does not open the site;
// write "allow all;" to permit everyone. More than 1,000,000 rules or 64 MiB is an
// error too. The error gives the line and the cause of the first 20 problems, and the
// returned Rules then refuse everyone. See also [Rules.Warnings].
func ParseRules(text string) (Rules, error) {
	if len(text) > maxText {
		return Rules{}, errTooMuchText
	}
	text = itext.Decode(text)
	if strings.Count(text, ";") > maxRules {
		// Some of the semicolons may be in comments. Count the rules without storing them.
		if err := scanRules(text, func(Rule) {}); err != nil {
			return Rules{}, err
		}
	}
	var rules []Rule
	if err := scanRules(text, func(r Rule) { rules = append(rules, r) }); err != nil {
		return Rules{}, err
	}
	if len(rules) == 0 {
		return Rules{}, errors.New(`there is no rule; write "allow all;" to permit everyone`)
	}
	return newRules(closeAllowlist(rules)), nil
}

// closeAllowlist adds the "deny all;" that an allowlist lacks. A final allow rule can only
// be meant to refuse the rest, and a final "deny 0.0.0.0/0;" has forgotten IPv6.
func closeAllowlist(rules []Rule) []Rule {
	covers := func(family netip.Prefix) bool {
		return slices.ContainsFunc(rules, func(r Rule) bool { return r.all || r.prefix == family })
	}
	last := rules[len(rules)-1]
	isAllowlist := last.status == 0 || last.prefix == allIPv4
	if !isAllowlist || covers(allIPv4) && covers(allIPv6) {
		return rules
	}
	return append(rules, Rule{all: true, implied: true, status: cmp.Or(last.status, http.StatusForbidden)})
}

// scanRules passes each rule of text to add, and returns the errors.
func scanRules(text string, add func(Rule)) error {
	var errs []error
	l := lexer{rest: text, line: 1}
	for count := 0; len(errs) < maxErrors; {
		d, err := l.next()
		switch {
		case err != nil:
			return errors.Join(append(errs, fmt.Errorf("line %d: %w", l.line, err))...)
		case d.count == 0 && !d.terminated:
			return errors.Join(errs...)
		case d.count == 0:
			errs = append(errs, fmt.Errorf(`line %d: a ";" has no rule before it`, l.line))
		case count == maxRules:
			return errTooManyRules
		default:
			count++
			if rule, err := d.rule(); err != nil {
				errs = append(errs, err)
			} else {
				add(rule)
			}
		}
	}
	return errors.Join(errs...)
}

// MustParseRules is [ParseRules] for constant text. It panics on an error.
func MustParseRules(text string) Rules {
	r, err := ParseRules(text)
	if err != nil {
		panic("denycode: " + err.Error())
	}
	return r
}

// rule reads a directive that has at least one word.
func (d *directive) rule() (Rule, error) {
	action, args := d.words[0], d.words[1:d.count]
	rule := Rule{line: action.line}
	switch action.text {
	case "allow":
	case "deny":
		rule.status = http.StatusForbidden
	default:
		return Rule{}, action.errorAt(`a rule starts with "allow" or "deny", in lower case`)
	}
	if len(args) == 0 {
		return Rule{}, action.errorAt(`an address, a CIDR block or "all" must follow`)
	}

	last, args := args[0], args[1:] // last is the last word read so far
	if err := rule.setClients(last.text); err != nil {
		return Rule{}, last.errorAt(err.Error())
	}
	if len(args) > 0 && strings.HasPrefix(args[0].text, "code=") {
		last, args = args[0], args[1:]
		if rule.status == 0 {
			return Rule{}, last.errorAt("only a deny rule has a code")
		}
		var err error
		if rule.status, err = parseCode(last.text[len("code="):]); err != nil {
			return Rule{}, last.errorAt(err.Error())
		}
	}

	switch {
	case len(args) == 0 && d.terminated:
		return rule, nil
	case len(args) == 0 || args[0].text == "allow" || args[0].text == "deny":
		return Rule{}, last.errorAt(`the ";" after it is missing`)
	}
	return Rule{}, args[0].errorAt(`a rule takes one address, CIDR block or "all", then "code=NNN" if it denies, then ";"`)
}

func (r *Rule) setClients(s string) (err error) {
	switch {
	case s == "all":
		r.all = true
	case s == "unix:":
		return errors.New("a client without an IP address is always refused; remove the rule")
	case strings.Contains(s, ","):
		return errors.New("a rule takes one address or CIDR block; write a rule for each")
	case strings.Contains(s, "#"):
		return errors.New(`a comment starts only after a space or ";"`)
	default:
		r.prefix, err = parsePrefix(s)
	}
	return err
}

// errorAt returns an error that names the word and its line.
func (w word) errorAt(cause string) error {
	return fmt.Errorf("line %d: %s: %s", w.line, itext.Quote(w.text), cause)
}
