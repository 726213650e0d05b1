package confine

// This file is the kernel's side: the filter, and the calls that it stops. See seccomp_unotify(2).

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// architectures are 64-bit and little-endian, and have no socketcall(2).
var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

type program = []bpf.Instruction

// filter returns the seccomp program. It cannot read memory, so it stops every call that may
// hold an address. It also stops the making of a socket whose destinations cannot be checked.
func filter(arch uint32, audit bool) program {
	action := func(action uint32) program { return program{bpf.RetConstant{Val: action}} }
	allow, notify := action(unix.SECCOMP_RET_ALLOW), action(unix.SECCOMP_RET_USER_NOTIF)
	fail := func(errno unix.Errno) program { return action(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
	missing, unsupported, kill := fail(unix.ENOSYS), fail(unix.EPROTONOSUPPORT), action(unix.SECCOMP_RET_KILL_PROCESS)
	if audit {
		missing, unsupported, kill = allow, allow, allow
	}

	// These are the offsets in struct seccomp_data. An argument has two words.
	const number, architecture, arguments = 0, 4, 16
	load := func(offset uint32) program { return program{bpf.LoadAbsolute{Off: offset, Size: 4}} }
	// when runs body, which must return, if the loaded word passes a test.
	when := func(test bpf.JumpTest, value uint32, body ...program) program {
		block := slices.Concat(body...)
		return slices.Concat(program{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(block))}}, block)
	}
	is := func(value uint32, body ...program) program { return when(bpf.JumpEqual, value, body...) }

	protocol := func(usual uint32) program {
		// Programs that try MPTCP fall back to TCP on this error.
		return slices.Concat(load(arguments+2*8), is(0, allow), is(usual, allow), is(unix.IPPROTO_MPTCP, unsupported), notify)
	}
	internet := slices.Concat(
		load(arguments+1*8), program{bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ^uint32(unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC)}},
		is(unix.SOCK_STREAM, protocol(unix.IPPROTO_TCP)), is(unix.SOCK_DGRAM, protocol(unix.IPPROTO_UDP)), notify)
	socket := slices.Concat(load(arguments),
		is(unix.AF_UNIX, allow), is(unix.AF_NETLINK, allow), is(unix.AF_INET, internet), is(unix.AF_INET6, internet), notify)
	ifAddress := slices.Concat(load(arguments+4*8), is(0, load(arguments+4*8+4), is(0, allow), notify), notify)

	const x32 = 0x40000000
	return slices.Concat(
		load(architecture), when(bpf.JumpNotEqual, arch, kill),
		load(number), when(bpf.JumpGreaterOrEqual, x32, missing),
		is(unix.SYS_CONNECT, notify),
		is(unix.SYS_SENDTO, ifAddress), is(unix.SYS_SENDMSG, notify), is(unix.SYS_SENDMMSG, notify),
		is(unix.SYS_RECVFROM, ifAddress), is(unix.SYS_RECVMSG, notify), is(unix.SYS_RECVMMSG, notify),
		is(unix.SYS_SOCKET, socket), is(unix.SYS_SOCKETPAIR, socket),
		is(unix.SYS_IO_URING_SETUP, missing), is(unix.SYS_IO_URING_ENTER, missing), is(unix.SYS_IO_URING_REGISTER, missing),
		allow)
}

// A listener is the descriptor at which the stopped calls arrive.
type listener int

// installFilter filters the calling thread for good, and the processes that it starts.
func installFilter(audit bool) (listener, error) {
	arch, ok := architectures[runtime.GOARCH]
	if !ok {
		return 0, errors.New("it needs amd64 or arm64")
	}
	code, err := bpf.Assemble(filter(arch, audit))
	if err != nil {
		return 0, err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, os.NewSyscallError("prctl", err)
	}
	prog := unix.SockFprog{Len: uint16(len(code)), Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0]))}
	install := func(flags uintptr) (listener, unix.Errno) {
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog)))
		return listener(fd), errno
	}
	l, errno := install(unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL { // before Linux 5.19, a signal restarts a stopped call, and it arrives again
		l, errno = install(0)
	}
	switch {
	case errno == unix.EBUSY:
		return 0, errors.New("another program already checks this process's system calls")
	case errno != 0:
		return 0, fmt.Errorf("seccomp's user notification is refused: %w", errno)
	}
	// From Linux 6.6, this saves two wake-ups across CPUs for each call.
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return l, nil
}

// ioctl fails with ENOENT if the call in question has been interrupted.
func (l listener) ioctl(request uintptr, arg unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(arg)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// notification is struct seccomp_notif.
type notification struct {
	id          uint64
	thread, _   uint32
	number, _   uint32
	instruction uint64
	args        [6]uint64
}

// A result is what a stopped call returns.
type result struct {
	value int64
	errno int32 // negative
	flags uint32
}

// proceed lets the kernel carry the call out.
var proceed = result{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func failWith(errno unix.Errno) result { return result{errno: -int32(errno)} }

// serve answers each stopped call with handle's result, until the descriptor stop is readable.
func (l listener) serve(stop int, handle func(*call) result) error {
	fds := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}, {Fd: int32(stop), Events: unix.POLLIN}}
	for {
		_, err := unix.Poll(fds, -1)
		if err == nil && (fds[1].Revents != 0 || fds[0].Revents&unix.POLLHUP != 0) {
			return nil
		}
		if err == nil && fds[0].Revents&unix.POLLIN != 0 {
			err = l.serveOne(handle)
		}
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
}

func (l listener) serveOne(handle func(*call) result) error {
	c := &call{listener: l, memory: -1}
	if err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification)); err != nil {
		return err
	}
	response := struct {
		id uint64
		result
	}{c.id, handle(c)}
	if c.memory >= 0 {
		unix.Close(c.memory)
	}
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response))
}

// A call is a stopped system call. Unless it makes a socket, its first argument is one.
type call struct {
	notification
	listener listener
	memory   int // the thread's /proc/TID/mem, once it is open
}

func (c *call) fd() int32 { return int32(c.args[0]) }

func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

// socketPath returns the socket's entry in the folder "fd" or "fdinfo".
func (c *call) socketPath(folder string) string {
	return c.proc(folder + "/" + strconv.Itoa(int(c.fd())))
}

// waiting reports whether the thread is still in the call. If so, its ID has not passed to another.
func (c *call) waiting() bool {
	return c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == nil
}

// read returns bytes of the thread's memory.
func (c *call) read(pointer uint64, size int) (_ []byte, err error) {
	if c.memory < 0 {
		if c.memory, err = unix.Open(c.proc("mem"), unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
			return nil, fmt.Errorf("cannot read the memory of a process that has changed its user or is not dumpable, without CAP_SYS_PTRACE: %w", err)
		}
	}
	buf := make([]byte, size)
	if n, _ := unix.Pread(c.memory, buf, int64(pointer)); n != size {
		return nil, unix.EFAULT
	}
	return buf, nil
}

// write changes the thread's memory. It must follow a read.
func (c *call) write(pointer uint64, data []byte) error {
	if !c.waiting() {
		return unix.ENOENT
	}
	_, err := unix.Pwrite(c.memory, data, int64(pointer))
	return err
}

// A message says where a call's address and data are in the thread's memory.
type message struct {
	header            uint64 // of its struct msghdr, or 0 if it has none
	address           uint64
	addressLen        uint32
	addressLenPointer uint64 // for a receiving call
	iovec, iovecLen   uint64
}

// These describe struct msghdr, and struct mmsghdr, which adds the number of bytes sent.
const (
	msghdrSize  = 56
	mmsghdrSize = 64
	maxVector   = 1024 // the kernel's limit of messages, and of iovecs
)

var native = binary.NativeEndian

// messages returns one message, or all those of sendmmsg and recvmmsg.
func (c *call) messages() ([]message, error) {
	size := msghdrSize
	switch c.number {
	case unix.SYS_CONNECT:
		return []message{{address: c.args[1], addressLen: uint32(c.args[2])}}, nil
	case unix.SYS_SENDTO:
		return []message{{address: c.args[4], addressLen: uint32(c.args[5])}}, nil
	case unix.SYS_RECVFROM:
		length, err := c.read(c.args[5], 4)
		if err != nil {
			return nil, err
		}
		return []message{{address: c.args[4], addressLen: native.Uint32(length), addressLenPointer: c.args[5]}}, nil
	case unix.SYS_SENDMMSG, unix.SYS_RECVMMSG:
		size = mmsghdrSize * int(min(uint32(c.args[2]), maxVector))
	}
	headers, err := c.read(c.args[1], size)
	var messages []message
	for offset := 0; offset < len(headers); offset += mmsghdrSize {
		h, pointer := headers[offset:], c.args[1]+uint64(offset)
		messages = append(messages, message{
			header: pointer, address: native.Uint64(h), addressLen: native.Uint32(h[8:]), addressLenPointer: pointer + 8,
			iovec: native.Uint64(h[16:]), iovecLen: native.Uint64(h[24:]),
		})
	}
	return messages, err
}

// data returns what a message would send, which must fit a DNS datagram.
func (c *call) data(m message) (data []byte, err error) {
	iovec := native.AppendUint64(native.AppendUint64(nil, c.args[1]), c.args[2]) // sendto's buffer
	if m.header != 0 {
		iovec, err = c.read(m.iovec, 16*int(min(m.iovecLen, maxVector)))
	}
	for ; len(iovec) > 0 && err == nil; iovec = iovec[16:] {
		size := native.Uint64(iovec[8:])
		if size > uint64(maxDatagram-len(data)) {
			return nil, unix.EMSGSIZE
		}
		var part []byte
		part, err = c.read(native.Uint64(iovec), int(size))
		data = append(data, part...)
	}
	return data, err
}

// A sockaddr is the bytes of a struct sockaddr, of which there are at least two.
type sockaddr []byte

// sockaddr returns a message's address, or nil if it has none.
func (c *call) sockaddr(m message) (sockaddr, error) {
	switch {
	case m.address == 0 || m.addressLen == 0:
		return nil, nil
	case m.addressLen < 2:
		return nil, unix.EINVAL
	}
	return c.read(m.address, int(min(m.addressLen, unix.SizeofSockaddrAny)))
}

func (s sockaddr) family() uint16 { return native.Uint16(s) }

// addrPort returns an IP address as policies compare it, or else the zero AddrPort.
func (s sockaddr) addrPort() netip.AddrPort {
	var addr netip.Addr
	switch {
	case s.family() == unix.AF_INET && len(s) >= 8:
		addr = netip.AddrFrom4([4]byte(s[4:]))
	case s.family() == unix.AF_INET6 && len(s) >= 24:
		addr = netip.AddrFrom16([16]byte(s[8:])).Unmap()
	default:
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(s[2:]))
}

// A socketKind is a socket's family and type.
type socketKind struct{ family, typ int }

var socketKinds = map[string]socketKind{
	"TCP": {unix.AF_INET, unix.SOCK_STREAM}, "TCPv6": {unix.AF_INET6, unix.SOCK_STREAM},
	"UDP": {unix.AF_INET, unix.SOCK_DGRAM}, "UDPv6": {unix.AF_INET6, unix.SOCK_DGRAM},
}

// socketKind returns the zero socketKind for anything but TCP and UDP.
func (c *call) socketKind() socketKind {
	var name [32]byte
	n, _ := unix.Getxattr(c.socketPath("fd"), "system.sockprotoname", name[:])
	return socketKinds[strings.TrimRight(string(name[:max(n, 0)]), "\x00")]
}

// socketInode identifies the socket in all processes that share it. It is 0 if there is none.
func (c *call) socketInode() uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(c.socketPath("fd"), &stat)
	return stat.Ino
}

// replaceSocket makes a socket, calls prepare for it, and puts it in the place of the call's own.
func (c *call) replaceSocket(kind socketKind, prepare func(fd int) error) error {
	info, err := os.ReadFile(c.socketPath("fdinfo"))
	if err != nil {
		return err
	}
	var position int64
	var flags uint32
	if _, err := fmt.Sscanf(string(info), "pos: %d\nflags: %o", &position, &flags); err != nil {
		return fmt.Errorf("cannot read the socket's flags: %w", err)
	}

	fd, err := unix.Socket(kind.family, kind.typ|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := prepare(fd); err != nil {
		return err
	}
	if err := unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0); err != nil {
		return err
	}
	request := struct { // struct seccomp_notif_addfd
		id                        uint64
		flags, from, to, newFlags uint32
	}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(fd), uint32(c.fd()), flags & unix.O_CLOEXEC}
	return c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
}

// connectTo starts to connect a socket of this kind, which does not block.
func (k socketKind) connectTo(fd int, dest netip.AddrPort) error {
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: dest.Addr().As16(), Port: int(dest.Port())}
	if k.family == unix.AF_INET && dest.Addr().Is4() {
		address = &unix.SockaddrInet4{Addr: dest.Addr().As4(), Port: int(dest.Port())}
	}
	if err := unix.Connect(fd, address); !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return nil
}

// localAddr returns the address that the call's UDP socket is bound to, if any.
func (c *call) localAddr(kind socketKind) (netip.AddrPort, bool) {
	table, inode := "net/udp", strconv.FormatUint(c.socketInode(), 10)
	if kind.family == unix.AF_INET6 {
		table = "net/udp6"
	}
	for _, row := range readLines(c.proc(table)) {
		if len(row) < 10 || row[9] != inode {
			continue
		}
		var ip []byte
		var port uint16
		_, err := fmt.Sscanf(row[1], "%x:%x", &ip, &port)
		for word := range slices.Chunk(ip, 4) {
			slices.Reverse(word) // it was printed as a little-endian number
		}
		addr, ok := netip.AddrFromSlice(ip)
		return netip.AddrPortFrom(addr.Unmap(), port), ok && err == nil
	}
	return netip.AddrPort{}, false
}
