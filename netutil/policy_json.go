package netutil

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/strictjson"
)

// MarshalJSON writes the policy with the keys posture, allow, deny, namesWithin,
// unlistedPorts, nat64, scopes and cluster. Only posture is always present.
func (p Policy) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Posture       Posture                   `json:"posture"`
		Allow         allowlist.List            `json:"allow,omitzero"`
		Deny          allowlist.List            `json:"deny,omitzero"`
		NamesWithin   *allowlist.List           `json:"namesWithin,omitempty"`
		UnlistedPorts []uint16                  `json:"unlistedPorts,omitempty"`
		NAT64         []netip.Prefix            `json:"nat64,omitempty"`
		Scopes        map[string]allowlist.List `json:"scopes,omitempty"`
		Cluster       Cluster                   `json:"cluster,omitzero"`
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
	err := strictjson.Fields(data, []strictjson.Field{
		{Key: "allow", Decode: next.Allow.UnmarshalJSON},
		{Key: "deny", Decode: next.Deny.UnmarshalJSON},
		{Key: "posture", Decode: next.Posture.UnmarshalJSON},
		{Key: "namesWithin", Decode: func(data []byte) error {
			// An empty list is not nil: deleting the last entry must not let names reach more.
			next.NamesWithin = new(allowlist.List)
			return next.NamesWithin.UnmarshalJSON(data)
		}},
		{Key: "unlistedPorts", Decode: func(data []byte) error {
			return next.setUnlistedPorts(func(add func(string) error) error { return decodeItems(data, add) })
		}},
		{Key: "nat64", Decode: func(data []byte) error { return decodeItems(data, (*prefixesValue)(&next.NAT64).Set) }},
		{Key: "scopes", Decode: func(data []byte) error { return strictjson.Object(data, next.decodeScope) }},
		{Key: "cluster", Decode: next.Cluster.UnmarshalJSON},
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

func (p *Policy) decodeScope(name string, data []byte) error {
	var grant allowlist.List
	if err := grant.UnmarshalJSON(data); err != nil {
		return err
	}
	if p.Scopes == nil {
		p.Scopes = make(map[string]allowlist.List)
	}
	p.Scopes[name] = grant
	return nil
}

// setUnlistedPorts replaces UnlistedPorts with the ports that eachItem passes to
// its argument. None is an error, or deleting the last port would open them all.
func (p *Policy) setUnlistedPorts(eachItem func(add func(string) error) error) error {
	p.UnlistedPorts = nil
	err := eachItem((*portsValue)(&p.UnlistedPorts).Set)
	if err == nil && len(p.UnlistedPorts) == 0 {
		return errors.New("there is no port; remove the key for every port, or choose a posture without unlisted destinations for none")
	}
	return err
}

// MarshalJSON writes the keys ranges and domain, each if it is set.
func (c Cluster) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Ranges allowlist.List `json:"ranges,omitzero"`
		Domain string         `json:"domain,omitempty"`
	}(c))
}

// UnmarshalJSON reads what MarshalJSON writes. An unknown or repeated key is an error.
func (c *Cluster) UnmarshalJSON(data []byte) error {
	var next Cluster
	err := strictjson.Fields(data, []strictjson.Field{
		{Key: "ranges", Decode: next.Ranges.UnmarshalJSON},
		{Key: "domain", Decode: func(data []byte) error {
			var domain string
			if json.Unmarshal(data, &domain) != nil {
				return errors.New("write one domain, such as cluster.local")
			}
			return next.setDomain(domain)
		}},
	})
	if err == nil {
		*c = next
	}
	return err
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
	err := strictjson.Fields(data, []strictjson.Field{
		{Key: "unlisted", Decode: next.Unlisted.UnmarshalJSON},
		{Key: "named", Decode: next.Named.UnmarshalJSON},
		{Key: "listedNamesOnly", Decode: func(data []byte) error {
			if json.Unmarshal(data, &next.ListedNamesOnly) != nil {
				return errors.New("write true or false, without quotes")
			}
			return nil
		}},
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
