package v1alpha1

import "time"

// Stationary reports whether the ephemeris holds at any epoch. Orbital
// elements never do, even geostationary ones: their mean anomaly advances.
func (n *NTN) Stationary() bool {
	e := n.EphemerisECEF
	return e != nil && e.VelX == 0 && e.VelY == 0 && e.VelZ == 0
}

// EpochTime returns Epoch to the millisecond, which is all that a gNB reads.
func (n *NTN) EpochTime() (time.Time, error) {
	t, err := time.Parse(time.RFC3339, n.Epoch)
	return t.Truncate(time.Millisecond), err
}
