package netutil

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/dialfence/dialfence/allowlist"
	"github.com/dialfence/dialfence/internal/host"
	"github.com/dialfence/dialfence/internal/text"
)

// A Decision is the result of checking one destination. The zero Decision is a refusal.
type Decision struct {
	Allowed bool
	Listed  bool // permitted by an entry of Allow, not by the posture alone
	Revoked bool // a change of policy closed a connection or ended a dial for this
	Reason  Reason

	// Class is the class of Addr, as [Policy.Classify] gives it. It is 0 for a name checked without an address.
	Class Class
	// Host is the name, in ASCII, or "" for an address given literally.
	Host string
	// Addr has no zone and is not IPv4-mapped. For a name checked without an address, it has only the port.
	Addr netip.AddrPort
	// Entry is the entry of Allow, Deny or the scope that decided, if one did.
	Entry allowlist.Entry
	// Scope is the scope that the destination was checked for, or "".
	Scope string

	// Candidate is the decision of the policy given to [Dialer.SetCandidate], if
	// there is one. It is set for [Options.Observe] only.
	Candidate *Decision
}

// A Reason says which step decided. There are few, and their texts are stable,
// so a Reason can be a metric label.
type Reason uint8

// The reasons, each with its text.
const (
	ReasonInvalid            Reason = iota // "invalid": refused; no address, port 0 or a malformed host
	ReasonDenyListed                       // "deny_listed": refused by an entry of Deny
	ReasonNameNotListed                    // "name_not_listed": refused; the name would have to be listed
	ReasonNoAddress                        // "no_address": refused; the name cannot resolve to a permitted address
	ReasonClass                            // "class": refused; the posture does not reach the class
	ReasonMetadata                         // "metadata": refused; a Metadata address without an entry of its own
	ReasonOutsideNamesWithin               // "outside_names_within": refused; a listed name led outside NamesWithin
	ReasonPort                             // "port": refused; not one of UnlistedPorts
	ReasonRestricted                       // "restricted": refused by the program: Options.Restrict, ClientOptions or Dialer.Via
	ReasonAddressListed                    // "address_listed": permitted by an address entry
	ReasonNameListed                       // "name_listed": permitted by a name entry
	ReasonPosture                          // "posture": permitted by the posture
	ReasonUnresolved                       // "unresolved": a name is permitted, and its addresses were not seen
)

var reasonTexts = [...]string{
	ReasonInvalid:            "invalid",
	ReasonDenyListed:         "deny_listed",
	ReasonNameNotListed:      "name_not_listed",
	ReasonNoAddress:          "no_address",
	ReasonClass:              "class",
	ReasonMetadata:           "metadata",
	ReasonOutsideNamesWithin: "outside_names_within",
	ReasonPort:               "port",
	ReasonRestricted:         "restricted",
	ReasonAddressListed:      "address_listed",
	ReasonNameListed:         "name_listed",
	ReasonPosture:            "posture",
	ReasonUnresolved:         "unresolved",
}

// String returns the reason's text, such as "deny_listed".
func (r Reason) String() string {
	if int(r) >= len(reasonTexts) {
		return "unknown"
	}
	return reasonTexts[r]
}

// MarshalText returns the same text as String.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (r *Reason) UnmarshalText(data []byte) error {
	i := slices.Index(reasonTexts[:], string(data))
	if i < 0 {
		return fmt.Errorf("netutil: %s is not a reason", text.Quote(string(data)))
	}
	*r = Reason(i)
	return nil
}

// String returns one line for an admin: the result, the destination and what decided.
func (d Decision) String() string {
	result := "refused "
	if d.Allowed {
		result = "permitted "
	}
	return result + d.destination() + ": " + d.cause()
}

// LogValue makes a Decision a group of attributes in log/slog.
func (d Decision) LogValue() slog.Value {
	attrs := []slog.Attr{slog.Bool("allowed", d.Allowed), slog.String("reason", d.Reason.String())}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("host", text.Safe(d.Host, host.MaxName+1))
	if d.Addr.IsValid() {
		add("addr", d.Addr.Addr().String())
		add("class", d.Class.String())
	}
	attrs = append(attrs, slog.Int("port", int(d.Addr.Port())))
	add("entry", d.Entry.String())
	add("scope", d.Scope)
	if d.Revoked {
		attrs = append(attrs, slog.Bool("revoked", true))
	}
	if c := d.Candidate; c != nil {
		attrs = append(attrs, slog.Group("candidate", "allowed", c.Allowed, "reason", c.Reason.String()))
	}
	return slog.GroupValue(attrs...)
}

func (d *Decision) hostPort() string {
	return net.JoinHostPort(text.Safe(d.Host, host.MaxName+1), strconv.Itoa(int(d.Addr.Port())))
}

func (d *Decision) destination() string {
	var s string
	switch {
	case d.Addr == netip.AddrPort{}:
		s = text.Quote(d.Host)
	case d.Host == "":
		s = d.Addr.String()
	case d.Addr.IsValid():
		s = d.hostPort() + " at " + d.Addr.Addr().String()
	default:
		s = d.hostPort()
	}
	if d.Scope != "" {
		s += " for scope " + text.Quote(d.Scope)
	}
	return s
}

func (d *Decision) cause() string {
	entry := strconv.Quote(d.Entry.String())
	switch d.Reason {
	case ReasonDenyListed:
		return "it matches the deny entry " + entry
	case ReasonNameNotListed:
		return "the name is not listed on this port"
	case ReasonNoAddress:
		return "no address that the name could resolve to is permitted on this port"
	case ReasonClass:
		return "the address is " + d.Class.String() + " and not listed on this port"
	case ReasonMetadata:
		return "the address is Metadata (a cloud's credential or platform service), which no range opens"
	case ReasonOutsideNamesWithin:
		return "the name is listed, but its " + d.Class.String() + " address is outside NamesWithin"
	case ReasonPort:
		return "no entry permits it, and the port is not one of UnlistedPorts"
	case ReasonRestricted:
		return "the program's own rule forbids it"
	case ReasonAddressListed, ReasonNameListed:
		return "it matches the allow entry " + entry
	case ReasonPosture:
		return "the posture reaches " + d.Class.String() + " addresses"
	case ReasonUnresolved:
		return "the name is not ruled out; its addresses were not seen"
	}
	if !d.Addr.IsValid() {
		return "there is no address"
	}
	return "an unspecified address, port 0 or a malformed host is never permitted"
}

// decisionFields is a Decision without its methods.
type decisionFields Decision

// decisionJSON is the JSON form of a Decision.
type decisionJSON struct {
	decisionFields
	// Port is set if Addr has only a port, since netip writes such an Addr as "".
	Port uint16 `json:",omitempty"`
}

// MarshalJSON writes each field under its Go name. For a name that was checked
// without an address, Addr is "" and the key Port has the port.
func (d Decision) MarshalJSON() ([]byte, error) {
	doc := decisionJSON{decisionFields: decisionFields(d)}
	if !d.Addr.IsValid() {
		doc.Port = d.Addr.Port()
	}
	return json.Marshal(doc)
}

// UnmarshalJSON reads what MarshalJSON writes. An error leaves d as it was.
func (d *Decision) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var doc decisionJSON
	if err := json.Unmarshal(data, &doc); err != nil {
		return err
	}
	*d = Decision(doc.decisionFields)
	if !d.Addr.IsValid() {
		d.Addr = netip.AddrPortFrom(netip.Addr{}, doc.Port)
	}
	return nil
}
