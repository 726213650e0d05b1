//go:build unix

package httpserver

import (
	"math"
	"syscall"
)

func descriptorLimit() int {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // a failure leaves it unlimited
	return int(min(limit.Cur, math.MaxInt32))
}
