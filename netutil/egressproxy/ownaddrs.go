package egressproxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/dialfence/dialfence/netutil"
)

var errOwnListener = errors.New("it is one of the proxy's own listeners")

// ownAddrs holds the addresses that the proxy listens on. A client that could
// reach them would get past the source rules, or make the proxy call itself.
type ownAddrs struct {
	mu    sync.RWMutex
	addrs []netip.AddrPort
}

func (o *ownAddrs) add(addr net.Addr) {
	tcp, ok := addr.(*net.TCPAddr)
	if !ok {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addrs = append(o.addrs, netip.AddrPortFrom(toAddr(tcp.IP), uint16(tcp.Port)))
}

// refuse is a Restrict hook, so it sees the address that a name resolved to.
func (o *ownAddrs) refuse(d netutil.Decision) error {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, own := range o.addrs {
		switch {
		case own == d.Addr:
			return errOwnListener
		case own.Port() == d.Addr.Port() && (own.Addr().IsUnspecified() || !own.Addr().IsValid()):
			return refuseLocal(d.Addr.Addr())
		}
	}
	return nil
}

// refuseLocal refuses every address at which a wildcard listener can be reached.
// It asks the system each time, because interfaces come and go.
func refuseLocal(addr netip.Addr) error {
	if addr.IsLoopback() {
		return errOwnListener
	}
	local, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("it may be one of the proxy's own listeners: %w", err)
	}
	for _, a := range local {
		if ipNet, ok := a.(*net.IPNet); ok && toAddr(ipNet.IP) == addr {
			return errOwnListener
		}
	}
	return nil
}

func toAddr(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip) // a nil IP gives the zero Addr
	return addr.Unmap()
}
