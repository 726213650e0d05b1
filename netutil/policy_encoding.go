package netutil

// This file reads and writes a Policy as JSON and YAML. Every decoder, and the
// policy file's JSON Schema, goes through the tables of fields at its top.

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unsafe"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/document"
)

func init() {
	document.PolicyFields = func(p any) document.Fields { return p.(*Policy).fields() }
}

func (p *Policy) fields() document.Fields {
	return document.Fields{{
		Key: "allow", Doc: "The names, addresses and ranges to permit, each with an optional :port.",
		Schema: listSchema, Decode: listDecoder(&p.Allow),
	}, {
		Key: "deny", Doc: "The names, addresses, ranges and classes to refuse, whatever permits them.",
		Schema: listSchema, Decode: listDecoder(&p.Deny),
	}, {
		Key: "posture", Doc: "The classes of address that unlisted destinations and listed names reach.",
		Schema: postureSchema, Decode: p.Posture.decode,
	}, {
		Key: "namesWithin", Doc: "The only addresses that listing a name opens.",
		Schema: listSchema, Decode: p.decodeNamesWithin,
		Lower: func(n *document.Node) error {
			if n.Kind == document.Null { // it was not set
				p.NamesWithin = nil
				return nil
			}
			return p.decodeNamesWithin(n)
		},
	}, {
		Key: "unlistedPorts", Doc: "The only ports of an unlisted destination.",
		Schema: document.OneOrMany(document.Of("integer", "string")), Decode: p.decodeUnlistedPorts,
		Lower: func(n *document.Node) error {
			if n.Kind == document.Null {
				p.UnlistedPorts = nil
				return nil
			}
			return n.Native(&p.UnlistedPorts)
		},
	}, {
		Key: "nat64", Doc: "The network's own NAT64 prefixes.",
		Schema: listSchema, Decode: (*prefixesValue)(&p.NAT64).decode,
	}, {
		Key: "scopes", Doc: "What each scope, usually a namespace, may reach on top of allow.",
		Schema: document.Schema{Type: []string{"object", "null"}, OtherKeys: listSchema}, Decode: p.decodeScopes,
	}, {
		Key: "cluster", Doc: "The cluster's DNS domain and address ranges.",
		Schema: p.Cluster.fields().Schema(), Decode: p.Cluster.decode,
	}}
}

func (c *Cluster) fields() document.Fields {
	return document.Fields{{
		Key: "ranges", Doc: "The pod, Service, node and mesh ranges, which count as Private.",
		Schema: listSchema, Decode: listDecoder(&c.Ranges),
	}, {
		Key: "domain", Doc: "The DNS domain, such as cluster.local.",
		Schema: document.Of("string", "null"), Decode: c.decodeDomain,
	}}
}

func (p *Posture) fields() document.Fields {
	listedNamesOnly := func(n *document.Node) error { return n.Bool(&p.ListedNamesOnly) }
	return document.Fields{{
		Key: "unlisted", Doc: "The classes that any destination may reach.",
		Schema: classesSchema, Decode: p.Unlisted.decode,
	}, {
		Key: "named", Doc: "The further classes that a listed name may resolve to.",
		Schema: classesSchema, Decode: p.Named.decode,
	}, {
		Key: "listedNamesOnly", Doc: "Refuse a name that is not listed, whatever it resolves to.",
		Schema: document.Of("boolean", "null"), Decode: listedNamesOnly, Lower: listedNamesOnly,
	}}
}

var (
	listSchema    = document.OneOrMany(document.Of("string"))
	classesSchema = document.OneOrMany(namesSchema(classNames, `^([\s,;|]|None|%s)*$`))
	postureSchema = document.Schema{AnyOf: []document.Schema{
		namesSchema([]string{PublicOnly().String(), AllowlistOnly().String(), Unrestricted().String()}, `^\s*(%s)\s*$`),
		new(Posture).fields().Schema(),
	}}
)

// namesSchema offers names to an editor, and accepts them in any case and with hyphens, as sameName does.
func namesSchema(names []string, patternFormat string) document.Schema {
	var pattern strings.Builder
	for _, c := range strings.Join(names, "|") {
		if c == '|' {
			pattern.WriteRune(c)
		} else {
			fmt.Fprintf(&pattern, "[%c%c][-_]?", unicode.ToUpper(c), unicode.ToLower(c))
		}
	}
	return document.Schema{AnyOf: []document.Schema{{Enum: names}, {Type: []string{"string"}, Pattern: fmt.Sprintf(patternFormat, &pattern)}}}
}

func listDecoder(list *allowlist.List) func(*document.Node) error {
	return func(n *document.Node) error {
		if n.Kind == document.Null {
			return nil
		}
		return list.UnmarshalYAML(n.Decode)
	}
}

// decodeNamesWithin never gives nil: deleting the last entry must not let names reach more.
func (p *Policy) decodeNamesWithin(n *document.Node) error {
	p.NamesWithin = new(allowlist.List)
	return listDecoder(p.NamesWithin)(n)
}

// decodeUnlistedPorts needs a port, or deleting the last one would open them all.
func (p *Policy) decodeUnlistedPorts(n *document.Node) error {
	err := (*portsValue)(&p.UnlistedPorts).decode(n)
	if err == nil && len(p.UnlistedPorts) == 0 {
		return errors.New("there is no port; remove the key for every port, or choose a posture without unlisted destinations for none")
	}
	return err
}

func (v *portsValue) decode(n *document.Node) error {
	*v = nil
	return n.EachText(v.Set)
}

func (v *prefixesValue) decode(n *document.Node) error {
	*v = nil
	return n.EachText(v.Set)
}

// decodeScopes gives one List to the scopes that have the same node, as through a YAML alias.
func (p *Policy) decodeScopes(n *document.Node) error {
	grants := map[*document.Node]allowlist.List{}
	return n.EachMember(func(name string, value *document.Node) (err error) {
		grant, decoded := grants[value]
		if !decoded {
			err = listDecoder(&grant)(value)
			grants[value] = grant
		}
		if p.Scopes == nil {
			p.Scopes = map[string]allowlist.List{}
		}
		p.Scopes[name] = grant
		return err
	})
}

func (c *Cluster) decodeDomain(n *document.Node) error {
	switch n.Kind {
	case document.Null:
		return nil
	case document.Text:
		return c.setDomain(n.Text)
	}
	return errors.New("write one domain, such as cluster.local")
}

func (p *Posture) decode(n *document.Node) error {
	if n.Kind == document.Text {
		return p.setName(n.Text)
	}
	return p.fields().Decode(n)
}

func (c *Class) decode(n *document.Node) error {
	*c = 0
	if n.Native != nil && n.Native((*uint32)(c)) == nil { // yaml.v3 writes a Class as a number
		return nil
	}
	return n.EachText(c.addNames)
}

func (p *Policy) decode(n *document.Node) error {
	if err := p.fields().Decode(n); err != nil {
		return fmt.Errorf("netutil: invalid policy: %w", err)
	}
	return nil
}

func (c *Cluster) decode(n *document.Node) error { return c.fields().Decode(n) }

// fromJSON replaces *v with the value in data. An error leaves *v as it was, and so does null.
func fromJSON[T any](v *T, data []byte, decode func(*T, *document.Node) error) error {
	n, err := document.FromJSON(data)
	if err != nil || n.Kind == document.Null {
		return err
	}
	var next T
	if err = decode(&next, n); err == nil {
		*v = next
	}
	return err
}

// fromYAML decodes a value over next, a copy of *v, and then stores that. An error leaves *v as it was.
func fromYAML[T any](v *T, next T, read func(any) error, decode func(*T, *document.Node) error) error {
	var n document.Node
	if err := read(&n); err != nil {
		return err
	}
	err := decode(&next, &n)
	if err == nil {
		*v = next
	}
	return err
}

// MarshalJSON writes the policy with the keys posture, allow, deny, namesWithin,
// unlistedPorts, nat64, scopes and cluster. Only posture is always present.
func (p Policy) MarshalJSON() ([]byte, error) {
	type withoutMethods Policy
	return json.Marshal(withoutMethods(p))
}

// UnmarshalJSON replaces p with what MarshalJSON writes, and validates it. A key
// that is unknown or repeated is an error, since ignoring it could drop a rule.
// A list is a string or an array, and a missing posture is the zero Posture.
// An error leaves p as it was, and so does null.
func (p *Policy) UnmarshalJSON(data []byte) error {
	return fromJSON(p, data, func(next *Policy, n *document.Node) error {
		if err := next.decode(n); err != nil {
			return err
		}
		return next.Validate()
	})
}

// UnmarshalYAML reads the keys of [Policy.MarshalJSON] for yaml.v2 and yaml.v3,
// and also what those packages write from a Policy. An unknown key is an error.
// As is usual with them, a field whose key is missing keeps its value. An error
// leaves p as it was. It does not call [Policy.Validate]; [NewDialer] does.
//
// A struct that embeds a Policy inherits this method, which cannot set the
// struct's other fields, so give the field a name. It may have the tag ",inline".
// For a whole file, prefer package policyfile.
func (p *Policy) UnmarshalYAML(decode func(any) error) error {
	return fromYAML(p, p.Clone(), decode, (*Policy).decode)
}

// inlineKeys serves a Policy with the tag ",inline". The YAML packages then skip
// UnmarshalYAML and match the fields' names in lower case, so they would drop these
// two keys without an error. They decode each field in place. inlineKeys is first in
// Policy and has no size, so the address of either field is that of the Policy.
type inlineKeys struct {
	InlineNamesWithin   namesWithinKey   `json:"-" yaml:"namesWithin,omitempty"`
	InlineUnlistedPorts unlistedPortsKey `json:"-" yaml:"unlistedPorts,omitempty"`
}

type (
	namesWithinKey   struct{}
	unlistedPortsKey struct{}
)

func (k *namesWithinKey) UnmarshalYAML(decode func(any) error) error {
	p := (*Policy)(unsafe.Pointer(k))
	return fromYAML(p, *p, decode, (*Policy).decodeNamesWithin)
}

func (k *unlistedPortsKey) UnmarshalYAML(decode func(any) error) error {
	p := (*Policy)(unsafe.Pointer(k))
	return fromYAML(p, *p, decode, (*Policy).decodeUnlistedPorts)
}

// These compile only while inlineKeys is first in Policy and has no size.
var _, _ [0]byte = [unsafe.Offsetof(zeroPolicy.inlineKeys)]byte{}, [unsafe.Sizeof(inlineKeys{})]byte{}

// MarshalJSON writes the keys ranges and domain, each if it is set.
func (c Cluster) MarshalJSON() ([]byte, error) {
	type withoutMethods Cluster
	return json.Marshal(withoutMethods(c))
}

// UnmarshalJSON reads what MarshalJSON writes. An unknown or repeated key is an error.
func (c *Cluster) UnmarshalJSON(data []byte) error { return fromJSON(c, data, (*Cluster).decode) }

// UnmarshalYAML is [Policy.UnmarshalYAML] for a Cluster.
func (c *Cluster) UnmarshalYAML(decode func(any) error) error {
	return fromYAML(c, *c, decode, (*Cluster).decode)
}

// MarshalJSON writes the name of a posture that has one, such as "PublicOnly",
// and otherwise an object with the keys unlisted, named and listedNamesOnly.
func (p Posture) MarshalJSON() ([]byte, error) {
	if name, ok := p.name(); ok {
		return json.Marshal(name)
	}
	type withoutMethods Posture
	return json.Marshal(withoutMethods(p))
}

// UnmarshalJSON reads what MarshalJSON writes. A name may be in any case, and have hyphens.
func (p *Posture) UnmarshalJSON(data []byte) error { return fromJSON(p, data, (*Posture).decode) }

// UnmarshalYAML is [Policy.UnmarshalYAML] for a Posture.
func (p *Posture) UnmarshalYAML(decode func(any) error) error {
	return fromYAML(p, *p, decode, (*Posture).decode)
}

// MarshalJSON writes an array with the name of each class in c.
func (c Class) MarshalJSON() ([]byte, error) { return json.Marshal(c.names()) }

// UnmarshalJSON reads an array of names, or one string of them. They may be in any case, and have hyphens.
func (c *Class) UnmarshalJSON(data []byte) error { return fromJSON(c, data, (*Class).decode) }

// UnmarshalYAML reads the names of classes, or the number that yaml.v3 writes for a Class.
func (c *Class) UnmarshalYAML(decode func(any) error) error {
	return fromYAML(c, *c, decode, (*Class).decode)
}
