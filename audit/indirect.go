package audit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/internal/fieldpath"
	"github.com/dialfence/dialfence/internal/jsonvalue"
)

var (
	// settingsWords end the name of a map whose keys the operator interprets.
	settingsWords = newWordSet(`metadata config configuration param parameter option setting property spec`)
	// connectionWords, in the name of a reference, say that what it refers to describes a connection.
	connectionWords = newWordSet(`connection kubeconfig authentication`)
	// credentialWords, in the name of a reference, say that what it refers to holds no address.
	credentialWords = newWordSet(`ca cert certificate tls ssl password token key user username pull signing`)

	referenceWords  = newWordSet(`ref reference secret from env file selector`)
	mentionsAddress = regexp.MustCompile(`\b(urls?|uris?|address|endpoint|kubeconfig|connection (string|details))\b`)
)

// The text around the path in the one note that has a path.
const (
	overridesStart = "The Secret may hold a destination that overrides "
	overridesEnd   = ", and admission does not read it."
)

// indirection says how n can lead to a destination that admission does not
// see, or returns "" if it probably cannot.
func indirection(n *node) string {
	switch {
	case n.parent == nil && n.IsFreeForm() && !n.has("spec"):
		return "The whole resource is free-form, so any part of it may be a destination."
	case n.parent == nil:
		return ""
	case n.IsFreeForm() && n.Type() != jsonvalue.List, isSettings(n):
		return "It is free-form: the CRD does not say which of its keys are destinations."
	case n.has("name", "port") && slices.Contains(n.words(), "service"):
		return "It names a Service, and an ExternalName Service leads anywhere."
	case !isReference(n):
		return ""
	}

	words := n.words()
	switch {
	case notDialedWords.hasAny(words), credentialWords.hasAny(words) && !slices.Contains(words, "url"):
		return ""
	case destinationWords.hasAny(words), slices.Contains(words, "kube") && slices.Contains(words, "config"):
		return "The destination is in what it refers to, which admission does not read."
	case connectionWords.hasAny(words), mentionsAddress.MatchString(n.summary()):
		return "What it refers to may hold a destination, which admission does not read."
	}
	if words[0] != "secret" {
		return ""
	}
	if overridden := destinationBeside(n); overridden != nil {
		return overridesStart + overridden.path().String() + overridesEnd
	}
	return ""
}

// isSettings tells a map of settings from labels, annotations and headers.
func isSettings(n *node) bool {
	isOneServer := destinationWords[n.lastWord()] // such as smtpServer: {host: a, port: "25"}
	return n.Child(fieldpath.EachValue).Type() == jsonvalue.String && (settingsWords.has(n.lastWord()) || isOneServer)
}

// isReference reports whether n names a Secret, another object, a file or an environment variable.
func isReference(n *node) bool {
	words := n.words()
	if len(words) > 1 && words[len(words)-1] == "name" {
		words = words[:len(words)-1] // as in proxySecretName
	}
	isNamedSo := len(words) > 1 && referenceWords.has(words[len(words)-1])
	if n.isString() {
		return isNamedSo
	}
	return n.has("name", "key") || n.has("secretRef") && len(n.Steps()) <= 2 || n.has("secretKeyRef") ||
		n.Type() == jsonvalue.Object && (isNamedSo || strings.EqualFold(n.step, "secret"))
}

func destinationBeside(n *node) *node {
	for _, sibling := range n.field().parent.children() {
		if isDestination(sibling) {
			return sibling
		}
	}
	return nil
}
