package netpol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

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
	cause := ec.serviceProblem(e)
	if cause == "" && e.Name() != "" && ec.format == formatCilium && !ec.fitsFQDNRule(e) {
		cause = "toFQDNs does not apply to a name inside the cluster, or to one that relies on the search list; give the pod selector and target port behind it"
	}
	ec.missing.causes[e.String()] = cause
	ec.missing.Entries = append(ec.missing.Entries, e)
}

// serviceProblem says why the Service that e names gave no Backend for it. It
// returns "" if Options.Objects has no such Service, or the reason is not known.
func (ec *egressCompiler) serviceProblem(e allowlist.Entry) string {
	const giveTarget = ", so whoever edits it can aim it anywhere; give the pods or the addresses that it may lead to"
	service := ec.serviceOf(e)
	if service == nil {
		return ""
	}
	_, domain, hasDomain := strings.Cut(e.Name(), ".svc.")
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return "this Service is of type ExternalName" + giveTarget
	case !selectsOwnPods(service) && (ec.opts.NoAPIServer || !isAPIServer(service.ObjectMeta)):
		return "this Service has no selector" + giveTarget
	case hasDomain && !ec.isClusterName(e.Name()):
		return "if " + domain + " is the cluster's DNS domain, set it as cluster.domain in the policy"
	}

	var ports []string
	for _, port := range dialablePorts(service) {
		protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if (portSet{portsOf(e)}).contains(uint16(port.Port)) && slices.Contains(ec.protocols, protocol) {
			return ""
		}
		ports = append(ports, fmt.Sprintf("%d/%s", port.Port, protocol))
	}
	if len(ports) == 0 {
		return "this Service declares no TCP or UDP port; give the pod selector and target port behind it"
	}
	return "this Service does not have that port, only " + joinFirst(ports) + "; list the Service's own port, not its target port, and turn UDP on for a UDP port"
}

// serviceOf returns the Service whose name, pod name or ClusterIP e is, or nil.
func (ec *egressCompiler) serviceOf(e allowlist.Entry) *corev1.Service {
	if e.Name() == "" {
		if !isSingleAddr(e) {
			return nil
		}
		return ec.services[rangeOf(e).From().String()]
	}
	short, _, hasSuffix := strings.Cut(e.Name()+".", ".svc.")
	if !hasSuffix {
		if port, _ := e.Ports(); ec.policy.Allow.Rooted(e.Name(), port) {
			return nil // "example.com." is not the Service example in the namespace com
		}
		return ec.services[e.Name()]
	}
	if _, parent, _ := strings.Cut(short, "."); strings.Contains(parent, ".") {
		short = parent // without the pod's label
	}
	return ec.services[short]
}
