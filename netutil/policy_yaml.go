package netutil

// This file serves the YAML packages that do not go through JSON, such as
// yaml.v3. By default they would match lower-case field names and ignore every
// other key, so that "namesWithin" would be dropped without an error.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/errlist"
	"github.com/dialfence/dialfence/internal/strictjson"
	"github.com/dialfence/dialfence/internal/text"
)

// UnmarshalYAML reads the keys of [Policy.MarshalJSON] for yaml.v2 and yaml.v3,
// and also what those packages write from a Policy. An unknown key is an error.
// As is usual with them, a field whose key is missing keeps its value. An error
// leaves p as it was. It does not call [Policy.Validate]; [NewDialer] does.
//
// Give the Policy a key of its own. A struct that embeds a Policy inherits this method,
// which cannot set the struct's other fields. A named field with the tag ",inline" does
// not use this method, so the keys namesWithin and unlistedPorts are silently ignored;
// KnownFields(true) on the decoder makes them errors. For a whole file, prefer package
// policyfile.
func (p *Policy) UnmarshalYAML(decode func(any) error) error {
	next := p.Clone()
	err := decodeYAMLFields(decode, map[string]func(yamlValue) error{
		"posture": into(&next.Posture),
		"cluster": into(&next.Cluster),
		"allow":   into(&next.Allow),
		"deny":    into(&next.Deny),
		"scopes":  into(&next.Scopes),
		"namesWithin": func(v yamlValue) error {
			next.NamesWithin = new(allowlist.List) // as in JSON, the key without entries opens nothing
			return v.decode(next.NamesWithin)
		},
		"unlistedPorts": func(v yamlValue) error { return next.setUnlistedPorts(v.eachItem) },
		"nat64": func(v yamlValue) error {
			next.NAT64 = nil
			return v.eachItem((*prefixesValue)(&next.NAT64).Set)
		},

		// Under the keys that these packages write, null and [] mean "not set".
		"nameswithin": func(v yamlValue) error {
			next.NamesWithin = nil
			return v.decode(&next.NamesWithin)
		},
		"unlistedports": into(&next.UnlistedPorts),
	})
	if err != nil {
		return fmt.Errorf("netutil: invalid policy: %w", err)
	}
	*p = next
	return nil
}

// UnmarshalYAML is [Policy.UnmarshalYAML] for a Posture.
func (p *Posture) UnmarshalYAML(decode func(any) error) error {
	var name string
	if decode(&name) == nil {
		return p.setName(name)
	}
	next := *p
	err := decodeYAMLFields(decode, map[string]func(yamlValue) error{
		"unlisted":        into(&next.Unlisted),
		"named":           into(&next.Named),
		"listedNamesOnly": into(&next.ListedNamesOnly),
		"listednamesonly": into(&next.ListedNamesOnly),
	})
	if err == nil {
		*p = next
	}
	return err
}

// UnmarshalYAML reads the names of classes, or the number that yaml.v3 writes for a Class.
func (c *Class) UnmarshalYAML(decode func(any) error) error {
	var next Class
	if decode((*uint32)(&next)) != nil {
		if err := (yamlValue{decode}).eachItem(next.addNames); err != nil {
			return err
		}
	}
	*c = next
	return nil
}

// UnmarshalYAML is [Policy.UnmarshalYAML] for a Cluster.
func (c *Cluster) UnmarshalYAML(decode func(any) error) error {
	next := *c
	err := decodeYAMLFields(decode, map[string]func(yamlValue) error{
		"ranges": into(&next.Ranges),
		"domain": func(v yamlValue) error {
			if err := v.decode(&next.Domain); err != nil {
				return err
			}
			return next.setDomain(next.Domain)
		},
	})
	if err == nil {
		*c = next
	}
	return err
}

// A yamlValue is a value that has not been decoded yet, like a json.RawMessage.
type yamlValue struct {
	decoder func(any) error // nil for null
}

func (v *yamlValue) UnmarshalYAML(decode func(any) error) error {
	v.decoder = decode
	return nil
}

// decode stores the value in target. null leaves target as it is.
func (v yamlValue) decode(target any) error {
	if v.decoder == nil {
		return nil
	}
	return v.decoder(target)
}

// eachItem calls add with the text of a scalar, or of each one in a sequence.
func (v yamlValue) eachItem(add func(string) error) error {
	var scalar string
	if v.decode(&scalar) == nil {
		return add(scalar)
	}
	var items []string
	if err := v.decode(&items); err != nil {
		return err
	}
	return add(strings.Join(items, ","))
}

// into returns a function that decodes a value into target.
func into[T any](target *T) func(yamlValue) error {
	return func(v yamlValue) error { return v.decode(target) }
}

// decodeYAMLFields reads a mapping whose keys are among those of fields.
func decodeYAMLFields(decode func(any) error, fields map[string]func(yamlValue) error) error {
	var values map[string]yamlValue
	if err := decode(&values); err != nil {
		return err
	}
	var errs errlist.List
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var err error
		switch field, known := fields[key]; {
		case !known:
			err = fmt.Errorf("%w; if the key belongs to a struct that embeds this type, give the embedded field a name",
				strictjson.UnknownKey(slices.Sorted(maps.Keys(fields))))
		case seen[strings.ToLower(key)]:
			err = errors.New("the key is given in both of its spellings; remove one")
		default:
			err = field(values[key])
		}
		seen[strings.ToLower(key)] = true
		if err != nil {
			errs.Add(fmt.Errorf("%s: %w", text.Quote(key), err))
		}
	}
	return errs.Err()
}
