package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dialfence/dialfence/denycode"
)

// A source says where the rules come from. One of rules and ingress is set.
type source struct {
	rules, ingress, configMap string // paths
	name, prefix              string
}

// load reads the rules. Warnings may come with an error, and often explain it.
func (s source) load() (denycode.Rules, []*denycode.AnnotationError, error) {
	if s.rules != "" {
		text, err := readFile(s.rules)
		if err != nil {
			return denycode.Rules{}, nil, err
		}
		rules, err := denycode.ParseRules(text)
		return rules, nil, inFile(s.rules, err)
	}

	reader := denycode.AnnotationReader{Prefix: s.prefix}
	if s.configMap != "" {
		configMap, err := readObject(s.configMap, "ConfigMap", "")
		if err != nil {
			return denycode.Rules{}, nil, err
		}
		reader.Defaults = configMap.Data
	}
	ingress, err := readObject(s.ingress, "Ingress", s.name)
	if err != nil {
		return denycode.Rules{}, nil, err
	}
	rules, err := reader.Rules(ingress.Metadata.Annotations)
	if err == nil && rules.String() == "allow all;" {
		// Whoever starts a filter means to filter, so this is a slip of the keyboard.
		rules, err = denycode.Rules{}, errors.New("metadata.annotations has no allowlist and no denylist, so everyone would be permitted")
	}
	return rules, reader.Warnings(ingress.Metadata.Annotations), inFile(s.ingress, err)
}

func readFile(path string) (string, error) {
	const limit = 64 << 20
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if len(data) > limit {
		return "", fmt.Errorf("%s: larger than %d MiB", path, limit>>20)
	}
	return string(data), err
}

func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}
