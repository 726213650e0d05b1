package policyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/text"
	"github.com/dialfence/dialfence/netutil"
)

const (
	maxBytes = allowlist.MaxBytes
	// maxItems bounds the memory of the YAML reader, which makes a node of each item before any is counted.
	maxItems = 2 * allowlist.MaxEntries
)

var (
	errEmpty    = errors.New("the file has no policy; to refuse everything, write \"posture: AllowlistOnly\"")
	errTooMany  = errors.New("the file has more than the limit of 2,000,000 lines and commas")
	errTooLarge = errors.New("the file is larger than the limit of 64 MiB")
)

// Load reads and validates the policy in a YAML or JSON file of up to 64 MiB.
func Load(path string) (netutil.Policy, error) {
	data, err := read(path)
	if err != nil {
		return netutil.Policy{}, err
	}
	return parseFile(path, data)
}

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxBytes+1))
}

func parseFile(path string, data []byte) (netutil.Policy, error) {
	p, err := Parse(data)
	if err != nil {
		return netutil.Policy{}, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Parse reads and validates a policy in YAML or JSON, with the keys of
// [netutil.Policy.MarshalJSON]. Text without any key is an error, so that an
// emptied file is not mistaken for a policy. So is a second document.
func Parse(data []byte) (netutil.Policy, error) {
	if len(data) > maxBytes {
		return netutil.Policy{}, errTooLarge
	}
	if bytes.Count(data, []byte(","))+max(bytes.Count(data, []byte("\n")), bytes.Count(data, []byte("\r"))) > maxItems {
		return netutil.Policy{}, errTooMany
	}
	doc := []byte(text.Decode(string(data)))
	if !json.Valid(doc) {
		var err error
		if doc, err = yamlToJSON(string(doc)); err != nil {
			return netutil.Policy{}, err
		}
	}
	if bare := strings.Trim(string(doc), "{} \t\r\n"); bare == "" || bare == "null" {
		return netutil.Policy{}, errEmpty
	}
	var p netutil.Policy
	err := json.Unmarshal(doc, &p)
	return p, err
}
