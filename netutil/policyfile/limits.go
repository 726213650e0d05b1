package policyfile

import (
	"errors"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
)

const (
	// maxItems limits the memory that a file can take. The YAML package builds a
	// node for every item before any can be counted, so they are counted in the text.
	maxItems = 2 * allowlist.MaxEntries

	// maxDepth is deeper than any policy. It also stops an alias that contains itself.
	maxDepth = 8
)

var (
	errTooMany         = errors.New("the file has more than the limit of 2,000,000 lines and commas")
	errTooManyBrackets = errors.New("the file has more than the limit of 2,000,000 opening brackets")
	errExpansion       = errors.New("with its aliases expanded, the file is larger than the limit of 2,000,000 entries or 128 MiB; " +
		"scopes share a list at no cost only if they have exactly the same entries, so move common ones to allow")
)

// checkItemCount refuses text that could make too many YAML nodes. Each item
// needs a line end, a comma or a bracket, once checkLines has refused "- - a".
func checkItemCount(content string) error {
	count := func(marks ...string) (n int) {
		for _, mark := range marks {
			n += strings.Count(content, mark)
		}
		return n
	}
	switch {
	case count(",", "\n", "\r", "\u0085", "\u2028", "\u2029")-count("\r\n") > maxItems:
		return errTooMany
	case count("[", "{") > maxItems:
		return errTooManyBrackets
	}
	return nil
}
