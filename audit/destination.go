package audit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

// What the words of a field's name say of it. The last word is the best signal.
var (
	// destinationWords end the name of a destination.
	destinationWords = newWordSet(`url uri endpoint address addr host hostname hostport fqdn server
		broker proxy nameserver dsn webhook`)
	// ambiguousWords end the name of a destination only if the description or the default agrees.
	ambiguousWords = newWordSet(`backend base bootstrap collector connection destination gateway instance ip issuer link
		location master node origin provider registry relay remote resolver service sink site source target`)
	// likelyWords are like ambiguousWords, but also count when there is no description.
	likelyWords = newWordSet(`api mirror peer seed upstream`)
	// otherWords end the name of something else, whatever its description says.
	otherWords = newWordSet(`alias annotation audience bucket bundle ca cert certificate cidr class duration email env file header href
		id image interval key kind label method mode name namespace param parameter password path pattern policy port prefix
		protocol query ref regex regexp region san scheme scope secret selector suffix tag timeout token type user username version`)
	// notDialedWords, before the last word, mark an address that is listened on, shown to people or only compared.
	notDialedWords = newWordSet(`advertise advertised allowed avatar bind frontend help home icon ingress issuing known
		listen local logo logout no non permit redirect route runbook self sni street thumb thumbnail trusted use`)
	// otherAddressWords, before "address", mark one that is not a server's.
	otherAddressWords = newWordSet(`email from hw mac net pci sender`)
	// trailingWords say how a value is given, so the word before them says what it is.
	trailingWords = newWordSet(`list override`)
	// linkingWords end a phrase: "the timeout for the endpoint" is no endpoint.
	linkingWords = newWordSet(`a an and as at by for from if in of on or that the this to when which with`)
	// valueWords name the literal in an object such as {value, secretRef}.
	valueWords = newWordSet(`value plain inline`)
)

// What the last words of a name say together, when joined by spaces.
var (
	// destinationPhrases end the name of a destination, although their last word alone does not.
	destinationPhrases = regexp.MustCompile(`\b(connection string|host port|host and ports?)$`)
	// notDialedPhrases end the name of a workload's own address. "IP addresses" are those
	// of a certificate or a pool far more often than of servers.
	notDialedPhrases = regexp.MustCompile(`(^| )(external url|public (url|uri|base url)|(load)?balancer ip|ip addresses)$`)
	hostNamePhrase   = regexp.MustCompile(`(^| )host name$`)
)

// What the first sentence of a description says.
var (
	mentionsDestination = regexp.MustCompile(`\b(urls?|uris?|host ?names?|endpoints?|address(es)?|fqdn|(domain|dns) name|server list)\b|://|host>?:<?port`)
	// definesDestination matches "X is the URL of", and has the words before "URL" as its group.
	definesDestination = regexp.MustCompile(`^(?:\S+ )?(?:is |are |specifies |defines |sets |configures |contains |holds )?(?:the |an? )?(?:list of )?((?:\S+ ){0,3}?)` +
		`(?:urls?|uris?|endpoints?|hostname|(?:or ip )?address|fqdn)(?: or (?:\S+ )?\S+)?(?: (?:of|to|for|where|used|from|at)\b|$)`)
	// saysDialed outweighs the signs that an address is not dialed.
	saysDialed        = regexp.MustCompile(`\bconnection (string|url|uri)\b|\b(url|endpoint|hosts?) to (call|connect|download|fetch|post|probe|push|send)\b`)
	deniesDestination = regexp.MustCompile(`\b(listens? (on|to)|to listen|to bind|binds? to|(bind|listening|e-?mail|mac) address(es)?|host header|` +
		`subject alternative|ingress|to expose|(is|be) exposed|public.facing|public host ?names?|advertised?|redirect(ed|s)? (to|users?)|to redirect|` +
		`ocsp|(is|be|url) (shown|displayed)|iss claim|backlink|website|homepage|to (assign|identify|reserve)|hosts? from which)\b`)
	describesPath = regexp.MustCompile(`(\beg|default|example):? (is |to )?["']?/|\b(uri|url|http|request|relative) path\b|^(\S+ is )?(the )?path (of|on|to|for)\b`)
	describesName = regexp.MustCompile(`\b(key|field|resource|object|secret) name\b|^(\S+ ){0,4}(name of (the|an?)|references? to) `)
	patternOfURL  = regexp.MustCompile(`^[\^(]*(\?:)?[a-z|?()\[\]]*:(//|\\/\\/)`)
	startsAsURL   = regexp.MustCompile(`^[a-z+]+://`)
)

// What any sentence says.
var (
	givesHostAsExample = regexp.MustCompile(`\b(examples?|e\.g|such as|defaults to)\b.{0,30}\.(com|net|org)\b`)
	defaultsToWildcard = regexp.MustCompile(`\bdefault.{0,12}\b0\.0\.0\.0\b`)
)

// isDestination reports whether n is a string that the operator probably dials.
func isDestination(n *node) bool {
	if !n.isString() || n.parent == nil || n.step == fieldpath.EachValue && !destinationWords.hasPlural(n.lastWord()) {
		return false
	}
	if valueWords.has(n.step) && !n.parent.has("name") && n.parent.parent != nil {
		n = n.parent
	}
	words := subject(n.words())
	last := words[len(words)-1]
	isDescribed := !otherWords.has(last) && n.mayDescribeAddress()
	isInObjectReference := n.parent.has("apiVersion", "kind", "name", "namespace")
	switch {
	case len(n.List("enum")) > 0, isInObjectReference:
		return false
	case isDescribed && saysDialed.MatchString(n.summary()):
		return true
	case !seemsDestination(n, words, isDescribed), n.owner().step == "images" && !mentionsURL.MatchString(last): // such as images.proxy
		return false
	}
	return !nameRulesOut(words) && !descriptionRulesOut(n) && !isIdentity(n) && !isKubeletRegistry(n) && !isOAuthClientURL(n)
}

// seemsDestination reports whether anything speaks for n, whose name has these words.
// Unless isDescribed, its description defines no address.
func seemsDestination(n *node, words []string, isDescribed bool) bool {
	name, last := strings.Join(words, " "), words[len(words)-1]
	switch {
	case destinationWords.has(last), destinationPhrases.MatchString(name):
		return true
	case hostNamePhrase.MatchString(name):
		return !strings.Contains(n.summary(), "certificate")
	case repositoryWords.has(last):
		return isFetchedRepository(n)
	case otherWords.has(last):
		return false
	case likelyWords.has(last) && n.summary() == "":
		return true
	case ambiguousWords.has(last), likelyWords.has(last):
		// A registry with a bare host as its example is usually the kubelet's.
		return looksLikeURL(n) || mentionsDestination.MatchString(n.summary()) || last != "registry" && givesHostAsExample.MatchString(n.description())
	}
	return looksLikeURL(n) || isDescribed && isDefinedAsDestination(n.summary())
}

// mayDescribeAddress is true wherever saysDialed or definesDestination matches, and spares most fields those.
func (n *node) mayDescribeAddress() bool {
	description := strings.ToLower(n.field().keyword("description"))
	return slices.ContainsFunc([]string{"url", "uri", "endpoint", "host", "address", "fqdn", "connection"}, func(word string) bool {
		return strings.Contains(description, word)
	})
}

// isDefinedAsDestination reports whether the subject of summary is an address.
func isDefinedAsDestination(summary string) bool {
	match := definesDestination.FindStringSubmatch(summary)
	if match == nil {
		return false
	}
	qualifiers := strings.Fields(match[1])
	return !linkingWords.hasAny(qualifiers) && !otherAddressWords.hasAny(qualifiers)
}

// subject returns the words of a name up to the one that says what the value is:
// "server" of serverList and server2, and "api url" of apiURLForAgents.
func subject(words []string) []string {
	if i := slices.Index(words, "for"); i > 0 {
		words = words[:i]
	}
	if len(words) > 1 && trailingWords[words[len(words)-1]] {
		words = words[:len(words)-1]
	}
	last := len(words) - 1
	return append(words[:last:last], strings.TrimRight(words[last], "0123456789"))
}

// nameRulesOut reports whether the words of a name are those of an address that is not dialed.
func nameRulesOut(words []string) bool {
	last, qualifiers := words[len(words)-1], words[:len(words)-1]
	isOtherAddress := strings.HasPrefix(last, "addr") && otherAddressWords.hasAny(qualifiers)
	return notDialedPhrases.MatchString(strings.Join(words, " ")) || notDialedWords.hasAny(qualifiers) || isOtherAddress
}

// descriptionRulesOut reports whether n is described as an address that is not dialed, a path, or an object's name.
func descriptionRulesOut(n *node) bool {
	summary := n.summary()
	isPath := describesPath.MatchString(summary) && !strings.Contains(n.description(), "://") && n.lastWord() != "url"
	isName := describesName.MatchString(summary) && !mentionsDestination.MatchString(summary) &&
		!mentionsSourceRepository.MatchString(summary) && !mentionsImageRepository.MatchString(summary) && !strings.Contains(summary, "name of the host ")
	isListenedOn := defaultsToWildcard.MatchString(n.description()) || strings.HasPrefix(n.keyword("default"), "0.0.0.0")
	return deniesDestination.MatchString(summary) || isPath || isName || isListenedOn
}

func looksLikeURL(n *node) bool {
	format := n.keyword("format")
	return format == "uri" || format == "url" || patternOfURL.MatchString(n.keyword("pattern")) || startsAsURL.MatchString(n.keyword("default"))
}

var (
	// identityNames are the whole names of fields that say what something is called
	// more often than where to reach it.
	identityNames = newWordSet(`hostname fqdn ip ipaddress ipaddr hostip`)
	// serverWords end the name of an object that describes a server.
	serverWords = newWordSet(`backend connection database db endpoint external ldap master proxy remote server smtp target upstream`)
	// loginWords are in the name of a field that a client needs, and that a name or a record does not.
	loginWords = newWordSet(`port user username password credential secret`)
	// applicationURLs are the whole names of an application's own URL.
	applicationURLs = newWordSet(`appurl baseurl rooturl weburl`)

	mentionsServer  = regexp.MustCompile(`\b(connect(s|ing|ion)?|reach|remote|servers?|database|proxy|instance|api|scrape|transfer)\b`)
	mentionsIngress = regexp.MustCompile(`\b(ingress|route) (resource|object|host)|\bingress/route\b|\bnodeport\b|\bcertificate is valid`)
)

// isIdentity reports whether n is the name or IP address that is given to
// something, such as a pod, an Ingress or a network interface.
func isIdentity(n *node) bool {
	name := strings.Join(n.words(), "")
	isHost := name == "host" || name == "hosts"
	switch {
	case !isHost && !identityNames.has(name):
		return false
	case mentionsIngress.MatchString(n.description()), n.field().parent.has("ingressClassName") && !hasLoginBeside(n):
		return true
	case isHost:
		return false
	}
	return !hasLoginBeside(n) && !serverWords.has(n.owner().lastWord()) && !mentionsServer.MatchString(n.summary())
}

// isOAuthClientURL reports whether n is where browsers find an application that is registered as an OAuth client.
func isOAuthClientURL(n *node) bool {
	object := n.field().parent
	return applicationURLs.has(strings.Join(n.words(), "")) && (object.has("redirectUris") || object.has("redirectURIs"))
}

// hasLoginBeside reports whether the object around n also has a port or credentials.
func hasLoginBeside(n *node) bool {
	return slices.ContainsFunc(n.field().parent.children(), func(sibling *node) bool {
		return loginWords.hasAny(sibling.words())
	})
}

var (
	// repositoryWords end the name of a repository.
	repositoryWords = newWordSet(`repo repository`)
	// sourceWords mark a repository of something other than images, which the kubelet does not read.
	sourceWords = newWordSet(`chart git helm maven source`)
	// imageWords, before "registry", mark one of container images, unlike a schema registry.
	imageWords = newWordSet(`container docker image`)

	mentionsSourceRepository = regexp.MustCompile(`\b(git|helm|chart|maven|source control) repo(s|sitory|sitories)?\b`)
	mentionsImageRepository  = regexp.MustCompile(`\b(image|oci) repo(sitory)?\b`)
	mentionsPullingImages    = regexp.MustCompile(`\bpull(ing)? (\w+ ){0,2}images\b|\bimages (are|will be) pulled\b`)
)

// isFetchedRepository tells a repository that the operator reads from an image
// that the kubelet pulls, and from a repository's name at a service such as GitHub.
func isFetchedRepository(n *node) bool {
	summary, object := n.summary(), n.field().parent
	switch {
	case mentionsSourceRepository.MatchString(summary), sourceWords.hasAny(n.words()):
		return true
	case isContainerImage(n):
		return false
	case mentionsDestination.MatchString(summary), mentionsImageRepository.MatchString(summary):
		return true
	}
	return !object.has("owner") && (sourceWords.has(n.owner().lastWord()) || object.has("branch") || object.has("revision"))
}

// isContainerImage reports whether n is part of the image of a pod that the operator creates.
func isContainerImage(n *node) bool {
	return strings.Contains(n.summary(), "container") || hasPullSettingBeside(n) || n.field().parent.has("tag") && n.owner().lastWord() == "image"
}

// isKubeletRegistry reports whether n is the address of the registry that pods' images come from.
func isKubeletRegistry(n *node) bool {
	words := n.words()
	i := slices.Index(words, "registry")
	if i < 0 {
		return false
	}
	isOfImages := i == 0 || imageWords.has(words[i-1])
	return isOfImages && hasPullSettingBeside(n) || mentionsPullingImages.MatchString(n.summary())
}

func hasPullSettingBeside(n *node) bool {
	return slices.ContainsFunc([]string{"pullPolicy", "imagePullPolicy", "imagePullSecrets"}, func(name string) bool { return n.field().parent.has(name) })
}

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
	case n.Type()&(jsonvalue.Object|jsonvalue.List) == 0:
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

var (
	mentionsURL      = regexp.MustCompile(`\b(urls?|uris?)\b|://`)
	mentionsHostPort = regexp.MustCompile(`(host(name)?|ip|address)[>_]*:[<_]*port`)
	mentionsList     = regexp.MustCompile(`comma|separated by`)
	schemeIsOptional = regexp.MustCompile(`without (a |the )?(scheme|protocol)|\b(image|registry)\b`)
)

// formOf returns how the destination at n is written, and for a bare host the
// path of its port. When the CRD leaves a doubt, it gives the most lenient form,
// which checks the host just as strictly.
func formOf(n *node) (form, portField string) {
	last, description := n.lastWord(), n.description()
	isURL := mentionsURL.MatchString(description)
	switch {
	case looksLikeURL(n):
		return "url", ""
	case mentionsList.MatchString(description) && isURL:
		return "url-or-host", ""
	case (strings.HasPrefix(last, "url") || strings.HasPrefix(last, "uri")) && !schemeIsOptional.MatchString(description):
		return "url", ""
	case isURL:
		return "url-or-host", ""
	case mentionsHostPort.MatchString(description) && n.step != fieldpath.EachItem && (mentionsList.MatchString(description) || strings.HasSuffix(last, "s") && last != "address"):
		return "brokers", ""
	case mentionsHostPort.MatchString(description) && !strings.Contains(description, "optional"):
		return "hostport", ""
	}
	if port := portBeside(n); port != nil && last != "proxy" && last != "endpoint" {
		return "host", port.path().String()
	}
	return "url-or-host", ""
}

// portBeside returns the port that goes with a host: port for host, smtpPort for smtpHost.
func portBeside(n *node) *node {
	words := n.words()
	want := strings.Join(words[:len(words)-1], "") + "port"
	for _, sibling := range n.parent.children() {
		if strings.Join(sibling.words(), "") == want {
			return sibling
		}
	}
	return nil
}
