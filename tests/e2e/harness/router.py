"""A router between a sender and the test's namespace, which drops packets and sends no ICMP.

    router = Router(rig)                    # servers must listen on every address, as nginx does
    router.drop_large(INBOUND, for_s=1)     # or OUTBOUND; for good without `for_s`
    with router.connect() as connection:    # a harness Connection, from behind the router
        connection.post(body="x" * 3000)
"""
import time

from .container import in_network
from .sender import Connection

INBOUND, OUTBOUND = "to_server", "to_sender"  # the router's interface by which a packet leaves
LARGE_BYTES = 1400


def new_namespace(rig):
    holder = rig.spawn("unshare", "--net", "sh", "-c", "echo ready && exec sleep infinity")
    holder.wait_until(lambda: "ready" in holder.stdout, "a network namespace")
    return holder.pid


def prefix_for(pid):
    return ["nsenter", "--target", pid, "--net"]


class Router:
    """The sender is at `sender_ip`, and reaches the test's namespace at `server_ip`.

    Pass `prefix` to start a process on the sender's side.
    """

    def __init__(self, rig, number=0):
        self.rig = rig
        near, far = f"10.{200 + number}.0", f"10.{200 + number}.1"
        self.server_ip, self.sender_ip = f"{near}.2", f"{far}.2"
        router, self._sender = new_namespace(rig), new_namespace(rig)
        self._in_router, self.prefix = prefix_for(router), prefix_for(self._sender)
        link = f"routed{number}"
        # With one segment to a packet, the router sees the sizes that a wire would carry.
        rig.run("ip", "-batch", "-", input=f"""
            link add name {link} gso_max_segs 1 type veth peer name {INBOUND} netns {router}
            address add {self.server_ip}/24 dev {link}
            link set {link} up
            route add {far}.0/24 via {near}.1""")
        rig.run(*self._in_router, "ip", "-batch", "-", input=f"""
            link add name {OUTBOUND} type veth peer name eth0 netns {self._sender}
            address add {near}.1/24 dev {INBOUND}
            address add {far}.1/24 dev {OUTBOUND}
            link set {INBOUND} up
            link set {OUTBOUND} up""")
        rig.run(*self.prefix, "ip", "-batch", "-", input=f"""
            address add {self.sender_ip}/24 dev eth0
            link set eth0 gso_max_segs 1 up
            route add default via {far}.1""")
        rig.run(*self._in_router, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        self._nft("add table ip router; "
                  "add chain ip router forward { type filter hook forward priority 0; }")

    def _nft(self, commands):
        self.rig.run(*self._in_router, "nft", commands)

    def _drop(self, direction, match, for_s):
        way = f"oifname {direction}" if direction else ""
        self._nft(f"add rule ip router forward {way} {match} drop")
        if for_s is not None:
            self.rig.background(lambda: (time.sleep(for_s), self.mend()))

    def drop_large(self, direction=None, for_s=None, over_bytes=LARGE_BYTES):
        """Drops the IP packets over this size: in one direction, or in both."""
        self._drop(direction, f"ip length > {over_bytes}", for_s)

    def drop_share(self, percent, direction=None, for_s=None):
        """Drops this share of all packets, at random."""
        self._drop(direction, f"numgen random mod 100 < {percent}", for_s)

    def mend(self):
        """Ends all dropping, as the end of any `for_s` does."""
        self._nft("flush chain ip router forward")

    def network(self):
        """Sockets that this thread makes meanwhile are the sender's."""
        return in_network(f"/proc/{self._sender}/ns/net")

    def connect(self, port=443, **named):
        """A Connection to the test's namespace through the router."""
        with self.network():
            return Connection(port, self.server_ip, **named)
