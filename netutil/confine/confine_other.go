//go:build !linux

package confine

import (
	"errors"
	"os/exec"
)

func start(*exec.Cmd, *guard) (stop func(), err error) {
	return nil, unavailable(errors.New("it needs Linux"))
}
