package isolate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dialfence/dialfence/internal/host"
)

// A Network is the network namespace of one command. The zero Network is ready for Start.
type Network struct {
	mu       sync.Mutex
	listener string
	dialer   *os.File // the socket to the copy that dials; that copy ends with this process
}

// Start starts cmd in new namespaces, and returns a listener at the loopback
// address "ip:port" inside them. After an error, the command has not run.
func (n *Network) Start(cmd *exec.Cmd, address string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	control, childEnd, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer control.Close()
	if err := startChild(cmd, address, childEnd); err != nil {
		return nil, fmt.Errorf("cannot create user and network namespaces; the system or the container may forbid them: %w", err)
	}
	n.listener = address
	ln, err := n.setUp(control)
	if err != nil {
		control.Close() // makes the child exit
		_ = cmd.Wait()  // err says more than its status does
	}
	return ln, err
}

// Dial connects to a server of the command's own at a loopback "host:port". It returns nil if there is none.
func (n *Network) Dial(_ context.Context, address string) net.Conn {
	target, err := host.ParseTarget(address)
	if err != nil || target.Name != "localhost" && !target.Addr.IsLoopback() {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, err := n.dialer.WriteString(target.String()); err != nil {
		return nil
	}
	file, err := receiveFile(n.dialer)
	if err != nil {
		return nil
	}
	defer file.Close()
	conn, err := net.FileConn(file)
	if err == nil && conn.RemoteAddr().String() == n.listener { // the proxy must not call itself
		conn.Close()
		return nil
	}
	return conn
}

// startChild starts the first copy of this program, and closes its end of the control socket.
func startChild(cmd *exec.Cmd, address string, control *os.File) error {
	defer control.Close()
	// cmd.ExtraFiles would overwrite descriptor 3, which the command may be meant to inherit.
	if _, err := unix.FcntlInt(control.Fd(), unix.F_SETFD, 0); err != nil {
		return err
	}
	cmd.Args = append([]string{childName, strconv.Itoa(int(control.Fd())), address, cmd.Path}, cmd.Args...)
	cmd.Path = "/proc/self/exe"
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	attr := cmd.SysProcAttr
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNET
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN} // to bring up loopback
	return cmd.Start()
}

// setUp receives the child's two sockets, and tells it to run the command. Doing so
// closes the control socket; otherwise the child sends the text of its error.
func (n *Network) setUp(control *os.File) (net.Listener, error) {
	listener, err := receiveFile(control)
	if err == nil {
		defer listener.Close()
		n.dialer, err = receiveFile(control)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot set up the network namespace: %w", err)
	}
	ln, err := net.FileListener(listener)
	if err != nil {
		return nil, err
	}
	_, _ = control.Write([]byte{1}) // if it fails, the child is gone, as its status will show
	if text, _ := io.ReadAll(control); len(text) > 0 {
		ln.Close()
		return nil, errors.New(string(text))
	}
	return ln, nil
}

func socketPair() (_, _ *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(pair[0]), "socket"), os.NewFile(uintptr(pair[1]), "socket"), nil
}

func sendFile(socket *os.File, file syscall.Conn) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = unix.Sendmsg(int(socket.Fd()), []byte{1}, unix.UnixRights(int(fd)), nil, 0) })
	return errors.Join(controlErr, err)
}

// receiveFile reads one message: a descriptor, or the text of an error.
func receiveFile(socket *os.File) (*os.File, error) {
	text, rights := make([]byte, 1024), make([]byte, unix.CmsgSpace(4))
	n, rightsLen, _, _, err := unix.Recvmsg(int(socket.Fd()), text, rights, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsLen])
	if err != nil || len(messages) != 1 {
		return nil, errors.New(string(text[:n]))
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), nil
}

// These are os.Args[0] of the copies. The first one's other arguments are the control
// socket's descriptor, the address to listen on, the command's path, and the command's own arguments.
const (
	childName  = "dialfence-isolate"
	dialerName = "dialfence-isolate-dialer"
)

// Capabilities belong to a thread, and init is sure to stay on one.
func init() {
	switch {
	case len(os.Args) == 1 && os.Args[0] == dialerName:
		serveDials(os.Stdin)
		os.Exit(0)
	case len(os.Args) >= 5 && os.Args[0] == childName:
		if fd, err := strconv.Atoi(os.Args[1]); err == nil {
			control := os.NewFile(uintptr(fd), "control")
			fmt.Fprint(control, becomeCommand(control, os.Args[2], os.Args[3], os.Args[4:]))
		}
		os.Exit(1)
	}
}

// becomeCommand returns only if it fails.
func becomeCommand(control *os.File, address, path string, args []string) error {
	if err := bringUpLoopback(); err != nil {
		return fmt.Errorf("bringing up loopback: %w", err)
	}
	if err := dropInheritedCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := closeSocketsOnExec(); err != nil {
		return err
	}
	ln, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	dialer, err := startDialer()
	if err != nil {
		return err
	}
	if err := errors.Join(sendFile(control, ln.(*net.TCPListener)), sendFile(control, dialer)); err != nil {
		return err
	}
	if _, err := io.ReadFull(control, make([]byte, 1)); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", path, unix.Exec(path, args, os.Environ()))
}

// startDialer starts the second copy where neither the command's waits nor a terminal's signals find it.
func startDialer() (*os.File, error) {
	socket, dialerEnd, err := socketPair()
	if err != nil {
		return nil, err
	}
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_PARENT, Setsid: true}
	return socket, (&exec.Cmd{Path: "/proc/self/exe", Args: []string{dialerName}, Stdin: dialerEnd, SysProcAttr: attr}).Start()
}

// serveDials answers each address with a connection or an error, until the parent is gone.
func serveDials(parent *os.File) {
	buf := make([]byte, 512)
	for n, err := parent.Read(buf); err == nil; n, err = parent.Read(buf) {
		conn, err := net.DialTimeout("tcp", string(buf[:n]), 10*time.Second)
		if err == nil {
			err = sendFile(parent, conn.(*net.TCPConn))
			conn.Close()
		}
		if err != nil {
			fmt.Fprint(parent, err)
		}
	}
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
