"""Tries what has no address to check, and what must keep working, and prints the results."""
import ctypes, errno, struct
from socket import *

libc = ctypes.CDLL(None, use_errno=True)
udp = socket(AF_INET, SOCK_DGRAM)


def c(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")


def unix():
    server = socket(AF_UNIX, SOCK_DGRAM)
    server.bind("")
    socket(AF_UNIX, SOCK_DGRAM).sendmsg([b"x"], [], 0, server.getsockname())
    assert server.recvmsg(1)[0] == b"x"


unspecified = struct.pack("!HH4s8x", AF_UNSPEC, 8080, inet_aton("127.0.0.1"))
for name, call in [
    ("raw", lambda: socket(AF_INET, SOCK_RAW, IPPROTO_UDP)),
    ("ping", lambda: socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP)),
    ("packet", lambda: socket(AF_PACKET, SOCK_RAW)),
    ("sctp", lambda: socket(AF_INET6, SOCK_STREAM, IPPROTO_SCTP)),
    ("udplite", lambda: socket(AF_INET, SOCK_DGRAM, 136)),
    ("mptcp", lambda: socket(AF_INET, SOCK_STREAM, 262)),
    ("vsock", lambda: socket(40, SOCK_STREAM)),
    ("tipc pair", lambda: socketpair(30, SOCK_DGRAM)),
    ("io_uring", lambda: c(libc.syscall(425, 1, ctypes.create_string_buffer(120)))),
    ("x32", lambda: c(libc.syscall(0x40000000 | 39))),
    ("send with AF_UNSPEC", lambda: (c(libc.sendto(udp.fileno(), b"x", 1, 0, unspecified, 16)), udp.recv(5))),
    ("bad pointer", lambda: c(libc.connect(udp.fileno(), ctypes.c_void_p(8), 16))),
    ("unix", unix),
    ("netlink", lambda: socket(AF_NETLINK, SOCK_RAW).connect((0, 0))),
    ("disconnect", lambda: c(libc.connect(udp.fileno(), unspecified, 16))),
]:
    try:
        call()
        print(f"{name}: ok")
    except OSError as e:
        print(f"{name}: {errno.errorcode[e.errno]}")
