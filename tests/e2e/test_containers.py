"""The proxy, the app or hooklag itself in namespaces of its own, behind a veth pair and NAT."""
import socket
import struct
import time
from pathlib import Path

import pytest
from harness import (DELAY_MS, DELAY_S, Connection, assert_delay, assert_fields, assert_joined,
                     post, request, wait_unread)
from harness.container import Container, add_rule


def send_from_outside(outside, stalled):
    """Sends /handler, and on the same connection /edge_wait. Returns the sender's address."""
    with outside.network(), Connection(host=outside.gateway) as connection:
        connection.post(f"/handler?sleep={DELAY_MS}")
        with stalled.paused():
            connection.send(request("/edge_wait"))
            time.sleep(DELAY_S)
        connection.response()
    return connection.peer


def assert_both_found(tracer, peer):
    for record in tracer.finish(2):
        assert_joined(record, peer=peer)
        assert_delay(record, record["path"][1:])
    assert tracer.one("/handler")["ms"]["tcp"] is not None


@pytest.mark.parametrize("flag", ["--pid", "--netns"])
def test_proxy_and_app_in_a_container(rig, flag):
    box, outside = Container(rig), Container(rig, 1)
    rig.run("sysctl", "net.ipv4.ip_forward=1")  # the test's own namespace has its own setting
    add_rule(rig, "nat", "prerouting", f"tcp dport 443 dnat ip to {box.ip}:8443")
    shop, nginx = rig.shop(prefix=box.prefix), rig.nginx(listen="8443 ssl", prefix=box.prefix)
    rig.nginx("return 204;", "8443 ssl")
    [master] = nginx.children()
    flags = [master] if flag == "--pid" else [box.netns, "--port", 8443]
    tracer = rig.trace(flag, *flags)
    assert post("/same-port-on-the-host", port=8443).status == 204
    assert_both_found(tracer, send_from_outside(outside, nginx))
    assert len(tracer.records()) == 2

    proxy, app = tracer.one("/handler")["hops"]
    assert f"PPid:\t{master}\n" in Path(f"/proc/{proxy['pid']}/status").read_text()
    inner_pid = shop.served()[0]["pid"]
    assert f"NSpid:\t{app['pid']}\t{inner_pid}\n" in Path(f"/proc/{app['pid']}/status").read_text()


@pytest.mark.parametrize("upstream", ["10.0.0.2:9000", "10.0.0.1:8080"], ids=["direct", "dnat"])
def test_app_in_a_container(rig, upstream):
    box = Container(rig)
    add_rule(rig, "nat", "output", f"tcp dport 8080 dnat ip to {box.ip}:9000")
    shop = rig.shop(listen="0.0.0.0:9000", prefix=box.prefix)
    tracer = rig.trace_shop(shop=shop, location=f"proxy_pass http://{upstream};")
    post(f"/handler?sleep={DELAY_MS}")
    with Connection() as connection:
        with shop.paused():
            connection.send(request("/app_backlog"))
            time.sleep(DELAY_S)
        assert connection.response().status == 200
    for record in tracer.finish(2):
        assert_joined(record, entry="usdt")
        assert_delay(record, record["path"][1:])


def test_proxy_and_app_in_two_containers_with_masquerade(rig):
    front, back = Container(rig), Container(rig, 1)
    rig.run("sysctl", "net.ipv4.ip_forward=1")
    add_rule(rig, "nat", "postrouting", "tcp dport 8080 masquerade random")
    rig.shop(listen="0.0.0.0:8080", prefix=back.prefix)
    nginx = rig.nginx(f"proxy_pass http://{back.ip}:8080;", prefix=front.prefix)
    tracer = rig.trace("--pid", nginx.children()[0])
    post(f"/callback?sleep={DELAY_MS}", host=front.ip)
    [record] = tracer.finish(1)
    assert_joined(record)
    assert_delay(record, "handler")


def test_port_redirected_on_the_host(rig):
    outside = Container(rig)
    add_rule(rig, "nat", "prerouting", "tcp dport 443 redirect to :8443")
    rig.shop()
    nginx = rig.nginx(listen="8443 ssl")
    tracer = rig.trace("--port", 8443)
    assert_both_found(tracer, send_from_outside(outside, nginx))


def test_hooklag_in_the_container_too(rig):
    box = Container(rig)
    shop = rig.shop(prefix=box.prefix)
    rig.nginx(prefix=box.prefix)
    tracer = rig.trace("--port", 443, "--entry", shop.entry, prefix=box.prefix)
    post(f"/callback?sleep={DELAY_MS}", host=box.ip)
    record = tracer.one("/callback")
    assert_joined(record, entry="usdt")
    assert_delay(record, "handler")
    assert_fields(record["hops"][-1], name="shop", pid=shop.served()[0]["pid"])


TCP_REPAIR, TCP_REPAIR_QUEUE, TCP_QUEUE_SEQ, TCP_REPAIR_WINDOW = 19, 20, 21, 29


def first_sequence_numbers(sniffer, port):
    """The client's and the server's, from the next SYN-ACK that this port sends."""
    while True:
        source, _, server, client, flags = struct.unpack("!HHIIxB", sniffer.recv(99)[20:34])
        if (source, flags) == (port, 0x12):
            return client, (server + 1) % 2**32


def restored(host, port, peer_port, sends, receives):
    """One end of a loopback connection that has these sequence numbers."""
    end = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    end.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 1)
    for queue, number in enumerate((receives, sends), 1):
        end.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR_QUEUE, queue)
        end.setsockopt(socket.IPPROTO_TCP, TCP_QUEUE_SEQ, struct.pack("I", number))
    end.bind((host, port))
    end.connect((host, peer_port))
    window = struct.pack("5I", receives, 65535, 65535, 65535, receives)
    end.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR_WINDOW, window)
    end.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, -1)  # off, with no window probe
    end.settimeout(20)
    return end


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.2", "::1"])
def test_another_namespaces_connection_with_the_same_sequence_numbers(rig, host):
    """Two namespaces that connect to one loopback port at the same moment can get the same."""
    shop, other = rig.shop(), Container(rig)
    tracer = rig.trace_shop(shop=shop)
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_TCP) as sniffer, \
            Connection() as connection:
        sniffer.settimeout(20)
        with shop.paused():
            connection.send(request("/ours"))
            wait_unread(8080)
            numbers = first_sequence_numbers(sniffer, 8080)
            with other.network(), restored(host, 40000, 443, *numbers) as client, \
                    restored(host, 443, 40000, *reversed(numbers)) as server:
                client.sendall(request("/theirs"))
                assert server.recv(999).startswith(b"POST /theirs")
                server.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        connection.response()
    [record] = tracer.finish(1)
    assert_joined(record)
    assert record["hops"][-1]["pid"] == shop.served()[0]["pid"]


@pytest.mark.parametrize("address", ["10.0.0.2", "[fd00::2]"])
def test_a_dual_stack_app_in_a_container(rig, address):
    box = Container(rig)
    rig.run("ip", "address", "add", "fd00::1/64", "dev", "veth0", "nodad")
    rig.run(*box.prefix, "ip", "address", "add", "fd00::2/64", "dev", "eth0", "nodad")
    rig.shop(listen="[::]:8080", prefix=box.prefix)
    rig.nginx(f"proxy_pass http://{address}:8080;")
    tracer = rig.trace("--port", 443)
    post()
    assert_joined(*tracer.finish(1))
