package policyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/dialfence/dialfence/internal/configfile"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/strictjson"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

var errEmpty = errors.New("the file has no policy; to refuse everything, write \"posture: AllowlistOnly\"")

// topKeys are the keys of a Policy. A file also has the key "tests".
var topKeys = []string{"posture", "allow", "deny", "namesWithin", "unlistedPorts", "nat64", "scopes", "cluster"}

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

func decode(data []byte) (*file, error) {
	if len(data) > maxBytes {
		return nil, errTooLarge
	}
	content := text.Decode(string(data))
	if err := checkItemCount(content); err != nil {
		return nil, err
	}
	if doc := []byte(content); json.Valid(doc) {
		return decodeJSON(doc)
	}
	f, err := decodeYAML(content)
	if err != nil {
		return nil, explain(content, err)
	}
	return f, nil
}

// decodeJSON takes the tests out of a JSON object, and reads the rest as a Policy.
func decodeJSON(doc []byte) (*file, error) {
	var f file
	var members [][]byte
	var fields []strictjson.Field
	for _, key := range topKeys {
		fields = append(fields, strictjson.Field{Key: key, Decode: func(value []byte) error {
			members = append(members, fmt.Appendf(nil, "%q:%s", key, value))
			return nil
		}})
	}
	fields = append(fields, strictjson.Field{Key: "tests", Decode: f.decodeTests})

	fileErr := strictjson.Fields(doc, fields)
	if fileErr == nil && len(members) == 0 {
		return nil, errEmpty
	}
	policyErr := f.policy.UnmarshalJSON(fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))))
	if err := errors.Join(fileErr, policyErr); err != nil {
		return nil, err
	}
	return &f, nil
}
