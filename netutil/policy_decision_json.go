package netutil

import (
	"encoding/json"
	"net/netip"
)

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
