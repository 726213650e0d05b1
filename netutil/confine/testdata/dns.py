"""Queries each name server in the ways that resolvers outside a C library do."""
import os, select, struct, sys
from socket import *

setdefaulttimeout(60)


def query(name, secret=False):
    question = b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + struct.pack("!BHH", 0, 1, 1)
    option = struct.pack("!BHHIHHH", 0, 41, 1232, 0, 10, 65001, 6) + b"secret" if secret else b""
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, secret) + question + option


for ip in sys.argv[1:]:
    family, server = AF_INET6 if ":" in ip else AF_INET, (ip, 53)
    for name, code in ("LISTED.test", 0), ("secret.test", 3):
        unbound = socket(family, SOCK_DGRAM)
        unbound.sendto(query(name, secret=True), server)
        reply, source = unbound.recvfrom(512)
        assert (reply[3] & 15, source[:2]) == (code, server), (reply, source)
        assert not os.get_inheritable(unbound.fileno())

        # As in an event loop, the socket is watched before it is used.
        bound, events = socket(family, SOCK_DGRAM), select.epoll()
        bound.bind((ip, 0))
        events.register(bound, select.EPOLLIN)
        bound.sendmsg([query(name)[:5], query(name)[5:]], [], 0, server)
        assert events.poll(60)
        reply, _, _, source = bound.recvmsg(512)
        assert (reply[3] & 15, source[:2]) == (code, server), (reply, source)

        stream = create_connection(server)
        stream.sendall((struct.pack("!H", len(query(name))) + query(name)) * 2)
        replies = stream.makefile("rb")
        for _ in range(2):
            assert replies.read(struct.unpack("!H", replies.read(2))[0])[3] & 15 == code
    unbound.sendto(b"a secret that is no query", server)

# A resolver's probe of a route succeeds, and its socket sends nothing.
for _, _, _, _, address in getaddrinfo("both.test.", None, type=SOCK_DGRAM):
    probe = socket(AF_INET6 if ":" in address[0] else AF_INET, SOCK_DGRAM)
    probe.connect((address[0], 9))
    assert probe.getsockname()[0] == address[0]
    try:
        probe.send(b"secret")
        sys.exit("the probe sent a datagram")
    except BrokenPipeError:
        pass
print("done")
