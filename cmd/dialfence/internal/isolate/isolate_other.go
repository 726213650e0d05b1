//go:build !linux

package isolate

import (
	"context"
	"errors"
	"net"
	"os/exec"
)

// A Network is the network namespace of one command.
type Network struct{}

// Start fails, because only Linux has network namespaces.
func (*Network) Start(*exec.Cmd, string) (net.Listener, error) {
	return nil, errors.New("network namespaces exist only on Linux")
}

// Dial returns nil.
func (*Network) Dial(context.Context, string) net.Conn { return nil }
