package isolate

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// childName is os.Args[0] of the copy that Start starts. The other arguments are
// the control socket's descriptor, the address to listen on, the command's path,
// and the command's own arguments.
const childName = "dialfence-isolate"

// Capabilities belong to a thread, and init is sure to stay on one.
func init() {
	if len(os.Args) < 5 || os.Args[0] != childName {
		return
	}
	if fd, err := strconv.Atoi(os.Args[1]); err == nil {
		control := os.NewFile(uintptr(fd), "control")
		fmt.Fprint(control, becomeCommand(control, os.Args[2], os.Args[3], os.Args[4:]))
	}
	os.Exit(1)
}

// becomeCommand returns only if it fails.
func becomeCommand(control *os.File, address, path string, args []string) error {
	if err := bringUpLoopback(); err != nil {
		return fmt.Errorf("bringing up loopback: %w", err)
	}
	if err := sendListener(control, address); err != nil {
		return err
	}
	if _, err := io.ReadFull(control, make([]byte, 1)); err != nil {
		return err
	}
	if err := closeSocketsOnExec(); err != nil {
		return err
	}
	if err := dropInheritedCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return fmt.Errorf("%s: %w", path, unix.Exec(path, args, os.Environ()))
}

func bringUpLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// dropInheritedCapabilities keeps CAP_NET_ADMIN from passing to the command.
// Clearing the inheritable set clears the ambient set too.
func dropInheritedCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return unix.Capset(&header, &sets[0])
}

func sendListener(control *os.File, address string) error {
	ln, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer ln.Close()
	file, err := ln.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Sendmsg(int(control.Fd()), []byte{1}, unix.UnixRights(int(file.Fd())), nil, 0)
}

// closeSocketsOnExec keeps inherited sockets from the command, because they still
// belong to the network outside. Standard input and output, files and pipes stay.
func closeSocketsOnExec() error {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var stat unix.Stat_t
		fd, err := strconv.Atoi(entry.Name())
		if err == nil && fd > 2 && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
			unix.CloseOnExec(fd)
		}
	}
	return nil
}
