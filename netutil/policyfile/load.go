package policyfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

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
