package policyfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/internal/document"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

var errEmpty = errors.New("the file has no policy; to refuse everything, write \"posture: AllowlistOnly\"")

// policyKeys are the keys of a Policy. A file also has the key "tests".
var policyKeys = document.PolicyFields(new(netutil.Policy)).Keys()

// Load is [Parse] for a file. It also logs each of [netutil.Policy.Warnings] with log/slog.
func Load(path string) (netutil.Policy, error) {
	data, err := configfile.Read(path)
	if err != nil {
		return netutil.Policy{}, err
	}
	p, err := Parse(data)
	if err != nil {
		return netutil.Policy{}, fmt.Errorf("%s: %w", path, err)
	}
	for _, warning := range p.Warnings() {
		logWarning(path, warning)
	}
	return p, nil
}

func logWarning(path, warning string) {
	slog.Warn("the policy may not do what was meant", "file", path, "warning", warning)
}

// Parse reads and validates a policy of up to 64 MiB in YAML or JSON, and runs
// its tests. If one fails, the error matches [ErrTestFailed]. Parse logs nothing.
//
// Text without a policy is an error, so that an emptied file is not mistaken for
// one. So is a second YAML document.
func Parse(data []byte) (netutil.Policy, error) {
	f, err := decode(data)
	if err != nil {
		return netutil.Policy{}, err
	}
	var failures errlist.List
	for _, t := range f.tests {
		failures.Add(t.run(&f.policy))
	}
	if err := failures.Err(); err != nil {
		return netutil.Policy{}, err
	}
	return f.policy, nil
}

// A Report is everything that [Inspect] found in a well-formed file.
type Report struct {
	Policy   netutil.Policy
	Tests    int      // how many tests the file has
	Failures []error  // one for each test that failed; each matches ErrTestFailed
	Warnings []string // from Policy.Warnings
}

// Inspect is [Parse] for a program that reports on a file: only a malformed file
// is an error, and failed tests and warnings are in the Report. Do not enforce
// a policy whose Report has Failures.
func Inspect(data []byte) (*Report, error) {
	f, err := decode(data)
	if err != nil {
		return nil, err
	}
	report := &Report{Policy: f.policy, Tests: len(f.tests), Warnings: f.policy.Warnings()}
	for _, t := range f.tests {
		if err := t.run(&f.policy); err != nil {
			report.Failures = append(report.Failures, err)
		}
	}
	return report, nil
}

// A file is the content of a policy file.
type file struct {
	policy netutil.Policy
	tests  []test
}

func (f *file) fields() document.Fields {
	return append(document.PolicyFields(&f.policy), document.Field{
		Key: "tests", Doc: "What the policy must permit and refuse. A file whose tests fail does not load.",
		Schema: document.Schema{Type: []string{"array", "null"}, Items: new(new(test).fields().Schema())}, Decode: f.decodeTests,
	})
}

// Schema returns the JSON Schema of a policy file, with which an editor can
// complete and check one. It checks keys and types; [Parse] checks the entries.
func Schema() []byte {
	schema := new(file).fields().Schema()
	schema.Dialect, schema.Description = "http://json-schema.org/draft-07/schema#", "A dialfence egress policy."
	data, _ := json.MarshalIndent(schema, "", "  ") // every Schema encodes
	return append(data, '\n')
}

func decode(data []byte) (*file, error) {
	if len(data) > configfile.MaxBytes {
		return nil, configfile.ErrTooLarge
	}
	content := text.Decode(string(data))
	if err := checkItemCount(content); err != nil {
		return nil, err
	}
	if root, err := document.FromJSON([]byte(content)); err == nil {
		return decodeRoot(root)
	}
	root, err := parseYAML(content)
	if err != nil {
		return nil, explain(content, err)
	}
	f, err := decodeRoot(root)
	return f, explain(content, err)
}

func decodeRoot(root *document.Node) (*file, error) {
	var f file
	if err := f.fields().Decode(root); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(root.Keys, func(key string) bool { return key != "tests" }) {
		return nil, errEmpty
	}
	return &f, f.policy.Validate()
}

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

// Options configure [Follow].
type Options struct {
	// Interval is the time between two reads of the file. The default is 1 s.
	Interval time.Duration

	// OnError is told once about each content that was not applied, and why. The
	// default logs it with log/slog.
	OnError func(error)

	// OnWarning gets each of [netutil.Policy.Warnings] for a policy that was
	// applied. The default logs it with log/slog.
	OnWarning func(warning string)
}

// Follow calls apply with the policy in a file, and again whenever its content
// changes, until ctx ends. It blocks. opts may be nil.
//
// It reads by path each time, so it follows the symbolic links that a mounted
// ConfigMap swaps. It acts only on content that two reads in a row found, so a
// change takes up to two intervals.
//
// On Linux it waits while a writer has the file open. Elsewhere, replace the file
// by renaming a finished one over it, as the kubelet does.
//
// A file that is missing, empty or invalid, or whose tests fail, is reported and
// not applied, which leaves the last good policy in force.
//
// The file is the whole policy. To keep flags or grants from elsewhere, have
// apply merge them in before it calls SetPolicy.
func Follow(ctx context.Context, path string, apply func(netutil.Policy) error, opts *Options) {
	var o Options
	if opts != nil {
		o = *opts
	}
	if o.Interval <= 0 {
		o.Interval = time.Second
	}
	if o.OnError == nil {
		o.OnError = func(err error) { slog.ErrorContext(ctx, "keeping the last good policy", "error", err) }
	}

	if o.OnWarning == nil {
		o.OnWarning = func(warning string) { logWarning(path, warning) }
	}

	configfile.Follow(ctx, path, o.Interval, func(data []byte, err error) {
		if err == nil {
			err = applyFile(path, data, apply, o.OnWarning)
		}
		if err != nil {
			o.OnError(err)
		}
	})
}

func applyFile(path string, data []byte, apply func(netutil.Policy) error, warn func(string)) error {
	p, err := Parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	warnings := p.Warnings() // before apply, which may change p's maps
	if err := apply(p); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, warning := range warnings {
		warn(warning)
	}
	return nil
}
