package denycode

import (
	"fmt"
	"regexp"

	"github.com/dialfence/dialfence/internal/text"
)

// useForwardAuth ends an error about something that a proxy's own configuration cannot express.
const useForwardAuth = `use forward-auth instead ("dialfence forward-auth" or Filter.ForwardAuth)`

var (
	// nginx's default hash buckets hold variable names of up to 46 bytes.
	idPattern             = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	renderedHeaderPattern = regexp.MustCompile(`^[A-Za-z0-9-]{1,128}$`)
)

// filterToRender returns the Filter that a proxy's configuration should behave like.
// It checks the text that will be copied into that configuration.
func filterToRender(id string, r Rules, opts *FilterOptions) (*Filter, error) {
	if !idPattern.MatchString(id) {
		return nil, fmt.Errorf("id %s: use 1 to 32 lower-case letters, digits and underscores", text.Quote(id))
	}
	f, err := NewFilter(r, opts)
	if err != nil {
		return nil, err
	}
	if !renderedHeaderPattern.MatchString(f.finder.header) {
		return nil, fmt.Errorf("client header %s: a proxy's configuration takes only names of letters, digits and hyphens", text.Quote(f.finder.header))
	}
	return f, nil
}
