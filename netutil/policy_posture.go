package netutil

// A Posture says which classes of address are reachable. The zero Posture
// reaches none, which leaves the address entries of Allow and a listed "localhost".
type Posture struct {
	Unlisted Class // by a destination that Allow does not list
	Named    Class // by a name that Allow lists, beyond Unlisted

	// ListedNamesOnly refuses a name that Allow does not list, whatever it would resolve to.
	ListedNamesOnly bool
}

// PublicOnly is the posture for fetching: any public host is reachable, and a
// private address only if it or its name is listed.
func PublicOnly() Posture { return Posture{Unlisted: Public, Named: Public | Private} }

// AllowlistOnly is the posture for pushing: only listed destinations are
// reachable, and a listed name only at public and private addresses.
func AllowlistOnly() Posture { return Posture{Named: Public | Private, ListedNamesOnly: true} }

// Unrestricted reaches every class, cloud metadata included. Only Deny refuses.
func Unrestricted() Posture { return Posture{Unlisted: everyClass, Named: everyClass} }
