"""What a container engine sets up: namespaces, a veth pair and a libssl of its own."""
import contextlib
import os

from .rig import CLONE_NEWNET, checked, libc

# The container's libssl has the same path as the host's, and is another file.
START = """
mount -t tmpfs tmpfs "$0" && cp "$1" "$0" && mount --bind "$0"/libssl* "$1" &&
ip link set lo up && echo ready && exec sleep infinity
"""


@contextlib.contextmanager
def in_network(netns):
    home, away = (os.open(path, os.O_RDONLY) for path in ("/proc/thread-self/ns/net", netns))
    checked(libc.setns(away, CLONE_NEWNET))
    try:
        yield
    finally:
        checked(libc.setns(home, CLONE_NEWNET))
        os.close(home)
        os.close(away)


class Container:
    """Has the address `ip`, and reaches the test's namespace at `gateway`.

    Pass `prefix` to start a server in it.
    """

    def __init__(self, rig, number=0):
        self.ip, self.gateway = f"10.0.{number}.2", f"10.0.{number}.1"
        private = rig.dir / f"container{number}"
        private.mkdir()
        holder = rig.spawn("unshare", "--net", "--pid", "--mount", "--mount-proc", "--kill-child",
                           "sh", "-c", START, private, rig.files.libssl)
        holder.wait_until(lambda: "ready" in holder.stdout, "the container to start")
        [init] = holder.children()
        self.netns = f"/proc/{init}/ns/net"
        self.prefix = ["nsenter", "--target", init, "--net", "--pid", "--mount"]
        veth = f"veth{number}"
        rig.run("ip", "-batch", "-", input=f"""
            link add name {veth} type veth peer name eth0 netns {init}
            address add {self.gateway}/24 dev {veth}
            link set {veth} up""")
        rig.run(*self.prefix, "ip", "-batch", "-", input=f"""
            address add {self.ip}/24 dev eth0
            link set eth0 up
            route add default via {self.gateway}""")

    def network(self):
        """Sockets that this thread makes meanwhile are the container's."""
        return in_network(self.netns)


class OtherHost(Container):
    """A container into which a trace of the test's namespace cannot follow a connection.

    hooklag knows a connection's two ends by their sequence numbers. So these are shifted by half
    their range on the way, as some firewalls do. Addresses and ports stay as they are.
    """

    def __init__(self, rig, number=0):
        super().__init__(rig, number)
        shift = "ip daddr {0} tcp {1} set tcp {1} ^ 0x80000000"
        add_rule(rig, "filter", "postrouting", shift.format(self.ip, "sequence"))
        with self.network():
            add_rule(rig, "filter", "postrouting", shift.format(self.gateway, "ackseq"))


def add_rule(rig, kind, hook, rule):
    """Adds an nftables rule to the test's own namespace. `kind` is "filter" or "nat"."""
    rig.run("nft", "-f", "-", input=f"""
        table inet test {{
            chain {kind}_{hook} {{
                type {kind} hook {hook} priority 0;
                {rule}
            }}
        }}""")
