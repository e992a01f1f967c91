"""Packets on their way to one of many namespaces: whose they are, and who dropped them."""
import socket
import time

import pytest
from guards import map_values
from harness import (DELAY_S, Connection, assert_delay, assert_joined, request, wait_connecting,
                     wait_for)
from harness.container import Container, add_rule
from harness.replicas import assert_of, connect, proxy, send, serve, trace
from test_any_netns import gateway_for
from test_connections import FIRST_SYN_RETRY_MS, wait_counted

long = pytest.mark.long


def sender_outside(node):
    node.rig.run("sysctl", "net.ipv4.ip_forward=1")  # the test's own namespace has its own setting
    return Container(node.rig, node.take_number())


def behind_a_bridge(node, box):
    """Moves the container's gateway to a bridge, as Docker has it."""
    veth = f"veth{box.ip.split('.')[2]}"
    node.rig.run("ip", "-batch", "-", input=f"""
        address del {box.gateway}/24 dev {veth}
        link add name docker0 type bridge
        link set {veth} master docker0
        address add {box.gateway}/24 dev docker0
        link set docker0 up""")


def send_one_syn(ip, port):
    with socket.socket() as sender:
        sender.setblocking(False)
        sender.connect_ex((ip, port))


def assert_stall_is_found(tracer, shop, connection):
    connection.post("/first")
    with shop.paused():
        connection.send(request("/stalled"))
        time.sleep(DELAY_S)
    connection.response()
    assert_delay(tracer.one("/stalled"), "app_wait")


@pytest.mark.vm
def test_a_full_queue_is_its_own_replicas(node):
    full, free = node.docker("full"), node.docker("free")
    shop = serve(node, full, "--backlog", 0)
    serve(node, free)
    tracer = trace(node)
    with shop.paused(), connect(node, full):
        send(node, free, "/free")
        send_one_syn(full.ip, node.port)
    [overflow] = wait_counted(tracer, "backlog_overflow", 1)
    assert_of(overflow, full)


@long
@pytest.mark.parametrize("way", ["routed", "dnat"])
def test_the_hosts_full_queue_is_not_a_containers(node, way):
    box, outside = node.docker("pay"), sender_outside(node)
    if way == "dnat":
        add_rule(node.rig, "nat", "prerouting", f"ip daddr {outside.gateway} dnat ip to {box.ip}")
    address = outside.gateway if way == "dnat" else box.ip
    on_host = serve(node, None, "--backlog", 0)
    serve(node, box)
    tracer = trace(node)
    with outside.network():
        Connection(node.port, address).close()
    with on_host.paused(), Connection(node.port):
        with outside.network(), Connection(node.port, address) as connection:
            connection.post("/passing")
        connected = node.rig.background(Connection, node.port)
        wait_connecting(node.port)
    with connected.result() as connection:
        [overflow] = wait_counted(tracer, "backlog_overflow", 1)
    assert overflow["peer"] == connection.peer and overflow["container"] is None
    assert_of(tracer.one("/passing"), box)


@long
@pytest.mark.parametrize("masquerade", [False, True])
def test_a_published_port_behind_a_bridge(node, masquerade):
    box, outside = node.docker("pay"), sender_outside(node)
    behind_a_bridge(node, box)
    add_rule(node.rig, "nat", "prerouting", f"tcp dport 80 dnat ip to {box.ip}:{node.port}")
    if masquerade:
        add_rule(node.rig, "nat", "postrouting", f"ip daddr {box.ip} masquerade random")
    shop = serve(node, box)
    gateway = gateway_for(node, "pay")
    with outside.network():
        with Connection(80, outside.gateway) as connection:
            assert_stall_is_found(gateway.tracer, shop, connection)
        gateway.control("published", host=outside.gateway, port=80)
    assert len(gateway.tracer.finish(3)) == 3
    assert gateway.tracer.one("/first")["ms"]["tcp"] is not None
    gateway.check()


@long
def test_a_policys_drop_on_the_way_is_its_servers(node):
    ours, theirs, outside = node.docker("pay"), node.docker("mail"), sender_outside(node)
    tracer = trace(node, of="pay")
    serve(node, theirs)
    serve(node, ours)
    wait_for(lambda: len(map_values(tracer, "addresses")) == 2, "their addresses")
    add_rule(node.rig, "nat", "prerouting", f"tcp dport 80 dnat ip to {ours.ip}:{node.port}")
    add_rule(node.rig, "filter", "forward", f"tcp dport {node.port} drop")
    with outside.network():
        send_one_syn(theirs.ip, node.port)
        sender = socket.socket()
    with sender:
        connected = node.rig.background(sender.connect, (outside.gateway, 80))
        tracer.wait(1, "connection")
        node.rig.run("nft", "delete", "chain", "inet", "test", "filter_forward")
        connected.result()
        sender.sendall(request("/late"))
        assert sender.recv(99)
    assert tracer.one("/late")["ms"]["tcp"] > 0.9 * FIRST_SYN_RETRY_MS
    [dropped] = wait_counted(tracer, "firewall_drop", 1)
    assert_of(dropped, ours)


@long
def test_a_containers_own_firewall(node):
    closed, refused = node.docker("pay"), node.docker("mail")
    for box in (closed, refused):
        serve(node, box)
        with box.network():
            add_rule(node.rig, "filter", "input", f"tcp dport {node.port} drop")
    tracer = trace(node, of="pay")
    for box in (refused, closed):
        send_one_syn(box.ip, node.port)
    assert_of(*wait_counted(tracer, "firewall_drop", 1), closed)


@long
def test_two_namespaces_with_the_same_addresses_and_ports(node):
    boxes = [node.docker(name) for name in ("stalled", "prompt")]
    shops = [serve(node, box) for box in boxes]
    tracer = trace(node)
    senders = []
    for box in boxes:
        with box.network():
            senders.append(socket.create_connection(("127.0.0.1", node.port), 20,
                                                    ("127.0.0.1", 40000)))
    with shops[0].paused():
        senders[0].sendall(request("/stalled"))
        time.sleep(DELAY_S)
        senders[1].sendall(request("/prompt"))
        assert senders[1].recv(99)
    assert senders[0].recv(99)
    for sender in senders:
        sender.close()
    assert_delay(tracer.one("/stalled"), "app_wait")
    assert tracer.one("/prompt")["first_byte_at"]
    for box, path in zip(boxes, ("/stalled", "/prompt")):
        assert_of(tracer.one(path), box)


@long
@pytest.mark.parametrize("is_older", [False, True], ids=["new", "older"])
def test_a_replica_on_macvlan(node, is_older):
    box, outside = node.docker("pay"), sender_outside(node)
    network = outside.ip.rpartition(".")[0]
    node.rig.run("ip", "link", "add", "link", f"veth{network.split('.')[2]}", "name", "mac0",
                 "netns", box.netns.split("/")[2], "type", "macvlan")
    node.rig.run(*box.prefix, "ip", "-batch", "-",
                 input=f"address add {network}.3/24 dev mac0\nlink set mac0 up")
    tracer = None if is_older else trace(node)
    shop = serve(node, box)
    with outside.network():
        connection = Connection(node.port, f"{network}.3")
    tracer = tracer or trace(node)
    with connection:
        assert_stall_is_found(tracer, shop, connection)
    assert is_older or tracer.one("/first")["ms"]["tcp"] is not None


@long
def test_a_sidecar_in_front_of_the_app(node):
    """A mesh redirects the app's port to its proxy, which then calls that port over loopback."""
    pod = node.pod("pay-1")
    shop = serve(node, pod)
    node.rig.nginx(f"proxy_pass http://127.0.0.1:{node.port};", 15006, prefix=pod.prefix)
    with pod.network():
        add_rule(node.rig, "nat", "prerouting", f"tcp dport {node.port} redirect to :15006")
    gateway = gateway_for(node, "pay-1")
    gateway.control("meshed", host=pod.ip, port=node.port, tls=False)
    [record] = gateway.tracer.finish(1)
    assert [hop["name"] for hop in record["hops"]] == ["shop"] and len(shop.served()) == 1
    gateway.check()


@long
def test_a_sidecar_on_the_port(node):
    pod = node.pod("pay-1")
    tracer = trace(node, of="pay-1")
    node.rig.shop(prefix=pod.prefix)
    proxy(node, pod, "127.0.0.1:8080")
    send(node, pod, "/pay")
    assert_joined(*tracer.finish(1))


@long
def test_many_replicas_with_many_listeners_each(node):
    """The last queue is seen though hundreds of listeners came before it."""
    tracer, listeners = trace(node), []
    for number in range(12):
        with node.docker(f"crowd-{number}").network():
            listeners += [socket.create_server(("", node.port), reuse_port=True) for _ in range(64)]
    full = node.docker("full")
    shop = serve(node, full, "--backlog", 0)
    with shop.paused(), connect(node, full):
        send_one_syn(full.ip, node.port)
    assert_of(*tracer.wait(1, "connection", outcome="backlog_overflow"), full)
    assert len(map_values(tracer, "listeners")) == len(listeners) + 1
    for each in listeners:
        each.close()
    full.remove()
    for name in ("listeners", "servers", "addresses"):
        wait_for(lambda: not map_values(tracer, name), f"{name} to empty")
