package netutil

// Tracked returns how many connections and attempts d keeps track of.
func (d *Dialer) Tracked() int {
	d.shared.links.mu.Lock()
	defer d.shared.links.mu.Unlock()
	return len(d.shared.links.links)
}
