//go:build !linux

package supervise

import (
	"os"
	"os/exec"
)

func adopt(*exec.Cmd) (<-chan os.Signal, error) { return nil, nil }

func reapOrphans(*os.Process) {}
