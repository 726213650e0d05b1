"""Reaches HOST:8080 with each system call that can name an address, and prints the results."""
import ctypes, errno, socket, struct, sys
from socket import SOCK_DGRAM, SOCK_STREAM

family, _, _, _, address = socket.getaddrinfo(sys.argv[1], 8080)[0]
request = b"GET / HTTP/1.0\r\n\r\n"
libc = ctypes.CDLL(None, use_errno=True)


def sendmmsg(s, unaddressed):
    """Sends a batch whose last message alone has the address."""
    ip = socket.inet_pton(family, address[0])
    name = struct.pack("=H", family) + struct.pack("!H", 8080) + (ip + bytes(8) if len(ip) == 4 else bytes(4) + ip + bytes(4))
    name = ctypes.create_string_buffer(name, len(name))
    header = lambda pointer, size: struct.pack("PIPNPNi4xI4x", pointer, size, 0, 0, 0, 0, 0, 0)
    batch = header(0, 0) * unaddressed + header(ctypes.addressof(name), len(name))
    if libc.sendmmsg(s.fileno(), ctypes.create_string_buffer(batch), unaddressed + 1, 0) < 0:
        if ctypes.get_errno() != errno.EDESTADDRREQ:
            raise OSError(ctypes.get_errno(), "")
        sendmmsg(s, 0)  # the batch was let through, and the kernel refused its first message


def lazy_connect(s):
    s.setsockopt(socket.IPPROTO_TCP, 30, 1)  # TCP_FASTOPEN_CONNECT
    s.connect(address)
    s.send(request)


for name, kind, call in [
    ("connect TCP", SOCK_STREAM, lambda s: (s.connect(address), s.send(request))),
    ("connect Fast Open", SOCK_STREAM, lazy_connect),
    ("sendto Fast Open", SOCK_STREAM, lambda s: s.sendto(request, socket.MSG_FASTOPEN, address)),
    ("sendmsg Fast Open", SOCK_STREAM, lambda s: s.sendmsg([request], [], socket.MSG_FASTOPEN, address)),
    ("connect UDP", SOCK_DGRAM, lambda s: (s.connect(address), s.send(request))),
    ("sendto", SOCK_DGRAM, lambda s: s.sendto(request, address)),
    ("sendmsg", SOCK_DGRAM, lambda s: s.sendmsg([request], [], 0, address)),
    ("sendmmsg", SOCK_DGRAM, lambda s: sendmmsg(s, 0)),
    ("sendmmsg, second message", SOCK_DGRAM, lambda s: sendmmsg(s, 1)),
]:
    with socket.socket(family, kind) as s:
        try:
            call(s)
            print(f"{name}: {s.recv(1000, socket.MSG_WAITALL)[-5:].decode()}")
        except OSError as e:
            print(f"{name}: {errno.errorcode[e.errno]}")
