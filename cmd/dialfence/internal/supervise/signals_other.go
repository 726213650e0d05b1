//go:build !unix

package supervise

import "os"

var forwarded = []os.Signal{os.Interrupt}

func sentByTerminal(os.Signal, *os.Process) bool { return false }
