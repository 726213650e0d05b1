package netutil

// Tracked returns how many connections and attempts d keeps track of.
func (d *Dialer) Tracked() int { return len(d.shared.conns.All()) }
