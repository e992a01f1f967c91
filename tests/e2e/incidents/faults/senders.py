"""Senders that are slow or impatient, and networks that do not let them through."""
import socket
import time

from harness import stacks
from harness.container import add_rule

from .. import sites
from ..catalogue import incident
from ..providers import stripe, wechat
from ..scene import COUNT, PROVIDER

ANSWER_BYTES = 512 * 1024
LEFT = {"vaguer": ["handler_slow"], "also": ["not_acked"], "delay_ms": 1000,
        "evidence": ["none was answered", r"left after (1(\.\d+)? ?s|9\d\d ?ms)"]}


@incident("sender_slow", delay_ms=1000, required=True)
def answer_is_read_slowly(scene):
    """The sender takes a second to read an answer of 512 KB."""
    def send(connection, data):
        connection.handshake().send(data)
        status, began_s = connection.response(head_only=True).status, time.monotonic()
        taken = len(connection.unread)
        while taken < ANSWER_BYTES:
            taken += len(connection.recv())
            time.sleep(max(0, began_s + scene.fault(1, 0) * taken / ANSWER_BYTES
                           - time.monotonic()))
        return status

    # Loopback's buffers would take the whole answer. These settings are the namespace's own.
    scene.rig.run("sysctl", "net.ipv4.tcp_wmem=4096 32768 32768",
                  "net.ipv4.tcp_rmem=4096 32768 32768")
    scene.rig.run("ip", "link", "set", "lo", "mtu", 1500)
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    scene.deliver_many(stripe, send=send, size=ANSWER_BYTES)


@incident("sender_slow", delay_ms=800)
def body_arrives_slowly(scene):
    """The end of each body comes 800 ms after its start, through Caddy."""
    def send(connection, data):
        connection.handshake().send(data[:-100])
        time.sleep(scene.fault(0.8, 0))
        connection.send(data[-100:])
        return connection.response().status

    sites.serve(scene.rig, sites.caddy, stacks.gunicorn_sync)
    scene.trace()
    scene.deliver_many(stripe, send=send)


def give_up_after_a_second(scene, proxy, app):
    def send(connection, data):
        connection.handshake().send(data)
        connection.socket.settimeout(1)
        try:
            return connection.response().status
        except TimeoutError:
            return None

    sites.serve(scene.rig, proxy, app, workers=16)
    scene.trace()
    scene.deliver_many(wechat, send=send, sleep=scene.fault(1800, 5), expect=scene.fault(None, 200))
    time.sleep(scene.fault(0.8, 0))


@incident("handler_blocked", **LEFT, required=True, quick=True)
def senders_give_up(scene):
    """PHP's handler takes 1.8 s, and every sender leaves after 1 s."""
    give_up_after_a_second(scene, sites.nginx, stacks.php_fpm)


@incident("handler_blocked", **LEFT)
def senders_give_up_on_java(scene):
    """The same, with Caddy in front of Java."""
    give_up_after_a_second(scene, sites.caddy, stacks.java)


@incident("firewall_drop", evidence=[r"127\.0\.1\.2\b"])
def firewall_drops_a_new_address(scene):
    """The provider sends from a second address, which the firewall drops."""
    def connects():
        try:
            socket.create_connection(("127.0.0.1", 443), 0.5, ("127.0.1.2", 0)).close()
        except TimeoutError:
            return False
        return True

    sites.serve(scene.rig, sites.nginx, stacks.node)
    allowed = scene.fault(PROVIDER, "127.0.1.0/24")
    add_rule(scene.rig, "filter", "input",
             f"ip saddr 127.0.1.0/24 ip saddr != {allowed} tcp dport 443 drop")
    scene.trace()
    assert scene.spread(connects) == [not scene.faulty] * COUNT
    scene.deliver_many(stripe, gap_s=0.05)
