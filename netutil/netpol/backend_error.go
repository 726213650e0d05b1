package netpol

import (
	"fmt"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
)

// maxShown is how many entries an error or a warning names.
const maxShown = 20

// A BackendError lists what a network policy cannot express without a [Backend].
type BackendError struct {
	// Entries are names, wildcards and Service addresses: entries of Allow, of a
	// scope or of NamesWithin, or the host and port of a proxy.
	Entries []allowlist.Entry

	causes        map[string]string // by the text of each entry; "" stands for the usual cause
	bypassesProxy bool              // some entries are here only because they may resolve into NO_PROXY
}

// Error names the first 20 entries, and says what each needs.
func (e *BackendError) Error() string {
	var lines []string
	for _, entry := range e.Entries[:min(len(e.Entries), maxShown)] {
		lines = append(lines, fmt.Sprintf("netpol: %s: %s", entry, e.cause(entry)))
	}
	if more := len(e.Entries) - maxShown; more > 0 {
		lines = append(lines, fmt.Sprintf("netpol: and %d more", more))
	}
	if e.bypassesProxy {
		lines = append(lines, "netpol: a name bypasses the proxy if it resolves to an address in NO_PROXY or a link-local one; if none does, leave those out of Posture.Named or NamesWithin")
	}
	return strings.Join(lines, "\n")
}

func (e *BackendError) cause(entry allowlist.Entry) string {
	switch cause := e.causes[entry.String()]; {
	case cause != "":
		return cause
	case entry.Name() == "":
		return "a NetworkPolicy never sees a Service address; give the pod selector and target port behind it"
	}
	return "a NetworkPolicy has no names; give the pod selector and target port behind it, or set NamesWithin to the addresses that it leads to outside the Service CIDRs"
}

// needsBackend records that an entry cannot be compiled without a Backend.
func (ec *egressCompiler) needsBackend(e allowlist.Entry) {
	if _, ok := ec.missing.causes[e.String()]; ok {
		return
	}
	var cause string
	switch {
	case e.Name() == "" && isSingleAddr(e):
		cause = ec.unusable[rangeOf(e).From().String()]
	case e.Name() != "":
		service, _, _ := strings.Cut(e.Name(), ".svc.")
		cause = ec.unusable[strings.TrimSuffix(service, ".svc")]
		if cause == "" && ec.format == formatCilium && !ec.fitsFQDNRule(e) {
			cause = "toFQDNs does not apply to a name inside the cluster, or to one that relies on the search list; give the pod selector and target port behind it"
		}
	}
	ec.missing.causes[e.String()] = cause
	ec.missing.Entries = append(ec.missing.Entries, e)
}
