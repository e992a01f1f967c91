"""A second host: a container behind a link on which no trace can follow a connection.

A trace finds the far end of a connection on its own kernel by the first sequence numbers. This link
is two TUN devices, and shifts those numbers between them, as some firewalls do.
"""
import fcntl
import os
import select
import struct
import threading

from .container import Container
from .far_host import IFF_NO_PI, IFF_TUN, TUNSETIFF, checksum

SHIFT = 1000003


def open_device(name):
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return device


def shifted(packet, shift):
    ports, sequence, acknowledged = struct.unpack(">III", packet[20:32])
    tcp = struct.pack(">III", ports, (sequence + shift) % 2**32, (acknowledged + shift) % 2**32)
    rest = packet[32:36], packet[38:]
    pseudo_header = packet[12:20] + struct.pack(">HH", 6, len(packet) - 20)
    return packet[:20] + tcp + rest[0] + checksum(pseudo_header + tcp + b"".join(rest)) + rest[1]


class WiredHost:
    """Has the address `ip`, and sees the test's namespace as `gateway`. Use it in a `with`.

    Pass `prefix` to start a server on it.
    """

    def __init__(self, rig, number=0):
        container = Container(rig, number)
        self.prefix, self.netns = container.prefix, container.netns
        self.ip, self.gateway = f"10.8.{number}.2", f"10.8.{number}.1"
        name = f"wire{number}"
        self._near = open_device(name)
        with container.network():
            self._far = open_device(name)
        for prefix, ip in (((), self.gateway), (self.prefix, self.ip)):
            rig.run(*prefix, "ip", "-batch", "-",
                    input=f"address add {ip}/24 dev {name}\nlink set {name} up")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._carry)

    def _carry(self):
        ways = {self._near: (self._far, SHIFT), self._far: (self._near, -SHIFT)}
        while not self._stop.is_set():
            for device in select.select(list(ways), [], [], 0.05)[0]:
                packet = os.read(device, 2000)
                if packet[0] == 0x45 and packet[9] == 6:
                    os.write(ways[device][0], shifted(packet, ways[device][1]))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        os.close(self._near)
        os.close(self._far)
