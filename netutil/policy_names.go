package netutil

// This file has the names of postures and classes in files and flags.

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dialfence/dialfence/internal/text"
)

var namedPostures = []struct {
	name    string
	posture Posture
}{
	{"PublicOnly", PublicOnly()},
	{"AllowlistOnly", AllowlistOnly()},
	{"Unrestricted", Unrestricted()},
}

func (p Posture) name() (string, bool) {
	for _, named := range namedPostures {
		if named.posture == p {
			return named.name, true
		}
	}
	return "", false
}

// String returns the name of a posture that has one, and its fields otherwise.
func (p Posture) String() string {
	if name, ok := p.name(); ok {
		return name
	}
	return fmt.Sprintf("{unlisted: %s, named: %s, listedNamesOnly: %t}", p.Unlisted, p.Named, p.ListedNamesOnly)
}

func (p *Posture) setName(name string) error {
	for _, named := range namedPostures {
		if sameName(name, named.name) {
			*p = named.posture
			return nil
		}
	}
	return fmt.Errorf("%s is not a posture; write PublicOnly, AllowlistOnly or Unrestricted", text.Quote(name))
}

// addNames adds the classes that s names to c.
func (c *Class) addNames(s string) error {
	for _, name := range splitItems(strings.ReplaceAll(s, "|", ",")) {
		i := slices.IndexFunc(classNames, func(known string) bool { return sameName(name, known) })
		if i >= 0 {
			*c |= 1 << i
		} else if !sameName(name, Class(0).String()) {
			return fmt.Errorf("%s is not a class; write %s", text.Quote(name), strings.Join(classNames, ", "))
		}
	}
	return nil
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// sameName reports whether typed spells known, as "link-local" does "LinkLocal".
func sameName(typed, known string) bool {
	return strings.EqualFold(withoutSeparators.Replace(strings.TrimSpace(typed)), known)
}

// splitItems splits at commas, semicolons and white space, as allowlist.Parse does.
func splitItems(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}
