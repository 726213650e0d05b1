package netutil

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/text"
)

// MarshalJSON writes the policy with the keys posture, allow, deny, namesWithin,
// unlistedPorts, nat64 and scopes. Only posture is always present.
func (p Policy) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Posture       Posture                   `json:"posture"`
		Allow         allowlist.List            `json:"allow,omitzero"`
		Deny          allowlist.List            `json:"deny,omitzero"`
		NamesWithin   *allowlist.List           `json:"namesWithin,omitempty"`
		UnlistedPorts []uint16                  `json:"unlistedPorts,omitempty"`
		NAT64         []netip.Prefix            `json:"nat64,omitempty"`
		Scopes        map[string]allowlist.List `json:"scopes,omitempty"`
	}(p))
}

// UnmarshalJSON replaces p with what MarshalJSON writes, and validates it. A key
// that is unknown or repeated is an error, since ignoring it could drop a rule.
// A list is a string or an array, and a missing posture is the zero Posture.
// An error leaves p as it was, and so does null.
func (p *Policy) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var next Policy
	err := decodeFields(data, map[string]func([]byte) error{
		"posture": next.Posture.UnmarshalJSON,
		"allow":   next.Allow.UnmarshalJSON,
		"deny":    next.Deny.UnmarshalJSON,
		"namesWithin": func(data []byte) error {
			// A key whose last entry was deleted must not widen what names reach.
			next.NamesWithin = new(allowlist.List)
			return next.NamesWithin.UnmarshalJSON(data)
		},
		"unlistedPorts": func(data []byte) error {
			err := decodeItems(data, (*portsValue)(&next.UnlistedPorts).Set)
			if err == nil && len(next.UnlistedPorts) == 0 {
				// Nor may deleting the last port open them all.
				err = errors.New("there is no port; remove the key for every port, or choose a posture without unlisted destinations for none")
			}
			return err
		},
		"nat64": func(data []byte) error { return decodeItems(data, (*prefixesValue)(&next.NAT64).Set) },
		"scopes": func(data []byte) error {
			return decodeObject(data, func(name string, data []byte) error {
				var grant allowlist.List
				if next.Scopes == nil {
					next.Scopes = make(map[string]allowlist.List)
				}
				err := grant.UnmarshalJSON(data)
				next.Scopes[name] = grant
				return err
			})
		},
	})
	if err != nil {
		return fmt.Errorf("netutil: invalid policy: %w", err)
	}
	if err := next.Validate(); err != nil {
		return err
	}
	*p = next
	return nil
}

// MarshalJSON writes the name of a posture that has one, such as "PublicOnly",
// and otherwise an object with the keys unlisted, named and listedNamesOnly.
func (p Posture) MarshalJSON() ([]byte, error) {
	if name, ok := p.name(); ok {
		return json.Marshal(name)
	}
	return json.Marshal(struct {
		Unlisted        Class `json:"unlisted"`
		Named           Class `json:"named"`
		ListedNamesOnly bool  `json:"listedNamesOnly"`
	}(p))
}

// UnmarshalJSON reads what MarshalJSON writes. A name may be in any case, and have hyphens.
func (p *Posture) UnmarshalJSON(data []byte) error {
	var name string
	if string(data) != "null" && json.Unmarshal(data, &name) == nil {
		return p.setName(name)
	}
	var next Posture
	err := decodeFields(data, map[string]func([]byte) error{
		"unlisted": next.Unlisted.UnmarshalJSON,
		"named":    next.Named.UnmarshalJSON,
		"listedNamesOnly": func(data []byte) error {
			if json.Unmarshal(data, &next.ListedNamesOnly) != nil {
				return errors.New("write true or false, without quotes")
			}
			return nil
		},
	})
	if err == nil {
		*p = next
	}
	return err
}

// MarshalJSON writes an array with the name of each class in c.
func (c Class) MarshalJSON() ([]byte, error) { return json.Marshal(c.names()) }

// UnmarshalJSON reads an array of names, or one string of them. They may be in any case, and have hyphens.
func (c *Class) UnmarshalJSON(data []byte) error {
	var next Class
	err := decodeItems(data, next.addNames)
	if err == nil {
		*c = next
	}
	return err
}

// decodeFields reads an object whose keys are among those of fields.
func decodeFields(data []byte, fields map[string]func([]byte) error) error {
	return decodeObject(data, func(key string, value []byte) error {
		decode, ok := fields[key]
		if !ok {
			return fmt.Errorf("unknown key; the keys are %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		return decode(value)
	})
}

// decodeObject calls member for each key of an object, and gathers the errors.
// Unlike encoding/json, it minds case and does not let a repeated key win.
func decodeObject(data []byte, member func(key string, value []byte) error) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	switch open, err := dec.Token(); {
	case err != nil:
		return err
	case open == nil:
		return nil
	case open != json.Delim('{'):
		return errors.New("expected keys with values")
	}
	var errs []error
	for seen := map[string]bool{}; dec.More(); {
		token, err := dec.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return err
		}
		key, _ := token.(string)
		if seen[key] {
			err = errors.New("the key is repeated; merge the two")
		} else {
			err = member(key, value)
		}
		if seen[key] = true; err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", text.Quote(key), err))
		}
	}
	if _, err := dec.Token(); err != nil {
		return err
	}
	return errors.Join(errs...)
}

// decodeItems calls add with the text of a string or number, or of each one in an array.
func decodeItems(data []byte, add func(string) error) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		items = []json.RawMessage{data}
	}
	for _, item := range items {
		s := string(item)
		if strings.HasPrefix(s, `"`) {
			if err := json.Unmarshal(item, &s); err != nil {
				return err
			}
		}
		if err := add(s); err != nil {
			return err
		}
	}
	return nil
}
