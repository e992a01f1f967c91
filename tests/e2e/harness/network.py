"""The state of the test's TCP sockets, to wait on instead of sleeping."""
from pathlib import Path
from typing import NamedTuple

from .process import wait_for

ESTABLISHED, SYN_SENT = 1, 2


class Socket(NamedTuple):
    port: int
    peer_port: int
    state: int
    unread: int
    accepted: bool


def sockets():
    rows = [line.split() for table in ("tcp", "tcp6")
            for line in Path("/proc/thread-self/net", table).read_text().splitlines()[1:]]
    return [Socket(int(row[1][-4:], 16), int(row[2][-4:], 16), int(row[3], 16),
                   int(row[4][-8:], 16), row[9] != "0") for row in rows]


def wait_sockets(what, condition, count=1):
    wait_for(lambda: sum(bool(condition(each)) for each in sockets()) >= count, what)


def wait_accepted(port, count=1):
    """Waits until the server holds this many connections, and has read all their bytes."""
    wait_sockets(f"port {port} to accept", lambda each: each.port == port and each.accepted
                 and each.state == ESTABLISHED and not each.unread, count)


def wait_unread(port, count=1):
    wait_sockets(f"bytes to reach port {port}",
                 lambda each: each.port == port and each.state == ESTABLISHED and each.unread,
                 count)


def wait_connecting(port):
    wait_sockets(f"a SYN to port {port}",
                 lambda each: each.peer_port == port and each.state == SYN_SENT)
