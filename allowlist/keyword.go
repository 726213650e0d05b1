package allowlist

import (
	"iter"
	"strings"
)

// keywords maps the words that proxies, firewalls and CNIs have for a set of
// addresses, without their hyphens and underscores, to one word for each set.
var keywords = func() map[string]string {
	m := map[string]string{}
	for _, row := range []string{
		"private privateranges privatenetworks privatenets privateips privateip rfc1918 rfc4193 uniquelocal internal intranet lan local localnet cluster incluster remotenode",
		"public external internet wan world",
		"loopback tolocalhost",
		"linklocal tolinklocal",
		"metadata imds",
		"reserved multicast broadcast bogons",
		"all any default defaults everything anywhere always",
		"none nothing never",
	} {
		words := strings.Fields(row)
		for _, word := range words {
			m[word] = words[0]
		}
	}
	return m
}()

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// keyword returns the set of addresses that e's name is a word for, or "".
func (e *entry) keyword() string {
	if e.name == "" || e.wildcard || strings.Contains(e.name, ".") {
		return ""
	}
	return keywords[withoutSeparators.Replace(e.name)]
}

// A keywordEntry is an entry without a trailing dot whose name is a keyword.
type keywordEntry struct {
	keyword string
	entry   *entry
}

func findKeywords(names []entry) (found []keywordEntry) {
	for i := range names {
		if keyword := names[i].keyword(); keyword != "" && !names[i].rooted {
			found = append(found, keywordEntry{keyword, &names[i]})
		}
	}
	return found
}

// Keywords yields the entries that other tools read as a set of addresses, such
// as "private_ranges" or "external". Each comes with one of the words private,
// public, loopback, linklocal, metadata, reserved, all and none.
//
// The List matches them only as names. A netutil.Policy refuses those addresses
// too if the entry is in Deny. An entry with a trailing dot is no keyword.
func (l List) Keywords() iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) {
		if l.set == nil {
			return
		}
		for _, k := range l.set.indexed().keywords {
			if !yield(k.keyword, Entry{k.entry}) {
				return
			}
		}
	}
}
