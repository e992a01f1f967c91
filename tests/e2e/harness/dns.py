"""A name server on port 53 of the test's own loopback."""
import contextlib
import socket
import struct
import threading

TYPE_A = 1
NO_SUCH_NAME = 3


class NameServer:
    """Answers with the IPv4 address that `addresses` has for a name. `asked` has every name."""

    def __init__(self, addresses, host="127.0.0.53"):
        self.addresses, self.host, self.asked = addresses, host, set()
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind((host, 53))
        self.thread = threading.Thread(target=self.serve)

    def answer(self, query):
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1:at + 1 + length].decode())
            at += 1 + length
        name = ".".join(labels)
        self.asked.add(name)
        address = self.addresses.get(name)
        record = b""
        if address and struct.unpack_from("!H", query, at + 1) == (TYPE_A,):
            record = struct.pack("!HHHIH4s", 0xc00c, TYPE_A, 1, 60, 4, socket.inet_aton(address))
        flags = 0x8180 | (0 if address else NO_SUCH_NAME)
        head = query[:2] + struct.pack("!5H", flags, 1, bool(record), 0, 0)
        return head + query[12:at + 5] + record

    def serve(self):
        while (received := self.socket.recvfrom(512))[0]:
            self.socket.sendto(self.answer(received[0]), received[1])

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError):  # it wakes the reader, then says "not connected"
            self.socket.shutdown(socket.SHUT_RD)
        self.thread.join()
        self.socket.close()
