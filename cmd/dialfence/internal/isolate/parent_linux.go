package isolate

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Start starts cmd in new namespaces, and returns a listener at the loopback
// address "ip:port" inside them. After an error, the command has not run.
func Start(cmd *exec.Cmd, address string) (net.Listener, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	control := os.NewFile(uintptr(pair[0]), "control")
	defer control.Close()
	if err := startChild(cmd, address, pair[1]); err != nil {
		return nil, fmt.Errorf("cannot create user and network namespaces; the system or the container may forbid them: %w", err)
	}

	ln, err := receiveListener(control)
	if err == nil {
		if err = proceed(control); err == nil {
			return ln, nil
		}
		ln.Close()
	}
	control.Close() // makes the child exit
	_ = cmd.Wait()  // err says more than its status does
	return nil, err
}

// startChild starts the copy of this program, and closes the child's end of the control socket.
func startChild(cmd *exec.Cmd, address string, control int) error {
	defer unix.Close(control)
	// cmd.ExtraFiles would overwrite descriptor 3, which the command may be meant to inherit.
	if _, err := unix.FcntlInt(uintptr(control), unix.F_SETFD, 0); err != nil {
		return err
	}
	cmd.Args = append([]string{childName, strconv.Itoa(control), address, cmd.Path}, cmd.Args...)
	cmd.Path = "/proc/self/exe"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN}, // to bring up loopback
	}
	return cmd.Start()
}

// receiveListener reads the child's first message: a descriptor, or the text of an error.
func receiveListener(control *os.File) (net.Listener, error) {
	text, rights := make([]byte, 1024), make([]byte, unix.CmsgSpace(4))
	n, rightsLen, _, _, err := unix.Recvmsg(int(control.Fd()), text, rights, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsLen])
	if err != nil || len(messages) != 1 {
		return nil, fmt.Errorf("cannot set up the network namespace: %s", text[:n])
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// proceed tells the child to run the command. Doing so closes the control socket;
// otherwise the child sends the text of its error.
func proceed(control *os.File) error {
	if _, err := control.Write([]byte{1}); err != nil {
		return err
	}
	text, err := io.ReadAll(control)
	if len(text) > 0 {
		return errors.New(string(text))
	}
	return err
}
