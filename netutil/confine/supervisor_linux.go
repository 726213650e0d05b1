package confine

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// A supervisor answers the calls that the filter stops, one at a time, and never waits for the network.
type supervisor struct {
	*guard
	relays     map[netip.Addr]*relay   // by name server
	dnsSockets cache[uint64, sockaddr] // from a socket's inode to the name server that it addressed

	starter     uint32     // the thread that starts the command; its only calls are the self-test's
	selfTestErr chan error // why a call of the self-test could not be handled
}

// start starts cmd from a thread of its own, because a filter applies to one thread and
// its children. So the listener is in this process from the beginning.
func start(cmd *exec.Cmd, g *guard) (stop func(), err error) {
	if err := checkYama(); err != nil {
		return nil, unavailable(err)
	}
	stopReader, stopWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &supervisor{guard: g, relays: map[netip.Addr]*relay{}, selfTestErr: make(chan error, 1)}
	started, stopped := make(chan error), make(chan struct{})
	var serving sync.WaitGroup
	go func() {
		runtime.LockOSThread() // without an unlock, the thread ends with the goroutine
		l, err := installFilter(g.opts.Audit)
		if err == nil {
			s.starter = uint32(unix.Gettid())
			serving.Go(func() { s.serve(l, int(stopReader.Fd())) })
			err = s.selfTest()
		}
		if err != nil {
			started <- unavailable(err)
			return
		}
		started <- cmd.Start()
		<-stopped // the end of the thread would send SysProcAttr.Pdeathsig
	}()
	stop = sync.OnceFunc(func() {
		_, _ = stopWriter.Write([]byte{0}) // an empty pipe takes it
		serving.Wait()
		stopWriter.Close()
		stopReader.Close()
		close(stopped)
	})
	if err := <-started; err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// checkYama finds what the self-test cannot, since a process may always read its own memory.
func checkYama() error {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // missing without Yama
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // a failure leaves none
	mayTrace := sets[0].Effective&(1<<unix.CAP_SYS_PTRACE) != 0
	if level := string(bytes.TrimSpace(scope)); level == "3" || level == "2" && !mayTrace {
		return fmt.Errorf("kernel.yama.ptrace_scope is %s, which forbids reading a child's memory", level)
	}
	return nil
}

// selfTestAddr is never sent to: the self-test only connects a UDP socket, and sends on no socket at all.
var selfTestAddr = &unix.SockaddrInet4{Addr: loopback4.As4(), Port: 1}

// selfTest makes calls from the filtered thread, and checks that they end as the supervisor and the filter say.
func (s *supervisor) selfTest() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	// unix.Socket would not tell Go's scheduler that it waits, and so could keep the supervisor from running.
	_, _, socketErr := unix.Syscall(unix.SYS_SOCKET, unix.AF_UNSPEC, unix.SOCK_RAW, 0)
	checks := []struct {
		call      string
		got, want error
	}{
		{"socket", socketErr, unix.EACCES},
		{"connect", unix.Connect(fd, selfTestAddr), unix.EACCES},
		{"sendto", unix.Sendto(-1, nil, 0, selfTestAddr), unix.EACCES},
		{"sendmsg", unix.Sendmsg(-1, nil, nil, selfTestAddr, 0), unix.EACCES},
		{"a permitted call", unix.Sendmsg(-1, nil, nil, nil, 0), unix.EBADF},
	}
	if len(s.selfTestErr) > 0 {
		return fmt.Errorf("the self-test failed (it needs Linux 5.9, and this process's /proc): %w", <-s.selfTestErr)
	}
	for _, c := range checks {
		if !errors.Is(c.got, c.want) {
			return fmt.Errorf("in the self-test, %s gave %q instead of %q", c.call, fmt.Sprint(c.got), c.want.Error())
		}
	}
	return nil
}

// handleSelfTest uses each facility of the kernel that real calls need.
func (s *supervisor) handleSelfTest(c *call, address sockaddr) (result, error) {
	if address.addrPort() != netip.AddrPortFrom(loopback4, uint16(selfTestAddr.Port)) {
		return result{}, errors.New("another address was read than was given")
	}
	if c.number != unix.SYS_CONNECT {
		return failWith(unix.EACCES), nil
	}
	kind := c.socketKind()
	if kind != socketKinds["UDP"] {
		return result{}, errors.New("the socket's protocol cannot be read")
	}
	return failWith(unix.EACCES), c.replaceSocket(kind, func(int) error { return nil })
}

// serve closes l when it is done. From then on, the calls that the filter stops fail with ENOSYS.
func (s *supervisor) serve(l listener, stop int) {
	err := l.serve(stop, func(c *call) result {
		r, err := s.handle(c)
		if err == nil {
			return r
		}
		if !c.waiting() {
			return failWith(unix.EINTR)
		}
		if c.thread == s.starter && len(s.selfTestErr) == 0 {
			s.selfTestErr <- err
		}
		if errno, ok := err.(unix.Errno); ok { //nolint:errorlint // only a bare Errno is the call's own result
			return failWith(errno)
		}
		if s.isNews(logKey{subject: err.Error()}) {
			s.opts.Logger.Error("A system call could not be checked", "thread", c.thread, "error", err)
		}
		if s.opts.Audit {
			return proceed
		}
		return failWith(unix.EACCES)
	})
	unix.Close(int(l))
	if err != nil {
		s.opts.Logger.Error("The command can open no more connections", "error", err)
	}
	for _, r := range s.relays {
		r.close()
	}
}

func (s *supervisor) handle(c *call) (result, error) {
	switch c.number {
	case unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG:
		return proceed, s.correctSource(c)
	case unix.SYS_SOCKET, unix.SYS_SOCKETPAIR:
		if c.thread != s.starter && s.permitsSocket(uint32(c.args[0]), uint32(c.args[1])&^(unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC), uint32(c.args[2])) {
			return proceed, nil
		}
		return failWith(unix.EACCES), nil
	}
	messages, err := c.messages()
	if err != nil {
		return proceed, err
	}
	for i, m := range messages {
		address, err := c.sockaddr(m)
		if err != nil {
			return proceed, err
		}
		if address == nil {
			continue
		}
		if c.thread == s.starter {
			return s.handleSelfTest(c, address)
		}
		if r, err := s.handleAddress(c, m, address, i == 0); r != proceed || err != nil {
			return r, err
		}
	}
	return proceed, nil
}

// nameServices look names up for glibc, which uses DNS itself if they are not running.
var nameServices = []string{"/var/run/nscd/socket", "/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve"}

// handleAddress decides on one destination of a call. Only the first of a batch may be a name server.
func (s *supervisor) handleAddress(c *call, m message, address sockaddr, first bool) (result, error) {
	dest, connecting := address.addrPort(), c.number == unix.SYS_CONNECT
	switch family := address.family(); {
	case family == unix.AF_UNIX:
		if path, _, _ := bytes.Cut(address[2:], []byte{0}); slices.Contains(nameServices, string(path)) {
			return failWith(unix.ECONNREFUSED), nil
		}
		return proceed, nil
	case family == unix.AF_NETLINK, family == unix.AF_UNSPEC && connecting: // in a send, AF_UNSPEC means IPv4
		return proceed, nil
	case !dest.IsValid() && s.opts.Audit: // its socket has been logged
		return proceed, nil
	case !dest.IsValid():
		return proceed, fmt.Errorf("an address of family %d and %d bytes is neither IPv4 nor IPv6", family, len(address))
	}

	if dest.Port() == dnsPort && first {
		if server, ok := s.files.config().servers[dest.Addr()]; ok {
			return s.divert(c, m, address, server)
		}
	}
	if !connecting {
		s.dnsSockets.remove(c.socketInode()) // it may now hear from others
	} else if s.resemblesProbe(dest) {
		if kind := c.socketKind(); kind.typ == unix.SOCK_DGRAM {
			return s.probe(c, kind, dest)
		}
	}
	if !s.permits(dest) {
		return failWith(unix.EACCES), nil
	}
	return proceed, nil
}

// probe tells a resolver the route to an address, without a refusal or a log line. If the
// address is not permitted on that port, the command gets a socket that cannot send.
func (s *supervisor) probe(c *call, kind socketKind, dest netip.AddrPort) (result, error) {
	if s.opts.Audit || s.decide(dest).Allowed {
		return proceed, nil
	}
	return result{}, c.replaceSocket(kind, func(fd int) error {
		if err := kind.connectTo(fd, dest); err != nil {
			return err
		}
		return unix.Shutdown(fd, unix.SHUT_WR)
	})
}

// divert takes a call that addresses a name server to that server's relay.
func (s *supervisor) divert(c *call, m message, address sockaddr, server netip.Addr) (_ result, err error) {
	r := s.relays[server]
	if r == nil {
		if r, err = startRelay(s.guard, netip.AddrPortFrom(server, dnsPort)); err != nil {
			return result{}, err
		}
		s.relays[server] = r
	}
	kind, relayAddr := c.socketKind(), r.udpAddr()
	switch {
	case kind == socketKind{}:
		return result{}, errors.New("the socket is neither TCP nor UDP")
	case kind.typ == unix.SOCK_STREAM && c.number != unix.SYS_CONNECT:
		return failWith(unix.EOPNOTSUPP), nil // as if Fast Open were off, so that the resolver calls connect
	case kind.typ == unix.SOCK_STREAM:
		return result{}, c.replaceSocket(kind, func(fd int) error { return kind.connectTo(fd, r.tcpAddr()) })
	}
	defer func() { // after the socket has been replaced
		if inode := c.socketInode(); inode != 0 {
			s.dnsSockets.put(inode, address)
		}
	}()
	if c.number == unix.SYS_CONNECT { // what follows may be a write, which is not stopped
		return result{}, c.replaceSocket(kind, func(fd int) error { return kind.connectTo(fd, relayAddr) })
	}
	return sendToRelay(c, m, kind, r)
}

// sendToRelay carries out a send by handing the datagram to r, which replies to the call's socket.
func sendToRelay(c *call, m message, kind socketKind, r *relay) (result, error) {
	query, err := c.data(m)
	if err != nil {
		return result{}, err
	}
	client, bound := c.localAddr(kind)
	if !bound { // a real send would bind it
		var wildcard unix.Sockaddr = &unix.SockaddrInet4{}
		if kind.family == unix.AF_INET6 {
			wildcard = &unix.SockaddrInet6{}
		}
		if err := c.replaceSocket(kind, func(fd int) error { return unix.Bind(fd, wildcard) }); err != nil {
			return result{}, err
		}
		client, _ = c.localAddr(kind) // without one the reply is lost, and the resolver asks again
	}
	if client.Addr().IsUnspecified() {
		client = netip.AddrPortFrom(r.udpAddr().Addr(), client.Port())
	}
	r.handleDatagram(query, client)
	if c.number == unix.SYS_SENDMMSG { // it returns how many messages were sent, and the caller sends the rest again
		return result{value: 1}, c.write(m.header+msghdrSize, native.AppendUint32(nil, uint32(len(query))))
	}
	return result{value: int64(len(query))}, nil
}

// correctSource makes a relay's reply seem to come from the name server, which musl and c-ares check.
// It writes that address into the caller's buffer, and sets the buffer's length to 0. The
// kernel then leaves the buffer alone, and sets the length to that of a whole address.
func (s *supervisor) correctSource(c *call) error {
	server, ok := s.dnsSockets.get(c.socketInode())
	if !ok {
		return nil
	}
	messages, err := c.messages()
	for _, m := range messages {
		if m.address != 0 && err == nil {
			err = c.write(m.address, server[:min(len(server), int(m.addressLen))])
			err = errors.Join(err, c.write(m.addressLenPointer, make([]byte, 4)))
		}
	}
	return err
}
