//go:build !linux

package isolate

import (
	"errors"
	"net"
	"os/exec"
)

// Start fails, because only Linux has network namespaces.
func Start(*exec.Cmd, string) (net.Listener, error) {
	return nil, errors.New("network namespaces exist only on Linux")
}
