package admission

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/dialfence/dialfence/internal/admissionpolicy"
	"github.com/dialfence/dialfence/internal/crdschema"
	"github.com/dialfence/dialfence/internal/policytable"
	"github.com/dialfence/dialfence/netutil"
	"github.com/dialfence/dialfence/validate"
)

// Options are the settings of [Generate] and [NewChecker].
type Options struct {
	// Fields are the fields to guard. The default is those of the kind's profile or,
	// if it has none, the destinations that package audit finds.
	Fields []Field

	// Adjust changes only the paths that it names. Its entries for a path replace the
	// others; with When, only for that case. Immutable alone is added to them.
	Adjust []Field

	// MaxItems, unless it is 0, limits each list or map that holds a guarded field and has no limit in its CRD.
	MaxItems int

	// Help ends each refusal. It says, for example, where to ask for a new destination.
	Help string

	// Actions and NamespaceSelector are as in [validate.AdmissionOptions].
	Actions           []admissionv1.ValidationAction
	NamespaceSelector *metav1.LabelSelector
}

// ParseNamespaceSelector reads a label selector as kubectl's --selector does, for
// [Options.NamespaceSelector]. Unlike [metav1.ParseToLabelSelector], it takes a!=b.
func ParseNamespaceSelector(text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	parts := make([]string, len(requirements))
	for i, r := range requirements {
		parts[i] = r.String()
		if r.Operator() == selection.NotEquals {
			parts[i] = fmt.Sprintf("%s notin (%s)", r.Key(), r.ValuesUnsorted()[0])
		}
	}
	return metav1.ParseToLabelSelector(strings.Join(parts, ","))
}

// A Result is the admission policies, with what an admin should know about them.
type Result struct {
	// Policies has the objects for each CRD that has a guarded field. Their name is
	// that of the CRD after "dialfence.".
	Policies []validate.Admission

	// Each of these is a list of sentences.
	Guarded   []string // the fields that the policies check, and how
	Limits    []string // what the policies refuse only because of its size
	Uncovered []string // the fields that can still lead to a destination
	Warnings  []string // settings that may not do what was meant

	// Unguarded has the kind and path of those of Uncovered that look like destinations
	// themselves, as after an upgrade of the operator. Guard or ignore each.
	Unguarded []string
}

// Objects returns all that is to be installed.
func (r *Result) Objects() (objects []runtime.Object) {
	for _, a := range r.Policies {
		objects = append(objects, a.Objects...)
	}
	return objects
}

// YAML returns the Objects as one file for kubectl apply.
func (r *Result) YAML() ([]byte, error) { return admissionpolicy.YAML(r.Objects()) }

// ErrNothingGuarded is in the error of [Generate] if no field is a destination or forbidden.
var ErrNothingGuarded = errors.New("the policy would guard nothing")

// Generate returns admission policies under which the resources of crds, in every
// served version, can name only destinations that policy permits. A resource's
// namespace is the name of its scope. opts may be nil.
//
// A field of opts that its CRD lacks is an error, and so is a result that guards nothing.
func Generate(crds []CRD, policy netutil.Policy, opts *Options) (*Result, error) {
	gen, err := newGenerator(&policy, cmp.Or(opts, &Options{}))
	if err != nil {
		return nil, err
	}
	kinds, err := guardsOf(crds, gen.opts, false)
	if err != nil {
		return nil, err
	}
	confines := false
	for _, k := range kinds {
		if gen.describe(k); len(k.guards) == 0 {
			continue
		}
		if err := gen.addPolicy(k); err != nil {
			return nil, fmt.Errorf("admission policy for %s: %w", k.crd.definition.Kind, err)
		}
		confines = confines || slices.ContainsFunc(k.guards, (*guard).confines)
	}
	if !confines {
		return nil, errNothingGuarded(gen.Uncovered)
	}
	return &gen.Result, nil
}

// A generator collects the Result.
type generator struct {
	Result
	policy *netutil.Policy
	opts   *Options
	table  *policytable.Table
	labels map[string]string
	help   string
	said   map[string]bool // the sentences of the Result
}

// maxHelp leaves room for the rest in the 5 KiB of a message.
const maxHelp = 1000

func newGenerator(policy *netutil.Policy, opts *Options) (*generator, error) {
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	gen := &generator{policy: policy, opts: opts, said: map[string]bool{}}
	gen.Warnings = postureWarnings(policy)
	if help := strings.Join(strings.Fields(opts.Help), " "); len(help) > maxHelp {
		return nil, fmt.Errorf("the help text has %d bytes; shorten it to %d", len(help), maxHelp)
	} else if help != "" {
		gen.help = ". " + help
	}

	data, err := json.Marshal(policy)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(data)
	gen.labels = map[string]string{"app.kubernetes.io/managed-by": "dialfence", "dialfence/policy-hash": hex.EncodeToString(hash[:8])}

	if gen.table, err = policytable.New(policy); errors.Is(err, policytable.ErrTooLarge) {
		err = errTooLarge
	}
	return gen, err
}

// addPolicy adds the admission policy of one kind to the result.
func (gen *generator) addPolicy(k *kindGuards) error {
	d := &k.crd.definition
	w := policyWriter{crd: k.crd, table: gen.table, help: gen.help, Policy: admissionpolicy.Policy{
		Name: "dialfence." + k.crd.name(), Labels: gen.labels,
		Group: d.Group, Version: gen.versionToMatch(k), Kind: d.Kind, Plural: d.Plural, Removable: true,
		Actions: gen.opts.Actions, NamespaceSelector: gen.opts.NamespaceSelector,
	}}
	if err := w.write(slices.Concat(k.guards, k.implicit)); err != nil {
		return err
	}
	built, err := w.Build()
	if err != nil {
		return err
	}
	gen.Policies = append(gen.Policies, validate.Admission(built))

	// A client-side apply keeps a copy of the object in an annotation.
	data, err := json.Marshal(built.Objects[0])
	if len(data) > apivalidation.TotalAnnotationSizeLimitB*9/10 {
		gen.say(&gen.Warnings, "the policy %s has %d KiB; install it with kubectl apply --server-side", w.Name, len(data)>>10)
	}
	return err
}

// versionToMatch returns the version to which the API server should convert each
// object, if a webhook gives the guarded fields other paths and one version has them all.
func (gen *generator) versionToMatch(k *kindGuards) string {
	hasAll := func(v crdschema.Version) bool {
		return !slices.ContainsFunc(k.guards, func(g *guard) bool {
			return slices.Contains(g.skipped, k.crd.definition.Group+"/"+v.Name) || slices.ContainsFunc(g.readPaths(), v.Schema.Lacks)
		})
	}
	if !k.crd.definition.HasConversionWebhook() {
		return admissionpolicy.AnyVersion
	}
	i := slices.IndexFunc(k.crd.served, hasAll)
	if i < 0 {
		if len(gen.opts.Fields) > 0 {
			gen.say(&gen.Warnings, "%s: no version has all of the fields, so each is checked only in the versions that have its path; list the path that it has in each version", k.crd.definition.Kind)
		}
		return admissionpolicy.AnyVersion
	}
	complete := k.crd.served[i]
	if slices.ContainsFunc(k.crd.served, func(v crdschema.Version) bool { return !hasAll(v) || v.Schema.HasFieldsBeyond(complete.Schema) }) {
		return complete.Name
	}
	return admissionpolicy.AnyVersion
}
