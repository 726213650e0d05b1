package validate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	dnsLabelPattern     = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	dnsSubdomainPattern = dnsLabelPattern + `(\.` + dnsLabelPattern + `)*`
	labelValuePattern   = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	maxQualifiedName    = 253 + len("/") + 63
)

// upstream adapts a check of apimachinery, whose own messages quote its regular expressions.
func upstream(check func(string) []string) func(string) error {
	return func(s string) error { return errorUnless(len(check(s)) == 0) }
}

func bounded(most int, pattern string) func(string) string {
	return func(v string) string { return fmt.Sprintf("size(%s) <= %d && %s", v, most, matches(v, pattern)) }
}

// DNSSubdomain asks for the name of most kinds of object, such as a Secret or a
// ConfigMap: an RFC 1123 subdomain in lower case.
func DNSSubdomain() Rule {
	return newRule(defaultLength(253), syntax("a Kubernetes object name",
		": lower-case letters, digits, '-' and '.', with a letter or digit at each end and around each dot",
		upstream(validation.IsDNS1123Subdomain), bounded(253, `^`+dnsSubdomainPattern+`$`)))
}

// DNSLabel asks for the name of a Service or a Namespace: an RFC 1123 label in lower case.
func DNSLabel() Rule {
	return newRule(defaultLength(63), syntax("a DNS label",
		": lower-case letters, digits and '-', with a letter or digit at each end",
		upstream(validation.IsDNS1123Label), bounded(63, `^`+dnsLabelPattern+`$`)))
}

// LabelValue asks for the value of a label, which may be empty.
func LabelValue() Rule {
	return newRule(defaultLength(63), syntax("a label value",
		": ASCII letters, digits, '-', '_' and '.', with a letter or digit at each end",
		upstream(validation.IsValidLabelValue), celPattern(`^(`+labelValuePattern+`)?$`)))
}

// QualifiedName asks for the key of a label or a taint: a name with an optional
// DNS prefix, as in example.com/role.
func QualifiedName() Rule {
	return newRule(defaultLength(maxQualifiedName), syntax("a qualified name",
		": up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional lower-case prefix such as example.com/",
		upstream(validation.IsQualifiedName), celQualifiedName))
}

func celQualifiedName(v string) string {
	return matches(v, `^(`+dnsSubdomainPattern+`/)?`+labelValuePattern+`$`) + " && !" + matches(v, `^[^/]{254}`)
}

// unreserved is NotReserved, but for a list that may be empty.
func unreserved(prefixes []string) Rule {
	if len(prefixes) == 0 {
		return Rule{}
	}
	return NotReserved(prefixes...)
}

// Labels asks for a map of labels in which no key starts with a reserved prefix,
// such as "kubernetes.io/". Give it a [MaxItems].
func Labels(reserved ...string) Rule {
	return All(Keys(QualifiedName(), unreserved(reserved)), Values(LabelValue()))
}

// Annotations asks for a map of annotations, within Kubernetes' 256 KiB, in
// which no key starts with a reserved prefix. Give it a [MaxItems].
func Annotations(reserved ...string) Rule {
	key := syntax("an annotation key",
		": up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional prefix such as example.com/",
		func(s string) error { return upstream(validation.IsQualifiedName)(lowerASCII(s)) },
		func(v string) string { return celQualifiedName(v + ".lowerAscii()") })
	value := check{
		shape: aString, doc: "any text", message: "must be a string", keywords: schemaNode{}, cost: flatCost(10),
		test: func(any, site) field.ErrorList { return nil },
		cel:  func(_ *celEnv, v string) string { return "type(" + v + ") == string" },
	}
	return All(Keys(newRule(defaultLength(maxQualifiedName), key), unreserved(reserved)), Values(newRule(value)), newRule(annotationsSize()))
}

func annotationsSize() check {
	const limit = apivalidation.TotalAnnotationSizeLimitB
	doc := fmt.Sprintf("at most %d KiB in all", limit>>10)
	return check{
		shape: anObject, doc: doc, message: "must have " + doc, notInCRD: true,
		cost: func(entries int) int { return entries*visitCost + limit/5 },
		test: func(v any, s site) field.ErrorList {
			size := 0
			for key, value := range v.(map[string]any) {
				text, _ := value.(string)
				size += len(key) + len(text)
			}
			if size > limit {
				return field.ErrorList{field.TooLong(s.path, "", limit)}
			}
			return nil
		},
		cel: func(_ *celEnv, v string) string {
			return fmt.Sprintf("%s.map(k, %[1]s[k] != null, size(bytes(k)) + size(bytes(%[1]s[k]))).sum() <= %d", v, limit)
		},
	}
}

// Taints asks for a list of Node taints, unique by key and effect, in which no
// key starts with a reserved prefix. Give it a [MaxItems].
func Taints(reserved ...string) Rule {
	added := At("timeAdded", Timestamp())
	for i := range added.checks {
		added.checks[i].optional = true
	}
	return All(
		Unique("key", "effect"),
		Each(
			At("key", Required(), QualifiedName(), unreserved(reserved)),
			At("value", LabelValue()),
			At("effect", Required(), Enum("NoSchedule", "PreferNoSchedule", "NoExecute")),
			added,
		),
	)
}

// APIGroups asks for an apiVersion, group/version, whose group is one of groups.
// The group "" is the core group, whose apiVersion is the version alone.
func APIGroups(groups ...string) Rule {
	if err := checkTexts(groups); err != nil {
		return badRule("APIGroups: %w", err)
	}
	prefixes := make([]string, len(groups))
	for i, group := range groups {
		if group == "" {
			continue
		}
		if len(validation.IsDNS1123Subdomain(group)) > 0 {
			return badRule("APIGroups: %q is not an API group", clip(group))
		}
		prefixes[i] = regexp.QuoteMeta(group + "/")
	}
	groups = slices.Clone(groups)
	parse := func(s string) error {
		group, version, grouped := strings.Cut(s, "/")
		if !grouped {
			group, version = "", s
		}
		return errorUnless(grouped == (group != "") && slices.Contains(groups, group) && len(validation.IsDNS1035Label(version)) == 0)
	}
	c := syntax("group/version, the group being one of "+listed(groups), ", and the version a name such as v1beta1",
		parse, celPattern(`^(`+strings.Join(prefixes, "|")+`)[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`))
	c.distinct = identity(groups)
	return newRule(defaultLength(maxQualifiedName), c)
}

// PerNamespace asks for one of the strings that an administrator has bound to
// the object's namespace. With no bindings at all it permits everything; with
// any, a namespace that has none is refused everything. No message shows the
// bindings.
func PerNamespace(bindings map[string][]string) Rule {
	bound := map[string][]string{}
	most := 0
	for namespace, values := range bindings {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return badRule("PerNamespace: %q is not the name of a namespace", clip(namespace))
		}
		if err := checkTexts(values); err != nil && len(values) > 0 {
			return badRule("PerNamespace: %s: %w", namespace, err)
		}
		bound[namespace], most = slices.Compact(slices.Sorted(slices.Values(values))), max(most, len(values))
	}
	const message = "is not bound to this namespace; use a value that is, or ask an administrator to bind it"
	return newRule(check{
		shape: aString, doc: "bound to the object's namespace, if any binding is configured", message: message,
		unique: true, notInCRD: true, cost: flatCost(most + 10*len(bound) + 100),
		test: func(v any, s site) field.ErrorList {
			if _, found := slices.BinarySearch(bound[s.namespace], v.(string)); found || len(bound) == 0 {
				return nil
			}
			return field.ErrorList{field.Forbidden(s.path, fmt.Sprintf("%q %s", clip(v.(string)), message))}
		},
		cel: func(env *celEnv, v string) string {
			if len(bound) == 0 {
				return "true"
			}
			var rows []string
			for _, namespace := range slices.Sorted(maps.Keys(bound)) {
				if len(bound[namespace]) > 0 {
					rows = append(rows, quote(namespace)+": "+celList(bound[namespace], quote))
				}
			}
			if len(rows) == 0 {
				return "false"
			}
			table := env.constant("bindings", "{"+strings.Join(rows, ", ")+"}")
			return fmt.Sprintf("%s in %s[?%s].orValue([])", v, table, celNamespace)
		},
	})
}
