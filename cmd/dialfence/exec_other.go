//go:build !unix

package main

import "os"

func sentByTerminal(os.Signal, *os.Process) bool { return false }
