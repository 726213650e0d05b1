package netutil

// Tracked returns how many connections and attempts d keeps track of.
func (d *Dialer) Tracked() int {
	d.shared.links.mu.Lock()
	defer d.shared.links.mu.Unlock()
	return len(d.shared.links.links)
}

// ShareTimer times the dials of an address as they are timed with the default Connect.
func (d *Dialer) ShareTimer() { d.shared.sharedTimer = true }
