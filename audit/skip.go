package audit

import (
	"slices"
	"strings"
)

var (
	// notDialedObjects hold addresses that Kubernetes or the operator serves, or only compares.
	notDialedObjects = newWordSet(`acl affinity externaldoc banner branding hostname httproute lifecycle listener match
		owner podtemplate requestredirect route securitycontext subject toleration urlrewrite`)
	// servedWords begin or end the name of an object that says where a workload is reached.
	servedWords = newWordSet(`expose exposed exposure ingress`)
	// notDialedTypes identify types by their fields. Most are those of Kubernetes that CRDs embed.
	notDialedTypes = [][]string{
		{"containers", "ephemeralContainers"},   // PodSpec
		{"image", "terminationMessagePath"},     // Container
		{"httpGet", "tcpSocket"},                // Probe
		{"nfs", "name"},                         // Volume
		{"nfs", "csi"},                          // VolumeSource
		{"server", "path", "readOnly"},          // NFSVolumeSource
		{"clusterIP", "externalIPs"},            // ServiceSpec
		{"nameservers", "searches"},             // PodDNSConfig
		{"hostnames", "ip"},                     // HostAlias
		{"matchLabels"},                         // LabelSelector
		{"limits", "requests"},                  // ResourceRequirements
		{"accessModes", "volumeName"},           // PersistentVolumeClaimSpec
		{"fieldRef", "secretKeyRef"},            // EnvVarSource
		{"configMapRef", "secretRef", "prefix"}, // EnvFromSource
		{"locality", "postalCode"},              // the subject of a certificate
		{"grants", "hosts"},                     // a database account, with the hosts that may log in
		{"scopes", "uris"},                      // a resource that an OAuth server protects
	}
)

// isNotDialed reports whether nothing below n is dialed by the operator. The
// probes and volumes of a pod are the kubelet's, which a pod's own admission governs.
func isNotDialed(n *node) bool {
	switch {
	case n.parent == nil:
		return false
	case n.isString():
		return false
	case n.lastWord() == "status":
		return true
	case n.parent.parent == nil:
		return n.step == "metadata"
	}
	words := n.words()
	return notDialedObjects.has(strings.Join(words, "")) || servedWords.has(words[0]) || servedWords.has(n.lastWord()) ||
		slices.ContainsFunc(notDialedTypes, func(fields []string) bool { return n.has(fields...) })
}
