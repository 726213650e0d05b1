package netutil

import "net"

// Tracked returns how many connections and attempts d keeps track of.
func (d *Dialer) Tracked() int { return len(d.shared.conns.All()) }

// InPod makes d act as it would in a pod with these addresses and this resolv.conf.
func (d *Dialer) InPod(apiServer string, addrs []net.Addr, resolvConf string) {
	d.shared.policy.pod = newPod(apiServer, addrs, resolvConf)
	d.shared.policy.set(d.Policy())
}
