package netutil

import (
	"cmp"
	"slices"
	"sort"

	"github.com/dialfence/dialfence/allowlist"
)

// A portSpan is a range of ports, with both ends included.
type portSpan struct{ first, last uint16 }

// portSpans are ascending and do not overlap.
type portSpans []portSpan

func portsOf(e allowlist.Entry) portSpan {
	first, last := e.Ports()
	return portSpan{first, last}
}

// addressPorts returns the ports of each address entry of a list.
func addressPorts(list allowlist.List) []portSpan {
	var spans []portSpan
	for e := range list.All() {
		if e.Name() == "" {
			spans = append(spans, portsOf(e))
		}
	}
	return spans
}

// mergePorts sorts spans in place, and returns their union.
func mergePorts(spans []portSpan) portSpans {
	slices.SortFunc(spans, func(a, b portSpan) int { return cmp.Compare(a.first, b.first) })
	var merged portSpans
	for _, span := range spans {
		if n := len(merged); n > 0 && span.first <= merged[n-1].last {
			merged[n-1].last = max(merged[n-1].last, span.last)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

// overlaps reports whether s has any port of span.
func (s portSpans) overlaps(span portSpan) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].last >= span.first })
	return i < len(s) && s[i].first <= span.last
}
