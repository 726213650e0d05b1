// Package schema tests the policy file's JSON Schema with a real validator.
package schema

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/netutil/policyfile"
)

func validate(t *testing.T, policy string) error {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(policyfile.Schema()))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("policy.json", doc))
	var value any
	require.NoError(t, yaml.Unmarshal([]byte(policy), &value), policy)
	return compiler.MustCompile("policy.json").Validate(value)
}

func TestEveryPolicyInTheManualPasses(t *testing.T) {
	block, isPolicy := regexp.MustCompile("(?s)```yaml\n(.*?)```"), regexp.MustCompile(`(?m)\A(\s*#.*\n)*\s*posture:`)
	count := 0
	require.NoError(t, filepath.WalkDir("../../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".tools" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".md" && entry.Name() != "policy.yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		candidates := [][]string{{"", string(text)}}
		for _, match := range append(candidates, block.FindAllStringSubmatch(string(text), -1)...) {
			if policy := match[1]; isPolicy.MatchString(policy) {
				count++
				require.NoError(t, validate(t, policy), path)
				_, err := policyfile.Parse([]byte(policy))
				require.NoError(t, err, path)
			}
		}
		return err
	}))
	require.GreaterOrEqual(t, count, 5)
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	for policy, valid := range map[string]bool{
		`{posture: allowlist-only, allow: "a b", deny: [c, null], namesWithin: [], unlistedPorts: [80, "443"], scopes: {a: null, b: [c]}}`: true,
		`{posture: {unlisted: "public, link-local", named: [Private], listedNamesOnly: true}, nat64: "64:ff9b:1::/96"}`:                    true,
		`{allow: a, cluster: {domain: k.local, ranges: 34.0.0.0/8}, tests: [{deny: "b:1", address: 10.0.0.1, scope: 7}]}`:                  true,

		`{alow: a}`:                            false,
		`{posture: Public}`:                    false,
		`{posture: {unlisted: [Privat]}}`:      false,
		`{posture: {listedOnly: true}}`:        false,
		`{cluster: {range: 10.0.0.0/8}}`:       false,
		`{scopes: [a]}`:                        false,
		`{allow: [{a: 80}]}`:                   false,
		`{allow: a, tests: [{refuse: "a:1"}]}`: false,
	} {
		_, err := policyfile.Parse([]byte(policy))
		require.Equal(t, valid, err == nil, "%s: %v", policy, err)
		err = validate(t, policy)
		require.Equal(t, valid, err == nil, "%s: %v", policy, err)
	}
}
