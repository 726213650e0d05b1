package netutil

// A Posture says which classes of address are reachable. The zero Posture
// reaches none: only the address entries of Allow and a listed "localhost" are permitted.
type Posture struct {
	Unlisted Class `json:"unlisted"` // the classes that any destination may reach, listed or not
	Named    Class `json:"named"`    // the further classes that a name in Allow may resolve to

	// ListedNamesOnly refuses a name that Allow does not list, whatever it would resolve to.
	ListedNamesOnly bool `json:"listedNamesOnly"`
}

// PublicOnly is the posture for fetching: any public host is reachable, and a
// private address only if it or its name is listed.
func PublicOnly() Posture { return Posture{Unlisted: Public, Named: Public | Private} }

// AllowlistOnly is the posture for pushing: only listed destinations are
// reachable, and a listed name only at public and private addresses.
func AllowlistOnly() Posture { return Posture{Named: Public | Private, ListedNamesOnly: true} }

// Unrestricted reaches every class, cloud metadata included. Only Deny refuses.
func Unrestricted() Posture { return Posture{Unlisted: everyClass, Named: everyClass} }
